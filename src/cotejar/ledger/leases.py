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
from contextlib import suppress
from pathlib import Path

import psutil

from cotejar.messages import tr

log = logging.getLogger(__name__)

_POLL_SECONDS, _SECONDS_UNTOLD, _SECONDS_FOR_RETRIES = 0.05, 10, 300
_guard = threading.Lock()
# The files in which this process holds leases, each with its one descriptor: closing any would drop all its locks.
_held: dict[str, tuple[int | None, set[int]]] = {}

if sys.platform != "win32":
    import fcntl

    os.register_at_fork(after_in_child=_held.clear)  # a fork has none of its parent's locks


class Leases:
    def __init__(self, ledger: Path, call_seconds: float) -> None:
        self._path = f"{os.path.realpath(ledger)}-leases"
        self._patience = call_seconds + _SECONDS_FOR_RETRIES
        self._has_told = False

    async def take(self, key: str) -> int | None:
        """The lease to `release`. In the end it goes on with none, since the holder may be suspended."""
        place, began = int(key[:15], 16), time.monotonic()
        while not self._change(place, wanted=True):
            if (waited := time.monotonic() - began) > self._patience:
                return None
            if waited > _SECONDS_UNTOLD and not self._has_told:
                self._has_told = True
                log.warning(tr("Waiting for another run on this ledger, which has the same request out."))
            await asyncio.sleep(_POLL_SECONDS)
        return place

    def release(self, place: int) -> None:
        self._change(place, wanted=False)

    def _change(self, place: int, *, wanted: bool) -> bool:
        with _guard:
            descriptor, places = _held[self._path] = _held.get(self._path) or (self._open(), set())
            is_done = not (wanted and place in places) and _lock(descriptor, place, wanted=wanted)
            if is_done:
                (places.add if wanted else places.discard)(place)
            if not places:
                del _held[self._path]
                if descriptor is not None:
                    os.close(descriptor)
            return is_done

    def _open(self) -> int | None:
        """Without the file, only this process's runs are kept apart."""
        with suppress(OSError):
            return os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
        return None


def _lock(descriptor: int | None, place: int, *, wanted: bool) -> bool:
    if sys.platform != "win32" and descriptor is not None:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if wanted else fcntl.LOCK_UN, 1, place)
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)
    return True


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
