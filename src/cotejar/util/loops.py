"""Running a job from code that is not async, on the event loop of another thread, or within a deadline."""

import asyncio
import atexit
import contextvars
import os
import selectors
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any, ClassVar, TypeVar

from cotejar.errors import DeadlinePassed, InputError
from cotejar.messages import tr

T = TypeVar("T")

_SECONDS_TO_CLOSE = 10


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run to the end, also inside a notebook's running loop. Ctrl-C cancels the job, then is raised here."""
    return _run_in_thread(coroutine) if _loop_is_running() else asyncio.run(coroutine)


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_in_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    job = loop.create_task(coroutine, context=contextvars.copy_context())
    # Under asyncio.run, Ctrl-C raises nothing: it asks the caller's task to cancel, which a blocked task can't see.
    caller = asyncio.current_task()
    cancellations = caller.cancelling() if caller else 0

    async def await_job() -> T:
        return await job

    def work() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(await_job())

    with ThreadPoolExecutor(1, thread_name_prefix="cotejar") as thread:
        # The thread starts before the job does, or a Ctrl-C in that instant would leave the job running.
        thread.submit(lambda: None)
        try:
            outcome = thread.submit(work)
            while not wait([outcome], timeout=0.1).done:
                if caller and caller.cancelling() > cancellations:
                    raise asyncio.CancelledError
        except BaseException:
            with suppress(RuntimeError):  # the job ended, and its loop closed, just now
                loop.call_soon_threadsafe(job.cancel)
            raise
    return outcome.result()


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Await `work` on `loop`, from any loop. Cancelling doesn't wait for another loop to notice."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def wait_until(event: asyncio.Event, at: float | None = None) -> None:
    """Until the event is next set or, at the latest, the loop's time is `at`."""
    event.clear()
    with suppress(TimeoutError):
        async with asyncio.timeout_at(at):
            await event.wait()


async def cancel_all(works: Iterable[asyncio.Future[Any]]) -> None:
    """And wait until they have ended."""
    for work in (works := [*works]):
        work.cancel()
    await asyncio.gather(*works, return_exceptions=True)


class SideLoop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        threading.Thread(target=self._run, name="cotejar-checks", daemon=True).start()

    def close(self) -> None:
        """Its tasks are cancelled, and its thread ends once the step that it is in does."""
        self.loop.call_soon_threadsafe(self._closing.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._closing.wait())


class Resident:
    """The process's own event loop, on a thread that any other may hand work to. A fork makes one for itself."""

    _guard = threading.RLock()
    # The last is this process's, unless its loop is closed. The others are kept, so that a fork finalises nothing.
    _made: ClassVar[list["Resident"]] = []

    def __init__(self) -> None:
        # Not epoll, which a fork shares: what it closed would no longer be heard here.
        self.loop = asyncio.SelectorEventLoop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        self.before_fork: set[Callable[[], None]] = set()
        self.at_exit: set[Callable[[], Awaitable[None]]] = set()
        self._start()
        atexit.register(self._exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._pause, after_in_parent=self._go_on, after_in_child=self._abandon)

    @classmethod
    def current(cls) -> "Resident":
        with cls._guard:
            if not cls._made or cls._made[-1].loop.is_closed():
                cls._made.append(cls())
            return cls._made[-1]

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def wait(self, work: Future[T]) -> T:
        try:
            if threading.current_thread() is self._thread:
                raise InputError(tr("A validator can't wait for an Extractor, which would be waiting for it."))
            return work.result()
        finally:
            work.cancel()

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._serve, name="cotejar", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while True:
            # These two stop a loop. The task that raised one has passed it on to its caller, and others still wait.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
                break
        for release in self.before_fork:
            release()

    def _pause(self) -> None:
        """Before a fork, which must inherit no lock that is held and no connection to a ledger."""
        self._guard.acquire()
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()

    def _go_on(self) -> None:
        if not self._thread.is_alive() and not self.loop.is_closed():
            self._start()
        self._guard.release()

    def _abandon(self) -> None:
        """With the loop closed, the parent's connections and tasks are left alone."""
        Resident._guard = threading.RLock()
        self.loop.set_exception_handler(lambda *_: None)
        if not self.loop.is_running():
            self.loop.close()

    def _exit(self) -> None:
        async def close_all() -> None:
            await asyncio.gather(*(close() for close in [*self.at_exit]))

        if not self.loop.is_closed():
            with suppress(TimeoutError):
                self.submit(close_all()).result(_SECONDS_TO_CLOSE)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._now = asyncio.get_running_loop().time
        self.ends_at = None if seconds is None else self._now() + seconds

    def overdue(self) -> DeadlinePassed | None:
        return self._passed() if self.ends_at is not None and self._now() >= self.ends_at else None

    def kept(self) -> AbstractAsyncContextManager[None]:
        """Ends the block with `DeadlinePassed` when the time is over."""
        return nullcontext() if self.ends_at is None else self._kept()

    @asynccontextmanager
    async def _kept(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout_at(self.ends_at) as clock:
                yield
        except TimeoutError:
            if not clock.expired():
                raise
            raise self._passed() from None

    def _passed(self) -> DeadlinePassed:
        message = tr("The {seconds:g} s of --deadline are over.").on_page(tr("The {seconds:g} s allowed are over."))
        return DeadlinePassed(message.format(seconds=self._seconds))
