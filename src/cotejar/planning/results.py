"""What the planner gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from cotejar.core.model import Usage
from cotejar.core.results import result_as_json

PlanVerdict = Literal["feasible", "infeasible", "unchecked"]
Phase = Literal["steps", "analysis", "constraints", "synthesis", "one_shot"]


@dataclass(frozen=True, slots=True)
class Assignment:
    task: str
    resource: str | None  # None for a task that takes nobody
    # Hours from the start, or a text such as "Monday 09:30" where the constraints are on a clock.
    start: float | str
    end: float | str


@dataclass(frozen=True, slots=True)
class Deficit:
    needs: str  # a skill, a resource's name, or "time"
    hours: float
    tasks: tuple[str, ...]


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

    phase: Phase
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


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanResult:
    verdict: PlanVerdict
    reason: str | None = field(repr=False)  # why it is unchecked
    schedule: tuple[Assignment, ...] = field(repr=False)
    timeline: str = field(repr=False)
    deficits: tuple[Deficit, ...] = field(repr=False)
    conflicts: tuple[str, ...] = field(repr=False)
    changes: tuple[str, ...] = field(repr=False)  # all of them together make it feasible
    constraints: dict[str, Any] | None = field(repr=False)  # as a constraints file has them
    constraints_source: Literal["given", "extracted"] | None
    rules: tuple[str, ...] = field(repr=False)  # the constraints in words
    final_plan: str | None = field(repr=False)
    disagreements: tuple[str, ...] = field(repr=False)  # between that prose and the solver
    steps: tuple[str, ...] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    one_shot: OneShot | None
    flow: Effort
    extraction: Effort
    trace: tuple[TraceEntry, ...] = field(repr=False)
    warnings: tuple[str, ...]
    # What stopped the run before its end. The findings so far are kept.
    error: str | None
    model: str
    fallback: bool
    recorded: bool
    usage: Usage
    seconds: float

    def to_json(self) -> dict[str, Any]:
        """As `cotejar plan --json` prints it."""
        return result_as_json(self)

    def to_markdown(self) -> str:
        from cotejar.planning.report import as_markdown, blocks_of

        return as_markdown(blocks_of(self))
