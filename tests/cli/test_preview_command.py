import pytest

from cotejar import extract, read_texts
from cotejar.model import estimate_tokens
from tests.support.cli import cotejar
from tests.support.orders import FIELDS, pile, reader

TEXTS = ["3 tizas para ana@colegio.es", *pile(9), *pile(2)]


@pytest.fixture
def pile_file(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("id;mensaje\n" + "".join(f"{n};{text}\n" for n, text in enumerate(TEXTS)), encoding="utf-8")
    return path


def test_it_needs_no_schema_and_shows_the_first_rows_or_all(pile_file):
    done = cotejar("preview", pile_file)
    assert done.returncode == 0
    for shown in ("semicolons", "Text: mensaje", TEXTS[0], "7 more", "12 texts (no call for 2 repeated): 10 calls"):
        assert shown in done.stdout
    rows = cotejar("preview", pile_file, "--all", "--json").json["rows"]
    assert rows == [{"id": str(n), "mensaje": text} for n, text in enumerate(TEXTS)]


def test_an_unclear_text_column_lists_the_candidates(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("antes,luego\n" + "Pido tres cajas de tizas,Mejor que sean dos gomas\n" * 3, encoding="utf-8")
    done = cotejar("preview", path, "--json")
    assert (done.returncode, done.json["text_column"], done.json["candidates"]) == (0, None, ["antes", "luego"])
    assert len(done.json["rows"]) == 3
    assert "--text-column with one of: antes, luego" in cotejar("preview", path).stdout


def test_the_prompt_shown_is_the_one_sent_and_nothing_is_called(pile_file, server):
    shown = cotejar("preview", pile_file, "--fields", FIELDS, "--json", *server.args).json
    assert (server.requests, shown["calls"]) == ([], 0)
    assert shown["sent"][0]["text"] == "3 tizas para [EMAIL_X1]"
    server.script(reader)
    extract(read_texts(pile_file), FIELDS, concurrency=1, **server.options)
    assert [(turn["role"], turn["content"]) for turn in shown["prompt"]] == server.requests[0].messages
    assert shown["estimate"]["calls"] == len(server.requests)
    sent = sum(estimate_tokens(request.prompt + str(request.body["response_format"])) for request in server.requests)
    assert shown["estimate"]["input_tokens"] == pytest.approx(sent, rel=0.15)


def test_the_cost_follows_the_model_s_price_and_packing(pile_file):
    alone, packed = (
        cotejar("preview", pile_file, "--fields", FIELDS, "--model", "openai:gpt-4o", "--pack", n, "--json").json[
            "estimate"
        ]
        for n in (1, 10)
    )
    assert (alone["calls"], packed["calls"]) == (10, 1)
    assert alone["cost"] > packed["cost"] > 0
