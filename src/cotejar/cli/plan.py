"""`cotejar plan`: a mission becomes a plan, with a solver's verdict."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotejar.cli.options import JsonFlag, with_run_options
from cotejar.cli.terminal import counted, describe_origin, describe_usage, note, one_line, print_table, report, say
from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.options import RunOptions

if TYPE_CHECKING:
    from cotejar.planner.report import PlanResult
    from cotejar.planner.results import TraceEntry

_PHASES = {
    "steps": "Split the mission into steps",
    "analysis": "Analysed step",
    "constraints": "Read the mission, question",
    "synthesis": "Wrote the plan",
    "one_shot": "Wrote the direct answer",
}


@with_run_options
def plan(
    mission: Annotated[str, typer.Argument(metavar="MISSION_FILE", help="The mission, as text; - is standard input.")],
    constraints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Resources and tasks, as JSON. Default: the model draws them.")
    ] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Draw no constraints and run no solver.")] = False,
    compare: Annotated[bool, typer.Option("--compare", help="Also ask for a plan in one direct call.")] = False,
    max_steps: Annotated[int, typer.Option(metavar="N", help="Steps at most, from 2 to 15.")] = 15,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save it as Markdown.")] = None,
    save_constraints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the constraints used, to edit and pass back.")
    ] = None,
    solver_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Time for the solver.")] = 30,
    no_mask: Annotated[bool, typer.Option("--no-mask", help="Send personal data to a hosted model as it is.")] = False,
    as_json: JsonFlag = False,
    *,
    options: RunOptions,
) -> None:
    """Plan a mission step by step, and have a solver prove it feasible or name the deficit."""
    from cotejar.outputs.tables.formats import check_document, write_document
    from cotejar.planner import api

    report({"verdict": "unchecked"})
    text = _read(mission, 4 * api.MAX_MISSION_CHARACTERS)
    taken: list[str | Path] = [mission, *filter(None, [constraints])]
    for path in filter(None, [output, save_constraints]):
        check_document(path, taken)
        taken.append(path)
    note(tr("Planning…"))
    result = api.plan(
        text,
        constraints=constraints,
        check=not no_check,
        compare=compare,
        max_steps=max_steps,
        solver_timeout=solver_timeout,
        mask=not no_mask,
        on_call=partial(_show_call, count(1)),
        **options,
    )
    report(result.to_json())
    _show(result)
    if output:
        write_document(output, result.to_markdown())
    if save_constraints and result.constraints:
        write_document(save_constraints, json.dumps(result.constraints, ensure_ascii=False, indent=2) + "\n")
    elif save_constraints:
        note(tr("There are no constraints to save in {save_constraints}.", save_constraints=save_constraints))
    if result.error:
        raise CotejarError(result.error)


def _read(source: str, most_bytes: int) -> str:
    from cotejar.util.files import decode

    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(tr("Can't read the mission's file: {strerror}.", strerror=error.strerror)) from None
    if len(data) > most_bytes or data.startswith((b"PK\x03\x04", b"%PDF-")):
        raise InputError(tr("The mission must be plain text, of {most:,} characters at most.", most=most_bytes // 4))
    return decode(data, "The mission") if data else ""


def _show_call(questions: Iterator[int], entry: "TraceEntry") -> None:
    number = next(questions) if entry.phase == "constraints" else entry.step
    note(
        f"{_PHASES[entry.phase]} {number or ''}".strip()
        + (", from the ledger." if entry.from_ledger else f" in {entry.seconds:.1f} s.")
    )


def _show(result: "PlanResult") -> None:
    from cotejar.planner.report import blocks_of

    for block in blocks_of(result):
        if block.kind in ("heading", "table", "drawing"):
            say()
        if block.kind == "table":
            print_table(block.lines, block.rows)
        elif block.kind == "heading":
            say(f"{one_line(block.lines[0])}\n{'─' * min(len(block.lines[0]), 80)}")
        else:
            say("\n".join({"list": "- ", "prose": "│ "}.get(block.kind, "") + line for line in block.lines))
    note(
        tr(
            "\n{calls} for the flow, and {calls2} for the constraints. Model: {model}{fallback}. {usage}.",
            calls=counted(result.flow.calls, "reply", "replies"),
            calls2=result.extraction.calls,
            model=result.model,
            fallback=describe_origin(result.fallback, result.recorded),
            usage=describe_usage(result.usage, result.seconds),
        )
    )
