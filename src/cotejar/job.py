"""What the results of the code agent, the planner and the jobs for cut JSON have in common."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from cotejar.messages import revived, stored
from cotejar.model import Answer, Usage
from cotejar.run import Run


@dataclass(frozen=True, kw_only=True)
class JobResult:
    error: str | None = None  # what stopped the job, such as an outage or the budget
    model: str | None = None
    fallback: bool = False
    recorded: bool = False
    usage: Usage = field(default_factory=Usage)  # paid for this result: replies from the ledger add nothing
    seconds: float = 0.0

    def accounted(self, run: Run, answers: Sequence[Answer]) -> Self:
        """With who gave the answers that it rests on, and what its run took."""
        fallback, recorded = any(one.fallback for one in answers), any(one.recorded for one in answers)
        model = answers[-1].model if answers else self.model
        return replace(self, model=model, fallback=fallback, recorded=recorded, usage=run.usage, seconds=run.seconds)

    def to_json(self) -> dict[str, Any]:
        """As `--json` prints it: plain values, with the fields of its `usage` beside its own."""
        values = asdict(self)
        usage = values.pop("usage")
        return dict(json.loads(json.dumps(stored(values | usage), default=str), object_hook=revived))
