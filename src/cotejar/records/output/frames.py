"""Rows as a pandas data frame."""

import sys
from collections.abc import Sequence
from typing import Any

from cotejar.core.extras import require
from cotejar.files.writers.cells import Column, Row, moment

_DTYPES = {"integer": "Int64", "number": "Float64", "boolean": "boolean", "string": "string"}


def index_of(texts: object) -> Any:
    """Of texts that are a pandas column."""
    pandas = sys.modules.get("pandas")
    return texts.index if pandas and isinstance(texts, pandas.Series) else None


def frame(columns: Sequence[Column], rows: Sequence[Row], positions: Sequence[int], index: Any) -> Any:
    """`positions` are those of each row's text in the input."""
    pandas = require("pandas", "pandas", "to_pandas()")
    table = pandas.DataFrame({one.name: _series(pandas, one, [row.get(one.name) for row in rows]) for one in columns})
    return table.set_axis(pandas.Index(positions, dtype="int64") if index is None else index.take(positions))


def _series(pandas: Any, column: Column, values: list[Any]) -> Any:
    plain = pandas.Series(values, dtype=object)
    try:
        if column.kind == "string" and column.format in ("date", "date-time"):
            days = [value and (moment(value) or value) for value in values]
            zoned = any(getattr(day, "tzinfo", None) for day in days)
            return pandas.Series(days, dtype="datetime64[us, UTC]" if zoned else "datetime64[us]")
        if column.choices and column.kind == "string" and {*values} <= {None, *column.choices}:
            return plain.astype(pandas.CategoricalDtype(column.choices))
        if column.kind in _DTYPES:
            return plain.astype(_DTYPES[column.kind])
    except (OverflowError, TypeError, ValueError):
        return plain  # such as a number past 64 bits, which stays whole
    return plain.astype("Float64") if {*map(type, values)} - {type(None)} == {float} else plain.convert_dtypes()
