"""A plan's result, and the document that the terminal and Markdown each lay out in their way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cotejar.job import JobResult
from cotejar.messages import joined, tr
from cotejar.planner.verification import Deficit, Verification

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~]|^[#+-]")
# A model's prose keeps its lists and emphasis, but gets no link, image, HTML or code fence.
_ACTIVE_MARKUP = re.compile(r"[\\`\[<~]")
_VERDICTS = {
    "feasible": tr("Verdict: feasible"),
    "infeasible": tr("Verdict: infeasible"),
    "unchecked": tr("Verdict: unchecked"),
}
_ON_GIVEN = tr("The solver's verdict, on the constraints that you gave.")
_ON_DRAWN = tr("The solver's verdict, on constraints that the model drew from the mission and its words bear out.")


@dataclass(frozen=True, slots=True)
class Finding:
    step: str = field(repr=False)
    text: str = field(repr=False)
    # Why there is no analysis, or only the start of one.
    error: str | None = None
    after: tuple[int, ...] = ()  # the steps, counted from 1, whose findings it was given


@dataclass(frozen=True, slots=True)
class TraceEntry:
    """One reply. Its tokens and cost are what it took when it was made, also if it comes from the ledger."""

    phase: Literal["steps", "analysis", "constraints", "synthesis", "one_shot"]
    step: int | None
    model: str
    from_ledger: bool
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


@dataclass(frozen=True, slots=True)
class Effort:
    """What one way of answering took, with replies from the ledger counted at their first cost."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


@dataclass(frozen=True, slots=True)
class OneShot(Effort):
    text: str = field(repr=False)
    disagreements: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class PlanResult(JobResult, Verification):
    """Its `repr` is that of any job, with nothing of the mission, so that it can be logged."""

    final_plan: str | None
    disagreements: tuple[str, ...]  # between that prose and the solver
    steps: tuple[str, ...]
    findings: tuple[Finding, ...]
    one_shot: OneShot | None
    flow: Effort
    extraction: Effort
    trace: tuple[TraceEntry, ...]

    def to_markdown(self) -> str:
        return "\n\n".join("\n".join(_markdown(block)) for block in blocks_of(self)) + "\n"


class Block(NamedTuple):
    kind: Literal["heading", "text", "prose", "list", "drawing", "table"]
    lines: Sequence[str] = ()  # for a table, its header
    rows: Sequence[Sequence[object]] = ()


def blocks_of(result: PlanResult) -> Iterator[Block]:
    is_drawn = result.constraints_source == "extracted"
    yield Block("heading", [_VERDICTS[result.verdict]])
    yield Block("text", [result.reason or (_ON_DRAWN if is_drawn else _ON_GIVEN)])
    if result.recorded:
        yield Block("text", [tr("The model's part is a recorded sample, not a live answer.")])
    if result.schedule:
        rows = [(row.task, row.resource, row.start, row.end) for row in result.schedule]
        unit = " (h)" * (not isinstance(result.schedule[0].start, str))
        yield Block("table", (tr("Task"), tr("Who"), tr("Start") + unit, tr("End") + unit), rows)
        yield Block("drawing", result.timeline.splitlines())
    yield from _listed(tr("Deficit"), [*map(Deficit.in_words, result.deficits)])
    yield from _listed(tr("These can't all hold"), result.conflicts)
    yield from _listed(tr("The smallest change that makes it feasible"), result.changes)
    if result.final_plan:
        heading = tr("The model's plan") if result.steps else tr("In short")
        yield from _prose(heading, result.final_plan, result.disagreements)
    else:
        for finding in result.findings:
            text = finding.text or tr("None: {fault}.", fault=finding.error)
            yield from _prose(tr("Finding: {step}", step=finding.step), text, ())
    if direct := result.one_shot:
        yield from _prose(tr("The model's direct answer"), direct.text, direct.disagreements)
        efforts = {tr("Flow"): result.flow, tr("Constraints"): result.extraction, tr("Direct"): direct}
        header = tr("Way"), tr("Calls"), tr("Input tokens"), tr("Output tokens"), tr("Cost"), tr("Seconds")
        yield Block("table", header, [_effort(name, effort) for name, effort in efforts.items() if effort.calls])
    rules = [
        joined(" ", [rule, tr('From: "{words}"', words=" ".join(quotes))]) if quotes else rule
        for rule, quotes in zip(result.rules, result.quotes, strict=True)
    ]
    yield from _listed(tr("Constraints, extracted") if is_drawn else tr("Constraints, given"), rules)
    yield from _listed(tr("Warnings"), [*result.warnings, *filter(None, [result.error])])


def _listed(heading: str, items: Sequence[str]) -> list[Block]:
    return [Block("heading", [heading]), Block("list", items)] if items else []


def _prose(heading: str, text: str, disagreements: Sequence[str]) -> Iterator[Block]:
    yield Block("heading", [heading])
    if disagreements:
        yield Block("text", [joined(" ", [tr("This text disagrees with the solver."), *disagreements])])
    yield Block("prose", text.splitlines())


def _effort(name: str, effort: Effort) -> tuple[object, ...]:
    cost = tr("unknown") if effort.cost is None else f"${effort.cost:.4f}"
    return name, effort.calls, effort.input_tokens, effort.output_tokens, cost, round(effort.seconds, 1)


def _markdown(block: Block) -> list[str]:
    if block.kind == "table":
        rows = [[_escaped("" if cell is None else cell) for cell in row] for row in (block.lines, *block.rows)]
        return [f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
    if block.kind == "drawing":
        return ["```text", *(line.replace("`", "'") for line in block.lines), "```"]
    if block.kind == "prose":
        # Quoted, so that no heading of its own passes for the verdict.
        return [("> " + _ACTIVE_MARKUP.sub(r"\\\g<0>", line)).rstrip() for line in block.lines]
    return [{"heading": "## ", "list": "- ", "text": ""}[block.kind] + _escaped(line) for line in block.lines]


def _escaped(text: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))
