"""Several requests read side by side, since a pass through the weights costs far less a token when it takes many."""

import asyncio
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np

from cotejar.errors import ModelError, PromptTooLong
from cotejar.messages import tr
from cotejar.models.embedded.engine import BATCH_TOKENS, Engine, Token
from cotejar.util.files import replacing

_MOST_BYTES = 2**30
# A shorter opening is read sooner than its state is fetched.
_WORTH_KEEPING = 64
# llama.cpp's fast kernels take so many tokens at once. What is left over waits for the next pass.
_TILE = 16


@dataclass(eq=False)
class Seat:
    """One request's place in the batch. All of its prompts start with `opening`, which other requests share."""

    batch: "Batch"
    opening: list[int]
    sequence: int | None = None
    steps: int = 0
    longest_prompt: int = 0
    # What it is waiting for.
    prompt: list[int] = field(default_factory=list)
    count: int = 0
    answer: "asyncio.Future[list[Token]] | None" = None

    async def tokens(self, text: str) -> list[int]:
        return await self.batch.engine.tokens(text)

    async def after(self, ending: list[int], count: int = 60) -> list[Token]:
        """The likeliest tokens to follow the opening and `ending`."""
        self.prompt, self.count = self.opening + ending, count
        if len(self.prompt) >= self.batch.engine.context_tokens:
            raise PromptTooLong(tr("The prompt is longer than the embedded model's context."))
        self.steps, self.longest_prompt = self.steps + 1, max(self.longest_prompt, len(self.prompt))
        self.answer = asyncio.get_running_loop().create_future()
        self.batch.advance()
        return await self.answer

    @property
    def is_waiting(self) -> bool:
        return bool(self.answer and not self.answer.done())


class Batch:
    """A pass starts once every seat is waiting, and serves the oldest that share an opening and fit the context."""

    def __init__(self, engine: Engine, states: "States") -> None:
        self.engine = engine
        self._states = states
        self._seats: list[Seat] = []
        self._held: list[list[int]] = [[] for _ in range(engine.sequences)]  # the tokens of each sequence
        self._unsaved: list[int] = []  # an opening whose state is to be kept, once it has been read
        self._pass: asyncio.Task[None] | None = None

    @contextmanager
    def seat(self, opening: list[int]) -> Iterator[Seat]:
        self._seats.append(seat := Seat(self, opening))
        try:
            yield seat
        finally:
            self._seats.remove(seat)
            self.advance()

    def advance(self) -> None:
        if not self._pass and self._seats and all(seat.is_waiting for seat in self._seats):
            self._pass = asyncio.create_task(self._serve(self._first_seats()))

    async def close(self) -> None:
        while self._pass:
            await asyncio.wait([self._pass])
        await self.engine.close()

    def _first_seats(self) -> list[Seat]:
        opening = self._seats[0].opening
        alike = [*takewhile(lambda seat: seat.opening == opening, self._seats[: self.engine.sequences])]
        needed = accumulate(len(seat.prompt) - len(opening) for seat in alike)
        return alike[: sum(len(opening) + size < self.engine.context_tokens for size in needed)]

    async def _serve(self, seats: list[Seat]) -> None:
        opening = seats[0].opening
        try:
            await (self._step(seats) if self._held[0][: len(opening)] == opening else self._open(opening))
        except Exception as error:
            self._clear(0)
            for seat in seats:
                if seat.answer and seat.is_waiting:
                    seat.answer.set_exception(error)
        finally:
            self._pass = None
        self.advance()

    async def _open(self, opening: list[int]) -> None:
        """Read some more of an opening into sequence 0, unless an earlier run has kept all of it."""
        kept = shared_length(self._held[0], opening)
        # One that only adds to what is held is a conversation going on, and no later run will have it.
        is_new = len(opening) >= _WORTH_KEEPING and (not kept or kept < len(self._held[0]))
        if is_new and opening != self._unsaved:
            self._unsaved = opening
            if state := await asyncio.to_thread(self._states.fetch, opening):
                self._clear(kept := 0)
                if await self.engine.restore(state):
                    self._held[0], self._unsaved = opening, []
                    return
        self._clear(kept)
        self._held[0] = opening[: kept + BATCH_TOKENS]
        await self.engine.read({0: self._held[0]}, 1)
        if self._held[0] == self._unsaved:
            self._unsaved = []
            with suppress(OSError, ModelError):
                await asyncio.to_thread(self._states.keep, opening, await self.engine.save())

    async def _step(self, seats: list[Seat]) -> None:
        """Read one batch of tokens, the oldest seat's first, and answer the seats whose prompts that finishes."""
        placed = self._placed(seats)
        unread = sum(len(seat.prompt) - len(self._held[sequence]) for sequence, seat in placed.items())
        room = min(unread - unread % _TILE if unread > _TILE and len(seats) > 1 else unread, BATCH_TOKENS)
        prompts = {}
        for sequence, seat in placed.items():
            if room:
                held = len(self._held[sequence])
                prompts[sequence] = self._held[sequence] = seat.prompt[: held + room]
                room -= len(prompts[sequence]) - held
        answers = await self.engine.read(prompts, max(seat.count for seat in seats))
        for (sequence, prompt), tokens in zip(prompts.items(), answers, strict=True):
            seat = placed[sequence]
            if seat.answer and seat.is_waiting and prompt == seat.prompt:
                seat.answer.set_result(tokens[: seat.count])

    def _placed(self, seats: list[Seat]) -> dict[int, Seat]:
        """By sequence, each of which is cut back to what it shares with its seat's prompt."""
        for seat in self._seats:
            seat.sequence = seat.sequence if seat in seats else None
        free = [one for one in range(self.engine.sequences) if all(one != seat.sequence for seat in seats)]
        placed = {free.pop(0) if seat.sequence is None else seat.sequence: seat for seat in seats}
        for sequence, seat in placed.items():
            seat.sequence = sequence
            self._cut(sequence, *(shared_length(self._held[one], seat.prompt[:-1]) for one in (sequence, 0)))
        for sequence in free:
            self._cut(sequence, 0 if sequence else len(seats[0].opening))
        return placed

    def _cut(self, sequence: int, length: int, shared: int = 0) -> None:
        """To `length` tokens, unless sequence 0 has more to share."""
        if length < shared:
            self.engine.cut(sequence, 0, shared)
            self._held[sequence] = self._held[0][:shared]
        elif length < len(self._held[sequence]):
            self.engine.cut(sequence, length)
            self._held[sequence] = self._held[sequence][:length]

    def _clear(self, kept: int) -> None:
        """All but the first tokens of sequence 0."""
        for sequence in range(self.engine.sequences):
            self._cut(sequence, 0 if sequence else kept)


def shared_length(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (first, second) in pairs if first != second), min(len(one), len(other)))


class States:
    """What a model has made of a prompt's opening, kept between runs. If that goes wrong, it is only read again.

    An opening holds a user's examples, which must not outlive their erasure. So a state is stored under a hash of its
    opening and enciphered with another: only someone who has the whole opening can find or read it.
    """

    def __init__(self, folder: Path, maker: str) -> None:
        self._folder = folder
        self._maker = maker

    def fetch(self, opening: list[int]) -> bytes | None:
        with suppress(OSError):
            stored = self._path(opening).read_bytes()
            if stored[:4] == _checksum(state := self._ciphered(opening, stored[4:])):
                self._path(opening).touch()
                return state
        return None

    def keep(self, opening: list[int], state: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._path(opening)) as draft:
            draft.write_bytes(_checksum(state) + self._ciphered(opening, state))
        room = _MOST_BYTES
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            if (room := room - path.stat().st_size) < 0:
                path.unlink()

    def _path(self, opening: list[int]) -> Path:
        return self._folder / hashlib.sha256(f"name {self._maker} {opening}".encode()).hexdigest()

    def _ciphered(self, opening: list[int], content: bytes) -> bytes:
        pad = hashlib.shake_128(f"key {self._maker} {opening}".encode()).digest(len(content))
        return np.bitwise_xor(np.frombuffer(content, np.uint8), np.frombuffer(pad, np.uint8)).tobytes()


def _checksum(state: bytes) -> bytes:
    return zlib.crc32(state).to_bytes(4)
