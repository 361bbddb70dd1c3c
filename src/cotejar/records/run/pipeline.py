"""A stream of texts in, their outcomes out, in the same order."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from cotejar.core.errors import BudgetExceeded, ModelError
from cotejar.core.texts import Text
from cotejar.engine.gateway import Gateway
from cotejar.engine.run import entries_used
from cotejar.records.objections import Kind, Reason
from cotejar.records.outcomes import Outcome, Rejection
from cotejar.records.readers.choosing import choose_readers
from cotejar.records.readers.contract import Reader
from cotejar.records.run.isolation import Isolation, SetAside, isolated
from cotejar.records.run.packing import Packer, why_not_packed
from cotejar.records.task import Task
from cotejar.text.source import Source

log = logging.getLogger(__name__)

MAX_TEXT_CHARACTERS = 5_000_000
# How far reading may run ahead of the oldest unsettled text, so that one slow call doesn't idle the others.
_WINDOW_PER_CALL = 32
_WINDOW_CHARACTERS = 20_000_000
_TEXTS_BETWEEN_PAUSES = 64
SLOW_READ_SECONDS = 0.5

BLANK = Kind("blank", Reason.EMPTY, "the text is blank", "el mensaje está vacío")
TEXT_TOO_LONG = Kind(
    "text_too_long",
    Reason.TOO_LONG,
    "the text has more than {most:,} characters",
    "el mensaje pasa de {most} caracteres",
)
SET_ASIDE = Kind(
    "set_aside",
    Reason.INVALID,
    "the process died twice while it worked on this text, so the text was set aside",
    "el programa se cayó dos veces con este mensaje, así que se ha apartado",
    hint="; to try again, delete the -note- files beside the ledger",
)

# A text to settle, or the outcome of one that is settled already and only keeps its place.
Item = Text | Outcome[Any]
# Gets an outcome with the ledger ids of the replies that it was made from.
OnSettled = Callable[[Outcome[Any], list[int]], None]


async def extract_stream(
    run: Gateway, task: Task, items: Iterable[Item], on_settled: OnSettled | None = None, reader: Reader | None = None
) -> AsyncGenerator[Outcome[Any]]:
    """A caller that may stop early should close the stream, with `contextlib.aclosing`."""
    with isolated(run, task) as isolation:
        pipeline = _Pipeline(run, task, on_settled, reader, isolation)
        try:
            for count, item in enumerate(_in_rounds(items, run.concurrency)):
                # Lets calls go out, and Ctrl-C come in, while the input is read.
                if not count % _TEXTS_BETWEEN_PAUSES:
                    await asyncio.sleep(0)
                if item is None:
                    while pipeline.window:
                        yield await pipeline.next(last=True)
                    continue
                if isinstance(item, Outcome) and not pipeline.window:
                    yield item
                    continue
                await pipeline.start(item)
                if isinstance(item, Text):
                    await asyncio.sleep(0)
                while pipeline.is_full or pipeline.is_ready:
                    yield await pipeline.next()
        finally:
            await pipeline.cancel()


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


def unaskable(text: Text) -> Rejection | None:
    """The rejection that a text gets with no call."""
    if not text.text.strip():
        return Rejection.of([BLANK.at()])
    if len(text.text) > MAX_TEXT_CHARACTERS:
        return Rejection.of([TEXT_TOO_LONG.at(most=MAX_TEXT_CHARACTERS)])
    return None


class _Pipeline:
    def __init__(
        self, run: Gateway, task: Task, on_settled: OnSettled | None, reader: Reader | None, isolation: Isolation
    ) -> None:
        self._isolation = isolation
        self._on_settled = on_settled
        slots = asyncio.Semaphore(run.concurrency)
        self._reader = reader or choose_readers(run, task, slots)
        self._packer = None
        if task.pack > 1 and (obstacle := why_not_packed(task, run.model.traits)):
            log.warning("--pack is not used: %s.", obstacle)
        elif task.pack > 1:
            self._packer = Packer(run, task, slots, isolation)
        self._room = run.concurrency * max(_WINDOW_PER_CALL, 4 * task.pack)
        self._characters = 0
        # Each text's work, and the pack that it waits for.
        self.window: deque[tuple[asyncio.Future[Outcome[Any]], asyncio.Task[None] | None]] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.window) >= self._room or self._characters > _WINDOW_CHARACTERS

    @property
    def is_ready(self) -> bool:
        return bool(self.window) and self.window[0][0].done()

    async def start(self, text: Item) -> None:
        if isinstance(text, Outcome):
            self.window.append((known := asyncio.get_running_loop().create_future(), None))
            known.set_result(text)
            self._characters += len(text.text.text)
            return
        pack = None
        if (packer := self._packer) and not unaskable(text):
            with suppress(SetAside):
                pack = await self._isolation.do("offer", [text], lambda: packer.offer(text))
        self.window.append((asyncio.create_task(self._settle(text, pack)), pack))
        self._characters += len(text.text)

    async def next(self, *, last: bool = False) -> Outcome[Any]:
        work, pack = self.window[0]
        if self._packer and (last or pack):
            self._isolation.loop.call_soon_threadsafe(self._packer.flush, None if last else pack)
        outcome = await work
        self.window.popleft()
        self._characters -= len(outcome.text.text)
        return outcome

    async def cancel(self) -> None:
        # Those of another loop are cancelled as it closes.
        here = asyncio.get_running_loop()
        tasks = [task for pair in self.window for task in pair if task and task.get_loop() is here]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _settle(self, text: Text, pack: asyncio.Task[None] | None) -> Outcome[Any]:
        if rejection := unaskable(text):
            return Outcome(text, rejections=(rejection,))

        async def read() -> Outcome[Any]:
            if pack:
                await pack
            return (await self._reader.read(Source.of(text))).outcome(text)

        used: list[int] = []
        entries_used.set(used)
        try:
            outcome = await self._isolation.do("read", [text], read)
        except SetAside:
            return Outcome(text, rejections=(Rejection.of([SET_ASIDE.at()]),))
        except (ModelError, BudgetExceeded) as error:
            return Outcome(text, pending=str(error))
        if self._on_settled:
            self._on_settled(outcome, used)
        return outcome
