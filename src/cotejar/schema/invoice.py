"""The built-in schema of an invoice, which is in `invoice.json`."""

from decimal import Decimal
from typing import Any

_SIGNED = ("net", "tax", "withheld", "total", "quantity", "amount")


def negated(value: Any, name: str = "") -> Any:
    """An invoice with the other sign on its amounts and quantities, as a ledger holds a credit note."""
    if isinstance(value, dict):
        return {key: negated(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(negated, value)]
    return 0 - value if name in _SIGNED and type(value) in (int, float, Decimal) else value
