"""One event loop for the life of a worker process, so that an embedded model is loaded once for all its batches."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from cotejar.engine.hosting import Host, hosted_by

T = TypeVar("T")

_starting = threading.Lock()


def run_resident(coroutine: Coroutine[Any, Any, T]) -> T:
    """Any thread may call this, and several at once."""
    with _starting:
        loop, host = _start(os.getpid())

    async def hosted() -> T:
        with hosted_by(host):
            return await coroutine

    work = asyncio.run_coroutine_threadsafe(hosted(), loop)
    try:
        return work.result()
    finally:
        work.cancel()


@cache
def _start(process: int) -> tuple[asyncio.AbstractEventLoop, Host]:
    """By process, since a fork has no thread of its parent's."""
    loop, host = asyncio.new_event_loop(), Host()
    threading.Thread(target=loop.run_forever, name="cotejar", daemon=True).start()

    @atexit.register
    def close() -> None:
        if os.getpid() == process:
            asyncio.run_coroutine_threadsafe(host.pool.aclose(), loop).result(10)

    return loop, host
