"""Finds out what a process was busy with when it died, so that one text or job can't end every run in turn.

A run keeps a note beside the ledger: a few bytes, mapped into memory, that name its work only while that work has the
CPU. A run that ends removes its note. So a note that outlives its process, and names something, is one crash. Waiting
for a model is never blamed, and work that is later seen through is cleared.

It is no row of the ledger: texts take turns on the CPU, and a turn would cost two commits in place of two stores.
"""

import glob
import hashlib
import mmap
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from cotejar.ledger.leases import is_alive, this_process

P = ParamSpec("P")
T = TypeVar("T")

CRASHES_TO_SET_ASIDE = 2
_DAYS_REMEMBERED = 30
_IDLE = bytes(16)
_INFIX = "-note-"

# Suspects take turns, so that the one that ends the process again doesn't take another's name with it.
_one_suspect = threading.Lock()
_watched: ContextVar[tuple["CrashNotes", bytes] | None] = ContextVar("watched", default=None)


def subject_of(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode("utf-8", "surrogatepass"), digest_size=len(_IDLE)).digest()


class SetAside(Exception):
    """The work has ended the process before, and was not begun."""


def marked(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that works on a text and never waits: the note names that text for as long as it runs."""

    @wraps(function)
    def with_mark(*args: P.args, **named: P.kwargs) -> T:
        if (watched := _watched.get()) is None or watched[0].named:
            return function(*args, **named)
        notes, subject = watched
        with _one_suspect if notes.blamed_on(subject) else nullcontext():
            notes.name(subject)
            try:
                return function(*args, **named)
            finally:
                notes.name(None)

    return with_mark


class CrashNotes:
    """This run's note, and those that dead processes left."""

    def __init__(self, ledger: Path, run: str, scope: str = "") -> None:
        """A text is blamed only under the same `scope`."""
        ledger, self._run, self._scope = Path(os.path.realpath(ledger)), run, subject_of(scope).hex()
        self.named: bytes | None = None
        self._notes: defaultdict[bytes, list[Path]] = defaultdict(list)
        self._path = Path(f"{ledger}{_INFIX}{this_process().replace(':', '_')}-{run}-{secrets.token_hex(4)}")
        # Where no note can be kept, as on a full disk, the work goes on unwatched.
        self._note: mmap.mmap | bytearray = bytearray(_IDLE)
        with suppress(OSError):
            for path in ledger.parent.glob(f"{glob.escape(ledger.name)}{_INFIX}*"):
                with suppress(OSError, ValueError):
                    self._read_note(path, owner=path.name.rpartition(_INFIX)[2].partition("-")[0])
            with open(self._path, "x+b", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(_IDLE)
                self._note = mmap.mmap(file.fileno(), 0)
        self._of_this_run = [path for paths in self._notes.values() for path in paths if f"-{run}-" in path.name]

    @contextmanager
    def watching(self, step: str, *texts: str) -> Iterator[None]:
        """The `marked` functions name this work, in the current task and in those that it starts."""
        subject = subject_of(self._scope, step, *texts)
        if self.blamed_on(subject) >= CRASHES_TO_SET_ASIDE:
            raise SetAside
        token = _watched.set((self, subject))
        try:
            yield
        finally:
            _watched.reset(token)
        self.clear(subject)

    @property
    def in_this_run(self) -> int:
        """The crashes, not cleared, of earlier starts under this run's id."""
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
        self.named = subject
        self._note[:] = subject or _IDLE

    def close(self) -> None:
        # Another thread may be at work still, so the mapping is left for the last of them to drop.
        self._note = bytearray(_IDLE)
        _remove(self._path)

    def _read_note(self, path: Path, owner: str) -> None:
        if is_alive(owner.replace("_", ":")):
            return
        subject = path.read_bytes()
        if subject in (_IDLE, b"") or time.time() - path.stat().st_mtime > _DAYS_REMEMBERED * 86_400:
            _remove(path)
        else:
            self._notes[subject].append(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
