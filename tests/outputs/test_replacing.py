import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import openpyxl
import pytest
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation

from cotejar import InputError, read_texts
from tests.support.orders import FIELDS, order
from tests.support.tables import column, load, outcome, rejects_path, save, set_cell

TIZAS, GOMAS, HOLA = outcome("a", "3 tizas"), outcome("b", "2 gomas"), outcome("c", "hola")
TWIN = outcome("twin", "3 tizas", id="a")


def replace(out, *outcomes, **options):
    return save(out, *outcomes, append=False, **options)


def test_no_copy_is_kept_of_what_is_written_again(out):
    fields = f"{FIELDS}, price:float, day:date, at:str, tags:list[str], phone:str"
    more = {"price": 2.0, "day": "2024-01-25", "at": "2024-01-25T10:30:00+01:00", "tags": ["é"], "phone": "+34 6\r\n"}
    full = outcome("a", "3 tizas", order("tizas", 3, True) | more, sent="2024-01-25 00:00:00", n=7)
    options = {"fields": fields, "kept": ["sent", "n"], "evidence": True}
    replace(out, full, HOLA, outcome("d", "adiós"), **options)
    saved = replace(out, GOMAS, full, outcome("c", "hola", order("tizas", 1)), outcome("d", "adiós"), **options)
    assert (saved.old_copy, column(out, "_id")) == (None, ["b", "a", "c"])


@pytest.mark.parametrize("loss", ["a row", "a twin", "a column", "a cell", "a reject", "a note on a reject"])
def test_the_old_file_is_kept_when_something_would_be_lost(out, warnings, loss):
    replace(out, TIZAS, TWIN, GOMAS, HOLA)
    again = {"a row": [TIZAS, TWIN, HOLA], "a twin": [TIZAS, GOMAS, HOLA], "a reject": [TIZAS, TWIN, GOMAS]}
    if loss not in again:
        set_cell(rejects_path(out) if "note" in loss else out, 0, "item" if loss == "a cell" else "nota", "ya")
    before = [path.read_bytes() for path in (out, rejects_path(out))]
    copy = replace(out, *again.get(loss, [TIZAS, TWIN, GOMAS, HOLA]), warn=warnings.append).old_copy
    assert [path.read_bytes() for path in (copy, rejects_path(copy))] == before
    assert (copy.parent, copy.suffix, str(copy) in warnings[0]) == (out.parent, out.suffix, True)
    assert "nota" not in load(out)[0]


def test_copies_are_never_written_over_nor_read_as_inputs(tmp_path):
    (tmp_path / "a.txt").write_text("3 tizas")
    copies = [replace(tmp_path / "out.csv", outcome(str(n), f"{n} gomas")).old_copy for n in range(1, 5)]
    assert [column(copy, "_id") for copy in copies[1:]] == [["1"], ["2"], ["3"]]
    assert [text.id for text in read_texts(tmp_path)] == ["a.txt:1"]


def test_a_file_that_is_no_table_is_kept(tmp_path):
    (out := tmp_path / "out.json").write_text("mine")
    out.chmod(0o600)
    copy = replace(out, TIZAS).old_copy
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("mine", 0o600)


def test_another_sheet_is_kept(tmp_path):
    replace(out := tmp_path / "out.xlsx", TIZAS)
    book = openpyxl.load_workbook(out)
    book.create_sheet("Resumen")["A1"] = "mío"
    book.save(out)
    assert openpyxl.load_workbook(replace(out, TIZAS).old_copy).sheetnames == ["records", "Resumen"]


def test_a_named_table_of_sqlite_leaves_the_others(tmp_path):
    out = tmp_path / "school.db"
    with closing(sqlite3.connect(out, isolation_level=None)) as database:
        database.execute("CREATE TABLE pupils AS SELECT 'Ana' AS name")
        with pytest.raises(InputError, match="didn't write"):
            replace(out, TIZAS, table="pupils")
        assert replace(out, TIZAS, table='my "orders"').old_copy is None
        copy = replace(out, GOMAS, table='my "orders"').old_copy.removeprefix("the table ")
        save(out, TIZAS)
        for table, wanted in [("pupils", "Ana"), ('my "orders"', "b"), (copy, "a"), ("records", "a")]:
            assert [row[0] for row in database.execute(f"SELECT * FROM [{table}]")] == [wanted]


MARKS = {
    "nothing": lambda sheet: None,
    "fill": lambda sheet: setattr(sheet["B2"], "fill", PatternFill("solid", "FFFF00")),
    "bold": lambda sheet: setattr(sheet["B2"], "font", sheet["A1"].font.copy()),
    "strike": lambda sheet: setattr(sheet["B2"], "font", Font(strike=True)),
    "border": lambda sheet: setattr(sheet["B2"], "border", Border(top=Side("thin"))),
    "centre": lambda sheet: setattr(sheet["B2"], "alignment", Alignment("center")),
    "euros": lambda sheet: setattr(sheet["C2"], "number_format", '0.00 "€"'),
    "link": lambda sheet: setattr(sheet["B2"], "hyperlink", "https://example.com/"),
    "validation": lambda sheet: sheet.add_data_validation(DataValidation("list", '"a,b"', sqref="B2:B9")),
    "merged": lambda sheet: sheet.merge_cells("F5:G5"),
    "hidden row": lambda sheet: setattr(sheet.row_dimensions[2], "hidden", True),
    "hidden column": lambda sheet: setattr(sheet.column_dimensions["B"], "hidden", True),
    "print area": lambda sheet: setattr(sheet, "print_area", "A1:C9"),
}


@pytest.mark.filterwarnings("ignore:Call to deprecated function copy")
@pytest.mark.parametrize("mark", MARKS)
def test_a_workbook_that_a_person_marked_is_kept(tmp_path, mark):
    replace(out := tmp_path / "out.xlsx", TIZAS)
    book = openpyxl.load_workbook(out)
    MARKS[mark](book.active)
    book.save(out)
    before, copy = out.read_bytes(), replace(out, TIZAS).old_copy
    assert (copy and copy.read_bytes()) == (None if mark == "nothing" else before)


@pytest.mark.parametrize(
    "work",
    [
        "UPDATE records_lines SET amount = 2",
        "ALTER TABLE records_lines ADD served DEFAULT 'sí'",
        "ALTER TABLE records_rejected ADD note DEFAULT 'llamar'",
    ],
)
def test_a_database_keeps_a_copy_of_peoples_work_on_items_and_rejects(tmp_path, work):
    path, fields = tmp_path / "office.db", "lines:list[{amount:float}]"
    bill = outcome("a", "factura", {"lines": [{"amount": 1.5}]})
    assert [replace(f"sqlite:///{path}", bill, HOLA, fields=fields).old_copy for _ in range(2)] == [None, None]
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(work)
    assert replace(f"sqlite:///{path}", bill, outcome("c", "hola", {"lines": []}), fields=fields).old_copy


def test_a_database_with_a_persons_trigger_is_kept(tmp_path):
    replace(out := tmp_path / "out.db", TIZAS)
    with closing(sqlite3.connect(out)) as database:
        database.execute("CREATE TRIGGER noted AFTER INSERT ON records BEGIN SELECT 1; END")
    assert replace(out, TIZAS).old_copy


@pytest.mark.parametrize("append", [False, True])
def test_a_file_keeps_its_owner_group_mode_and_links(out, append):
    save(out, TIZAS)
    rejects_path(out).unlink()
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(out, *owner)
    out.chmod(0o660)
    (link := out.with_stem("link")).hardlink_to(out)
    copy = save(out, GOMAS, append=append).old_copy
    for path in filter(None, (out, rejects_path(out), copy)):
        assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == (*owner, 0o660)
    assert (link.samefile(out), column(link, "_id")) == (True, ["a", "b"] if append else ["b"])
    assert not list(out.parent.glob(".*"))


def test_users_who_create_one_output_at_once_lose_nothing(tmp_path):
    """Each has a state folder of their own, and starts saving when all are ready."""
    script = """
import sys
from tests.support.tables import rejects_path, outcome, save
rows = [outcome(f"{sys.argv[2]}{n}", "3 tizas") for n in range(300)]
print(flush=True), input()
print(save(sys.argv[1], *rows).added)
"""
    out, pipes = tmp_path / "out.csv", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    users = [
        subprocess.Popen(
            [sys.executable, "-c", script, out, name],
            env=os.environ | {"XDG_STATE_HOME": f"{tmp_path}/{name}"},
            **pipes,
        )
        for name in "ab"
    ]
    for user in users:
        user.stdout.readline()
    for user in users:
        user.stdin.write(b"\n")
        user.stdin.flush()
    assert ([int(user.communicate()[0]) for user in users], len(load(out))) == ([300, 300], 600)
