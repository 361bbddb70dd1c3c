import csv

from cotejar import Reader
from tests.support.cli import cotejar
from tests.support.lessons import labelled
from tests.support.orders import FIELDS


def test_a_spreadsheet_as_an_office_saves_it_teaches_a_reader(tmp_path):
    with (sheet := tmp_path / "pedidos.csv").open("w", encoding="cp1252", newline="") as file:
        rows = csv.writer(file, delimiter=";")
        rows.writerow(["Mensaje", "Item", "Quantity", "URGENT"])
        for text, one in labelled(30):
            rows.writerow(
                [text, *((one["item"], one["quantity"], "sí" if one["urgent"] else "no") if one else [""] * 3)]
            )
    done = cotejar("learn", sheet, "--fields", FIELDS, "-o", tmp_path / "orders.reader")
    report = Reader.load(tmp_path / "orders.reader").report
    assert (report.labels, report.records) == (30, sum(bool(one) for _, one in labelled(30)))
    assert f"settle about {report.settled:.0%}" in done.stdout

    before = sheet.read_bytes()
    refused = cotejar("learn", sheet, "--fields", FIELDS, "-o", sheet, "--json")
    assert (refused.returncode, sheet.read_bytes()) == (2, before)
    assert "would be written over" in refused.stderr
