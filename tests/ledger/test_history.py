import json
import sqlite3
from contextlib import closing

from cotejar import Text, chat_json, extract
from tests.support.cli import cotejar
from tests.support.orders import FIELDS, pile, reader


def runs(*arguments):
    return cotejar("runs", *arguments, "--json").json


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_forgetting_leaves_no_trace_in_the_files(tmp_path):
    def run_of(word):
        # Replies of many lengths move between the file's pages as it grows.
        def model(messages):
            return json.dumps({"name": word}) + f"\n{word}" * (int(messages[-1]["content"].split()[-1]) * 7 % 900)

        texts = [Text(f"{word}:{number}", f"{word} {number}") for number in range(300)]
        return extract(texts, "name:str", model=model).summary.run

    one, other = run_of("Remedios"), run_of("kept")
    assert b"Remedios" in stored_bytes(tmp_path)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as keeps_the_log:
        keeps_the_log.execute("SELECT * FROM runs").fetchall()
        forgotten = runs("forget", one)
        assert b"Remedios" not in stored_bytes(tmp_path)
        assert one.encode() not in stored_bytes(tmp_path)
    assert (forgotten["erased_replies"], forgotten["kept_replies"]) == (300, 0)
    kept = runs("show", other, "--replies")
    assert len(kept["replies"]) == len(kept["outcomes"]) == 300


def test_a_reply_that_another_run_used_stays_until_that_one_goes(server):
    server.script(reader)
    first, second = (extract(texts, FIELDS, **server.options).summary.run for texts in (pile(2), pile(2)[1:]))
    forgotten = runs("forget", first[:6].upper())
    assert (forgotten["erased_replies"], forgotten["kept_replies"], forgotten["kept_for"]) == (1, 1, [second])
    again = extract(pile(2), FIELDS, max_calls=0, **server.options)
    assert [outcome.status for outcome in again.outcomes] == ["pending", "saved"]
    assert runs("forget", "--all")["erased_replies"] == 1
    assert runs("list")["runs"] == []


def test_an_unclear_id_erases_nothing(server):
    ids = [extract("4 gomas", FIELDS, max_calls=0, **server.options).summary.run for _ in range(17)]
    initials = [id[0] for id in ids]
    for wrong in ("", "%", "zz", max(initials, key=initials.count)):
        assert cotejar("runs", "forget", ids[0], wrong).returncode == 2
    assert len(runs("list")["runs"]) == 17


def test_a_run_that_is_forgotten_while_it_works_can_be_forgotten_again():
    def forgetful(_):
        runs("forget", "--all")
        return "[1]"

    assert chat_json("a", model=forgetful).value == [1]
    (run,) = runs("list")["runs"]
    assert runs("forget", run["id"])["erased_replies"] == 1


def test_repeated_and_undecodable_ids_are_all_kept(server):
    extract([Text("caf\udce9.txt", text) for text in (" ", "4 gomas")], FIELDS, max_calls=0, **server.options)
    shown = runs("show")
    assert runs("list")["runs"][0]["status"] == "stopped"
    assert [outcome["id"] for outcome in shown["outcomes"]] == ["caf\udce9.txt"] * 2
