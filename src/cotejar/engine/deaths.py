"""Finds out what a process was busy with when it died, so that one text or job can't end every run in turn.

A run keeps a note beside the ledger: a few bytes, mapped into memory, that name its work only while that work has the
CPU. A run that ends removes its note. So a note that outlives its process, and names something, is one death. Waiting
for a model is never blamed, and work that is later seen through is cleared.
"""

import hashlib
import mmap
import os
import secrets
import threading
import time
import types
from collections import defaultdict
from collections.abc import Callable, Coroutine, Generator
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from cotejar.engine.ledger.owners import is_alive, this_process

T = TypeVar("T")

DEATHS_TO_SET_ASIDE = 2
_DAYS_REMEMBERED = 30
_IDLE = bytes(16)
_INFIX = "-note-"

# Suspects take turns, so that the one that ends the process again doesn't take another's name with it.
_one_suspect = threading.Lock()
_watched: ContextVar[tuple["Deaths", bytes] | None] = ContextVar("watched", default=None)


def subject_of(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode("utf-8", "surrogatepass"), digest_size=len(_IDLE)).digest()


async def as_part(work: Coroutine[Any, Any, T]) -> T:
    """For a task that watched work starts, whose steps are that work's too."""
    watched = _watched.get()
    return await (watched[0].stepped(watched[1], work) if watched else work)


class Deaths:
    def __init__(self, ledger: Path, run: str) -> None:
        self._ledger = Path(os.path.realpath(ledger))
        self._run = run
        self._notes: defaultdict[bytes, list[Path]] = defaultdict(list)
        self._of_this_run: list[Path] = []
        self._path = Path(f"{self._ledger}{_INFIX}{this_process().replace(':', '_')}-{run}-{secrets.token_hex(4)}")
        # Where no note can be kept, as on a full disk, the work goes on unwatched.
        self._note: mmap.mmap | bytearray = bytearray(_IDLE)
        with suppress(OSError):
            self._read_notes()
            with open(self._path, "x+b", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(_IDLE)
                self._note = mmap.mmap(file.fileno(), 0)

    @property
    def in_this_run(self) -> int:
        """The deaths, not cleared, of earlier starts under this run's id."""
        return len(self._of_this_run)

    def blamed_on(self, subject: bytes) -> int:
        return len(self._notes.get(subject, ()))

    def clear(self, subject: bytes) -> None:
        for path in self._notes.pop(subject, ()):
            _remove(path)

    def forget_run(self) -> None:
        """What is blamed on a text stays; it only no longer counts against the run."""
        for path in self._of_this_run:
            with suppress(OSError):
                path.rename(path.with_name(path.name.replace(f"-{self._run}-", "-none-")))

    def name(self, subject: bytes | None) -> None:
        self._note[:] = subject or _IDLE

    async def watch(self, subject: bytes, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Do `work`, naming `subject` in each of its steps, and in those of the tasks that it starts `as_part`."""
        result = await self.stepped(subject, work())
        self.clear(subject)
        return result

    def close(self) -> None:
        # Another thread may be in a step still, so the mapping is left for the last of them to drop.
        self._note = bytearray(_IDLE)
        _remove(self._path)

    @types.coroutine
    def stepped(self, subject: bytes, work: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
        turn = _one_suspect if subject in self._notes else nullcontext()
        thrown: BaseException | None = None
        while True:
            with turn:
                self.name(subject)
                token = _watched.set((self, subject))
                try:
                    awaited = work.throw(thrown) if thrown else work.send(None)
                except StopIteration as end:
                    result: T = end.value
                    return result
                finally:
                    _watched.reset(token)
                    self.name(None)
            try:
                thrown = yield awaited
            except BaseException as error:
                thrown = error

    def _read_notes(self) -> None:
        prefix = self._ledger.name + _INFIX
        for path in self._ledger.parent.iterdir():
            if path.name.startswith(prefix):
                with suppress(OSError, ValueError):
                    self._read_note(path, *path.name.removeprefix(prefix).split("-")[:2])

    def _read_note(self, path: Path, owner: str, run: str = "") -> None:
        if is_alive(owner.replace("_", ":")):
            return
        subject = path.read_bytes()
        if subject in (_IDLE, b"") or time.time() - path.stat().st_mtime > _DAYS_REMEMBERED * 86_400:
            _remove(path)
            return
        self._notes[subject].append(path)
        self._of_this_run += [path] * (run == self._run)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
