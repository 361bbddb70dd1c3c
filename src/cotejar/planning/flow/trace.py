"""One record of every reply that a plan used, whatever its phase."""

import time
from collections.abc import Callable
from typing import cast

from cotejar.core.model import Answer, Model, Request, Usage
from cotejar.models.wrapper import Wrapper
from cotejar.planning.results import Effort, Phase, TraceEntry
from cotejar.records.readers.model import STEP


class Trace:
    def __init__(self, on_call: Callable[[TraceEntry], None] | None) -> None:
        self.entries: list[TraceEntry] = []
        self.last_answer: Answer | None = None
        self._on_call = on_call
        self._times: list[tuple[float, float]] = []

    def add(self, step: str, answer: Answer, seconds: float) -> None:
        name, _, number = step.removesuffix(".continue").partition(" ")
        phase = cast(Phase, "constraints" if name == STEP else name)
        usage, now = answer.reply.usage, time.monotonic()
        paid = (usage.input_tokens, usage.output_tokens, usage.cost)
        self.entries.append(
            TraceEntry(
                phase, int(number) if number else None, answer.model, answer.from_ledger, *paid, round(seconds, 3)
            )
        )
        self._times.append((now - seconds, now))
        self.last_answer = answer
        if self._on_call:
            self._on_call(self.entries[-1])

    def effort(self, *phases: Phase) -> Effort:
        """Calls that ran side by side count their time once."""
        usage, seconds, reached = Usage(), 0.0, 0.0
        for (began, ended), entry in sorted(zip(self._times, self.entries, strict=True), key=lambda pair: pair[0]):
            if entry.phase in phases:
                usage += Usage(1, entry.input_tokens, entry.output_tokens, entry.cost)
                seconds, reached = seconds + max(0.0, ended - max(began, reached)), max(reached, ended)
        return Effort(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost, round(seconds, 3))


class Traced(Wrapper):
    def __init__(self, wrapped: Model, trace: Trace) -> None:
        super().__init__(wrapped)
        self._trace = trace

    async def ask(self, request: Request, *, step: str) -> Answer:
        began = time.monotonic()
        answer = await self.wrapped.ask(request, step=step)
        self._trace.add(step, answer, time.monotonic() - began)
        return answer
