"""The parts of what the planner gives back."""

from dataclasses import dataclass, field
from typing import Literal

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
