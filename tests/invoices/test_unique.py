import pytest

import cotejar
from cotejar import SchemaError
from tests.support.cli import cotejar as run
from tests.support.invoices import POWER, cii, invoice, ubl
from tests.support.tables import column, rejects_path, set_cell


def test_within_one_run_under_any_schema(server):
    texts = ["Pedido AB-12", "Otra vez el pedido ab 12", "Pedido AB-1-2", "Sin pedido", "Tampoco hay"]
    codes = dict(zip(texts, ["AB-12", "ab 12", "AB-1-2", None, None], strict=True))
    server.script(lambda request: {"code": next(codes[text] for text in texts if text in request.last), "new": True})
    result = cotejar.extract(texts, "code:str?, new:bool derived", unique="code", **server.options)
    assert [one.reason for one in result.outcomes] == [None, "duplicate", None, None, None]
    (objection,) = result.outcomes[1].rejections[0].objections
    assert (objection.code, objection.params["other"]) == ("same_key", result.outcomes[0].id)
    with pytest.raises(SchemaError, match="'cod'"):
        cotejar.extract(texts, "code:str", unique="cod", **server.options)


@pytest.mark.parametrize("name", ["ledger.csv", "ledger.xlsx"])
def test_across_appends(tmp_path, name):
    (folder := tmp_path / "in").mkdir()
    out = tmp_path / name

    def add(*more, **files):
        for file, content in files.items():
            (folder / f"{file}.xml").write_text(content, "utf-8")
        done = run(
            "extract", folder, "--schema", "invoice", "--model", "none", "--rows-from", "lines", "-o", out, *more
        )
        assert done.returncode == 0, done.stderr
        return [*dict.fromkeys(column(out, "_id"))]

    assert add(a=ubl(invoice())) == ["a.xml:1"]
    respelt = invoice("f/101", ("ALMENDRO", "ESB12345674"))
    saved = add("--append", b=cii(respelt), credit=cii(invoice(), 381), other=cii(invoice(seller=POWER)))
    assert saved == ["a.xml:1", "credit.xml:1", "other.xml:1"]
    assert add("--append") == saved
    (detail,) = column(rejects_path(out), "detail")
    assert detail.startswith('"a.xml:1" has the same tax_id, number')
    set_cell(rejects_path(out), 0, "_let_in", "yes")
    assert add("--append") == [*saved, "b.xml:1"]
    assert not column(rejects_path(out), "detail")
