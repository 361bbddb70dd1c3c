import asyncio
import json
import os
import threading

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from pydantic.alias_generators import to_snake

from cotejar.options import TaskOptions
from tests.support.cli import COMMAND, cotejar
from tests.support.orders import FIELDS, order, reader
from tests.support.page import workbook
from tests.support.piles import labelled, sheet_of
from tests.support.planning import example, planner


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "in.txt").write_text("4 gomas\nHola\n")
    return tmp_path / "work"


def with_tools(server, folder, use):
    async def job():
        started = StdioServerParameters(
            command=COMMAND[0], args=[*COMMAND[1:], "mcp", str(folder), *server.args], env=dict(os.environ)
        )
        async with stdio_client(started) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await use(session)

    asyncio.run(job())


def test_callers_get_every_option_of_a_task_and_none_of_the_operators(service, server, folder):
    shapes = service.get("/openapi.json").json()["components"]["schemas"]
    requests = {name: {*map(to_snake, shapes[name]["properties"])} for name in shapes if name.endswith("Request")}
    of_a_task = TaskOptions.__annotations__.keys() - {"rules"}
    operators = {"base_url", "fallback", "ledger", "record", "http_header", "extra_body"}
    assert of_a_task <= requests["ExtractRequest"]
    for name in ("Extract", "Code", "Plan", "Continuation"):
        assert not requests[f"{name}Request"] & {"model", *operators}

    async def use(session):
        tools = {tool.name: tool.input_schema["properties"] for tool in (await session.list_tools()).tools}
        # What it costs, and where the texts go, are the operator's to choose.
        assert of_a_task - tools["extract"].keys() == {"escalate", "mask", "pack", "repairs"}
        assert [one.get("const") for one in tools["extract"].pop("model")["anyOf"]] == ["none", None]
        assert not {name for tool in tools.values() for name in tool} & {"model", *operators}

    with_tools(server, folder, use)


def test_a_sheet_is_filled_and_fields_are_suggested(server, folder):
    rows = [*sheet_of(labelled(30, seed=1)), ["Necesitamos 7 gomas para el aula 12."]]
    (folder / "a.xlsx").write_bytes(workbook(Hoja=rows))

    async def use(session):
        done = (await session.call_tool("fill", {"file": "a.xlsx"})).structured_content
        assert (done["output"], done["filled"] + done["review"] > 0) == ("a.filled.xlsx", True)
        for refused in ({}, {"output": "../out.xlsx"}):
            assert (await session.call_tool("fill", {"file": "a.xlsx", **refused})).is_error
        server.script("item:str")
        assert (await session.call_tool("suggest", {"files": ["in.txt"]})).structured_content == {"fields": "item:str"}

    with_tools(server, folder, use)


def test_the_four_jobs(server, folder, bubblewrap):
    async def use(session):
        async def call(name, **arguments):
            result = await session.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        assert [tool.name for tool in (await session.list_tools()).tools] == [
            "extract",
            "fill",
            "suggest",
            "complete_json",
            "code",
            "plan",
        ]
        server.script(reader)
        done = await call("extract", files=["in.txt"], fields=FIELDS, output="out.json")
        assert (done["first_records"], done["output"]) == ([{"_id": "in.txt:1", **order("gomas", 4)}], "out.json")
        assert done["first_records"] == json.loads((folder / "out.json").read_text())
        for text, value in (('{"a": [1], ', {"a": [1]}), ("[1, 2]", [1, 2])):
            assert (await call("complete_json", text=text, strategy="close"))["value"] == value
        server.script("```python\nopen('/output/n.txt', 'w').write(open('in.txt').read()[0]); print('ok')\n```")
        copied = await call("code", instructions="Copy.", files=["in.txt"])
        assert copied["files"] == ["output/n.txt"]
        assert (copied["verified"], "ran, not verified" in copied["note"]) == (False, True)
        server.script(planner())
        mission, constraints = example("villains")
        assert (await call("plan", mission=mission, constraints=constraints))["verdict"] == "infeasible"

    with_tools(server, folder, use)


def test_a_long_call_tells_its_progress(server, folder):
    told, heard = [], threading.Event()
    server.script(lambda request: reader(request) if "gomas" in request.last or heard.wait(60) else None)

    async def hear(progress, total, message):
        told.append(message)
        if message == "Texts done: 1":
            heard.set()

    async def use(session):
        result = await session.call_tool("extract", {"files": ["in.txt"], "fields": FIELDS}, progress_callback=hear)
        assert (result.structured_content["texts"], "Texts done: 1" in told) == (2, True)

    with_tools(server, folder, use)


def test_nothing_outside_the_folder_is_reached(server, folder):
    (outside := folder.parent / "outside.txt").write_text("9 tizas")
    (folder / "sub").mkdir()
    for link in ("link.txt", "sub/link.txt", "out.rejected.csv"):
        (folder / link).symlink_to(outside)
    (folder / "mine.csv").write_text("mine")
    inputs = [{"files": [name]} for name in ("../outside.txt", str(outside), "link.txt", "sub")]
    others = [{"output": "../out.csv"}, {"output": "out.csv"}, {"examples": "link.txt"}]
    calls = [("extract", {"fields": FIELDS, "files": ["in.txt"]} | one) for one in inputs + others]
    calls += [("complete_json", {"file": "link.txt"}), ("plan", {"file": "../outside.txt"})]
    calls += [("code", {"instructions": "x"} | one) for one in ({"files": ["link.txt"]}, {"output_dir": ".."})]

    async def use(session):
        for name, arguments in calls:
            result = await session.call_tool(name, arguments)
            assert (result.is_error, "outside the folder" in result.content[0].text) == (True, True), arguments
        assert (await session.call_tool("extract", calls[0][1] | {"files": ["in.txt"], "output": "mine.csv"})).is_error

    with_tools(server, folder, use)
    assert (server.requests, outside.read_text(), (folder / "mine.csv").read_text()) == ([], "9 tizas", "mine")


def test_a_reader_learnt_from_a_table_reads_alone_and_its_output_is_appended_to(server, folder):
    rows = sheet_of(labelled(30, seed=5))
    (folder / "done.csv").write_text("\n".join(";".join(map(str, row)) for row in rows), "utf-8")
    (folder / "list.csv").write_text("ref;name\nG;gomas\nT;tizas\n")
    texts = ["Necesitamos 4 gomas para el aula 7.", "Necesitamos 5 tizas para el aula 7."]
    given = {"fields": "item:str, quantity:int", "labels": ["done.csv"], "model": "none", "min_confidence": 0}
    given |= {"catalogue": {"item": "list.csv"}, "output": "out.json", "append": True}

    async def use(session):
        await session.call_tool("extract", given | {"texts": texts[:1]})
        done = (await session.call_tool("extract", given | {"texts": texts})).structured_content
        assert (done["added"], done["already_there"], done["output"]) == (1, 1, "out.json")
        for outside in ({"reader": "../a"}, {"labels": ["../a.csv"]}, {"catalogue": {"item": "../a.csv"}}):
            refused = await session.call_tool("extract", given | {"texts": texts} | outside)
            assert "outside the folder" in refused.content[0].text

    with_tools(server, folder, use)
    saved = json.loads((folder / "out.json").read_text())
    assert ([(row["item_ref"], row["quantity"]) for row in saved], server.requests) == ([("G", 4), ("T", 5)], [])


def test_an_unknown_argument_is_refused(server, folder):
    async def use(session):
        for name, value in (("rules", ["quantity < 2"]), ("apend", True)):
            result = await session.call_tool("extract", {"texts": ["4 gomas"], "fields": FIELDS, name: value})
            assert (result.is_error, f"no argument {name!r}" in result.content[0].text) == (True, True)

    with_tools(server, folder, use)
    assert not server.requests


def test_stored_labels_are_sent_only_when_asked(server, folder):
    (folder / "labels.csv").write_text("text,item,quantity,urgent\nDos carpetas para Remedios,carpetas,2,no\n")
    cotejar("labels", "add", folder / "labels.csv", "--task", "pedidos")
    server.script(reader)

    async def use(session):
        for text, more in (("4 gomas", {}), ("2 tizas", {"send_labels": True})):
            await session.call_tool("extract", {"texts": [text], "fields": FIELDS, "task": "pedidos", **more})

    with_tools(server, folder, use)
    assert ["Remedios" in request.prompt for request in server.requests] == [False, True]


def test_an_append_tells_what_it_left_out(server, folder):
    server.script(reader)
    (folder / "other.txt").write_text("4 gomas\n2 tizas\n")

    async def use(session):
        async def append(file, **more):
            arguments = {"files": [file], "fields": FIELDS, "output": "out.json", "append": True, **more}
            return (await session.call_tool("extract", arguments)).structured_content

        await append("in.txt")
        assert (await append("in.txt"))["first_already_there"] == [{"id": "in.txt:1", "row": "in.txt:1"}]
        held = await append("other.txt")
        assert (len(held["first_records"]), "duplicate" in str(held["first_rejects"])) == (1, True), held
        await append("other.txt", let_in=True)

    with_tools(server, folder, use)
    assert len(json.loads((folder / "out.json").read_text())) == 3
