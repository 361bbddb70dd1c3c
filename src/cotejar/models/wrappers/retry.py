"""When to ask again, and when to give up on one request or on a model."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from cotejar.errors import (
    AuthenticationFailed,
    CotejarError,
    ModelError,
    ModelUnavailable,
    NoProbabilities,
    QuotaExhausted,
)
from cotejar.messages import joined, tr
from cotejar.model import Model, Reply, Request, is_urgent
from cotejar.models.wrappers.base import Wrapper
from cotejar.models.wrappers.ledgered import current_call

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 8.0
LONGEST_RETRY_AFTER = 120.0
# Seconds without any reply before giving up. Rate limits are mostly per minute, so they get more than one.
OUTAGE_PATIENCE = 15.0
RATE_LIMIT_PATIENCE = 75.0
# The same for a text that somebody waits for, from its first failure to its last attempt.
URGENT_OUTAGE_PATIENCE = 4.5
URGENT_RATE_LIMIT_PATIENCE = 10.0
# Slow failures use up the patience in a round or two, which is too few to judge by.
LEAST_ROUNDS = 3
# With fewer different requests failing, the fault may lie in the requests.
REQUESTS_TO_BLAME_MODEL = 3
REFUSALS_TO_BLAME_MODEL = 25
# For a request that keeps failing while others are answered.
MOST_FAULTS = 7
MOST_ATTEMPTS = 20


class Paused(Exception):
    """The attempt was not sent, because the model's calls were paused or stopped while it waited for its turn."""


class Retried(Wrapper):
    """Repeats an attempt that failed for a passing reason, while somebody still wants its reply."""

    def __init__(self, wrapped: Model, backoff: "Backoff", stop_all: Callable[[CotejarError], None]) -> None:
        super().__init__(wrapped)
        self._backoff = backoff
        self._stop_all = stop_all
        self._trial = _Trial()

    async def complete(self, request: Request) -> Reply:
        call, backoff = current_call.get(), self._backoff
        attempts = Attempts(call.key)
        trial = self._trial if request.needs_logprobs and not self.traits.embedded else None
        while True:
            await backoff.wait(attempts)
            try:
                async with trial.turn() if trial else nullcontext():
                    reply = await self.wrapped.complete(request)
            except Paused:
                continue
            except ModelUnavailable as error:
                backoff.failed(attempts, error, sent_at=call.sent_at)
                if not call.waiting:
                    raise
            except ModelError as error:
                self._note_refusal(error)
                raise
            else:
                backoff.answered()
                if trial and not trial.passed:
                    # Many servers leave the probabilities out without a word.
                    trial.passed = bool(reply.logprobs)
                    if reply.text and not trial.passed:
                        backoff.stop(NoProbabilities.of(self.name))
                return reply

    def _note_refusal(self, error: ModelError) -> None:
        """The other subclasses say what is wrong with one request, and are dealt with by whoever asked."""
        if isinstance(error, AuthenticationFailed | QuotaExhausted):
            self._stop_all(error)
        elif isinstance(error, NoProbabilities):
            self._backoff.stop(error)
        elif type(error) is ModelError:
            self._backoff.refused(error)


class _Trial:
    """Calls go one at a time until one has passed."""

    def __init__(self) -> None:
        self.passed = False
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._turn:
            if not self.passed:
                yield
                return
        yield


@dataclass(slots=True)
class Attempts:
    """How one request has fared."""

    key: str
    failed: int = 0
    faults: int = 0  # the failures that were not rate limits
    not_before: float = 0.0
    first_failed_at: float | None = None


@dataclass(slots=True)
class _Silence:
    """The failures since a model's last reply. Calls that were in flight together fail as one round."""

    since: float
    rounds: int = 0
    round_began: float = 0.0
    requests: set[str] = field(default_factory=set)
    # The round in which, with patience already spent, a request that had not been tried before failed too.
    probe_round: int | None = None


class Backoff:
    """The pause that all calls to one model share."""

    def __init__(self, model: str, ends_at: float | None) -> None:
        self._model = model
        self._ends_at = ends_at
        self._now = asyncio.get_running_loop().time
        self._not_before = 0.0
        self._silence: _Silence | None = None
        self._refusals = 0
        self.in_flight = 0
        self._stopped_by: CotejarError | None = None
        self._stopped = asyncio.Event()

    def is_ready(self) -> bool:
        return self._stopped_by is None and self._now() >= self._not_before

    async def wait(self, attempts: Attempts) -> None:
        """Return when the request may be sent, or raise what stopped the model."""
        while self._stopped_by is None:
            resume = max(self._not_before, attempts.not_before)
            if resume <= self._now():
                return
            if self._ends_at is not None and resume >= self._ends_at:
                raise ModelUnavailable(
                    tr("{model} is failing, and --deadline leaves no time to ask again.", model=self._model)
                )
            with suppress(TimeoutError):
                async with asyncio.timeout_at(resume):
                    await self._stopped.wait()
        # A new instance each time: raising one again and again would grow its traceback without end.
        raise type(self._stopped_by)(*self._stopped_by.args)

    def stop(self, error: CotejarError) -> None:
        """Make every later call fail at once with `error`."""
        self._stopped_by = error
        self._stopped.set()

    def resume(self) -> None:
        """Forget that the model was given up, or failed long ago."""
        if self._stopped_by or (self._silence and self._now() - self._silence.round_began > LONGEST_RETRY_AFTER):
            self._stopped_by = None
            self._stopped.clear()
            self.answered()

    def answered(self) -> None:
        self._silence = None
        self._refusals = 0

    def refused(self, error: ModelError) -> None:
        """Note a failure that is not retried. Nothing but those means a wrong model name or address."""
        self._refusals += 1
        if self._refusals >= REFUSALS_TO_BLAME_MODEL:
            self.stop(error)

    def failed(self, attempts: Attempts, error: ModelUnavailable, *, sent_at: float) -> None:
        """Put off the next attempt, or raise if there should be none."""
        now = self._now()
        attempts.failed += 1
        if is_urgent.get():
            self._failed_alone(attempts, error)
            return
        attempts.faults += not error.rate_limited
        silence = self._silence = self._silence or _Silence(since=now)
        if len(silence.requests) < REQUESTS_TO_BLAME_MODEL:
            silence.requests.add(attempts.key)
        new_round = sent_at >= silence.round_began
        if new_round:
            silence.rounds += 1
            silence.round_began = now

        retry_after = error.retry_after or 0.0
        self._give_up_if_hopeless(attempts, silence, error)
        # Some jitter, so that processes which share an account don't come back together.
        wait = max(retry_after, pause(silence.rounds) * random.uniform(1, 1.1))
        self._not_before = max(self._not_before, now + wait if new_round else now + retry_after)
        attempts.not_before = now + pause(attempts.failed)
        if new_round and wait >= 1:
            log.warning(tr("{error} Asking again in {seconds:.0f} s.", error=error, seconds=wait))

    def _failed_alone(self, attempts: Attempts, error: ModelUnavailable) -> None:
        """Its pauses are its own: a shared one grows with every caller's failures, and would hold up the next."""
        now, retry_after = self._now(), error.retry_after or 0.0
        began = attempts.first_failed_at = attempts.first_failed_at or now
        attempts.not_before = now + max(retry_after, pause(attempts.failed) * random.uniform(1, 1.1))
        patience = URGENT_RATE_LIMIT_PATIENCE if error.rate_limited or retry_after else URGENT_OUTAGE_PATIENCE
        if attempts.not_before > began + patience or attempts.failed >= MOST_FAULTS:
            too_long = tr("It asks for a wait of {seconds:.0f} s, which is too long.", seconds=retry_after)
            silent = tr("Gave up after {seconds:.0f} s without a reply.", seconds=now - began)
            message = joined(" ", [str(error), too_long if retry_after > patience else silent])
            raise ModelUnavailable(message, retry_after=error.retry_after, rate_limited=error.rate_limited) from None
        self._not_before = max(self._not_before, now + retry_after)

    def _give_up_if_hopeless(self, attempts: Attempts, silence: _Silence, error: ModelUnavailable) -> None:
        silent_for = self._now() - silence.since
        patience = RATE_LIMIT_PATIENCE if error.rate_limited else OUTAGE_PATIENCE
        overdue = silent_for >= patience and silence.rounds >= LEAST_ROUNDS
        # A few requests that always fail can fill every slot, so others get a round before the model is blamed.
        if overdue and attempts.failed == 1 and silence.probe_round is None:
            silence.probe_round = silence.rounds
        # A failure comes back sooner than a reply, so calls that are still out get a few rounds more.
        spare = LEAST_ROUNDS if self.in_flight else 0
        probed = silence.probe_round is not None and silence.rounds > silence.probe_round + spare
        model_is_down = probed and len(silence.requests) >= REQUESTS_TO_BLAME_MODEL
        if error.retry_after and error.retry_after > LONGEST_RETRY_AFTER:
            why = tr("It asks for a wait of {seconds:.0f} s, which is too long.", seconds=error.retry_after)
            model_is_down = True
        elif model_is_down or (overdue and attempts.failed > 1):
            why = tr("Gave up after {seconds:.0f} s without a reply.", seconds=silent_for)
        elif attempts.faults >= MOST_FAULTS or attempts.failed >= MOST_ATTEMPTS:
            why = tr("Gave up on one request after {n} attempts.", n=attempts.failed)
        else:
            return
        message = joined(" ", [str(error), why])
        if model_is_down and self._stopped_by is None:
            self.stop(ModelUnavailable(message))
        raise ModelUnavailable(message, retry_after=error.retry_after, rate_limited=error.rate_limited) from None


def pause(failures: int) -> float:
    return min(FIRST_PAUSE * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)
