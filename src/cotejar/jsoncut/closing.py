"""The values of cut JSON that are whole: all at once by closing it, or one by one as it streams in."""

import json
import re
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from cotejar.jsoncut import scanner
from cotejar.jsoncut.scanner import WHITESPACE, MalformedJson, Scan, Status, is_escaped, scan
from cotejar.jsoncut.unwrap import REASONING_END, REASONING_TAG, well_formed
from cotejar.messages import tr

JsonPath = tuple[str | int, ...]

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BARE_TOKEN_CHARACTERS = "0123456789+-.Etruefalsn"
_MARK = "\x00cotejar: still open\x00"

_VISIBLE = re.compile(r"[^ \t\r\n]")
_STRING_END = re.compile(r'(?:[^"\\\x00-\x1f]++|\\.)*+(?P<last>["\x00-\x1f])?', re.DOTALL)
_BARE_TOKEN_END = re.compile(r"[\w+.-]*+(?P<last>(?=.))?", re.DOTALL)
_VALUE_STARTS = '[{"-0123456789tfn'
_NO_VALUE, _NO_KEY = tr("expected a value"), tr("expected a key")
_NO_COLON, _NO_COMMA = tr("expected a colon"), tr("expected a comma")
# In a stream there is no looking ahead, so wrapped JSON must start a line, or follow a colon, fence or reasoning.
_PREAMBLE_MARK = re.compile(rf"<(/?){REASONING_TAG}>|(?:\n|:|```(?:json)?|(?<=>))[ \t]{{0,40}}(?=[\[{{])")
_PREAMBLE_MEMORY = 60
_ANSWER_AFTER_REASONING = re.compile(rf"{REASONING_END.pattern}\s{{0,40}}\S", re.IGNORECASE)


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
    return close_scanned(well_formed(text))


def close_scanned(reading: Scan) -> Closed:
    text = reading.text
    if reading.is_whole:
        return Closed(reading.value, text, None, (), partial=False)
    if reading.in_string:
        whole_tokens = opening_quote(text, len(text))
    else:
        # A number counts as cut until something follows it: 12 may be the start of 125.
        whole_tokens = len(text if text.endswith(("true", "false", "null")) else text.rstrip(_BARE_TOKEN_CHARACTERS))
    if not (brackets := _open_brackets(text[:whole_tokens])):
        return Closed(None, "", Dropped(text, ()) if text.strip() else None, (), partial=True)
    end, depth, steps = _last_whole_value(text, whole_tokens, brackets)
    closers = brackets[depth - 1 :: -1].replace("[", "]").replace("{", "}")
    value, containers, innermost = _parse_closed(text[:end], closers)
    if not text[end:].strip(WHITESPACE):
        return Closed(value, text + closers, None, containers, partial=True)
    if isinstance(innermost, list):
        steps = (len(innermost), *steps[1:])
    return Closed(value, text[:end] + closers, Dropped(text[end:], containers[-1].path + steps), containers, True)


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


def _parse_closed(kept: str, closers: str) -> tuple[Any, tuple[Container, ...], Any]:
    """The closed value, its open containers and the innermost of them.

    A repeated key keeps its first place in a dict, so an open container is not always its parent's last value.
    Each one is therefore parsed with a mark as its last member, found by it, and rid of it.
    """
    mark = json.dumps(_MARK)
    endings = "".join(f",{mark}]" if closer == "]" else f",{mark}:0}}" for closer in closers)
    value = node = scan(kept + (endings[1:] if kept[-1] in "[{" else endings)).value
    containers: list[Container] = []
    path: JsonPath = ()
    while True:
        is_array = isinstance(node, list)
        node.pop(-1 if is_array else _MARK)
        containers.append(Container("array" if is_array else "object", path))
        if len(containers) == len(closers):
            return value, tuple(containers), node
        step = len(node) - 1 if is_array else next(key for key in reversed(node) if _is_marked(node[key]))
        node, path = node[step], (*path, step)


def _is_marked(value: object) -> bool:
    return (isinstance(value, dict) and _MARK in value) or (isinstance(value, list) and value[-1:] == [_MARK])


class JsonReader:
    """Feed it the pieces of one reply. The work for a piece depends on that piece alone.

    `value` has the whole values so far, as `close_json` would give them. It is not a copy: later pieces add to it.
    """

    def __init__(self) -> None:
        self.value: Any = None
        self.status = Status.TRUNCATED
        # What is left of earlier pieces, then the last one; the place in that; and the characters that came before.
        self._text, self._at, self._offset = "", 0, 0
        self._token: list[str] = []
        self._whole: list[tuple[JsonPath, Any]] = []
        self._fault = "", 0
        # Its parts are generators, which yield where they have to wait for the next piece.
        self._parser = self._reply()

    def feed(self, piece: str) -> list[tuple[JsonPath, Any]]:
        """The path and value of everything that this piece made whole, inner values first."""
        if self.status is Status.MALFORMED:
            self._fail(*self._fault)
        self._text, self._at, self._offset = self._text[self._at :] + piece, 0, self._offset + self._at
        if self._offset + len(self._text) > scanner.MAX_CHARACTERS:
            self._fail(scanner.TOO_LARGE, scanner.MAX_CHARACTERS - self._offset)
        self._whole = []
        next(self._parser)
        return self._whole

    def finish(self) -> Status:
        """Say that the stream has ended. Only then is a bare number whole, or a cut token known to be sound."""
        if self._token and self.status is Status.TRUNCATED:
            token = scan("".join(self._token) + self._text[self._at :])
            if token.is_malformed:
                self._fail(token.reason, len(self._text) - len(token.text) + token.position)
            if token.is_whole and self.value is None:
                self.feed(" ")
        return self.status

    def _reply(self) -> Generator[None, None, None]:
        while (first := (yield from self._peek())) == "\ufeff":
            self._at += 1
        in_preamble, in_reasoning = first not in _VALUE_STARTS, False
        while in_preamble:
            mark = yield from self._find(_PREAMBLE_MARK, _PREAMBLE_MEMORY)
            if mark[1] is not None:
                in_reasoning, self._at = not mark[1], mark.end() - len(">")
            else:
                in_preamble, self._at = in_reasoning, mark.end() + in_reasoning
        yield from self._value([], ())
        self.status = Status.COMPLETE
        if (yield from self._peek()) in '[]{},:"0123456789':
            self._fail(scanner.EXTRA_TEXT, self._at)
        end = yield from self._find(_ANSWER_AFTER_REASONING, _PREAMBLE_MEMORY)
        self._fail(tr("what was handed over was a draft, within reasoning that ends"), end.start())

    def _value(self, parents: list[Any], path: JsonPath) -> Generator[None, None, None]:
        first = yield from self._take(_VALUE_STARTS, _NO_VALUE)
        value = yield from (self._container(first, parents, path) if first in "[{" else self._scalar(first))
        self._whole.append((path, value))
        # A container joins its parent only with a whole value in it, since an empty one would be invented.
        for parent, step in zip(reversed(parents), reversed(path), strict=True):
            if isinstance(parent, list):
                parent[int(step) :] = [value]
            else:
                parent[step] = value
            value = parent
        self.value = value

    def _container(self, bracket: str, parents: list[Any], path: JsonPath) -> Generator[None, None, Any]:
        if len(path) > scanner.MAX_DEPTH:
            self._fail(scanner.TOO_DEEP, self._at - 1)
        members, closer = (list[Any](), "]") if bracket == "[" else (dict[str, Any](), "}")
        parents = [*parents, members]
        self.value = parents[0]
        is_closed = (yield from self._peek()) == closer
        self._at += is_closed
        while not is_closed:
            step = len(members)
            if bracket == "{":
                step = yield from self._scalar((yield from self._take('"', _NO_KEY)))
                yield from self._take(":", _NO_COLON)
            yield from self._value(parents, (*path, step))
            is_closed = (yield from self._take("," + closer, _NO_COMMA)) == closer
        return members

    def _scalar(self, first: str) -> Generator[None, None, Any]:
        self._token = [first]
        while piece := (_STRING_END if first == '"' else _BARE_TOKEN_END).match(self._text, self._at):
            self._token.append(piece[0])
            self._at = piece.end()
            if piece["last"] is not None or (first in "tfn" and scan("".join(self._token[:8])).is_whole):
                break
            yield
        token, self._token = scan("".join(self._token)), []
        if not token.is_whole:
            self._fail(token.reason or tr("an unfinished value"), self._at - len(token.text) + token.position)
        return token.value

    def _take(self, allowed: str, otherwise: str) -> Generator[None, None, str]:
        if (character := self._text[self._at : self._at + 1]) in WHITESPACE:
            character = yield from self._peek()
        if character not in allowed:
            self._fail(otherwise, self._at)
        self._at += 1
        return character

    def _peek(self) -> Generator[None, None, str]:
        self._at = (yield from self._find(_VISIBLE, 0)).start()
        return self._text[self._at]

    def _find(self, pattern: re.Pattern[str], memory: int) -> Generator[None, None, re.Match[str]]:
        """A match may begin in the last `memory` characters of a piece."""
        while not (found := pattern.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - memory)
            yield
        return found

    def _fail(self, reason: str, at: int) -> NoReturn:
        self.status, self._fault, position = Status.MALFORMED, (reason, at), self._offset + at
        scanner.refuse_over_limit(reason)
        message = tr("The JSON is malformed: {reason} at position {position}.", reason=reason, position=position)
        raise MalformedJson(message, position)
