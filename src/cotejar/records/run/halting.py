"""Once nothing gets an answer, as on a spent budget, the remaining texts are left pending without being worked on."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.run import Run
from cotejar.records.outcomes import Outcome
from cotejar.records.run.pipeline import Item, unaskable
from cotejar.records.task import Task

PENDING_IN_A_ROW = 200
# Some texts are still tried, in case the ledger has a later stretch of the input or the model comes back.
TRIED_ONE_IN = 100


class Halt:
    def __init__(self, run: Run, task: Task) -> None:
        # A learnt reader asks for no budget, so nothing else would hold it to the deadline.
        self._overdue = run.budget.overdue if task.reader else lambda: None
        # With no call allowed, the ledger's answers are all that the run is for.
        self._tries_all = run.settings.max_calls == 0
        self._in_a_row = 0
        self._passed = 0
        self._cause = ""

    def outcome_or(self, text: Text) -> Item:
        if overdue := self._overdue():
            return Outcome(text, pending=str(overdue))
        if self._tries_all or self._in_a_row < PENDING_IN_A_ROW or unaskable(text):
            return text
        self._passed += 1
        return Outcome(text, pending=self._cause) if self._passed % TRIED_ONE_IN else text

    async def following(self, outcomes: AsyncGenerator[Outcome[Any]]) -> AsyncGenerator[Outcome[Any]]:
        async with aclosing(outcomes):
            async for outcome in outcomes:
                if outcome.pending:
                    self._in_a_row, self._cause = self._in_a_row + 1, outcome.pending
                elif outcome.read_by:
                    self._in_a_row = 0
                yield outcome
