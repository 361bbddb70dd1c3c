"""`cotejar plan`: a mission becomes a plan, with a solver's verdict."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cotejar.cli.parser import Argument, Json
from cotejar.cli.terminal import describe_model, note, one_line, print_table, report, say
from cotejar.errors import CotejarError, InputError
from cotejar.messages import joined, tr, trn
from cotejar.options import Option, PlannerOptions, RunOptions

if TYPE_CHECKING:
    from cotejar import PlanResult, TraceEntry

_PHASES = {
    "steps": tr("Split the mission into steps"),
    "analysis": tr("Analysed step {number}"),
    "constraints": tr("Read the mission"),
    "synthesis": tr("Wrote the plan"),
    "one_shot": tr("Wrote the direct answer"),
}


def plan(
    mission: Annotated[str, Argument(tr("The mission, as text; - is standard input."), "MISSION_FILE")],
    planner: PlannerOptions,
    output: Annotated[Path | None, Option(tr("Save it as Markdown."), "FILE", flags="-o --output")],
    save_constraints: Annotated[Path | None, Option(tr("Save the constraints used, to edit and pass back."), "FILE")],
    options: RunOptions,
    as_json: Json,
) -> None:
    from cotejar.outputs.tables.formats import check_document, write_document
    from cotejar.planner import api

    report({"verdict": "unchecked"})
    text = _read(mission, 4 * api.MAX_MISSION_CHARACTERS)
    taken: list[str | Path] = [mission]
    if "constraints" in planner:
        planner["constraints"] = constraints = Path(str(planner["constraints"]))
        taken.append(constraints)
    for path in filter(None, [output, save_constraints]):
        check_document(path, taken)
        taken.append(path)
    note(tr("Planning…"))
    result = api.plan(text, on_call=_show_call, **planner, **options)
    report(result.to_json())
    _show(result)
    if output:
        write_document(output, result.to_markdown())
    if save_constraints and result.constraints:
        write_document(save_constraints, json.dumps(result.constraints, ensure_ascii=False, indent=2) + "\n")
    elif save_constraints:
        note(tr("There are no constraints to save in {file}.", file=save_constraints))
    if result.error:
        raise CotejarError(result.error)


def _read(source: str, most_bytes: int) -> str:
    from cotejar.util.files import decode

    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(tr("Can't read the mission's file: {cause}.", cause=error.strerror)) from None
    if len(data) > most_bytes or data.startswith((b"PK\x03\x04", b"%PDF-")):
        raise InputError(tr("The mission must be plain text, of {most:,} characters at most.", most=most_bytes // 4))
    return decode(data, tr("The mission")) if data else ""


def _show_call(entry: "TraceEntry") -> None:
    phase = _PHASES[entry.phase].format(number=entry.step)
    told = tr("{phase}, from the ledger.") if entry.from_ledger else tr("{phase} in {seconds:.1f} s.")
    note(told.format(phase=phase, seconds=entry.seconds))


def _show(result: "PlanResult") -> None:
    from cotejar.planner.report import blocks_of

    for block in blocks_of(result):
        if block.kind in ("heading", "table", "drawing"):
            say()
        if block.kind == "table":
            print_table(block.lines, block.rows, end="")
        elif block.kind == "heading":
            heading = one_line(block.lines[0])
            say(f"{heading}\n{'─' * min(len(heading), 80)}")
        else:
            say(joined("\n", ({"list": "- ", "prose": "│ "}.get(block.kind, "") + line for line in block.lines)))
    replies = trn(
        "{n:,} reply for the flow, and {others} for the constraints.",
        "{n:,} replies for the flow, and {others} for the constraints.",
        result.flow.calls,
        others=result.extraction.calls,
    )
    note("\n" + replies + " " + describe_model(result))
