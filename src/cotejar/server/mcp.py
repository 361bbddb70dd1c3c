"""The jobs as MCP tools. The operator chose the model, the budget and the folder; a tool's caller can't."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import chain, count, islice
from pathlib import Path
from typing import Annotated, Any, Literal, is_typeddict

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool
from pydantic import Field

import cotejar
from cotejar import InputError, Outcome, options
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.setup import read_options
from cotejar.inputs.api import input_files, partial_path, read_texts, rejects_path
from cotejar.inputs.objects import given_texts
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.messages import for_people, tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import MCP, FilePath, InputOptions, Option, RunOptions, offered
from cotejar.run import Host, hosted_by
from cotejar.schema.loading import parse_fields
from cotejar.server.replies import as_refusal
from cotejar.task import Task
from cotejar.util.files import read_text_file

ROWS_RETURNED = 50
_OF_A_PLAN = ("verdict", "reason", "schedule", "deficits", "conflicts", "changes", "final_plan", "disagreements")
_OF_ANY_RESULT = ("warnings", "model", "fallback", "recorded", "calls", "cost")
_NOT_VERIFIED = "It ran, not verified: nothing has checked this answer. `agree` 2 has a second program confirm it."

Json = dict[str, Any]
Names = list[str] | None


@dataclass
class Call:
    """What a tool works with: the one folder that it may read and write, and the operator's options."""

    root: Path
    options: RunOptions
    status: Callable[[], str] = lambda: "At work"

    def inside(self, name: FilePath) -> Path:
        """Links are followed first, so that none leads out."""
        path = Path(os.path.realpath(self.root / name)) if "\0" not in str(name) else None
        if path is None or not path.is_relative_to(self.root):
            raise InputError(tr("That path is outside the folder that these tools may use."))
        return path

    def options_in(self, group: type, given: Json) -> Json:
        """The options of a group that a caller may give, with each file that they name found in the folder."""
        found: Json = {}
        for name, option in offered(group, MCP).items():
            if (value := given.get(name, option.default)) is None:
                continue
            if option.kind == dict[str, Path]:
                value = {key: self.inside(path) for key, path in value.items()}
            found[name] = self.inside(value) if option.kind is Path else value
        return found

    def inputs(self, names: Names) -> list[Path]:
        paths = [self.inside(name) for name in names or ()]
        for file in input_files(paths):
            self.inside(file)
        return paths

    def output(self, name: str, *, overwrite: bool) -> Path:
        partial = partial_path(path := self.inside(name))
        for written in (rejects_path(path), partial, rejects_path(partial)):
            self.inside(written)
        # A file with rejects beside it is an earlier run's.
        if path.exists() and not rejects_path(path).exists() and not overwrite:
            fault = tr("{name} exists, and no run wrote it. Choose another output, or pass overwrite.", name=name)
            raise InputError(fault)
        return path

    def text(self, text: str | None, file: str | None) -> str:
        if (text is None) == (file is None):
            raise InputError(tr("Give either the text itself or a `file`."))
        return read_text_file(self.inside(file or "")) if text is None else text

    def relative(self, value: object) -> str:
        return str(value).replace(f"{self.root}{os.sep}", "")


async def extract(
    call: Call,
    own: options.ExtractOptions,
    reading: InputOptions,
    writing: options.OutputOptions,
    fields: str | None = None,
    schema: Json | None = None,
    files: Names = None,
    texts: Names = None,
    output: str | None = None,
    overwrite: bool = False,
    labels: Names = None,
    model: Literal["none"] | None = None,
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
    if (fields is None) == (schema is None) or not (files or texts):
        raise InputError(tr("Give either `fields` or `schema`, and some `files` or `texts`."))
    if labels and "reader" in own:
        raise InputError(tr("Give either a `reader`, or `labels` to learn one from."))
    first = dict[str, list[Any]](first_records=[], first_rejects=[], warnings=[])
    paths, tables, warn = call.inputs(files), [call.inside(name) for name in labels or ()], first["warnings"].append
    asked: Any = {**call.options, **own} | ({"model": NO_MODEL, "base_url": None, "fallback": None} if model else {})
    job = await asyncio.to_thread(ExtractionJob, schema if fields is None else parse_fields(fields), asked)
    if tables:
        job.task = await asyncio.to_thread(_with_reader, job.task, tables, warn)
    layout, call.status = job.layout(writing), lambda: f"Texts done: {job.summary.texts:,}"

    def keep_first(outcome: Outcome[Any]) -> None:
        for name, rows in (("first_records", layout.record_rows), ("first_rejects", layout.reject_rows)):
            first[name] += islice(rows(outcome), ROWS_RETURNED - len(first[name]))

    def note_there(id: str, row: str) -> None:
        if len(first["first_already_there"]) < ROWS_RETURNED:
            first["first_already_there"].append({"id": id, "row": row})

    all_texts, saved = chain(read_texts(paths, read_options(reading), warn), given_texts(texts or (), job.day)), {}
    if output:
        writing["output"] = call.output(output, overwrite=overwrite or writing["append"])
        first["first_already_there"] = []
        sink = job.sink(writing, layout, [*paths, *tables], warn, note_there)
        await job.run(all_texts, keep_first, sink=sink)
        saved = sink.save().as_json()
    else:
        await job.run(all_texts, keep_first)
    if (summary := job.summary).pending:
        raise ToolError(f"{summary.pending_cause} {summary.pending} texts are pending; the same call goes on.")
    named = {name: call.relative(one) for name, one in saved.items() if isinstance(one, Path)}
    return summary.as_json() | first | saved | named


def _with_reader(task: Task, labels: list[Path], warn: Warn) -> Task:
    from cotejar.learning.api import gather, learn_from

    found = gather(labels, task.schema, ReadOptions(), {}, None, warn, many=task.many)
    reader = learn_from(found.labels, found.task, None, None, warn)
    for warning in reader.report.warnings:
        warn(warning)
    return replace(task, reader=reader)


async def fill(
    call: Call,
    own: options.FillOptions,
    reading: InputOptions,
    file: str,
    fields: str | None = None,
    overwrite: bool = False,
) -> Json:
    """Finish a sheet of which some rows are filled in: learn from those, and write the sure cells of the others.
    No language model is used, and no cell that a person filled changes. `_status` marks the rows to review.
    """
    from cotejar.extraction.fill import fill_file
    from cotejar.extraction.fill_tables import default_output

    path, warnings = call.inside(file), list[str]()
    output = call.inside(own.get("output") or default_output(path))
    if output.exists() and not overwrite:
        raise InputError(tr("{name} exists. Choose another output, or pass overwrite.", name=output.name))
    asked = {**own, **reading, "output": output, "ledger": call.options.get("ledger")}
    done = await asyncio.to_thread(fill_file, path, fields and parse_fields(fields), asked, warnings.append)
    return done.as_json() | {"output": call.relative(done.output), "warnings": warnings}


async def suggest(call: Call, reading: InputOptions, files: Names = None, texts: Names = None) -> Json:
    """Suggest `fields` for `extract`, from a sample of the messages in `files` or `texts`."""
    in_files = read_texts(call.inputs(files), read_options(reading), lambda _: None)
    return {"fields": await cotejar.asuggest(chain(texts or (), in_files), **call.options)}


async def complete_json(
    call: Call, own: options.ContinueOptions, text: str | None = None, file: str | None = None
) -> Json:
    """Complete JSON that was cut off, from `text` or a `file`. `partial` is true where it was only closed."""
    result = await cotejar.acontinue_json(call.text(text, file), **own, **call.options)
    if result.error:
        raise ToolError(result.error)
    told = {name: getattr(result, name) for name in ("value", "method", "partial", "proven", "fallback", "recorded")}
    return told | {"dropped": result.dropped and asdict(result.dropped), **asdict(result.usage)}


async def code(call: Call, own: options.AgentOptions, instructions: str, files: Names = None) -> Json:
    """Do a task by writing a program and running it in a sandbox with no network: sums, analyses, charts.
    It reads `files` in the folder, and what it makes is saved in `output_dir`, over no other file.
    The answer is `verified` only if a check passed: with `agree`, so many programs written apart gave it.
    """
    result = await cotejar.acode(instructions, files=[call.inside(name) for name in files or ()], **own, **call.options)
    if result.status != "success":
        raise ToolError(call.relative(result.response))
    told = {"response": call.relative(result.response), "files": [*map(call.relative, result.files)]}
    note = {} if result.verified else {"note": _NOT_VERIFIED}
    return _picked(result.to_json(), "status", "verified", "final_code") | told | note


async def plan(call: Call, own: options.PlannerOptions, mission: str | None = None, file: str | None = None) -> Json:
    """Plan a `mission`, or the one in a `file`. The verdict and the schedule are a solver's; `final_plan` is prose.
    `constraints` are like {"resources": [{"name", "skills", "hours"}], "tasks": [{"name", "needs", "hours"}]};
    without them, they are drawn from the mission.
    """
    result = await cotejar.aplan(call.text(mission, file), **own, **call.options)
    if result.error:
        raise ToolError(result.error)
    return _picked(result.to_json(), *_OF_A_PLAN)


def _picked(result: Json, *names: str) -> Json:
    return {name: result[name] for name in (*names, *_OF_ANY_RESULT)}


async def serve_tools(folder: Path, given: RunOptions) -> None:
    if not (root := Path(os.path.realpath(folder))).is_dir():  # noqa: ASYNC240
        raise InputError(tr("{path} is not a folder.", path=folder))
    about = "Checked results from language models. Paths are relative to the one folder that these tools may use."
    server, host = _Server("cotejar", instructions=about, version=version("cotejar"), log_level="CRITICAL"), Host()
    for function in (extract, fill, suggest, complete_json, code, plan):
        server.add_tool(_as_tool(function, Call(root, given), host), function.__name__, description=function.__doc__)
    async with aclosing(host.pool):
        await server.run_stdio_async()


def _as_tool(function: Callable[..., Awaitable[Json]], blank: Call, host: Host) -> Callable[..., Awaitable[Json]]:
    """In place of a parameter that is a group of options, its callers see those that are on offer over MCP."""
    _, *parameters = inspect.signature(function).parameters.values()
    groups = {one.name: one.annotation for one in parameters if is_typeddict(one.annotation)}

    async def tool(context: Context, **given: Any) -> Json:
        call = replace(blank)
        reporting = asyncio.create_task(_report_progress(context, call))
        try:
            taken = {name: call.options_in(group, given) for name, group in groups.items()}
            with hosted_by(host):
                return await function(call, **taken, **{name: given[name] for name in given if name in own})
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(call.relative(as_refusal(error))) from None
        finally:
            reporting.cancel()

    own = {one.name: one for one in parameters if one.name not in groups}
    offers = {name: _parameter(option) for group in groups.values() for name, option in offered(group, MCP).items()}
    tool.__signature__ = inspect.Signature([*(own | offers).values()], return_annotation=Json)  # type: ignore[attr-defined]
    return tool


def _parameter(option: Option) -> inspect.Parameter:
    kind = {Path: str, dict[str, Path]: dict[str, str]}.get(option.kind, option.kind)
    described = Field(description=for_people(option.help, "en"))
    annotation = Annotated[kind | None if option.default is None else kind, described]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)


async def _report_progress(context: Context, call: Call) -> None:
    for seconds in count(1):
        await asyncio.sleep(1)
        await context.report_progress(seconds, message=call.status())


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
