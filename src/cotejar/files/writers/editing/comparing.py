"""Whether a row that is read from a table is one that would be written, however that format spells its values."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time

from cotejar.files.writers.cells import Row, in_universal_time, moment, whole_characters
from cotejar.files.writers.xlsx import PIECE

_FLAGS = {"true": "true", "verdadero": "true", "false": "false", "falso": "false"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?(e[-+]\d+)?")
# What differs between a text and its cell: CSV's guard against formulas, and characters that a database refuses.
_FORM_ONLY = str.maketrans("", "", "'\r\0\ufffd")


def row_digest(row: Row, names: Iterable[str], *, in_utc: bool = False) -> bytes:
    """A database has times `in_utc`, and a workbook as the writer's clock showed them."""
    return hashlib.blake2b(repr([_plain(row.get(name), in_utc) for name in names]).encode(), digest_size=12).digest()


def _plain(value: object, in_utc: bool) -> str:
    value = moment(value) or value
    if isinstance(value, datetime):
        value = in_universal_time(value) if in_utc else value
        value = value.date() if value.time() == time() else value.replace(tzinfo=None, microsecond=0)
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, sort_keys=True, default=str)
    text = "" if value is None else value.isoformat() if isinstance(value, date) else str(value)
    if _NUMBER.fullmatch(text) and not text.lstrip("-").isdigit():
        return f"{float(text.replace(',', '.')):.15g}"
    return _FLAGS.get(text[:10].lower()) or whole_characters(text[:PIECE]).translate(_FORM_ONLY)[: PIECE // 2]
