import cotejar
from cotejar.schema.loading import load_record_schema
from cotejar.sheet.cells import Spelling


def test_a_guess_whose_time_cant_be_read_is_shown_as_it_is():
    field = load_record_schema("when:datetime").field_at(("when",))
    spelling = Spelling(field, [("25/01/2024 09:30", "2024-01-25T09:30:00")])
    assert spelling.cell("2024-02-13T10:15:00", "") == "13/02/2024 10:15"
    assert spelling.cell("2024-02-13T24:15:00", "") == "2024-02-13T24:15:00"


def test_a_huge_figure_in_a_column_of_counts_stops_nothing(tmp_path):
    rows = "".join(f"Por favor mandad {count} tizas al aula,{count}\n" for count in range(2, 30))
    (path := tmp_path / "a.csv").write_text(f"text,quantity\n{rows}Mandad muchas tizas,4E+56\nMandad 7 tizas,\n")
    assert cotejar.fill(path).output.exists()
