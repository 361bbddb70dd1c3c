"""Limits on calls, tokens, cost and time. The most that a call could use is set aside before it is sent."""

import asyncio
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

Period = Literal["day", "month", "ever"]
Amounts = dict[str, float]  # by kind

_KINDS = ("calls", "tokens", "cost")
_RENEWAL = {"day": [tr("It starts again tomorrow.")], "month": [tr("It starts again next month.")], "ever": []}


@dataclass(frozen=True, slots=True)
class Claim:
    """The most that a call can use, or several."""

    input_tokens: int
    output_tokens: int
    cost: float
    calls: int = 1

    def __add__(self, other: "Claim") -> "Claim":
        read, written = self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        return Claim(read, written, self.cost + other.cost, self.calls + other.calls)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def amounts(self) -> dict[str, float]:
        return {"calls": self.calls, "tokens": self.tokens, "cost": self.cost}


class _Account:
    """Limits, and what is set aside under them for the calls in flight."""

    def __init__(self, limits: Amounts) -> None:
        self.limits = limits
        self.released = asyncio.Event()
        self._reserved = dict.fromkeys(_KINDS, 0.0)
        self._used = dict.fromkeys(_KINDS, 0.0)

    def reserve(self, claim: Amounts) -> None:
        for kind in _KINDS:
            self._reserved[kind] += claim[kind]

    def settle(self, claim: Amounts, used: Amounts) -> None:
        # Rounding must not leave a reservation that no call will release.
        is_last = self._reserved["calls"] <= claim["calls"]
        for kind in _KINDS:
            self._reserved[kind] = 0.0 if is_last else self._reserved[kind] - claim[kind]
            self._used[kind] += used[kind]

    def exhausted(self, claim: Amounts, spent: Amounts) -> tuple[str, float] | None:
        """The limit that `claim` would pass even with no call in flight, and what is left of it."""
        passed = (kind for kind, most in self.limits.items() if spent[kind] + claim[kind] > most)
        return next(((kind, max(self.limits[kind] - spent[kind], 0)) for kind in passed), None)

    def fits(self, claim: Amounts, spent: Amounts) -> bool:
        return all(spent[kind] + self._reserved[kind] + claim[kind] <= most for kind, most in self.limits.items())

    def spent(self) -> Amounts:
        return self._used


class Budget:
    """The limits of one run."""

    def __init__(self, settings: Settings, deadline: Deadline, total: "TotalBudget | None") -> None:
        """`total` is shared with other runs, and holds as well."""
        self.deadline = deadline
        limits = {"tokens": settings.max_tokens, "cost": settings.max_cost}
        self._own = _Account({kind: most for kind, most in limits.items() if most is not None})
        self._total = total
        self._accounts = [self._own] if self._own.limits else []
        self._accounts += [total] if total else []
        self._counts_cost = any("cost" in account.limits for account in self._accounts)
        self.counts_tokens = self._counts_cost or any("tokens" in account.limits for account in self._accounts)
        self._calls, self._most_calls = 0, settings.max_calls
        self._released = (total or self._own).released

    def claim(self, model: Model, request: Request) -> Claim:
        input_tokens = most_input_tokens(request)
        cost = model.price(input_tokens, request.max_output_tokens) if self._counts_cost else None
        return Claim(input_tokens, request.max_output_tokens, cost or 0.0)

    async def wait_for_room(self, claim: Claim) -> None:
        while not self.has_room(claim):
            self._released.clear()
            await self._released.wait()

    def has_room(self, claim: Claim) -> bool:
        """Whether `claim` fits beside the calls in flight. Raises if it wouldn't fit even without them."""
        if overdue := self.deadline.overdue():
            raise overdue
        if self._most_calls is not None and self._calls >= self._most_calls:
            message = tr("The limit of --max-calls {most} is reached.", most=self._most_calls)
            raise BudgetExceeded(message.on_page(tr("The limit on calls is reached.")))
        if not self._accounts:
            return True
        amounts, spent = claim.amounts, self._own.spent()
        if exhausted := self._own.exhausted(amounts, spent):
            raise self._refusal(claim, *exhausted)
        return (not self._total or self._total.has_room(amounts)) and self._own.fits(amounts, spent)

    def reserve(self, claim: Claim) -> None:
        """Call straight after `wait_for_room`, with no await between them. The call counts from here, come what may."""
        self._calls += 1
        for account in self._accounts:
            account.reserve(claim.amounts)

    def settle(self, claim: Claim, used: Usage | None) -> None:
        """Swap a reservation for what was used. None means that nobody knows, so all of it is taken as spent."""
        tokens = claim.tokens if used is None else used.input_tokens + used.output_tokens
        cost = claim.cost if used is None or used.cost is None else used.cost
        for account in self._accounts:
            account.settle(claim.amounts, {"calls": claim.calls, "tokens": tokens, "cost": cost})
        self._released.set()

    def _refusal(self, claim: Claim, kind: str, left: float) -> BudgetExceeded:
        if kind == "tokens":
            short = tr("The limit on tokens is reached.")
            cause = tr("The next call could take {needed} tokens, and {left:.0f} are left of --max-tokens {most}.")
        else:
            short = tr("The limit on cost is reached.")
            cause = tr("The next call could cost ${needed:.4f}, and ${left:.4f} is left of --max-cost {most:g}.")
        cause = cause.format(needed=claim.amounts[kind], left=left, most=self._own.limits[kind])
        advice = tr("Raise it, or lower --max-output-tokens, which sets {n} tokens aside for a reply.")
        return BudgetExceeded(joined(" ", [cause, advice.format(n=claim.output_tokens)]).on_page(short))


@dataclass(frozen=True, slots=True)
class Totals:
    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    per: Period = "ever"

    def __post_init__(self) -> None:
        for kind, most in self.limits.items():
            if not most >= 0:
                raise InputError(tr("{flag} must be a number, 0 or more.", flag=f"--total-{kind}"))

    @property
    def limits(self) -> Amounts:
        return {kind: most for kind in _KINDS if (most := getattr(self, kind)) is not None}


class TotalBudget(_Account):
    """A limit on what all of a service's runs spend together. It is in the ledger, so a restart gives nothing back."""

    def __init__(self, totals: Totals, database: Database) -> None:
        super().__init__(totals.limits)
        self.totals = totals
        self._database = database

    def has_room(self, claim: Amounts) -> bool:
        if not (exhausted := self.exhausted(claim, spent := self.spent())):
            return self.fits(claim, spent)
        kind, left = exhausted
        message = tr("The service's budget has no room for another call. Of {flag} {most:.12g}, {left:.12g} is left.")
        message = message.format(flag=f"--total-{kind}", most=self.limits[kind], left=round(left, 4))
        raise BudgetExceeded(joined(" ", [message, *_RENEWAL[self.totals.per]]))

    def settle(self, claim: Amounts, used: Amounts) -> None:
        """What a full disk keeps out of the ledger stays here, and is written with the next."""
        super().settle(claim, used)
        with suppress(StorageError):
            with self._database.writing() as connection:
                connection.execute(
                    "INSERT INTO spending VALUES (:day, :calls, :tokens, :cost) ON CONFLICT (day) "
                    "DO UPDATE SET calls = calls + :calls, tokens = tokens + :tokens, cost = cost + :cost",
                    {"day": date.today().isoformat(), **self._used},
                )
            self._used = dict.fromkeys(_KINDS, 0.0)

    def spent(self) -> Amounts:
        since = date.today().strftime({"day": "%Y-%m-%d", "month": "%Y-%m", "ever": "0"}[self.totals.per])
        query = "SELECT total(calls), total(tokens), total(cost) FROM spending WHERE day >= ?"
        written = self._database.select(query, since)[0]
        return {kind: amount + self._used[kind] for kind, amount in zip(_KINDS, written, strict=True)}
