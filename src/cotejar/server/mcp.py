"""The jobs as MCP tools. The operator chose the model, the budget and the folder; a tool's caller can't."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain, count, islice
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool
from pydantic import Field

from cotejar.agent.api import acode
from cotejar.errors import InputError
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.suggest import asuggest
from cotejar.inputs.api import input_files, partial_path, read_texts, rejects_path
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.jsoncut.api import acontinue_json
from cotejar.messages import for_people, tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import (
    MCP,
    AgentOptions,
    ContinueOptions,
    ExtractOptions,
    FillOptions,
    InputOptions,
    Option,
    OutputOptions,
    PlannerOptions,
    RunOptions,
    declared,
    offered,
)
from cotejar.outcome import Outcome
from cotejar.planner.api import aplan
from cotejar.run import Host, hosted_by
from cotejar.schema.loading import parse_fields
from cotejar.server.errors import as_refusal
from cotejar.task import Task
from cotejar.util.files import read_text_file

ROWS_RETURNED = 50
_OF_A_PLAN = ("verdict", "reason", "schedule", "deficits", "conflicts", "changes", "final_plan", "disagreements")
_OF_ANY_RESULT = ("warnings", "model", "fallback", "recorded", "calls", "cost")
_NOT_VERIFIED = "It ran, not verified: nothing has checked this answer. `agree` 2 has a second program confirm it."

Json = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Any])


async def serve_tools(folder: "Folder", options: RunOptions) -> None:
    tools = Tools(folder, options)
    about = "Checked results from language models. Paths are relative to the one folder that these tools may use."
    server = _Server("cotejar", instructions=about, version=version("cotejar"), log_level="CRITICAL")
    for tool in (tools.extract, tools.fill, tools.suggest, tools.complete_json, tools.code, tools.plan):
        server.add_tool(tool)
    try:
        await server.run_stdio_async()
    finally:
        await tools.host.pool.aclose()


class Folder:
    """The one that the tools may read and write."""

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

    def taken(self, group: type, given: Json) -> Any:
        """The options of a group that a caller may give, with each file that they name found in the folder."""
        asked = {name: given.get(name, option.default) for name, option in offered(group, MCP).items()}
        found = {name: value for name, value in asked.items() if value is not None}
        for name, value in found.items():
            if declared(group)[name].kind is Path:
                found[name] = self.inside(value)
            elif declared(group)[name].kind == dict[str, Path]:
                found[name] = {key: self.inside(path) for key, path in value.items()}
        return found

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


def _offering(*groups: type) -> Callable[[Method], Method]:
    """Shows a tool's `**given` to clients as the options of these groups that are on offer over MCP."""

    def extend(tool: Method) -> Method:
        signature = inspect.signature(tool)
        *own, _ = signature.parameters.values()
        options = {name: option for group in groups for name, option in offered(group, MCP).items()}
        tool.__signature__ = signature.replace(parameters=[*own, *map(_parameter, options.values())])  # type: ignore[attr-defined]
        return tool

    return extend


def _parameter(option: Option) -> inspect.Parameter:
    kind = {Path: str, dict[str, Path]: dict[str, str]}.get(option.kind, option.kind)
    described = Field(description=for_people(option.help, "en"))
    annotation = Annotated[kind | None if option.default is None else kind, described]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


class Tools:
    def __init__(self, folder: Folder, options: RunOptions) -> None:
        self.host = Host()
        self._folder = folder
        self._options = options

    @_offering(ExtractOptions, InputOptions, OutputOptions)
    async def extract(
        self,
        context: Context,
        fields: str | None = None,
        schema: Json | None = None,
        files: list[str] | None = None,
        texts: list[str] | None = None,
        output: str | None = None,
        overwrite: bool = False,
        labels: list[str] | None = None,
        model: Literal["none"] | None = None,
        **given: Any,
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
        first = dict[str, list[Any]](first_records=[], first_rejects=[], warnings=[])
        folder, warn, job = self._folder, first["warnings"].append, None
        async with self._working(context, lambda: f"Texts done: {job.summary.texts if job else 0:,}"):
            if (fields is None) == (schema is None) or not (files or texts):
                raise InputError(tr("Give either `fields` or `schema`, and some `files` or `texts`."))
            paths, tables = folder.inputs(files or []), [folder.inside(name) for name in labels or ()]
            options = self._options | folder.taken(ExtractOptions, given)
            if labels and "reader" in options:
                raise InputError(tr("Give either a `reader`, or `labels` to learn one from."))
            if model:
                options |= {"model": NO_MODEL, "base_url": None, "fallback": None}
            job = await asyncio.to_thread(ExtractionJob, schema if fields is None else parse_fields(fields), options)
            if tables:
                job.task = await asyncio.to_thread(_with_reader, job.task, tables, warn)
            written = folder.taken(OutputOptions, given)
            layout = job.layout(written)

            def keep_first(outcome: Outcome[Any]) -> None:
                for name, rows in (("first_records", layout.record_rows), ("first_rejects", layout.reject_rows)):
                    first[name] += islice(rows(outcome), ROWS_RETURNED - len(first[name]))

            def note_there(id: str, row: str) -> None:
                if len(first["first_already_there"]) < ROWS_RETURNED:
                    first["first_already_there"].append({"id": id, "row": row})

            in_files = read_texts(paths, ReadOptions(**folder.taken(InputOptions, given)), warn)
            all_texts = chain(in_files, given_texts(texts or (), job.day))
            saved: Json = {}
            if output:
                written["output"] = folder.output(output, overwrite=overwrite or written["append"])
                first["first_already_there"] = []
                with job.open_output(written, layout, [*paths, *tables], warn, note_there) as sink:
                    await job.run(all_texts, keep_first, sink=sink)
                    saved = sink.save().as_json()
            else:
                await job.run(all_texts, keep_first)
            if (summary := job.summary).pending:
                raise ToolError(f"{summary.pending_cause} {summary.pending} texts are pending; the same call goes on.")
            named = {name: folder.relative(one) for name, one in saved.items() if isinstance(one, Path)}
            return summary.as_json() | first | saved | named

    @_offering(FillOptions, InputOptions)
    async def fill(
        self, context: Context, file: str, fields: str | None = None, overwrite: bool = False, **given: Any
    ) -> Json:
        """Finish a sheet of which some rows are filled in: learn from those, and write the sure cells of the others.
        No language model is used, and no cell that a person filled changes. `_status` marks the rows to review.
        """
        from cotejar.extraction.fill import fill_file

        async with self._working(context):
            folder, warnings = self._folder, list[str]()
            path, options = folder.inside(file), folder.taken(FillOptions, given) | folder.taken(InputOptions, given)
            output = options.setdefault("output", folder.inside(path.with_stem(f"{path.stem}.filled")))
            if output.exists() and not overwrite:
                raise InputError(tr("{name} exists. Choose another output, or pass overwrite.", name=output.name))
            options["ledger"] = self._options.get("ledger")
            done = await asyncio.to_thread(fill_file, path, fields and parse_fields(fields), options, warnings.append)
            return done.as_json() | {"output": folder.relative(done.output), "warnings": warnings}

    @_offering(InputOptions)
    async def suggest(
        self, context: Context, files: list[str] | None = None, texts: list[str] | None = None, **given: Any
    ) -> Json:
        """Suggest `fields` for `extract`, from a sample of the messages in `files` or `texts`."""
        async with self._working(context):
            reading = ReadOptions(**self._folder.taken(InputOptions, given))
            in_files = read_texts(self._folder.inputs(files or []), reading, lambda _: None)
            return {"fields": await asuggest(chain(texts or (), in_files), **self._options)}

    @_offering(ContinueOptions)
    async def complete_json(
        self, context: Context, text: str | None = None, file: str | None = None, **given: Any
    ) -> Json:
        """Complete JSON that was cut off, from `text` or a `file`. `partial` is true where it was only closed."""
        async with self._working(context):
            own = self._folder.taken(ContinueOptions, given)
            result = await acontinue_json(self._text(text, file), **own, **self._options)
            if result.error:
                raise ToolError(result.error)
            told = {
                name: getattr(result, name) for name in ("value", "method", "partial", "proven", "fallback", "recorded")
            }
            return told | {"dropped": result.dropped and asdict(result.dropped), **asdict(result.usage)}

    @_offering(AgentOptions)
    async def code(self, context: Context, instructions: str, files: list[str] | None = None, **given: Any) -> Json:
        """Do a task by writing a program and running it in a sandbox with no network: sums, analyses, charts.
        It reads `files` in the folder, and what it makes is saved in `output_dir`, over no other file.
        The answer is `verified` only if a check passed: with `agree`, so many programs written apart gave it.
        """
        async with self._working(context):
            paths = [self._folder.inside(name) for name in files or ()]
            result = await acode(instructions, files=paths, **self._folder.taken(AgentOptions, given), **self._options)
            response = self._folder.relative(result.response)
            if result.status != "success":
                raise ToolError(response)
            made = [self._folder.relative(path) for path in result.files]
            told = {"response": response, "files": made} | ({} if result.verified else {"note": _NOT_VERIFIED})
            return _some(result.to_json(), "status", "verified", "final_code") | told

    @_offering(PlannerOptions)
    async def plan(self, context: Context, mission: str | None = None, file: str | None = None, **given: Any) -> Json:
        """Plan a `mission`, or the one in a `file`. The verdict and the schedule are a solver's; `final_plan` is prose.
        `constraints` are like {"resources": [{"name", "skills", "hours"}], "tasks": [{"name", "needs", "hours"}]};
        without them, they are drawn from the mission.
        """
        async with self._working(context):
            result = await aplan(
                self._text(mission, file), **self._folder.taken(PlannerOptions, given), **self._options
            )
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


def _with_reader(task: Task, labels: list[Path], warn: Warn) -> Task:
    from cotejar.learning.api import gather, learn_from

    found = gather(labels, task.schema, ReadOptions(), {}, None, warn, many=task.many)
    reader = learn_from(found.labels, found.task, None, None, warn)
    for warning in reader.report.warnings:
        warn(warning)
    return replace(task, reader=reader)


def _some(result: Json, *names: str) -> Json:
    return {name: result[name] for name in (*names, *_OF_ANY_RESULT)}
