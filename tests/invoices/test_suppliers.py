import pytest

import cotejar
from tests.support.cli import cotejar as run
from tests.support.documents import picture_bytes, scanned
from tests.support.invoices import POWER, invoice, last_year, page, pdf
from tests.support.tables import load

FIELDS = "supplier:str, number:str, date:date, total:float"


def booked(name, record):
    return {"supplier": name} | {field: record[field] for field in ("number", "date", "total")}


@pytest.mark.embedded
def test_a_reader_spells_a_supplier_as_the_ledger_does_and_no_stranger_so(tmp_path):
    labels = [{"text": page(record), "expected": booked(name, record)} for name, record in last_year()]
    cotejar.learn(labels, FIELDS).save(path := tmp_path / "a.reader")
    known, stranger = invoice("E-9001", POWER), invoice("G-17", ("Gas del Moncayo, S.A.", "A76543214"))
    result = cotejar.extract([page(known), page(stranger)], FIELDS, reader=path, model="none", min_confidence=0.5)
    assert [one.data for one in result.outcomes[0].records] == [booked("LUZ", known)]
    assert [one.data for one in result.outcomes[1].records] in ([], [booked(stranger["supplier"], stranger)])


@pytest.mark.embedded
def test_fill_finishes_a_ledger_from_its_documents(tmp_path):
    (folder := tmp_path / "invoices").mkdir()
    rows, wanted = ["file;supplier;number;date;total"], []
    for at, (name, record) in enumerate(last_year()):
        (folder / f"{at}.pdf").write_bytes(pdf(record))
        wanted.append([name, record["number"]])
        rows.append(";".join([f"{at}.pdf", *(map(str, booked(name, record).values()) if at < 21 else [""] * 4)]))
    (ledger := tmp_path / "ledger.csv").write_text("\n".join(rows).replace(", ", " ").replace(";", ","), "utf-8")
    done = run("fill", ledger, "--documents", folder)
    assert done.returncode == 0, done.stderr
    found = [[row["supplier"], row["number"]] for row in load(tmp_path / "ledger.filled.csv")]
    assert found == [[name.replace(",", ""), number] for name, number in wanted]


def test_a_scan_s_text_is_kept_until_a_run_is_forgotten(tmp_path, server):
    (scan := tmp_path / "a.png").write_bytes(picture_bytes(scanned([(20, 40, "Pedido 4471")])))
    ledger, kept = tmp_path / "own.sqlite", tmp_path / "own.sqlite-scans"
    server.script(lambda _: None)

    def read():
        return cotejar.extract(cotejar.read_texts(scan), "order:int", ledger=ledger, **server.options)

    assert "4471" in read().outcomes[0].text.text
    (file,) = kept.iterdir()
    file.write_text(file.read_text().replace("4471", "4472"))
    assert "4472" in (again := read()).outcomes[0].text.text
    assert run("runs", "forget", again.summary.run, "--ledger", ledger).returncode == 0
    assert not kept.exists()
