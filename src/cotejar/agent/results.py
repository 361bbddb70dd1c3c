"""What the code agent gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from cotejar.model import Usage
from cotejar.util.extras import result_as_json


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    passed: bool
    detail: str = field(default="", repr=False)

    @classmethod
    def of(cls, name: str, problem: str | None) -> "CheckResult":
        return cls(name, problem is None, problem or "")


@dataclass(frozen=True, slots=True)
class Attempt:
    attempt: int  # from 1
    code: str | None = field(repr=False)  # None where the reply held no program
    language: str | None = None
    output: str = field(default="", repr=False)
    # Why it failed, with what the program wrote on standard error. None for an attempt that succeeded.
    error: str | None = field(default=None, repr=False)
    stderr: str = field(default="", repr=False)
    exit_code: int | None = None
    limit: str | None = None  # time, memory, processes, disk or output
    executed: bool = False
    from_ledger: bool = False  # the execution is an earlier one
    seconds: float = 0.0
    checks: tuple[CheckResult, ...] = ()


@dataclass(frozen=True, slots=True)
class ProgramOutput:
    """What a check is given: the printed text, and the files by their names under /output."""

    text: str = field(repr=False)
    files: dict[str, bytes] = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class CodeResult:
    status: Literal["success", "failed", "timeout"]
    # All that is handed over passed a check of the caller's, or agreement. Never for merely running.
    verified: bool = False
    # Each part of the answer, in words, is in one of these: what was printed, and every file.
    covered: tuple[str, ...] = field(default=(), repr=False)
    unchecked: tuple[str, ...] = field(default=(), repr=False)
    response: str = field(repr=False)
    final_code: str | None = field(repr=False)
    language: str | None
    execution_output: str = field(repr=False)
    iteration_history: tuple[Attempt, ...]
    files: tuple[Path, ...]  # where they were saved; only a success has any
    checks: tuple[CheckResult, ...]  # those that ran on the answer, or else on the last attempt
    warnings: tuple[str, ...] = field(repr=False)
    # What stopped the run before its attempts were used up: an outage, the budget or the sandbox.
    error: str | None
    sandbox: str
    model: str
    fallback: bool
    recorded: bool
    usage: Usage
    seconds: float

    def to_json(self) -> dict[str, Any]:
        """As `cotejar code --json` prints it."""
        return result_as_json(self)
