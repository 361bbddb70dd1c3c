"""A run's limits on calls, tokens, cost and time. The most that a call could use is set aside before it is sent."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cotejar.errors import BudgetExceeded, InputError, StorageError
from cotejar.ledger.database import Database
from cotejar.ledger.meter import Deadline
from cotejar.messages import bilingual, tr
from cotejar.model import Model, Request, Usage, most_input_tokens
from cotejar.options import Settings

# JOINED: A limit on what all of a service's runs spend together. It is kept in the ledger, so a restart gives nothing
# back.

Period = Literal["day", "month", "ever"]
Amounts = dict[str, float]  # by kind

_KINDS = ("calls", "tokens", "cost")
_RENEWAL = {
    "day": (" It starts again tomorrow.", " Se renueva mañana."),
    "month": (" It starts again next month.", " Se renueva el mes que viene."),
    "ever": ("", ""),
}


@dataclass(frozen=True, slots=True)
class Totals:
    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    per: Period = "ever"

    def __post_init__(self) -> None:
        for kind, most in self.limits.items():
            if not most >= 0:
                raise InputError(tr("--total-{kind} must be a number, 0 or more.", kind=kind))

    @property
    def limits(self) -> Amounts:
        return {kind: most for kind in _KINDS if (most := getattr(self, kind)) is not None}


class TotalBudget:
    def __init__(self, totals: Totals, database: Database) -> None:
        self.totals = totals
        self.released = asyncio.Event()
        self._database = database
        self._reserved = dict.fromkeys(_KINDS, 0.0)
        # What a full disk has kept out of the ledger so far.
        self._unwritten = dict.fromkeys(_KINDS, 0.0)

    def has_room(self, claim: Amounts) -> bool:
        """Whether `claim` fits beside the calls in flight. Raises if it wouldn't fit even without them."""
        spent, limits = self._spent(), self.totals.limits
        for kind, most in limits.items():
            if spent[kind] + claim[kind] > most:
                raise self._refusal(kind, most - spent[kind])
        return all(spent[kind] + self._reserved[kind] + claim[kind] <= most for kind, most in limits.items())

    def reserve(self, claim: Amounts) -> None:
        self._reserved = {kind: self._reserved[kind] + claim[kind] for kind in _KINDS}

    def settle(self, claim: Amounts, used: Amounts) -> None:
        # Rounding must not leave a reservation that no call will release.
        is_last = self._reserved["calls"] <= claim["calls"]
        self._reserved = {kind: 0.0 if is_last else self._reserved[kind] - claim[kind] for kind in _KINDS}
        self._unwritten = {kind: self._unwritten[kind] + used[kind] for kind in _KINDS}
        with suppress(StorageError):
            with self._database.writing() as connection:
                connection.execute(
                    "INSERT INTO spending VALUES (:day, :calls, :tokens, :cost) ON CONFLICT (day) "
                    "DO UPDATE SET calls = calls + :calls, tokens = tokens + :tokens, cost = cost + :cost",
                    {"day": date.today().isoformat(), **self._unwritten},
                )
            self._unwritten = dict.fromkeys(_KINDS, 0.0)

    def _spent(self) -> Amounts:
        since = date.today().strftime({"day": "%Y-%m-%d", "month": "%Y-%m", "ever": "0"}[self.totals.per])
        query = "SELECT total(calls), total(tokens), total(cost) FROM spending WHERE day >= ?"
        written = self._database.select(query, since)[0]
        return {kind: amount + self._unwritten[kind] for kind, amount in zip(_KINDS, written, strict=True)}

    def _refusal(self, kind: str, left: float) -> BudgetExceeded:
        most, (renewal, renewal_es) = self.totals.limits[kind], _RENEWAL[self.totals.per]
        return BudgetExceeded(
            bilingual(
                "The service's budget has no room for another call. "
                f"Of --total-{kind} {most:.12g}, {round(max(left, 0), 4):.12g} is left.{renewal}",
                f"El presupuesto del servicio no da para otra llamada.{renewal_es}",
            )
        )


# JOINED: A run's limits on calls, tokens, cost and time. The most that a call could use is set aside before it is
# sent.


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


class Budget:
    def __init__(self, settings: Settings, deadline: Deadline, total: TotalBudget | None) -> None:
        """`total` is shared with other runs, and holds as well."""
        self.deadline = deadline
        self._limits = settings
        self._total = total
        in_total = total.totals.limits if total else {}
        self._counts_cost = settings.max_cost is not None or "cost" in in_total
        self.counts_tokens = self._counts_cost or settings.max_tokens is not None or "tokens" in in_total
        self._calls = 0
        self._tokens = 0
        self._cost = 0.0
        self._reserved = 0
        self._reserved_tokens = 0
        self._reserved_cost = 0.0
        self._released = total.released if total else asyncio.Event()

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
        self._refuse_if_spent(claim)
        return (not self._total or self._total.has_room(claim.amounts)) and self._fits_beside_reserved(claim)

    def reserve(self, claim: Claim) -> None:
        """Call straight after `wait_for_room`, with no await between them. The call counts from here, come what may."""
        self._calls += 1
        self._hold(claim, 1)
        if self._total:
            self._total.reserve(claim.amounts)

    def settle(self, claim: Claim, used: Usage | None) -> None:
        """Swap a reservation for what was used. None means that nobody knows, so all of it is taken as spent."""
        self._hold(claim, -1)
        tokens = claim.tokens if used is None else used.input_tokens + used.output_tokens
        cost = claim.cost if used is None or used.cost is None else used.cost
        self._tokens += tokens
        self._cost += cost
        if self._total:
            self._total.settle(claim.amounts, claim.amounts | {"tokens": tokens, "cost": cost})
        self._released.set()

    def _hold(self, claim: Claim, count: int) -> None:
        self._reserved += count * claim.calls
        self._reserved_tokens += count * claim.tokens
        # Rounding must not leave a reservation that no call will release.
        self._reserved_cost = self._reserved_cost + count * claim.cost if self._reserved else 0.0

    def _fits_beside_reserved(self, claim: Claim) -> bool:
        max_tokens, max_cost = self._limits.max_tokens, self._limits.max_cost
        return (max_tokens is None or self._tokens + self._reserved_tokens + claim.tokens <= max_tokens) and (
            max_cost is None or self._cost + self._reserved_cost + claim.cost <= max_cost
        )

    def _refuse_if_spent(self, claim: Claim) -> None:
        limits = self._limits
        if overdue := self.deadline.overdue():
            raise overdue
        if limits.max_calls is not None and self._calls >= limits.max_calls:
            raise _spent(f"The limit of --max-calls {limits.max_calls} is reached.", "calls", "llamadas")
        advice = f"Raise it, or lower --max-output-tokens, which sets {claim.output_tokens} tokens aside for a reply."
        if limits.max_tokens is not None and self._tokens + claim.tokens > limits.max_tokens:
            raise _spent(
                f"The next call could take {claim.tokens} tokens, and {max(limits.max_tokens - self._tokens, 0)} "
                f"are left of --max-tokens {limits.max_tokens}. {advice}",
                "tokens",
                "tokens",
            )
        if limits.max_cost is not None and self._cost + claim.cost > limits.max_cost:
            raise _spent(
                f"The next call could cost ${claim.cost:.4f}, and ${max(limits.max_cost - self._cost, 0):.4f} "
                f"is left of --max-cost {limits.max_cost:g}. {advice}",
                "cost",
                "gasto",
            )


def _spent(message: str, what: str, what_es: str) -> BudgetExceeded:
    return BudgetExceeded(
        bilingual(message, f"Se ha llegado al límite de {what_es}.", f"The limit on {what} is reached.")
    )
