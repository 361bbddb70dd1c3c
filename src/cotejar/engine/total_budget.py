"""A limit on what all of a service's runs spend together. It is kept in the ledger, so a restart gives nothing back."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cotejar.core.errors import BudgetExceeded, InputError, StorageError
from cotejar.core.phrases import Phrase
from cotejar.engine.ledger.database import Database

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
                raise InputError(f"--total-{kind} must be a number, 0 or more.")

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
            Phrase(
                "The service's budget has no room for another call. "
                f"Of --total-{kind} {most:.12g}, {round(max(left, 0), 4):.12g} is left.{renewal}",
                f"El presupuesto del servicio no da para otra llamada.{renewal_es}",
            )
        )
