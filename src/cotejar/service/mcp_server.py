"""The four jobs as MCP tools. The operator chose the model, the budget and the folder; a tool's caller can't."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version
from itertools import chain, count, islice
from typing import Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from cotejar.agent.api import acode
from cotejar.core.decoding import read_text_file
from cotejar.core.errors import InputError
from cotejar.engine.cut_text import Strategy, acontinue_json
from cotejar.engine.hosting import Host, hosted_by
from cotejar.engine.options import RunOptions
from cotejar.files.reading import ReadOptions, read_texts
from cotejar.files.writing import check_output, rejects_path
from cotejar.planning.api import aplan
from cotejar.records.given import given_texts
from cotejar.records.job import run_extraction
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.output.saving import Layout, collect_results
from cotejar.records.task import make_task
from cotejar.schemas.fields import parse_fields
from cotejar.service.folder import Folder
from cotejar.service.refusal import as_refusal

ROWS_RETURNED = 50
_OF_A_PLAN = ("verdict", "reason", "schedule", "deficits", "conflicts", "changes", "final_plan", "disagreements")
_OF_ANY_RESULT = ("warnings", "model", "fallback", "recorded", "calls", "cost")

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
        examples: str | None = None,
        instructions: str | None = None,
        many: bool = False,
    ) -> Json:
        """Turn messages into records, each value checked against its message. Give `files` in the folder or `texts`,
        and a JSON `schema` or `fields` such as "item:str, quantity:int 1..20, note:str?". The first 50 records and
        rejects are returned; name an `output` (.json, .csv, .xlsx) to get them all. `examples` is a JSON Lines file.
        """
        summary = Summary()
        async with self._working(context, lambda: f"Texts done: {summary.texts:,}"):
            if (fields is None) == (schema is None) or not (files or texts):
                raise InputError("Give either `fields` or `schema`, and some `files` or `texts`.")
            shown = self._folder.inside(examples) if examples else None
            described = parse_fields(fields or "") if schema is None else schema
            task = make_task(described, shown, instructions=instructions, many=many)
            paths, layout = self._folder.inputs(files or []), Layout(task.schema)
            inputs = [*paths, *filter(None, [shown])]
            if target := self._folder.output(output, overwrite=overwrite) if output else None:
                check_output(target, inputs)
            first: dict[str, list[Any]] = {"first_records": [], "first_rejects": [], "warnings": []}

            def keep_first(outcome: Outcome[Any]) -> None:
                for name, rows in (("first_records", layout.record_rows), ("first_rejects", layout.reject_rows)):
                    first[name] += islice(rows(outcome), ROWS_RETURNED - len(first[name]))

            reading = ReadOptions(text_column=text_column, sheet=sheet, reference_date=reference_date)
            pasted = given_texts([{"text": text, "reference_date": reference_date} for text in texts or ()], None)
            with collect_results(layout) as results:
                all_texts = chain(read_texts(paths, reading, first["warnings"].append), pasted)
                await run_extraction(task, all_texts, None, self._options, summary, results.add, keep_first)
                written = target and results.save(target, inputs, first["warnings"].append)
            if summary.pending:
                raise ToolError(f"{summary.pending_cause} {summary.pending} texts are pending; the same call goes on.")
            where = {"output": written, "rejects": rejects_path(written)} if written else {}
            return summary.as_json() | first | {name: self._folder.relative(path) for name, path in where.items()}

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
            told = {name: getattr(result, name) for name in ("value", "method", "partial", "fallback", "recorded")}
            return told | {"dropped": result.dropped and asdict(result.dropped), **asdict(result.usage)}

    async def code(
        self,
        context: Context,
        instructions: str,
        files: list[str] | None = None,
        language: Literal["auto", "python", "node"] = "auto",
        output_dir: str = "output",
    ) -> Json:
        """Do a task by writing a program and running it in a sandbox with no network: sums, analyses, charts.
        It reads `files` in the folder, and what it makes is saved in `output_dir`, over no other file.
        """
        async with self._working(context):
            paths, folder = [self._folder.inside(name) for name in files or ()], self._folder.inside(output_dir)
            result = await acode(instructions, files=paths, language=language, output_dir=folder, **self._options)
            response = self._folder.relative(result.response)
            if result.status != "success":
                raise ToolError(response)
            made = [self._folder.relative(path) for path in result.files]
            return _some(result.to_json(), "status", "final_code") | {"response": response, "files": made}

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
            raise InputError("Give either the text itself or a `file`.")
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


async def serve_tools(folder: Folder, options: RunOptions) -> None:
    tools = Tools(folder, options)
    about = "Checked results from language models. Paths are relative to the one folder that these tools may use."
    server = MCPServer("cotejar", instructions=about, version=version("cotejar"), log_level="CRITICAL")
    for tool in (tools.extract, tools.complete_json, tools.code, tools.plan):
        server.add_tool(tool)
    try:
        await server.run_stdio_async()
    finally:
        await tools.host.pool.aclose()


def _some(result: Json, *names: str) -> Json:
    return {name: result[name] for name in (*names, *_OF_ANY_RESULT)}
