"""Keeps runs that share a ledger from doing the same work at once.

A lease on a request is a lock on one byte of an empty file, so it costs no write and ends with its process. A row that
is being worked on names its process, so that another can take over once that is gone.
"""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cotejar.messages import tr

if sys.platform != "win32":
    import fcntl

log = logging.getLogger(__name__)

_POLL_SECONDS, _SECONDS_UNTOLD, _SECONDS_FOR_RETRIES = 0.05, 10, 300
_guard = threading.Lock()
# One for each file: the system's locks belong to the process, and closing any descriptor drops them all.
_opened: dict[str, "Leases"] = {}


class Leases:
    def __init__(self, path: str) -> None:
        self.users = 0
        self._has_told = False
        self._held: set[int] = set()
        self._descriptor: int | None = None
        # Without the file, only this process's runs are kept apart.
        with suppress(OSError):
            self._descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)

    async def take(self, key: str, call_seconds: float) -> int | None:
        """The lease to `release`. In the end it goes on with none, since the holder may be suspended."""
        place, began = int(key[:15], 16), time.monotonic()
        while not self._take(place):
            waited = time.monotonic() - began
            if waited > call_seconds + _SECONDS_FOR_RETRIES:
                return None
            if waited > _SECONDS_UNTOLD and not self._has_told:
                self._has_told = True
                log.warning(tr("Waiting for another run on this ledger, which has the same request out."))
            await asyncio.sleep(_POLL_SECONDS)
        return place

    def release(self, place: int | None) -> None:
        if place is not None:
            with _guard:
                self._lock(place, wanted=False)
                self._held.discard(place)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _take(self, place: int) -> bool:
        with _guard:
            if place in self._held or not self._lock(place, wanted=True):
                return False
            self._held.add(place)
            return True

    def _lock(self, place: int, *, wanted: bool) -> bool:
        if sys.platform != "win32" and self._descriptor is not None:
            try:
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if wanted else fcntl.LOCK_UN, 1, place)
            except OSError as error:
                return not isinstance(error, BlockingIOError | PermissionError)
        return True


@contextmanager
def open_leases(ledger: Path) -> Iterator[Leases]:
    path = f"{os.path.realpath(ledger)}-leases"
    with _guard:
        leases = _opened[path] = _opened.get(path) or Leases(path)
        leases.users += 1
    try:
        yield leases
    finally:
        with _guard:
            leases.users -= 1
            if not leases.users:
                _opened.pop(path).close()


def _forget_held() -> None:
    """A fork has none of its parent's locks."""
    for leases in _opened.values():
        leases._held.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_held)


def this_process() -> str:
    return _name(psutil.Process())


def is_alive(owner: str | None) -> bool:
    try:
        process = psutil.Process(int(owner.partition(":")[0])) if owner else None
        return process is not None and _name(process) == owner and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _name(process: psutil.Process) -> str:
    # An id is used again, but not with the same start. That is counted from the boot, as the clock may be set.
    return f"{process.pid}:{process.create_time() - psutil.boot_time():.1f}"
