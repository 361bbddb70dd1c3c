"""Many texts through the pipeline side by side, with their outcomes in the same order."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from typing import Any

from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline
from cotejar.run import Run
from cotejar.text.message import Text
from cotejar.util.loops import cancel_all

# How far reading may run ahead of the oldest unsettled text, so that one slow call doesn't idle the others.
_WINDOW_PER_CALL = 32
_WINDOW_CHARACTERS = 20_000_000
# The last pack of a round may not be full, so a round has many.
_PACKS_A_ROUND = 32
_SECONDS_BETWEEN_PAUSES = 0.01
SLOW_READ_SECONDS = 0.5
PENDING_IN_A_ROW = 200
# Some texts are still tried, in case the ledger has a later stretch of the input or the model comes back.
TRIED_ONE_IN = 100

# Gives the outcome of a text that is not to be worked on.
Known = Callable[[Text], Outcome[Any] | None]


async def stream(
    pipeline: Pipeline, texts: Iterable[Text], concurrency: int, known: Known | None = None
) -> AsyncGenerator[Outcome[Any]]:
    """A caller that may stop early should close the stream, with `contextlib.aclosing`."""
    known, packer = known or pipeline.known, None
    if pipeline.task.pack > 1:
        from cotejar.extraction.packs import packer_for

        packer = packer_for(pipeline)
    at_once = pipeline.task.pack * max(_PACKS_A_ROUND, 2 * concurrency) if packer else 1
    room, characters, paused_at = max(_WINDOW_PER_CALL * concurrency, at_once), 0, 0.0
    least = max(reader.characters_at_once for reader in pipeline.readers)
    under_way: deque[asyncio.Future[Outcome[Any]]] = deque()

    def is_full() -> bool:
        return characters > _WINDOW_CHARACTERS or (len(under_way) >= room and len(under_way) + characters > least)

    try:
        for some, must_finish in _in_rounds(texts, at_once, concurrency):
            items = [(text, known(text)) for text in some]
            if packer and some:
                await packer.send([text for text, outcome in items if outcome is None])
            for text, outcome in items:
                if outcome and not under_way:
                    yield outcome
                    continue
                under_way.append(_done(outcome) if outcome else asyncio.create_task((packer or pipeline).settle(text)))
                characters += len(outcome.text.text if outcome else text.text)
            # Lets calls go out, and Ctrl-C come in, while the input is read.
            if time.monotonic() - paused_at > _SECONDS_BETWEEN_PAUSES:
                await asyncio.sleep(0)
                paused_at = time.monotonic()
            while under_way and (must_finish or under_way[0].done() or is_full()):
                settled = await under_way[0]
                under_way.popleft()
                characters -= len(settled.text.text)
                yield settled
    finally:
        await cancel_all([*under_way, *(packer.sending.values() if packer else ())])


def _in_rounds(texts: Iterable[Text], at_once: int, concurrency: int) -> Iterator[tuple[list[Text], bool]]:
    """After each read, the texts to start, and whether all must be settled before the next read, as at the end.

    Reading blocks the event loop, and an input may belong to its thread. So a slow one, such as scans, is read a round
    at a time with no call in flight, which would otherwise time out and be paid for again.
    """
    ahead: list[Text] = []
    slow_reads, characters, began = 0, 0, math.inf  # the first read also opens the input
    for text in texts:
        slow_reads += time.monotonic() - began > SLOW_READ_SECONDS
        ahead.append(text)
        characters += len(text.text)
        most = _WINDOW_PER_CALL * concurrency if slow_reads else at_once
        if len(ahead) >= most or slow_reads >= concurrency or characters > _WINDOW_CHARACTERS:
            yield ahead, slow_reads > 0
            ahead, slow_reads, characters = [], 0, 0
        else:
            yield [], slow_reads > 0
        began = time.monotonic()
    yield ahead, True


def _done(outcome: Outcome[Any]) -> asyncio.Future[Outcome[Any]]:
    future = asyncio.get_running_loop().create_future()
    future.set_result(outcome)
    return future


class Halt:
    """Once nothing gets an answer, as on a spent budget, the remaining texts are left pending, not worked on."""

    def __init__(self, run: Run, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        # A learnt reader asks for no budget, so nothing else would hold it to the deadline.
        self._overdue = run.deadline.overdue if pipeline.task.reader else lambda: None
        # With no call allowed, the ledger's answers are all that the run is for.
        self._tries_all = run.settings.max_calls == 0
        self._in_a_row = 0
        self._passed = 0
        self._cause = ""

    def known(self, text: Text) -> Outcome[Any] | None:
        if known := self._pipeline.known(text):
            return known
        if overdue := self._overdue():
            return Outcome(text, pending=str(overdue))
        if self._tries_all or self._in_a_row < PENDING_IN_A_ROW:
            return None
        self._passed += 1
        return Outcome(text, pending=self._cause) if self._passed % TRIED_ONE_IN else None

    def note(self, outcome: Outcome[Any]) -> None:
        if outcome.pending:
            self._in_a_row, self._cause = self._in_a_row + 1, outcome.pending
        elif outcome.read_by:
            self._in_a_row = 0
