"""Limits on calls, tokens, cost and time. A call first sets aside its claim: the most that it could use."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cotejar.errors import BudgetExceeded, InputError, StorageError
from cotejar.ledger.database import Database
from cotejar.messages import joined, tr
from cotejar.model import Model, Request, Usage, most_input_tokens
from cotejar.options import Settings
from cotejar.util.loops import Deadline

_KINDS = ("calls", "tokens", "cost")
_RENEWAL = {"day": [tr("It starts again tomorrow.")], "month": [tr("It starts again next month.")], "ever": []}


class _Account(ABC):
    """Limits by their kind, what has been spent, and what is set aside for the calls in flight."""

    def __init__(self, **limits: float | None) -> None:
        self.limits = {kind: most for kind, most in limits.items() if most is not None}
        self.released = asyncio.Event()
        self._reserved = dict.fromkeys(_KINDS, 0.0)
        self._used = Usage()

    @abstractmethod
    def _refusal(self, claim: Usage, kind: str, left: float) -> str: ...

    def has_room(self, claim: Usage) -> bool:
        """Whether `claim` fits beside the calls in flight. Raises if it wouldn't fit even without them."""
        spent, fits = self.spent(), True
        for kind, most in self.limits.items():
            if (needed := getattr(spent, kind) + getattr(claim, kind)) > most:
                raise BudgetExceeded(self._refusal(claim, kind, max(most - getattr(spent, kind), 0)))
            fits &= needed + self._reserved[kind] <= most
        return fits

    def reserve(self, claim: Usage) -> None:
        for kind in _KINDS:
            self._reserved[kind] += getattr(claim, kind)

    def settle(self, claim: Usage, used: Usage) -> None:
        # Rounding must not leave a reservation that no call will release.
        is_last = self._reserved["calls"] <= claim.calls
        for kind in _KINDS:
            self._reserved[kind] = 0.0 if is_last else self._reserved[kind] - getattr(claim, kind)
        self._used += used
        self.released.set()

    def spent(self) -> Usage:
        return self._used


class Budget(_Account):
    """The limits of one run. A service's `total` holds as well."""

    def __init__(self, settings: Settings, deadline: Deadline, total: "TotalBudget | None") -> None:
        super().__init__(tokens=settings.max_tokens, cost=settings.max_cost)
        self._deadline, self._total = deadline, total
        kinds = {*self.limits, *(total.limits if total else ())}
        self._counts_cost, self.counts_tokens = "cost" in kinds, bool(kinds - {"calls"})
        self._calls, self._most_calls = 0, settings.max_calls
        self.released = (total or self).released

    def claim(self, model: Model, request: Request) -> Usage:
        input_tokens = most_input_tokens(request)
        cost = model.price(input_tokens, request.max_output_tokens) if self._counts_cost else None
        return Usage(1, input_tokens, request.max_output_tokens, cost or 0.0)

    def has_room(self, claim: Usage) -> bool:
        if overdue := self._deadline.overdue():
            raise overdue
        if self._most_calls is not None and self._calls >= self._most_calls:
            message = tr("The limit of --max-calls {most} is reached.", most=self._most_calls)
            raise BudgetExceeded(message.on_page(tr("The limit on calls is reached.")))
        return super().has_room(claim) & (not self._total or self._total.has_room(claim))

    def reserve(self, claim: Usage) -> None:
        """Call straight after `has_room`, with no await between them. The call counts from here, come what may."""
        self._calls += 1
        super().reserve(claim)
        if self._total:
            self._total.reserve(claim)

    def settle(self, claim: Usage, used: Usage | None) -> None:
        """Swap a reservation for what was used. None means that nobody knows, so all of it is taken as spent."""
        used = used or claim
        used = Usage(claim.calls, used.input_tokens, used.output_tokens, claim.cost if used.cost is None else used.cost)
        super().settle(claim, used)
        if self._total:
            self._total.settle(claim, used)

    def _refusal(self, claim: Usage, kind: str, left: float) -> str:
        if kind == "tokens":
            short = tr("The limit on tokens is reached.")
            cause = tr("The next call could take {needed} tokens, and {left:.0f} are left of --max-tokens {most}.")
        else:
            short = tr("The limit on cost is reached.")
            cause = tr("The next call could cost ${needed:.4f}, and ${left:.4f} is left of --max-cost {most:g}.")
        cause = cause.format(needed=getattr(claim, kind), left=left, most=self.limits[kind])
        advice = tr("Raise it, or lower --max-output-tokens, which sets {n} tokens aside for a reply.")
        return joined(" ", [cause, advice.format(n=claim.output_tokens)]).on_page(short)


@dataclass(frozen=True, slots=True)
class Totals:
    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    per: Literal["day", "month", "ever"] = "ever"

    def __post_init__(self) -> None:
        for kind, most in self.limits.items():
            if not most >= 0:
                raise InputError(tr("{flag} must be a number, 0 or more.", flag=f"--total-{kind}"))

    @property
    def limits(self) -> dict[str, float]:
        return {kind: most for kind in _KINDS if (most := getattr(self, kind)) is not None}


class TotalBudget(_Account):
    """A limit on what all of a service's runs spend together. It is in the ledger, so a restart gives nothing back."""

    def __init__(self, totals: Totals, database: Database) -> None:
        super().__init__(**totals.limits)
        self._per, self._database = totals.per, database

    def settle(self, claim: Usage, used: Usage) -> None:
        """What a full disk keeps out of the ledger stays here, and is written with the next."""
        super().settle(claim, used)
        with suppress(StorageError):
            self._database.write(
                "INSERT INTO spending VALUES (?1, ?2, ?3, ?4) ON CONFLICT (day) "
                "DO UPDATE SET calls = calls + ?2, tokens = tokens + ?3, cost = cost + ?4",
                *(date.today().isoformat(), self._used.calls, self._used.tokens, self._used.cost),
            )
            self._used = Usage()

    def spent(self) -> Usage:
        since = date.today().strftime({"day": "%Y-%m-%d", "month": "%Y-%m", "ever": "0"}[self._per])
        query = "SELECT total(calls), total(tokens), 0, total(cost) FROM spending WHERE day >= ?"
        return Usage(*self._database.select(query, since)[0]) + self._used

    def _refusal(self, claim: Usage, kind: str, left: float) -> str:
        message = tr("The service's budget has no room for another call. Of {flag} {most:.12g}, {left:.12g} is left.")
        message = message.format(flag=f"--total-{kind}", most=self.limits[kind], left=round(left, 4))
        return joined(" ", [message, *_RENEWAL[self._per]])
