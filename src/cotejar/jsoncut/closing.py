"""Closes truncated JSON, keeping only the values that were whole."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from cotejar.jsoncut.scanner import WHITESPACE, Scan, Status, is_escaped, scan
from cotejar.jsoncut.unwrap import well_formed

JsonPath = tuple[str | int, ...]

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BARE_TOKEN_CHARACTERS = "0123456789+-.Etruefalsn"
_CLOSERS = str.maketrans("[{", "]}")
_MARK = "\x00cotejar: still open\x00"


@dataclass(frozen=True, slots=True)
class Dropped:
    """The tail that closing left out, and the path of the value that the cut fell in."""

    text: str = field(repr=False)
    path: JsonPath


@dataclass(frozen=True, slots=True)
class Container:
    kind: Literal["object", "array"]
    path: JsonPath


@dataclass(frozen=True, slots=True)
class Closed:
    """`text` is a prefix of the JSON plus closers. It is empty, and `value` None, where not even the root was begun."""

    value: Any = field(repr=False)
    text: str = field(repr=False)
    dropped: Dropped | None
    open: tuple[Container, ...]  # the containers that were closed, outermost first
    partial: bool  # false only where the JSON was complete


def close_json(text: str) -> Closed:
    """Close the JSON in `text` without a model. Raises `MalformedJson` where it is neither whole nor cut."""
    found = well_formed(text)
    return close_scanned(text[found.start : found.end], found.scan)


def close_scanned(text: str, reading: Scan) -> Closed:
    if reading.status is Status.COMPLETE:
        return Closed(reading.value, text, None, (), partial=False)
    whole_tokens = _before_cut_token(text, reading.in_string)
    brackets = _open_brackets(text[:whole_tokens])
    if not brackets:
        return Closed(None, "", Dropped(text, ()) if text.strip() else None, (), partial=True)
    end, depth, steps = _last_whole_value(text, whole_tokens, brackets)
    kept, brackets = text[:end], brackets[:depth]
    value, containers, innermost = _parse_closed(kept, brackets)
    if not text[end:].strip(WHITESPACE):
        return Closed(value, text + _closers(brackets), None, containers, partial=True)
    if isinstance(innermost, list):
        steps = (len(innermost), *steps[1:])
    dropped = Dropped(text[end:], containers[-1].path + steps)
    return Closed(value, kept + _closers(brackets), dropped, containers, partial=True)


def format_path(path: JsonPath) -> str:
    """As JSONPath: `$.items[2].name`."""
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    )


def opening_quote(text: str, end: int) -> int:
    """Where the string that is still open at `end` began."""
    quote = text.rfind('"', 0, end)
    while is_escaped(text, quote):
        quote = text.rfind('"', 0, quote)
    return quote


def _closers(brackets: str) -> str:
    return brackets[::-1].translate(_CLOSERS)


def _before_cut_token(text: str, in_string: bool) -> int:
    if in_string:
        return opening_quote(text, len(text))
    if text.endswith(("true", "false", "null")):
        return len(text)
    # A number counts as cut until something follows it: 12 may be the start of 125.
    return len(text.rstrip(_BARE_TOKEN_CHARACTERS))


def _open_brackets(text: str) -> str:
    """The brackets still open at the end of a text that stops between tokens. Whole-text passes keep this fast."""
    data = text.encode()
    if b"\\" in data:
        data = re.sub(rb'\\[\\"]', b"", data)
    data = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    data = re.sub(rb'"[^"]*"', b"", data)
    while len(shorter := data.replace(b"[]", b"").replace(b"{}", b"")) < len(data):
        data = shorter
    return data.decode()


def _last_whole_value(text: str, end: int, brackets: str) -> tuple[int, int, JsonPath]:
    """Steps back over commas, keys and containers that hold nothing yet, since an empty one would be invented.

    Gives where the kept text ends, how many containers are open there, and the path from the last one to the cut.
    """
    depth = len(brackets)
    steps: list[str | int] = []
    while True:
        end = _before_space(text, end)
        if brackets[depth - 1] == "[":
            steps.insert(0, 0)
        elif key := _pending_key(text, end):
            end = _before_space(text, key[0])
            steps.insert(0, key[1])
        if depth == 1 or text[end - 1] not in "[{":
            return end - (text[end - 1] == ","), depth, tuple(steps)
        end, depth = end - 1, depth - 1


def _pending_key(text: str, end: int) -> tuple[int, str] | None:
    """The start and name of the key just before `end`, where one still waits for its value."""
    if text[end - 1] == ":":
        end = _before_space(text, end - 1)
    if text[end - 1] != '"':
        return None
    start = opening_quote(text, end - 1)
    return None if text[_before_space(text, start) - 1] == ":" else (start, scan(text[start:end]).value)


def _before_space(text: str, end: int) -> int:
    while text[end - 1] in WHITESPACE:
        end -= 1
    return end


def _parse_closed(kept: str, brackets: str) -> tuple[Any, tuple[Container, ...], Any]:
    """The closed value, its open containers and the innermost of them.

    A repeated key keeps its first place in a dict, so an open container is not always its parent's last value.
    Each one is therefore parsed with a mark as its last member, found by it, and rid of it.
    """
    mark = json.dumps(_MARK)
    endings = "".join(f",{mark}]" if bracket == "[" else f",{mark}:0}}" for bracket in reversed(brackets))
    value = node = scan(kept + (endings[1:] if kept[-1] in "[{" else endings)).value
    containers: list[Container] = []
    path: JsonPath = ()
    while True:
        is_array = isinstance(node, list)
        node.pop(-1 if is_array else _MARK)
        containers.append(Container("array" if is_array else "object", path))
        if len(containers) == len(brackets):
            return value, tuple(containers), node
        step = len(node) - 1 if is_array else next(key for key in reversed(node) if _is_marked(node[key]))
        node, path = node[step], (*path, step)


def _is_marked(value: object) -> bool:
    return (isinstance(value, dict) and _MARK in value) or (isinstance(value, list) and value[-1:] == [_MARK])
