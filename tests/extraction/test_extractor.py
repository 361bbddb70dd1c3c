"""One text at a time, as a web handler would ask for it."""

import asyncio
import enum
import gc
import itertools
import json
import logging
import pickle
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from typing import Annotated

import pandas as pd
import pyarrow
import pytest
from pydantic import BaseModel, Field, SecretStr

import cotejar
from cotejar import Extractor, InputError, Rejected
from cotejar.models.wrappers import retry
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, order, orders_in, pile, reader
from tests.support.scripted import Fault, Say, ScriptedServer

KEY = "sk-only-for-its-provider"


class Order(BaseModel):
    item: str
    quantity: int = Field(ge=1, le=20)
    urgent: bool


def function(messages):
    return json.dumps(orders_in(messages[-1]["content"]))


def in_ledger(tmp_path, query):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        return ledger.execute(query).fetchall()


def slowly(seconds):
    return lambda request: Say(json.dumps(reader(request)), delay=seconds)


class TestOneText:
    def test_it_gives_the_record_and_all_calls_are_one_run(self, server, tmp_path):
        server.script(reader)
        with Extractor(Order, **server.options) as read:
            assert read("4 gomas") == read("4 gomas") == Order(item="gomas", quantity=4, urgent=False)
            assert asyncio.run(read.acall({"text": "5 tizas", "id": "a"})).quantity == 5
            assert (read.summary.saved, read.summary.usage.calls) == (3, 2)
        assert in_ledger(tmp_path, "SELECT status, calls FROM runs") == [("done", 2)]
        with pytest.raises(InputError, match="closed"):
            read("4 gomas")

    def test_a_text_that_is_not_saved_raises_with_its_draft_and_quotes_nothing(self):
        read = Extractor(Order, model=lambda _: json.dumps(order("gomas", 9)), ledger=False)
        with pytest.raises(Rejected) as raised:
            read("4 gomas para Remedios")
        error = pickle.loads(pickle.dumps(raised.value))
        assert (error.reason, error.field, error.draft) == ("not_in_source", "quantity", order("gomas", 9))
        assert ([one.path for one in error.objections], "9" in error.detail) == (["quantity"], True)
        assert str(error) == "The text was rejected: not_in_source in quantity."
        with pytest.raises(Rejected, match="empty"):
            read(" ")

    def test_many_gives_a_list_and_never_hides_a_rejected_record(self):
        read = Extractor(FIELDS, model=function, many=True, ledger=False)
        assert read("4 gomas y 5 tizas") == [order("gomas", 4), order("tizas", 5)]
        with pytest.raises(Rejected) as raised:
            read("4 gomas y 50 tizas")
        assert [record.data for record in raised.value.outcome.records] == [order("gomas", 4)]

    @pytest.mark.parametrize(
        "options", [{"modle": "x"}, {"model": "gpt"}, {"api_key": ""}, {"learn": True}, {"provider_batch": True}]
    )
    def test_a_wrong_option_is_refused_when_it_is_made(self, options):
        with pytest.raises(InputError):
            Extractor(Order, **{"model": function} | options)

    @pytest.mark.parametrize(
        ("fault", "error"),
        [
            (Fault(503), cotejar.ModelUnavailable),
            (Fault(429, retry_after=60), cotejar.ModelUnavailable),
            (Fault(401), cotejar.AuthenticationFailed),
            (Fault(404), cotejar.ModelError),
        ],
    )
    def test_a_failure_is_raised_and_does_not_outlast_its_cause(self, server, monkeypatch, fault, error):
        monkeypatch.setattr(retry, "URGENT_OUTAGE_PATIENCE", 0.01)
        server.script(lambda _: fault)
        read = Extractor(Order, **server.options)
        for text in pile(retry.REFUSALS_TO_BLAME_MODEL + 1):
            with pytest.raises(error):
                read(text)
        server.script(reader)
        assert read("4 gomas").quantity == 4

    def test_a_passing_fault_is_tried_again_and_a_lasting_one_falls_back(self, server, monkeypatch):
        server.script(Fault(503), order("gomas", 4), lambda _: Fault(503))
        read = Extractor(Order, fallback=function, **server.options)
        assert (read("4 gomas").quantity, read.summary.fallback) == (4, 0)
        monkeypatch.setattr(retry, "URGENT_OUTAGE_PATIENCE", 0.01)
        assert (read("5 gomas").quantity, read.summary.fallback) == (5, 1)
        assert cotejar.extract("6 gomas", Order, **server.options).pending
        assert len(server.requests) == 4

    def test_the_budget_is_for_all_texts_and_the_deadline_for_each(self, server):
        answer = threading.Event()
        server.script(lambda request: answer.wait() and reader(request), reader)
        read = Extractor(Order, max_calls=2, deadline=1, **server.options)
        with pytest.raises(cotejar.BudgetExceeded, match="deadline"):
            read("3 gomas")
        answer.set()
        assert read("4 gomas").quantity == 4
        with pytest.raises(cotejar.BudgetExceeded, match="max-calls"):
            read("5 gomas")

    def test_a_label_that_comes_later_stands(self, tmp_path):
        read = Extractor(FIELDS, model=function, task="orders")
        assert read("4 gomas") == order("gomas", 4)
        (labels := tmp_path / "labels.jsonl").write_text(
            json.dumps({"text": "4 gomas", "expected": order("gomas", 4, True)})
        )
        command("labels", "add", str(labels), "--task", "orders")
        assert read("4 gomas") == order("gomas", 4, True)


class TestSharing:
    def test_threads_and_their_event_loops_each_get_their_own_answer(self, server):
        server.script(reader)
        read, texts = Extractor(Order, concurrency=3, **server.options), pile(40)

        async def together(some):
            return await asyncio.gather(*map(read.acall, some))

        def handle(at):
            some = texts[at : at + 5]
            return asyncio.run(together(some)) if at % 2 else [*map(read, some)]

        with ThreadPoolExecutor(8) as threads:
            found = [one.quantity for some in threads.map(handle, range(0, 40, 5)) for one in some]
        assert found == [n % 20 + 1 for n in range(40)]
        assert (len(server.requests), server.most_in_flight <= 3) == (40, True)

    def test_a_cancelled_call_disturbs_no_other_and_its_reply_is_not_paid_again(self, server):
        server.script(slowly(0.2))
        read = Extractor(Order, concurrency=1, **server.options)

        async def handle():
            out, queued = (asyncio.create_task(read.acall(text)) for text in ("4 gomas", "5 gomas"))
            await asyncio.to_thread(server.wait_for, 1)
            out.cancel()
            queued.cancel()
            return [await read.acall(text) for text in ("6 gomas", "4 gomas")]

        assert [one.quantity for one in asyncio.run(handle())] == [6, 4]
        assert [request.last for request in server.requests].count("4 gomas") == 1

    def test_a_model_that_exits_stops_only_its_caller(self):
        read = Extractor(Order, model=lambda turns: function(turns) if "gomas" in turns[-1]["content"] else sys.exit())
        with pytest.raises(SystemExit):
            read("4 tizas")
        assert read("4 gomas").quantity == 4

    def test_one_that_is_dropped_ends_its_run(self, server, tmp_path):
        server.script(reader)
        Extractor(Order, **server.options)("4 gomas")
        gc.collect()
        give_up = time.monotonic() + 20
        while in_ledger(tmp_path, "SELECT status FROM runs") != [("done",)]:
            assert time.monotonic() < give_up
            time.sleep(0.01)

    def test_it_works_on_both_sides_of_a_fork_and_need_not_be_closed(self, server, tmp_path):
        server.script(lambda request: slowly(0.5 * ("9" in request.last))(request))
        program = f"""if True:
            import os, sys, threading, time, cotejar
            read = cotejar.Extractor({FIELDS!r}, timeout=20, **{server.options})
            read("1 gomas")
            busy = threading.Thread(target=read, args=["9 gomas"], daemon=True)
            busy.start()
            time.sleep(0.1)
            for text in ("2 gomas", "9 gomas"):
                if not os.fork():
                    sys.exit(read(text)["item"] != "gomas")
            assert [os.wait()[1] for _ in range(2)] == [0, 0]
            busy.join()
            print(read("3 gomas")["quantity"])"""
        ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100)
        assert (ended.returncode, ended.stdout, ended.stderr) == (0, "3\n", "")
        assert len(server.requests) == 4
        assert in_ledger(tmp_path, "SELECT status FROM runs") == [("done",)] * 3
        assert in_ledger(tmp_path, "PRAGMA integrity_check") == [("ok",)]


class TestStream:
    def test_an_endless_iterable_is_read_as_it_is_needed(self):
        taken = []
        texts = (taken.append(n) or pile(1, n)[0] for n in itertools.count())
        outcomes = Extractor(Order, model=function, ledger=False, concurrency=2).stream(texts)
        assert (next(outcomes).id, taken) == ("1", [0])
        assert [one.records[0].value.quantity for one in itertools.islice(outcomes, 19)] == [*range(2, 21)]
        assert len(taken) < 30

    def test_the_input_stays_in_its_thread_and_fails_in_its_turn(self):
        def texts():
            with closing(sqlite3.connect(":memory:")) as database:
                yield from (text for (text,) in database.execute("VALUES ('4 gomas'), ('Hola'), ('5 tizas')"))
            raise OSError

        found = []
        with pytest.raises(OSError):
            found.extend(one.status for one in Extractor(Order, model=function).stream(texts()))
        assert found == ["saved", "rejected", "saved"]

    def test_an_async_input_may_wait_for_each_outcome(self):
        async def converse():
            inbox, found = asyncio.Queue(), []
            inbox.put_nowait("1 gomas")

            async def texts():
                while text := await inbox.get():
                    yield text

            async for outcome in Extractor(Order, model=function, ledger=False).astream(texts()):
                found.append(outcome.records[0].value.quantity)
                inbox.put_nowait(f"{len(found) + 1} gomas" if len(found) < 3 else None)
            return found

        assert asyncio.run(converse()) == [1, 2, 3]

    def test_packs_need_no_ledger_and_a_wrong_key_raises(self, server):
        server.script(reader)
        read = Extractor(Order, pack=4, ledger=False, **server.options)
        assert [one.status for one in read.stream(pile(7))] == ["saved"] * 7
        assert len(server.requests) == 2
        server.script(lambda _: Fault(401))
        with pytest.raises(cotejar.AuthenticationFailed):
            next(read.stream(pile(7)))


class TestOptions:
    @pytest.mark.parametrize("ledger", [False, ":memory:"])
    def test_without_a_ledger_nothing_is_stored(self, server, tmp_path, monkeypatch, ledger):
        monkeypatch.chdir(tmp_path)
        server.script(reader)
        assert Extractor(FIELDS, ledger=ledger, **server.options)("4 gomas") == order("gomas", 4)
        assert cotejar.extract("4 gomas", FIELDS, ledger=ledger, **server.options).records == [order("gomas", 4)]
        assert (len(server.requests), [*tmp_path.iterdir()]) == (2, [])

    def test_a_key_goes_to_its_provider_and_nowhere_else(self, server, tmp_path, monkeypatch, caplog):
        caplog.set_level(logging.DEBUG)
        with ScriptedServer() as other:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
            monkeypatch.setenv("OPENAI_API_KEY", "of-the-environment")
            server.script(order("gomas", 9), Fault(401, f"Incorrect API key provided: {KEY}"))
            other.script(reader)
            options = {"api_key": SecretStr(KEY), "escalate": "anthropic:x", "record": tmp_path / "replies.jsonl"}
            with Extractor(Order, **options, **server.options) as read:
                assert read("4 gomas").quantity == 4
                with pytest.raises(cotejar.AuthenticationFailed, match="Check api_key") as raised:
                    read("5 gomas")
            done = cotejar.extract("4 gomas", Order, **options | {"api_key": KEY}, **server.options)
        assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
        assert done.summary.usage.calls == 0
        shown = [read, vars(read), done, raised.value, other.requests, caplog.text, pickle.dumps(done)]
        assert KEY not in repr([*shown, *(path.read_bytes() for path in tmp_path.iterdir())])

    def test_a_key_that_could_be_either_providers_is_refused(self):
        with pytest.raises(InputError, match="two providers"):
            Extractor(Order, model="local", fallback="anthropic:x", escalate="openai:y", api_key=KEY)

    def test_a_function_is_a_model_in_every_job_and_no_other_function_answers_for_it(self):
        async def later(messages):
            return function(messages)

        assert cotejar.extract("4 gomas", FIELDS, model=lambda _: "[]").records == []
        assert cotejar.extract("4 gomas", FIELDS, model=lambda m: function(m)).records == [order("gomas", 4)]
        wrong = json.dumps(order("gomas", 9))
        assert cotejar.extract("4 gomas", FIELDS, model=lambda _: wrong, escalate=later).summary.escalated == 1
        assert cotejar.chat_json("A list, please.", model=lambda _: "[1]").value == [1]
        for faulty, message in ((lambda _: {}, "not dict"), (lambda _: next(iter([])), "no reply left")):
            with pytest.raises(InputError, match=message):
                cotejar.extract("4 gomas", FIELDS, model=faulty)

    def test_a_wrong_key_or_a_stale_recording_raises_with_the_finished_work(self, server, tmp_path):
        server.script(order("gomas", 4), Fault(401))
        recording, texts = tmp_path / "replies.jsonl", ["4 gomas", "5 gomas"]
        with pytest.raises(cotejar.AuthenticationFailed) as refused:
            cotejar.extract(texts, FIELDS, concurrency=1, record=recording, **server.options)
        with pytest.raises(cotejar.ReplayMiss) as missed:
            cotejar.extract(texts, FIELDS, model=f"replay:{recording}")
        for done in (refused.value.result, missed.value.result):
            assert (done.records, len(done.pending)) == ([order("gomas", 4)], 1)
        with pytest.raises(cotejar.ReplayMiss):
            cotejar.evaluate([("5 gomas", order("gomas", 5))], FIELDS, model=f"replay:{recording}")


class TestDerivedFields:
    REPLY = json.dumps({"item": "gomas", "summary": "Stationery order", "country": "ES", "tags": ["school"]})

    def test_the_first_reject_says_how_to_mark_the_field(self, caplog):
        class Note(BaseModel):
            item: str
            summary: str

        reply = json.dumps({"item": "gomas", "summary": "Stationery order"})
        cotejar.extract(pile(3), Note, model=lambda _: reply)
        (hint,) = caplog.messages
        assert ("summary" in hint, "cotejar.Derived" in hint) == (True, True)
        with pytest.raises(Rejected, match=r"cotejar\.Derived"):
            Extractor(Note, model=lambda _: reply)("4 gomas")

    def test_marked_fields_are_not_looked_for(self):
        class Country(enum.StrEnum):
            ES = "ES"
            FR = "FR"

        class Note(BaseModel):
            item: str
            summary: Annotated[str, cotejar.Derived] | None
            country: Annotated[Country, cotejar.Derived]
            tags: list[Annotated[str, cotejar.Derived]]

        read = Extractor(Note, model=lambda _: self.REPLY)
        assert read("4 gomas para Madrid").summary == "Stationery order"
        with pytest.raises(Rejected, match="in item"):
            read("4 tizas para Madrid")


class TestDataFrames:
    def frame(self):
        columns = {"Mensaje": ["4 gomas para mañana", None], "Día": pd.to_datetime(["2026-03-02", None])}
        return pd.DataFrame(columns | {"aula": [7, 8]}, index=["a", "b"])

    @pytest.mark.parametrize("convert", [pd.DataFrame, pyarrow.Table.from_pandas])
    def test_its_columns_give_the_text_its_day_and_what_is_kept(self, convert):
        reply = json.dumps({"item": "gomas", "due": "2026-03-03"})
        columns = {"text_column": "mensaje", "date_column": "dia", "keep_columns": ["aula", "Día"]}
        done = cotejar.extract(convert(self.frame()), "item:str, due:date", model=lambda _: reply, **columns)
        assert [(one.id, one.status) for one in done.outcomes] == [("1", "saved"), ("2", "rejected")]
        table = done.to_pandas()
        assert (table["due"].iloc[0].date(), table["aula"].tolist()) == (date(2026, 3, 3), [7])
        assert table["Día"].iloc[0] == pd.Timestamp("2026-03-02")
        assert table.index.tolist() == (["a"] if convert is pd.DataFrame else [0])

    def test_a_column_that_is_missing_or_has_no_frame_is_refused(self):
        with pytest.raises(InputError, match=r"no column 'texto'.*'Mensaje'"):
            cotejar.extract(self.frame(), FIELDS, model=function, text_column="texto")
        with pytest.raises(InputError, match="for a data frame"):
            cotejar.extract(["4 gomas"], FIELDS, model=function, text_column="texto")
