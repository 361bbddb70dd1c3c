"""What the formats share: columns, and values as flat cells."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime
from typing import Any, Literal

from cotejar.errors import StorageError
from cotejar.messages import tr
from cotejar.util.values import SURROGATE

JsonType = Literal["string", "integer", "number", "boolean", "object", "array", "any"]
Scalar = str | int | float | bool | None
Row = Mapping[str, Any]

ID, KEY, ITEM = "_id", "_key", "_item"

# Excel's limits.
MAX_ROWS, MAX_COLUMNS, MAX_CELL, MAX_DIGITS = 1_048_576, 16_384, 32_767, 15
PIECE = MAX_CELL // 2 - 100  # of a longer value, since Excel counts an emoji as two characters

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+\-Z]*)?", re.IGNORECASE)
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: JsonType = "any"  # a JSON Schema type, or "any" where it varies or is unknown
    format: str | None = None  # JSON Schema's, such as "date"
    items: tuple["Column", ...] = ()  # of a list: the fields of its objects, or one column of the list's own name
    holds_objects: bool = False
    choices: tuple[str, ...] = ()

    def item_rows(self, items: object) -> list[Row]:
        """The items of this list, under the names of `items`."""
        listed = items if isinstance(items, list | tuple) else ()
        return [(item or {}) if self.holds_objects else {self.name: item} for item in listed]

    def numbered_items(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The items of this list in all the rows, as a database's table of items has them."""
        for row in rows:
            for number, item in enumerate(self.item_rows(row.get(self.name)), 1):
                yield {**item, KEY: row[KEY], ITEM: number}


@dataclass(frozen=True, slots=True)
class Style:
    """The choices that a format leaves open."""

    table: str | None = None  # of a database, or the sheet of a workbook
    spanish_csv: bool = False

    @property
    def table_name(self) -> str:
        return self.table or "records"


def json_text(value: object) -> str:
    """Strict JSON in which accents stay readable."""
    try:
        text = _encode(value)
    except ValueError:
        return json_text(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
    return text.encode("utf-8", "backslashreplace").decode()


def whole_characters(text: str) -> str:
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def scalar(value: object) -> Scalar:
    """A value for one cell: objects and lists become JSON."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return json_text(value) if isinstance(value, dict | list | tuple) else whole_characters(str(value))


def moment(value: object) -> date | None:
    """The day, or the day and time, that a value spells in ISO 8601."""
    if not isinstance(value, str) or not (found := _ISO_DATE.fullmatch(value)):
        return None
    try:
        return datetime.fromisoformat(value.upper()) if found[1] else date.fromisoformat(value)
    except ValueError:
        return None


def in_universal_time(when: datetime) -> datetime:
    return when.astimezone(UTC) if when.tzinfo and MINYEAR < when.year < MAXYEAR else when


def typed(value: object, column: Column) -> Scalar:
    """A value for a format whose columns each have one type, which is text for all but numbers and flags."""
    value = scalar(value)
    if value is None:
        return None
    if column.kind not in ("integer", "number", "boolean"):
        return value if isinstance(value, str) else json_text(value)
    if column.kind == "boolean" and isinstance(value, bool):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if column.kind == "integer" and value == int(value) and -(2**63) <= value < 2**63:
            return int(value)
        if column.kind == "number" and abs(value) <= sys.float_info.max and float(value) == value:
            return float(value)
    too_large = tr("A value of {name!r} does not fit a 64-bit {kind} column. Write to .json, .csv or .xlsx instead.")
    raise StorageError(too_large.format(name=column.name, kind=column.kind))
