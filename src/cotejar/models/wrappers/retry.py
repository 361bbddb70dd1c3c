"""When to ask again, and when to give up on one request or on a model."""

import asyncio
import logging
import random
from collections.abc import Callable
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
from cotejar.model import Reply, is_urgent
from cotejar.models.wrappers.base import Call
from cotejar.models.wrappers.limits import Limited
from cotejar.util.loops import wait_until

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

_WAIT_TOO_LONG = tr("It asks for a wait of {seconds:.0f} s, which is too long.")
_NO_REPLY = tr("Gave up after {seconds:.0f} s without a reply.")


@dataclass(slots=True)
class _Outage:
    """The failures since a model's last reply. Calls that were in flight together fail as one round."""

    since: float
    rounds: int = 0
    round_began: float = 0.0
    requests: set[str] = field(default_factory=set)
    # The round in which, with patience already spent, a request that had not been tried before failed too.
    probe_round: int | None = None


class Retried:
    """Repeats an attempt that failed for a passing reason, while somebody wants its reply. All calls pause together."""

    def __init__(self, limited: Limited, stop_all: Callable[[CotejarError], None]) -> None:
        self._limited, self._model, self._stop_all = limited, limited.model, stop_all
        self._now = asyncio.get_running_loop().time
        self._not_before = 0.0
        self._outage: _Outage | None = None
        self._refusals = 0
        self._stopped_by: CotejarError | None = None
        self._stopped = asyncio.Event()
        # Many servers leave the probabilities out without a word, so calls go one at a time until a reply has them.
        self._gives_logprobs = self._model.traits.embedded

    async def send(self, call: Call) -> Reply:
        is_trial, reply = call.request.needs_logprobs, None
        while reply is None:
            await self._pause(call)
            self._limited.slots.one_at_a_time |= is_trial and not self._gives_logprobs
            try:
                reply = await self._limited.attempt(call, self._is_ready)
            except ModelUnavailable as error:
                self._put_off(call, error)
                if not call.waiting:
                    raise
            except ModelError as error:
                self._note_refusal(error)
                raise
        self._outage, self._refusals = None, 0
        if is_trial and reply.logprobs:
            self._gives_logprobs, self._limited.slots.one_at_a_time = True, False
        elif is_trial and reply.text and not self._gives_logprobs:
            self.stop(NoProbabilities.of(self._model.name))
        return reply

    def stop(self, error: CotejarError) -> None:
        """Make every later call fail at once with `error`."""
        self._stopped_by = error
        self._stopped.set()

    def resume(self) -> None:
        """Forget that the model was given up, or failed long ago."""
        if self._stopped_by or (self._outage and self._now() - self._outage.round_began > LONGEST_RETRY_AFTER):
            self._stopped_by, self._outage, self._refusals = None, None, 0
            self._stopped.clear()

    def _is_ready(self) -> bool:
        return self._stopped_by is None and self._now() >= self._not_before

    async def _pause(self, call: Call) -> None:
        """Return when the request may be sent, or raise what stopped the model."""
        while self._stopped_by is None:
            if (resume := max(self._not_before, call.not_before)) <= self._now():
                return
            if (ends_at := self._limited.deadline.ends_at) is not None and resume >= ends_at:
                message = tr("{model} is failing, and --deadline leaves no time to ask again.")
                raise ModelUnavailable(message.format(model=self._model.name))
            await wait_until(self._stopped, resume)
        # A new instance each time: raising one again and again would grow its traceback without end.
        raise type(self._stopped_by)(*self._stopped_by.args)

    def _note_refusal(self, error: ModelError) -> None:
        """The other subclasses say what is wrong with one request, and are dealt with by whoever asked."""
        if isinstance(error, AuthenticationFailed | QuotaExhausted):
            self._stop_all(error)
        elif isinstance(error, NoProbabilities):
            self.stop(error)
        elif type(error) is ModelError:
            self._refusals += 1
            if self._refusals >= REFUSALS_TO_BLAME_MODEL:  # the model's name or address is wrong
                self.stop(error)

    def _put_off(self, call: Call, error: ModelUnavailable) -> None:
        """Set the time of the next attempt, or raise if there should be none."""
        now, retry_after = self._now(), error.retry_after or 0.0
        call.failures += 1
        call.faults += not error.rate_limited
        call.first_failed_at = call.first_failed_at or now
        if is_urgent.get():
            # Its pauses are its own: a shared one grows with every caller's failures, and would hold up the next.
            call.not_before = now + max(retry_after, _with_jitter(pause(call.failures)))
            patience = URGENT_RATE_LIMIT_PATIENCE if error.rate_limited or retry_after else URGENT_OUTAGE_PATIENCE
            if retry_after > patience:
                raise _given_up(error, _WAIT_TOO_LONG.format(seconds=retry_after)) from None
            if call.not_before > call.first_failed_at + patience or call.failures >= MOST_FAULTS:
                raise _given_up(error, _NO_REPLY.format(seconds=now - call.first_failed_at)) from None
        else:
            call.not_before = now + pause(call.failures)
            self._note_outage(call, error)
        self._not_before = max(self._not_before, now + retry_after)

    def _note_outage(self, call: Call, error: ModelUnavailable) -> None:
        now = self._now()
        outage = self._outage = self._outage or _Outage(since=now)
        if len(outage.requests) < REQUESTS_TO_BLAME_MODEL:
            outage.requests.add(call.key)
        if is_new_round := call.sent_at >= outage.round_began:
            outage.rounds, outage.round_began = outage.rounds + 1, now
        self._give_up_if_hopeless(call, outage, error)
        if is_new_round:
            wait = max(error.retry_after or 0.0, _with_jitter(pause(outage.rounds)))
            self._not_before = max(self._not_before, now + wait)
            if wait >= 1:
                log.warning(tr("{error} Asking again in {seconds:.0f} s.", error=error, seconds=wait))

    def _give_up_if_hopeless(self, call: Call, outage: _Outage, error: ModelUnavailable) -> None:
        silent_for = self._now() - outage.since
        patience = RATE_LIMIT_PATIENCE if error.rate_limited else OUTAGE_PATIENCE
        overdue = silent_for >= patience and outage.rounds >= LEAST_ROUNDS
        # A few requests that always fail can fill every slot, so others get a round before the model is blamed.
        if overdue and call.failures == 1 and outage.probe_round is None:
            outage.probe_round = outage.rounds
        # A failure comes back sooner than a reply, so calls that are still out get a few rounds more.
        spare = LEAST_ROUNDS if self._limited.in_flight else 0
        probed = outage.probe_round is not None and outage.rounds > outage.probe_round + spare
        model_is_down = probed and len(outage.requests) >= REQUESTS_TO_BLAME_MODEL
        if error.retry_after and error.retry_after > LONGEST_RETRY_AFTER:
            why, model_is_down = _WAIT_TOO_LONG.format(seconds=error.retry_after), True
        elif model_is_down or (overdue and call.failures > 1):
            why = _NO_REPLY.format(seconds=silent_for)
        elif call.faults >= MOST_FAULTS or call.failures >= MOST_ATTEMPTS:
            why = tr("Gave up on one request after {n} attempts.", n=call.failures)
        else:
            return
        if model_is_down and self._stopped_by is None:
            self.stop(_given_up(error, why))
        raise _given_up(error, why) from None


def pause(failures: int) -> float:
    return min(FIRST_PAUSE * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)


def _with_jitter(seconds: float) -> float:
    """So that processes which share an account don't come back together."""
    return seconds * random.uniform(1, 1.1)


def _given_up(error: ModelUnavailable, why: str) -> ModelUnavailable:
    message = joined(" ", [str(error), why])
    return ModelUnavailable(message, retry_after=error.retry_after, rate_limited=error.rate_limited)
