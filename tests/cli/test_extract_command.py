import json

import pytest

from tests.support.cli import cotejar
from tests.support.orders import FIELDS, order, pile, reader
from tests.support.scripted import Fault

THREE_MESSAGES = [
    "Por favor, enviad 12 lápices al aula de plástica, no es urgente.",
    "Necesitamos 3 cajas de tizas hoy, cuanto antes.",
    "¿Alguien me puede decir dónde está la sala de profesores?",
]


@pytest.fixture
def run(server, tmp_path):
    def extract(texts, *args, model=server.args):
        lines = (json.dumps({"id": f"m{n}", "text": text, "item": "x"}) for n, text in enumerate(texts, 1))
        (tmp_path / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
        columns = ("--text-column", "text", "--id-column", "id")
        return cotejar("extract", "in.jsonl", "--fields", FIELDS, *columns, *model, *args, cwd=tmp_path)

    return extract


@pytest.fixture
def rows(tmp_path):
    return lambda name: json.loads((tmp_path / name).read_bytes())


def test_three_messages(run, rows, server):
    server.script(
        order("lápices", 12),
        f"Claro, aquí tienes el pedido:\n{json.dumps(order('tizas', 'tres', True))}",
        order("tizas", 3, True),
        order(None, None),
    )
    done = run(THREE_MESSAGES, "--concurrency", 1)
    assert (done.returncode, done.stderr, len(server.requests)) == (0, "", 4)
    assert [list(row.items()) for row in rows("records.json")] == [
        [("_id", "m1"), *order("lápices", 12).items()],
        [("_id", "m2"), *order("tizas", 3, True).items()],
    ]
    (reject,) = rows("records.rejected.json")
    assert list(reject) == ["_id", "text", "reason", "detail", "draft", "objections"]
    assert (reject["_id"], reject["text"], reject["reason"]) == ("m3", THREE_MESSAGES[2], "no_record")
    for shown in ("lápices", "no_record", "sala de profesores", "Reject rate 33%"):
        assert shown in done.stdout

    again = run(THREE_MESSAGES, "--json", "--max-reject-rate", 0.3, "--evidence")
    expected = {
        "texts": 3,
        "saved": 2,
        "rejected": 1,
        "pending": 0,
        "records": 2,
        "reasons": {"no_record": 1},
        "calls": 0,
    }
    assert {key: again.json[key] for key in expected} == expected
    assert again.json["reject_rate"] == pytest.approx(1 / 3)
    assert again.returncode == 1
    assert "--max-reject-rate" in again.json["error"]
    assert rows("records.json")[0]["_evidence"]["spans"]["quantity"]["text"] == "12"

    assert run(THREE_MESSAGES[:2]).returncode == 0
    assert rows("records.rejected.json") == []


def test_a_spent_budget_writes_what_was_settled_and_exits_with_1(run, rows, server):
    server.script(reader)
    done = run(pile(5), "--max-calls", 2, "--json")
    assert (done.returncode, done.json["saved"], done.json["pending"], done.json["rejected"]) == (1, 2, 3, 0)
    assert (len(rows("records.json")), rows("records.rejected.json")) == (2, [])

    server.script(lambda _: Fault(401))
    failed = run(pile(5), "--fresh")
    assert failed.returncode == 1
    assert "left as it was" in failed.stderr
    assert "gomas" not in failed.stderr
    assert len(rows("records.json")) == 2


def test_a_text_saved_in_part_is_counted_once_and_its_loss_is_shown(run, rows, server):
    server.script(reader)
    done = run(["3 tizas, 2 gomas y 50 folios"], "--many", "--json", "--max-reject-rate", 0)
    counts = [done.json[key] for key in ("texts", "saved", "rejected", "records", "partly_saved")]
    assert (done.returncode, counts) == (1, [1, 1, 0, 2, 1])
    (reject,) = rows("records.rejected.json")
    assert "folios" in reject["detail"]
    assert "saved: 2" in reject["detail"]


def test_fallback_and_recorded_results_say_so_everywhere(run, rows, server):
    server.script(reader)
    texts = ["3 tizas", "hola"]
    run(texts, "--record", "replies.jsonl")
    server.script(lambda _: Fault(503, retry_after=600))
    options = ("--fresh", "--fallback", "replay:replies.jsonl")
    done = run(texts, *options)
    assert done.returncode == 0
    assert "fallback model answered 2 texts" in done.stdout
    assert "Recorded replies" in done.stdout
    for row in rows("records.json") + rows("records.rejected.json"):
        assert (row["_fallback"], row["_recorded"]) == ("replay:replies.jsonl", True)

    missed = run([*texts, "2 gomas"], "--json", model=("--model", "replay:replies.jsonl"))
    assert (missed.returncode, missed.json["recorded"], missed.json["pending"]) == (1, 2, 1)


def test_a_high_rate_is_grouped_and_gets_advice_and_texts_stay_text(run, server):
    server.script(lambda _: order("folios", 1))
    done = run([f"\x1b[2J[bold]{text}" for text in pile(4)])
    assert "Rejects by reason and field" in done.stdout
    assert "Hint: 4 not_in_source in item" in done.stdout
    assert "[bold]" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--schema", "schema.json"), "not both"),
        (("--keep-columns", "item"), "both a field of the schema and a kept column"),
        (("-o", "in.jsonl"), "one of the inputs"),
        (("-o", "ledger.sqlite"), "--ledger"),
        (("--max-reject-rate", 30), "from 0 to 1"),
    ],
)
def test_bad_usage_costs_nothing(run, server, args, message):
    done = run(["3 tizas"], "--json", *args)
    assert (done.returncode, done.json["calls"], server.requests) == (2, 0, [])
    assert message in done.json["error"]


def test_a_bad_row_is_found_before_anything_is_paid(server, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "3 tizas"}\n' * 2000 + "{oops\n", encoding="utf-8")
    done = cotejar("extract", "in.jsonl", "--fields", FIELDS, *server.args, cwd=tmp_path)
    assert (done.returncode, server.requests) == (2, [])


def test_standard_input(server, rows, tmp_path):
    server.script(reader)
    assert cotejar("extract", "-", "--fields", FIELDS, *server.args, stdin="3 tizas\n", cwd=tmp_path).returncode == 0
    assert rows("records.json") == [{"_id": "stdin:1", **order("tizas", 3)}]


def test_appending_pays_only_for_what_the_output_lacks_even_with_another_ledger(server, tmp_path):
    server.script(reader)

    def day(name, lines, *args):
        (tmp_path / name).write_text("\n".join(["de,mensaje", *lines]), encoding="utf-8")
        options = ("--fields", FIELDS, "-o", "out.csv", "--append", "--ledger", f"{name}.ledger", *server.args, *args)
        return cotejar("extract", name, *options, cwd=tmp_path)

    assert "Added 2 records" in day("lunes.csv", ["Ana,3 tizas", "Luis,2 gomas", "Eva,hola"]).stdout
    done = day("martes.csv", ["Eva,3 tizas", "Luis,2 gomas", "Eva,hola", "Ana,3 tizas"], "--json")
    assert [done.json[key] for key in ("texts", "added", "already_there", "pending", "calls")] == [2, 1, 2, 0, 2]
    assert [line[:12] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]] == [
        *("lunes.csv:2,", "lunes.csv:3,", "martes.csv:2")
    ]
