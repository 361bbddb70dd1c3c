"""The values in a JSON or JSON Lines file, whichever it is."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain

from cotejar.core.errors import InputError
from cotejar.files.source import MAX_WHOLE_BYTES, MEGABYTE
from cotejar.files.table import refusal

MAX_DEPTH = 100
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CAUSES = {
    "": "it ends in the middle of a value",
    "`": "remove the code fence",
    "'": "strings need double quotes",
    **dict.fromkeys("/#", "comments are not allowed"),
    **dict.fromkeys("]}", "a bracket closes too early, or has a comma before it"),
}


def _finite(literal: str) -> float | None:
    return number if math.isfinite(number := float(literal)) else None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ValueError("an object gives one key two values")
    return value


# Not strict, since tabs and line breaks typed inside a string can be read in only one way.
_DECODER = json.JSONDecoder(
    strict=False, parse_float=_finite, parse_constant=_finite, object_pairs_hook=_without_repeats
)


def json_values(lines: Iterable[str], name: str) -> Iterator[tuple[int, object]]:
    """Each top-level value with the line where it starts. They stream for as long as each is on a line of its own."""
    numbered = enumerate(lines, 1)
    streamed = False
    for number, line in numbered:
        if not line.strip():
            continue
        try:
            values = list(_values(line, number, name))
        except InputError:
            if streamed:
                raise
            yield from _values(_joined(chain([line], (rest for _, rest in numbered)), name), number, name)
            return
        streamed = True
        yield from values


def _joined(lines: Iterable[str], name: str) -> str:
    text = StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > MAX_WHOLE_BYTES:
            raise InputError(f"{name} is over {MAX_WHOLE_BYTES // MEGABYTE} MB and not one value a line. Split it.")
    return text.getvalue()


def _values(text: str, first_line: int, name: str) -> Iterator[tuple[int, object]]:
    line, start, end = first_line, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = first_line + text.count("\n", 0, min(error.pos, len(text.rstrip())))
            cause = _CAUSES.get(text[error.pos : error.pos + 1], error.msg.removesuffix(" at"))
            raise refusal(
                f"{name}, line {at}, is not valid JSON: {cause}.", f"La línea {at} de {name} no es JSON válido."
            ) from None
        except ValueError as error:
            raise InputError(f"{name}, from line {line}, can't be read: {str(error).partition(':')[0]}.") from None
        except RecursionError:
            raise _too_deep(name, line) from None
        if _depth(value) > MAX_DEPTH:
            raise _too_deep(name, line)
        yield line, value


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [item for box in containers for item in (box.values() if isinstance(box, dict) else box)]
    return depth


def _too_deep(name: str, line: int) -> InputError:
    return InputError(f"{name}, line {line}, is nested more than {MAX_DEPTH} levels deep.")
