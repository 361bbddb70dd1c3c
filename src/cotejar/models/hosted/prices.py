"""What tokens cost, by the table that ships with genai-prices. Nothing is fetched."""

import operator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cotejar.models.hosted.protocol import Tokens
from cotejar.models.hosted.providers import Address

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, ModelPrice

_LONGEST_CALL = timedelta(hours=1)
# By the id of the rates, which are held so that it stays theirs.
_flat_rates: dict[int, tuple["ModelPrice", tuple[float, ...] | None]] = {}


class Prices:
    def __init__(self, address: Address, model: str, given: tuple[float, float] | None = None) -> None:
        self._address = address
        self._model = model
        self._given = given
        in_cloud = model.endswith("cloud") or urlsplit(address.url).hostname == "ollama.com"
        self._free = address.provider.name == "ollama" and not in_cloud and not given

    def cost(self, tokens: Tokens) -> float | None:
        if self._free:
            return 0.0
        return _total(self._entry.get_prices(datetime.now(UTC)), tokens) if self._entry else None

    def most(self, input_tokens: int, output_tokens: int) -> float | None:
        """The most that a call begun now can cost: a cache may make its prompt dearer, and cheap hours may end."""
        if self._free:
            return 0.0
        if self._entry is None:
            return None
        now = datetime.now(UTC)
        first, last = self._entry.get_prices(now), self._entry.get_prices(now + _LONGEST_CALL)
        return max(
            _total(rates, Tokens(input_tokens, output_tokens, read, written))
            for rates in ((first,) if first is last else (first, last))
            for read, written in ((0, 0), (input_tokens, 0), (0, input_tokens))
        )

    @property
    def _entry(self) -> "ModelInfo | None":
        if self._given:
            return _priced_by_hand(*self._given)
        return _find(self._address.url, self._address.provider.price_table, self._model)


@lru_cache(maxsize=256)
def _find(url: str, price_table: str | None, model: str) -> "ModelInfo | None":
    """The model at the provider that owns the address or, behind a gateway, at the one that `--model` names."""
    table = _table()
    try:
        provider = table.find_provider(None, None, url)
    except LookupError:
        if price_table is None:
            return None
        provider = table.find_provider(None, price_table, None)
    # Anthropic lists Mythos at the price of Fable, and the table has only some of the former.
    for name in (model.removeprefix("models/"), model.replace("claude-mythos-", "claude-fable-")):
        with suppress(LookupError):
            return table.find_provider_model(name, provider, None, None)[1]
    return None


@cache
def _priced_by_hand(read: float, written: float) -> "ModelInfo":
    """With no discount for a cache, and the usual quarter more for writing to one."""
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

    rates = ModelPrice(
        input_mtok=Decimal(str(read)), output_mtok=Decimal(str(written)), cache_write_mtok=Decimal(str(read * 1.25))
    )
    return ModelInfo(id="given", match=ClauseEquals("given"), prices=rates)


@cache
def _table() -> "DataSnapshot":
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    return DataSnapshot(providers=providers, from_auto_update=False)


def _total(rates: "ModelPrice", tokens: Tokens) -> float:
    """The library's own sum takes longer than a call, so flat rates are worked out once."""
    if id(rates) not in _flat_rates:
        _flat_rates[id(rates)] = rates, _flattened(rates)
    if (flat := _flat_rates[id(rates)][1]) is None:
        return _calculated(rates, tokens)
    counts = (1, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write)
    return round(sum(map(operator.mul, flat, counts)), 12)


def _flattened(rates: "ModelPrice") -> tuple[float, ...] | None:
    """The price of a call, and what each kind of token adds. None where a long prompt has other rates."""
    from genai_prices.types import TieredPrices

    if any(isinstance(rate, TieredPrices) for rate in vars(rates).values()):
        return None
    n = 1_000_000
    probes = (Tokens(), Tokens(n), Tokens(0, n), Tokens(n, 0, n), Tokens(n, 0, 0, n))
    call, read, written, cached, stored = (_calculated(rates, probe) for probe in probes)
    return call, (read - call) / n, (written - call) / n, (cached - read) / n, (stored - read) / n


def _calculated(rates: "ModelPrice", tokens: Tokens) -> float:
    from genai_prices import Usage

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    return float(rates.calc_price(usage)["total_price"])
