import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

import cotejar
from cotejar import Text
from cotejar.inputs.table import ReadOptions
from cotejar.label import load_labels
from cotejar.labels.answers import Answers
from cotejar.labels.store import LabelStore, tasks_in
from cotejar.ledger.database import Database
from cotejar.ledger.history import History
from cotejar.task import make_task
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, order, pile, reader

FORMAT_2 = Path(__file__).parents[1] / "ledger" / "format2.sql"
WORDS = "Dos carpetas para el aula de música"


@pytest.fixture
def ledger(tmp_path):
    with closing(Database(tmp_path / "ledger.sqlite")) as database:
        yield database


@pytest.fixture
def correct(ledger, server):
    """Corrects a text in a run of its own, as the page does, and gives that run's id."""

    def correct(text, *records, fields=FIELDS, day=None, **options):
        run = cotejar.extract([], fields, **server.options).summary.run
        with ledger.writing() as connection:
            Answers(ledger, make_task(fields, **options), run).save(connection, Text("", text, day), records)
        return run

    return correct


def labels_in(path, content, fields=FIELDS, encoding="utf-8"):
    path.write_text(content, encoding)
    return [(one.text, one.expected) for one in load_labels(path, make_task(fields).schema, ReadOptions(), print)]


@pytest.mark.parametrize(
    "fields",
    [FIELDS, "item:str (What is asked for.), quantity:int 1..50, urgent:bool", "urgent:bool, quantity:int, item:str"],
)
def test_a_correction_outlives_descriptions_limits_and_order(correct, server, fields):
    correct(WORDS, order("carpetas", 2))
    [outcome] = cotejar.extract(WORDS, fields, **server.options).outcomes
    assert (outcome.records[0].data, outcome.corrected, server.requests) == (order("carpetas", 2), True, [])


@pytest.mark.parametrize(
    ("fields", "new"),
    [(f"{FIELDS}, room:str?", {"room": "música"}), ("item:str, quantity:int, room:str", {"room": "música"})],
    ids=["added", "renamed"],
)
def test_a_label_serves_for_the_fields_that_it_has(correct, server, fields, new):
    correct(WORDS, order("carpetas", 2))
    server.script(order("aula", 7) | new)
    [record] = cotejar.extract(WORDS, fields, **server.options).records
    assert (record["item"], record["quantity"], record["room"]) == ("carpetas", 2, "música")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(order("carpetas", 2) | {"room": "gimnasio"}, "not_in_source"), ({"records": []}, "incomplete")],
)
def test_a_label_vouches_for_no_other_field(correct, server, reply, reason):
    correct(WORDS, order("carpetas", 2))
    server.script(reply)
    [outcome] = cotejar.extract(WORDS, f"{FIELDS}, room:str?", **server.options).outcomes
    assert (outcome.reason, outcome.field, outcome.rejections[0].draft["quantity"]) == (reason, "room", 2)


def test_another_job_or_task_is_not_told_that_the_text_holds_nothing(correct, server):
    correct("4 gomas rotas")
    server.script(lambda _: order("gomas", 4) | {"fault": "rotas"})
    assert cotejar.extract("4 gomas rotas", f"{FIELDS}, room:str?", **server.options).outcomes[0].reason == "no_record"
    assert cotejar.extract("4 gomas rotas", "item:str, fault:str", **server.options).records
    assert cotejar.extract("4 gomas rotas", FIELDS, task="returns", **server.options).records


def test_a_label_with_a_date_holds_for_its_own_day(correct, server):
    correct("Para mañana", {"due": "2026-03-05"}, fields="due:date", day=date(2026, 3, 4))
    server.script({"due": "2026-03-11"})
    texts = [{"text": "Para mañana", "reference_date": day} for day in ("2026-03-04", "2026-03-10")]
    assert cotejar.extract(texts, "due:date", **server.options).records == [
        {"due": "2026-03-05"},
        {"due": "2026-03-11"},
    ]


def test_a_run_takes_with_it_the_labels_that_nothing_else_used(correct, server, ledger, tmp_path):
    trial, other = correct(WORDS, order("carpetas", 2)), correct("Tres zanahorias", order("zanahorias", 3))
    later = cotejar.extract(WORDS, FIELDS, **server.options).summary.run
    said = command("runs", "forget", trial, other).stdout
    assert "Erased 1 label." in said
    assert "Kept 1 label" in said
    assert b"zanahorias" not in b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert [label.text for label in LabelStore.of(ledger, None, order("", 0)).all()] == [WORDS]
    assert History(ledger).forget([later]).erased_labels == 1


def test_labels_are_added_listed_exported_and_erased(server, ledger, tmp_path):
    (sheet := tmp_path / "pedidos.csv").write_text(
        f"Mensaje;Item;Quantity;Urgent\n{WORDS};carpetas;2;no\nHola;;;\n", "cp1252"
    )
    untold = command("labels", "add", sheet, "--task", "pedidos", "--json")
    assert (untold.json["added"], "1 blank row is taken as unfinished" in untold.stderr) == (1, True)
    told = command("labels", "add", sheet, "--task", "pedidos", "--blank-rows", "no-record", "--json")
    assert told.json["labels"] == 2
    assert (
        command("labels", "add", sheet, "--fields", FIELDS, "--blank-rows", "no-record", "--json").json["task"]
        == "fields:item,quantity,urgent"
    )
    done = cotejar.extract([WORDS, "Hola"], FIELDS, task="pedidos", **server.options)
    assert (done.records, done.summary.corrected, server.requests) == ([order("carpetas", 2)], 2, [])
    assert WORDS in command("labels", "list", "--task", "pedidos").stdout

    assert "Name one task" in command("labels", "forget").stderr
    command("labels", "forget", "--task", "pedidos")
    command("labels", "export", exported := tmp_path / "labels.jsonl")
    assert [json.loads(line)["expected"] for line in exported.read_text("utf-8").splitlines()] == [
        order("carpetas", 2),
        None,
    ]
    assert History(ledger).forget([done.summary.run]).erased_labels == 0
    assert (History(ledger).forget(None).erased_labels, tasks_in(ledger)) == (2, [])


def test_a_tables_cells_take_the_types_of_their_fields(tmp_path):
    fields = "total:float, due:date?, paid:bool, size:Pequeño|Grande, tags:list[str], code:str"
    content = (
        "Facturas de marzo\n\nTexto de la factura;Total;Due;Paid;Size;Tags;Code;Notas\n"
        "Son 1.250 euros, a pagar el 4 de marzo de 2026;1.250;04/03/2026;Sí;pequeno;a, b;0042;revisada\n"
        "Nos deben abonar 2,5 euros por la caja;-2,50 €;;NO;GRANDE;c;7;\n"
    )
    assert [expected for _, expected in labels_in(tmp_path / "a.csv", content, fields)] == [
        {"total": 1250, "due": "2026-03-04", "paid": True, "size": "Pequeño", "tags": ["a", "b"], "code": "0042"},
        {"total": -2.5, "due": None, "paid": False, "size": "Grande", "tags": ["c"], "code": "7"},
    ]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1.25E+01", 12.5),
        ("1\xa0200", 1200),
        ("$12.50", 12.5),
        ("3 cajas", 3),
        ("doce", 12),
        ("#DIV/0!", "#DIV/0!"),
        ("3 o 4", "3 o 4"),
    ],
)
def test_a_number_is_read_whole_or_left_for_the_schema_to_refuse(tmp_path, cell, value):
    content = f"text,total\nLo que quedó pendiente del mes,{cell}\n"
    assert labels_in(tmp_path / "a.csv", content, "total:float")[0][1] == {"total": value}


@pytest.mark.parametrize("record", [{"expected": order("gomas", 4)}, order("gomas", 4)], ids=["nested", "flat"])
def test_json_lines_hold_a_record_under_expected_or_beside_the_text(tmp_path, record):
    content = json.dumps({"text": "Mandad 4 gomas"} | record)
    assert labels_in(tmp_path / "a.jsonl", content) == [("Mandad 4 gomas", order("gomas", 4))]


def test_the_rows_of_one_text_are_its_records(tmp_path):
    content = "text,item,quantity\n4 gomas y 2 tizas,gomas,4\nHola a todos,,\n4 gomas y 2 tizas,tizas,2\n"
    assert labels_in(tmp_path / "a.csv", content, "item:str, quantity:int") == [
        ("4 gomas y 2 tizas", [{"item": "gomas", "quantity": 4}, {"item": "tizas", "quantity": 2}]),
        ("Hola a todos", None),
    ]


def test_labels_of_other_fields_are_refused(tmp_path):
    with pytest.raises(cotejar.InputError, match=r"none of the fields.*'colour'"):
        labels_in(tmp_path / "a.csv", "text,colour\nUna goma roja,roja\n")


def test_a_released_ledgers_corrections_become_labels(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as old:
        old.executescript(FORMAT_2.read_text("utf-8"))
        [(run,)] = old.execute("SELECT run FROM corrections")
        [(key,)] = old.execute("SELECT key FROM job_rows WHERE job = ? AND position = 0", (run,))
        old.execute(
            "INSERT INTO corrections VALUES ('wrong:0', ?, ?, '', ?)", (key, run, json.dumps([order("gomas", 4)]))
        )
        old.commit()
    with closing(Database(tmp_path / "old.sqlite")) as database:
        labels = LabelStore(database, "fields:item,quantity,urgent").all()
    assert [(one.text, one.expected, one.is_right, one.run) for one in labels] == [
        ("Dos carpetas", order("carpetas", 2), True, run),
        ("4 gomas", order("gomas", 4), False, run),
    ]


def many_examples():
    usual = [(text, order("gomas", n % 20 + 1)) for n, text in enumerate(pile(298))]
    return [*usual[:200], ("Feliz año", None), ("Urgente: 3 tizas", order("tizas", 3, True)), *usual[200:]]


def test_of_many_examples_a_prompt_shows_a_few_that_differ(server):
    server.script(reader)
    cotejar.extract("5 reglas", FIELDS, examples=many_examples(), **server.options)
    [request] = server.requests
    assert len(request.messages) == 18
    assert "Feliz año" in request.prompt
    assert "Urgente: 3 tizas" in request.prompt


@pytest.mark.parametrize("pack", [1, 2])
def test_replies_to_a_prompt_with_all_the_examples_still_answer(server, monkeypatch, tmp_path, pack):
    server.script(reader)
    options = {"examples": many_examples(), "pack": pack}
    with monkeypatch.context() as released:
        released.setattr("cotejar.labels.examples.MOST_SHOWN_WHOLE", 300)
        released.setattr("cotejar.verdicts._code_digest", lambda: "released")
        first = cotejar.extract(
            ["5 reglas", "2 tizas"], FIELDS, record=tmp_path / "a.jsonl", **options, **server.options
        )
    for model in (server.options, {"model": f"replay:{tmp_path / 'a.jsonl'}"}):
        again = cotejar.extract(["5 reglas", "2 tizas"], FIELDS, **options, **model)
        assert (again.records, again.summary.usage.calls) == (first.records, 0)


def test_a_named_tasks_labels_are_its_examples_and_more_of_them_cost_nothing_again(correct, server):
    server.script(reader)
    for number, text in enumerate(["1 gomas", "2 gomas", "3 gomas"]):
        done = cotejar.extract([*pile(number + 1)], FIELDS, task="pedidos", send_labels=True, **server.options)
        assert (done.summary.saved, done.summary.usage.calls, len(server.requests[-1].messages)) == (
            number + 1,
            1,
            2 + 2 * number,
        )
        correct(text, order("gomas", number + 1), task="pedidos")
    cotejar.evaluate([("1 gomas", order("gomas", 1))], FIELDS, task="pedidos", send_labels=True, **server.options)
    assert server.requests[-1].prompt.count("1 gomas") == 1


def test_a_last_row_of_totals_is_no_label(tmp_path):
    path, warnings = tmp_path / "labels.csv", []
    path.write_text("mensaje;item;quantity\nMandad 4 gomas;gomas;4\nTotal: 2 reglas;reglas;2\nTOTAL;;6\n")
    labels = load_labels(path, make_task(FIELDS).schema, ReadOptions(), warnings.append)
    assert [label.text for label in labels] == ["Mandad 4 gomas", "Total: 2 reglas"]
    assert any("totals" in warning for warning in warnings)
