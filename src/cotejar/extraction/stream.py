"""Many texts through the pipeline side by side, with their outcomes in the same order."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from typing import Any

from cotejar.outcome import Outcome
from cotejar.pipeline import Pipeline
from cotejar.run import Run
from cotejar.text.message import Text

# How far reading may run ahead of the oldest unsettled text, so that one slow call doesn't idle the others.
_WINDOW_PER_CALL = 32
_WINDOW_CHARACTERS = 20_000_000
_TEXTS_BETWEEN_PAUSES = 64
SLOW_READ_SECONDS = 0.5
PENDING_IN_A_ROW = 200
# Some texts are still tried, in case the ledger has a later stretch of the input or the model comes back.
TRIED_ONE_IN = 100

# A text to settle, or the outcome of one that is settled already and only keeps its place.
Item = Text | Outcome[Any]


async def stream(pipeline: Pipeline, items: Iterable[Item], concurrency: int) -> AsyncGenerator[Outcome[Any]]:
    """A caller that may stop early should close the stream, with `contextlib.aclosing`."""
    window = _Window(pipeline, concurrency)
    try:
        for count, item in enumerate(_in_rounds(items, concurrency)):
            # Lets calls go out, and Ctrl-C come in, while the input is read.
            if not count % _TEXTS_BETWEEN_PAUSES:
                await asyncio.sleep(0)
            if item is None:
                while window.works:
                    yield await window.next(last=True)
            elif isinstance(item, Outcome) and not window.works:
                yield item
            else:
                await window.start(item)
                while window.is_full or window.is_ready:
                    yield await window.next()
    finally:
        await window.cancel()


def _in_rounds(items: Iterable[Item], size: int) -> Iterator[Item | None]:
    """The items, with None wherever all before it should be settled first, as at the end.

    Reading blocks the event loop, and an input may belong to its thread. So a slow one, such as scans, is read a round
    at a time with no call in flight, which would otherwise time out and be paid for again.
    """
    ahead: list[Item] = []
    slow_reads, began = 0, math.inf  # the first read also opens the input
    for item in items:
        is_slow = time.monotonic() - began > SLOW_READ_SECONDS
        if is_slow and not slow_reads:
            yield None
        slow_reads += is_slow
        ahead.append(item)
        if not slow_reads or slow_reads >= size or len(ahead) >= size * _WINDOW_PER_CALL:
            yield from ahead
            if slow_reads:
                yield None
            ahead, slow_reads = [], 0
        began = time.monotonic()
    yield from ahead
    yield None


class _Window:
    """The texts that are under way, oldest first."""

    def __init__(self, pipeline: Pipeline, concurrency: int) -> None:
        self._pipeline = pipeline
        self._packer = None
        if pipeline.task.pack > 1:
            from cotejar.extraction.packs import packer_for

            self._packer = packer_for(pipeline)
        self._room = concurrency * max(_WINDOW_PER_CALL, 4 * pipeline.task.pack)
        self._characters = 0
        # Each text's work, and the pack that it waits for.
        self.works: deque[tuple[asyncio.Future[Outcome[Any]], asyncio.Task[None] | None]] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.works) >= self._room or self._characters > _WINDOW_CHARACTERS

    @property
    def is_ready(self) -> bool:
        return bool(self.works) and self.works[0][0].done()

    async def start(self, item: Item) -> None:
        if isinstance(item, Outcome):
            self.works.append((known := asyncio.get_running_loop().create_future(), None))
            known.set_result(item)
            self._characters += len(item.text.text)
            return
        pack = await self._packer.offer(item) if self._packer else None
        work = self._packer.settle_after(pack, item) if self._packer and pack else self._pipeline.settle(item)
        self.works.append((asyncio.create_task(work), pack))
        self._characters += len(item.text)
        await asyncio.sleep(0)

    async def next(self, *, last: bool = False) -> Outcome[Any]:
        work, pack = self.works[0]
        if self._packer and (last or pack):
            self._packer.flush_soon(None if last else pack)
        outcome = await work
        self.works.popleft()
        self._characters -= len(outcome.text.text)
        return outcome

    async def cancel(self) -> None:
        # Those of another loop are cancelled as it closes.
        here = asyncio.get_running_loop()
        tasks = [task for pair in self.works for task in pair if task and task.get_loop() is here]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Halt:
    """Once nothing gets an answer, as on a spent budget, the remaining texts are left pending, not worked on."""

    def __init__(self, run: Run, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        # A learnt reader asks for no budget, so nothing else would hold it to the deadline.
        self._overdue = run.overdue if pipeline.task.reader else lambda: None
        # With no call allowed, the ledger's answers are all that the run is for.
        self._tries_all = run.settings.max_calls == 0
        self._in_a_row = 0
        self._passed = 0
        self._cause = ""

    def item(self, text: Text) -> Item:
        if known := self._pipeline.known(text):
            return known
        if overdue := self._overdue():
            return Outcome(text, pending=str(overdue))
        if self._tries_all or self._in_a_row < PENDING_IN_A_ROW:
            return text
        self._passed += 1
        return Outcome(text, pending=self._cause) if self._passed % TRIED_ONE_IN else text

    def note(self, outcome: Outcome[Any]) -> None:
        if outcome.pending:
            self._in_a_row, self._cause = self._in_a_row + 1, outcome.pending
        elif outcome.read_by:
            self._in_a_row = 0
