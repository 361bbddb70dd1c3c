"""JSON and JSON Lines, as values and as a table."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from itertools import chain, islice

from cotejar.errors import InputError
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES, SAMPLE_ROWS, InputRow, ReadOptions, Table, Warn, too_large
from cotejar.inputs.tables.grid import MAX_COLUMNS, grid_table, names_a_column
from cotejar.inputs.texts import choose_text_column, listing, name_key
from cotejar.messages import tr

_MAX_DEPTH = 100
_TOO_DEEP = tr("{name}, line {line}, is nested more than {most} levels deep.")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CAUSES = {
    "": tr("it ends in the middle of a value"),
    "`": tr("remove the code fence"),
    "'": tr("strings need double quotes"),
    **dict.fromkeys("/#", tr("comments are not allowed")),
    **dict.fromkeys("]}", tr("a bracket closes too early, or has a comma before it")),
}


def read_json(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    values = json_values(source.lines(MAX_WHOLE_BYTES), source.name)
    top = list(islice(values, 2))
    how, items = "JSON Lines", chain(top, values)
    if len(top) == 1 and (listed := _list_in(top[0][1], options, source.name, warn)) is not None:
        how, items = "JSON", chain(enumerate(listed, 1))
    how += f", {source.encoding}"
    sample = list(islice(items, SAMPLE_ROWS))
    if sample and all(isinstance(item, list) and not any(isinstance(v, dict) for v in item) for _, item in sample):
        lines = ((number, item if isinstance(item, list) else [item]) for number, item in chain(sample, items))
        return grid_table(source.name, how, lines, options, warn)

    objects = [(number, item) for number, item in sample if isinstance(item, dict) and item]
    first_rows = [InputRow(number, _cells(item, "text", source.name)) for number, item in objects or sample]
    spellings: dict[str, str] = {}
    columns: dict[str, None] = {}
    for row in first_rows:
        for key in row.cells:
            if spellings.setdefault(name_key(key), key) in (key, *row.cells):
                columns[key] = None
    if len(columns) > MAX_COLUMNS:
        raise InputError(tr("{name} has more than {most:,} different keys.", name=source.name, most=MAX_COLUMNS))
    text_column, candidates = choose_text_column(list(columns), first_rows, options.text_column, source.name)
    rows = (InputRow(number, _cells(item, text_column or "text", source.name)) for number, item in chain(sample, items))
    return Table(source.name, how, tuple(columns), text_column, candidates, rows)


def _list_in(value: object, options: ReadOptions, name: str, warn: Warn) -> list[object] | None:
    """The rows of a file that is one value: itself, or the list that it wraps, as in {"messages": [...]}."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    cells = dict(_flat(value))
    lists = {key: items for key, items in cells.items() if isinstance(items, list)}
    likely = [key for key, items in lists.items() if _holds_messages(key, items, options)]
    has_own_text = _has_text({key: item for key, item in cells.items() if key not in lists}, options)
    if has_own_text and not likely:
        return None
    likely = likely or [key for key, items in lists.items() if items] or list(lists)[:1]
    if len(likely) > 1:
        message = tr("{name} holds several lists: {names}. Save the one with the messages by itself.")
        raise InputError(message.format(name=name, names=listing(likely)))
    if has_own_text:
        warn(tr("{name}: only the list {key!r} is read, not the text beside it.", name=name, key=likely[0]))
    return lists[likely[0]] if likely else None


def _holds_messages(key: str, items: list[object], options: ReadOptions) -> bool:
    return _has_text({key: items}, ReadOptions()) or any(
        isinstance(item, dict) and _has_text(dict(_flat(item)), options) for item in items[:SAMPLE_ROWS]
    )


def _has_text(cells: Mapping[str, object], options: ReadOptions) -> bool:
    only_text = ReadOptions(text_column=options.text_column)
    return any(names_a_column([name], only_text) for key in cells for name in (key, key.rpartition(".")[2]))


def _cells(item: object, text_column: str, name: str) -> dict[str, object]:
    if isinstance(item, list) and any(isinstance(value, dict) for value in item):
        message = tr("{name} holds lists of objects where rows should be. Save one object a line, or one list.")
        raise InputError(message.format(name=name))
    return dict(_flat(item)) if isinstance(item, dict) else {text_column: item}


def _flat(value: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from _flat(item, f"{prefix}{key}.")
        else:
            yield prefix + key, item


def _finite(literal: str) -> float | None:
    return number if math.isfinite(number := float(literal)) else None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ValueError(tr("an object gives one key two values"))
    return value


# Not strict, since tabs and line breaks typed inside a string can be read in only one way.
_DECODER = json.JSONDecoder(
    strict=False, parse_float=_finite, parse_constant=_finite, object_pairs_hook=_without_repeats
)


def json_values(lines: Iterable[str], name: str) -> Iterator[tuple[int, object]]:
    """Each top-level value with the line where it starts. They stream for as long as each is on a line of its own."""
    numbered, streamed = enumerate(lines, 1), False
    for number, line in numbered:
        try:
            values = list(_values(line, number, name))
        except InputError:
            if streamed:
                raise
            yield from _values(_whole_text(chain([line], (rest for _, rest in numbered)), name), number, name)
            return
        streamed = streamed or bool(values)
        yield from values


def _whole_text(lines: Iterable[str], name: str) -> str:
    text = StringIO()
    for line in lines:
        if text.write(line) and text.tell() > MAX_WHOLE_BYTES:
            raise too_large(name)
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
            message = tr("{name}, line {line}, is not valid JSON: {cause}.", name=name, line=at, cause=cause)
            raise InputError(message) from None
        except ValueError as error:
            message = tr("{name}, from line {line}, can't be read: {cause}.")
            cause = str(error).partition(":")[0] if ":" in str(error) else str(error)
            raise InputError(message.format(name=name, line=line, cause=cause)) from None
        except RecursionError:
            raise InputError(_TOO_DEEP.format(name=name, line=line, most=_MAX_DEPTH)) from None
        if end - start > _MAX_DEPTH and _depth(value) > _MAX_DEPTH:
            raise InputError(_TOO_DEEP.format(name=name, line=line, most=_MAX_DEPTH))
        yield line, value


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [item for box in containers for item in (box.values() if isinstance(box, dict) else box)]
    return depth
