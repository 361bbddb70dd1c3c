"""The four jobs as MCP tools. The operator chose the model, the budget and the folder; a tool's caller can't."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool

from cotejar.agent.api import acode
from cotejar.errors import InputError
from cotejar.extraction.job import learning_of, run_extraction
from cotejar.extraction.setup import TaskOptions, prepare_task
from cotejar.extraction.summary import Summary
from cotejar.inputs.api import ReadOptions, input_files, partial_path, read_texts, rejects_path
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import Format, Warn
from cotejar.jsoncut.api import Strategy, acontinue_json
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import RunOptions
from cotejar.outcome import Outcome
from cotejar.outputs.layout import Layout
from cotejar.outputs.sink import Destination, Repeats, open_sink
from cotejar.planner.api import aplan
from cotejar.run import Host, hosted_by
from cotejar.server.errors import as_refusal
from cotejar.server.jobs.uploads import schema_of
from cotejar.task import Task
from cotejar.text.message import DateOrder, DecimalMark
from cotejar.util.files import read_text_file

# JOINED: The one folder that the MCP tools may read and write.


class Folder:
    def __init__(self, path: Path) -> None:
        self.root = Path(os.path.realpath(path))
        if not self.root.is_dir():
            raise InputError(tr("{path} is not a folder.", path=path))

    def inside(self, name: str | Path) -> Path:
        """Links are followed first, so that none leads out."""
        path = Path(os.path.realpath(self.root / name)) if "\0" not in str(name) else None
        if path is None or not path.is_relative_to(self.root):
            raise InputError(tr("That path is outside the folder that these tools may use."))
        return path

    def inputs(self, names: list[str]) -> list[Path]:
        paths = [self.inside(name) for name in names]
        for file in input_files(paths):
            self.inside(file)
        return paths

    def output(self, name: str, *, overwrite: bool) -> Path:
        path = self.inside(name)
        partial = partial_path(path)
        for written in (rejects_path(path), partial, rejects_path(partial)):
            self.inside(written)
        # A file with rejects beside it is an earlier run's.
        if path.exists() and not rejects_path(path).exists() and not overwrite:
            raise InputError(
                tr("{name} exists, and no run wrote it. Choose another output, or pass overwrite.", name=name)
            )
        return path

    def relative(self, value: object) -> str:
        return str(value).replace(f"{self.root}{os.sep}", "")


# JOINED: The four jobs as MCP tools. The operator chose the model, the budget and the folder; a tool's caller can't.

ROWS_RETURNED = 50
_OF_A_PLAN = ("verdict", "reason", "schedule", "deficits", "conflicts", "changes", "final_plan", "disagreements")
_OF_ANY_RESULT = ("warnings", "model", "fallback", "recorded", "calls", "cost")
_NOT_VERIFIED = "It ran, not verified: nothing has checked this answer. `agree` 2 has a second program confirm it."

Json = dict[str, Any]


class Tools:
    def __init__(self, folder: Folder, options: RunOptions) -> None:
        self.host = Host()
        self._folder = folder
        self._options = options

    async def extract(
        self,
        context: Context,
        fields: str | None = None,
        schema: Json | None = None,
        files: list[str] | None = None,
        texts: list[str] | None = None,
        output: str | None = None,
        overwrite: bool = False,
        text_column: str | None = None,
        sheet: str | None = None,
        reference_date: str | None = None,
        date_order: DateOrder | None = None,
        decimal_mark: DecimalMark | None = None,
        examples: str | None = None,
        instructions: str | None = None,
        many: bool = False,
        task: str | None = None,
        send_labels: bool = False,
        labels: list[str] | None = None,
        reader: str | None = None,
        learn: bool = False,
        model: Literal["none"] | None = None,
        min_confidence: float | None = None,
        rule: list[str] | None = None,
        compute: dict[str, str] | None = None,
        catalogue: dict[str, str] | None = None,
        keep_doubtful: bool = False,
        attachments: bool = False,
        read_as: Format | None = None,
        append: bool = False,
        let_in: bool = False,
        table: str | None = None,
        rows_from: str | None = None,
        with_text: bool = False,
    ) -> Json:
        """Turn messages into records, each value checked against its message. Give `files` in the folder or `texts`,
        and a JSON `schema` or `fields` such as "item:str, quantity:int 1..20, note:str?". The first 50 records and
        rejects are returned; name an `output` (.json, .csv, .xlsx) to get them all, and `append` to keep its rows.
        `let_in` saves the texts that would be held as possible duplicates of those.
        `examples` is a JSON Lines file. A small reader goes first if you name its file in `reader`, or in `labels`
        tables with a text column and a column for each field to learn one from; with `model` "none" it reads alone.
        `learn` has one learn from the model as it goes, which pays on thousands of texts.
        A `rule` is like "amount == quantity * price"; `compute` maps new fields to such expressions, and `catalogue`
        maps fields to tables that they must match. `task` names the stored corrections to use; set `send_labels` only
        if the user allows a hosted model to see them as examples.
        """
        given = {name: value for name, value in locals().items() if value is not None}
        summary, first = Summary(), dict[str, list[Any]](first_records=[], first_rejects=[], warnings=[])
        warn = first["warnings"].append
        async with self._working(context, lambda: f"Texts done: {summary.texts:,}"):
            if (fields is None) == (schema is None) or not (files or texts):
                raise InputError(tr("Give either `fields` or `schema`, and some `files` or `texts`."))
            paths = self._folder.inputs(files or [])
            described, used = await asyncio.to_thread(self._task, schema_of(fields, schema), given, warn)
            layout = Layout.of(described, rows_from=rows_from, with_text=with_text)

            def keep_first(outcome: Outcome[Any]) -> None:
                for name, rows in (("first_records", layout.record_rows), ("first_rejects", layout.reject_rows)):
                    first[name] += islice(rows(outcome), ROWS_RETURNED - len(first[name]))

            reading = ReadOptions(**{name: given[name] for name in given.keys() & ReadOptions.__dataclass_fields__})
            pasted = given_texts([{"text": text, "reference_date": reference_date} for text in texts or ()], None)
            all_texts = chain(read_texts(paths, reading, warn), pasted)
            options = self._options | ({"model": NO_MODEL, "base_url": None, "fallback": None} if model else {})
            run = partial(run_extraction, described, learning=learning_of(learn, None))
            saved: Json = {}
            if output:
                where = Destination(self._folder.output(output, overwrite=overwrite or append), append, table)
                there = first["first_already_there"] = []

                def note_there(id: str, row: str) -> None:
                    if len(there) < ROWS_RETURNED:
                        there.append({"id": id, "row": row})

                with open_sink(where, layout, [*paths, *used], warn, Repeats(note_there, let_in)) as sink:
                    await run(sink.missing(all_texts), None, options, summary, sink.add, keep_first)
                    for held in sink.duplicates:
                        summary.add(held)
                        keep_first(held)
                    saved = sink.save().as_json()
            else:
                await run(all_texts, None, options, summary, keep_first)
            if summary.pending:
                raise ToolError(f"{summary.pending_cause} {summary.pending} texts are pending; the same call goes on.")
            named = {name: self._folder.relative(one) for name, one in saved.items() if isinstance(one, Path)}
            return summary.as_json() | first | saved | named

    def _task(self, schema: Json, given: Json, warn: Warn) -> tuple[Task, list[Path]]:
        """With the files that it was made from, all in the folder."""
        options: Any = {name: given[name] for name in given.keys() & TaskOptions.__annotations__}
        files = {name: self._folder.inside(options[name]) for name in ("examples", "reader") if name in options}
        tables = {field: self._folder.inside(name) for field, name in options.pop("catalogue", {}).items()}
        labels = [self._folder.inside(name) for name in given.get("labels", ())]
        if labels and "reader" in files:
            raise InputError(tr("Give either a `reader`, or `labels` to learn one from."))
        task = prepare_task(schema, **options | files | {"catalogue": tables})
        if labels:
            from cotejar.learning.api import gather, learn_from

            reader = learn_from(gather(labels, task, ReadOptions(), None, warn), task, None, None, warn)
            for warning in reader.report.warnings:
                warn(warning)
            task = replace(task, reader=reader)
        return task, [*files.values(), *tables.values(), *labels]

    async def complete_json(
        self,
        context: Context,
        text: str | None = None,
        file: str | None = None,
        strategy: Strategy = "auto",
        schema: Json | None = None,
        prompt: str | None = None,
    ) -> Json:
        """Complete JSON that was cut off, from `text` or a `file`. `partial` is true where it was only closed."""
        async with self._working(context):
            cut = self._text(text, file)
            result = await acontinue_json(cut, strategy=strategy, schema=schema, prompt=prompt, **self._options)
            if result.error:
                raise ToolError(result.error)
            told = {
                name: getattr(result, name) for name in ("value", "method", "partial", "proven", "fallback", "recorded")
            }
            return told | {"dropped": result.dropped and asdict(result.dropped), **asdict(result.usage)}

    async def code(
        self,
        context: Context,
        instructions: str,
        files: list[str] | None = None,
        language: Literal["auto", "python", "node"] = "auto",
        output_dir: str = "output",
        agree: int | None = None,
    ) -> Json:
        """Do a task by writing a program and running it in a sandbox with no network: sums, analyses, charts.
        It reads `files` in the folder, and what it makes is saved in `output_dir`, over no other file.
        The answer is `verified` only if a check passed: with `agree`, so many programs written apart gave it.
        """
        async with self._working(context):
            paths, folder = [self._folder.inside(name) for name in files or ()], self._folder.inside(output_dir)
            result = await acode(
                instructions, files=paths, language=language, output_dir=folder, agree=agree, **self._options
            )
            response = self._folder.relative(result.response)
            if result.status != "success":
                raise ToolError(response)
            made = [self._folder.relative(path) for path in result.files]
            told = {"response": response, "files": made} | ({} if result.verified else {"note": _NOT_VERIFIED})
            return _some(result.to_json(), "status", "verified", "final_code") | told

    async def plan(
        self, context: Context, mission: str | None = None, file: str | None = None, constraints: Json | None = None
    ) -> Json:
        """Plan a `mission`, or the one in a `file`. The verdict and the schedule are a solver's; `final_plan` is prose.
        `constraints` are like {"resources": [{"name", "skills", "hours"}], "tasks": [{"name", "needs", "hours"}]};
        without them, they are drawn from the mission.
        """
        async with self._working(context):
            result = await aplan(self._text(mission, file), constraints=constraints, **self._options)
            if result.error:
                raise ToolError(result.error)
            return _some(result.to_json(), *_OF_A_PLAN)

    def _text(self, text: str | None, file: str | None) -> str:
        if (text is None) == (file is None):
            raise InputError(tr("Give either the text itself or a `file`."))
        return read_text_file(self._folder.inside(file or "")) if text is None else text

    @asynccontextmanager
    async def _working(self, context: Context, status: Callable[[], str] = lambda: "At work") -> AsyncIterator[None]:
        async def report() -> None:
            for seconds in count(1):
                await asyncio.sleep(1)
                await context.report_progress(seconds, message=status())

        reporting = asyncio.create_task(report())
        try:
            with hosted_by(self.host):
                yield
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(self._folder.relative(as_refusal(error))) from None
        finally:
            reporting.cancel()


class _Server(MCPServer[Any]):
    """It refuses an argument that a tool doesn't have. Ignored, a misspelt `rule` would skip its check."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema["additionalProperties"] = False
        return tools

    async def call_tool(self, name: str, arguments: Json, context: Context[Any, Any] | None = None) -> Any:
        for known in (tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name):
            if unknown := arguments.keys() - known.keys():
                raise ToolError(f"{name} has no argument {min(unknown)[:80]!r}. It has {', '.join(known)}.")
        return await super().call_tool(name, arguments, context)


async def serve_tools(folder: Folder, options: RunOptions) -> None:
    tools = Tools(folder, options)
    about = "Checked results from language models. Paths are relative to the one folder that these tools may use."
    server = _Server("cotejar", instructions=about, version=version("cotejar"), log_level="CRITICAL")
    for tool in (tools.extract, tools.complete_json, tools.code, tools.plan):
        server.add_tool(tool)
    try:
        await server.run_stdio_async()
    finally:
        await tools.host.pool.aclose()


def _some(result: Json, *names: str) -> Json:
    return {name: result[name] for name in (*names, *_OF_ANY_RESULT)}
