"""Reads JSON as it streams in, and hands over each value once it is whole."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NoReturn

from cotejar.jsoncut.closing import JsonPath
from cotejar.jsoncut.scanner import (
    EXTRA_TEXT,
    MAX_CHARACTERS,
    MAX_DEPTH,
    TOO_DEEP,
    TOO_LARGE,
    TOO_MANY_DIGITS,
    JsonLimitExceeded,
    MalformedJson,
    Status,
    scan,
)
from cotejar.jsoncut.unwrap import REASONING_END, REASONING_TAG
from cotejar.messages import tr

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING_BODY = re.compile(r'(?:[^"\\\x00-\x1f]++|\\.)*+', re.DOTALL)
_BARE_TOKEN = re.compile(r"[\w+.-]*")
_LITERALS = ("true", "false", "null")
# In a stream there is no looking ahead, so wrapped JSON must start a line, or follow a colon, fence or reasoning.
_PREAMBLE_MARK = re.compile(rf"<(/?){REASONING_TAG}>|(?:\n|:|```(?:json)?|(?<=>))[ \t]{{0,40}}(?=[\[{{])")
_PREAMBLE_MEMORY = 60
_ANSWER_AFTER_REASONING = re.compile(rf"{REASONING_END.pattern}\s{{0,40}}\S", re.IGNORECASE)


class _Expect(Enum):
    DOCUMENT = auto()
    PREAMBLE = auto()
    VALUE = auto()
    KEY = auto()
    COLON = auto()
    COMMA = auto()
    END = auto()
    REMARK = auto()


_UNEXPECTED = {
    _Expect.VALUE: tr("expected a value"),
    _Expect.KEY: tr("expected a key"),
    _Expect.COLON: tr("expected a colon"),
    _Expect.COMMA: tr("expected a comma"),
    _Expect.END: EXTRA_TEXT,
}


@dataclass(slots=True)
class _Open:
    members: Any  # a list or a dict
    path: JsonPath
    step: str | int = 0  # the key or index being read
    shown: bool = False  # it joins its parent with its first whole value, since an empty one would be invented


class JsonReader:
    """Feed it the pieces of one reply. The work for a piece depends on that piece alone."""

    def __init__(self) -> None:
        self._value: Any = None
        self._stack: list[_Open] = []
        self._expect = _Expect.DOCUMENT
        self._may_close = False
        self._token: list[str] = []
        self._token_start = 0
        self._held = ""  # the end of the last piece, which the next one must explain
        self._offset = 0
        self._reasoning = False
        self._whole: list[tuple[JsonPath, Any]] = []
        self._fault: tuple[str, int] | None = None

    @property
    def value(self) -> Any:
        """The whole values so far, as `close_json` would give them. It is not a copy: later pieces add to it."""
        return self._value

    @property
    def status(self) -> Status:
        if self._fault:
            return Status.MALFORMED
        return Status.COMPLETE if self._expect in (_Expect.END, _Expect.REMARK) else Status.TRUNCATED

    def feed(self, piece: str) -> list[tuple[JsonPath, Any]]:
        """The path and value of everything that this piece made whole, inner values first."""
        if self._fault:
            self._fail(*self._fault)
        text, self._held, self._whole = self._held + piece, "", []
        if self._offset + len(text) > MAX_CHARACTERS:
            self._fail(TOO_LARGE, MAX_CHARACTERS)
        position = 0
        while position < len(text):
            position = self._step(text, position)
        self._offset += len(text) - len(self._held)
        return self._whole

    def finish(self) -> Status:
        """Say that the stream has ended. Only then is a bare number whole, or a cut token known to be sound."""
        if self._token and not self._fault:
            reading = scan("".join(self._token) + self._held)
            if reading.status is Status.MALFORMED:
                self._fail(reading.reason, self._token_start + reading.position)
            if reading.status is Status.COMPLETE and not self._stack:
                self._end_token()
        return self.status

    def _step(self, text: str, position: int) -> int:
        if self._token:
            return (self._in_string if self._token[0] == '"' else self._in_bare_token)(text, position)
        if self._expect is _Expect.PREAMBLE:
            return self._in_preamble(text, position)
        if self._expect is _Expect.REMARK:
            return self._in_remark(text, position)
        position = _end_of(_SPACE, text, position)
        if position == len(text):
            return position
        if self._expect is _Expect.DOCUMENT:
            starts_json = text[position] in '[{"-0123456789tfn'
            self._expect = _Expect.VALUE if starts_json else _Expect.PREAMBLE
            if text[position] != "\ufeff":
                return position
            self._expect = _Expect.DOCUMENT
        else:
            self._on_character(text[position], self._offset + position)
        return position + (self._expect is not _Expect.REMARK)

    def _on_character(self, character: str, position: int) -> None:
        expect, may_close, self._may_close = self._expect, self._may_close, False
        is_array = bool(self._stack) and isinstance(self._stack[-1].members, list)
        if expect is _Expect.END and character not in '[]{},:"' and not character.isdigit():
            self._expect = _Expect.REMARK
        elif may_close and character == ("]" if is_array else "}"):
            self._add(self._stack.pop().members)
        elif expect is _Expect.COMMA and character == ",":
            self._expect = _Expect.VALUE if is_array else _Expect.KEY
        elif expect is _Expect.COLON and character == ":":
            self._expect = _Expect.VALUE
        elif expect is _Expect.VALUE and character in "[{":
            self._begin_container(character, position)
        elif (expect is _Expect.KEY and character == '"') or (
            expect is _Expect.VALUE and character in '"-0123456789tfn'
        ):
            self._token, self._token_start = [character], position
        else:
            self._fail(_UNEXPECTED[expect], position)

    def _begin_container(self, bracket: str, position: int) -> None:
        if len(self._stack) > MAX_DEPTH:
            self._fail(TOO_DEEP, position)
        self._stack.append(_Open([] if bracket == "[" else {}, self._path(), shown=not self._stack))
        self._value = self._stack[0].members
        self._expect, self._may_close = _Expect.VALUE if bracket == "[" else _Expect.KEY, True

    def _in_string(self, text: str, position: int) -> int:
        end = _end_of(_STRING_BODY, text, position)
        if text[end : end + 1] in ("", "\\"):
            self._token.append(text[position:end])
            self._held = text[end:]
            return len(text)
        # A quote, or a control character that the scan will refuse.
        self._token.append(text[position : end + 1])
        self._end_token()
        return end + 1

    def _in_bare_token(self, text: str, position: int) -> int:
        end = _end_of(_BARE_TOKEN, text, position)
        self._token.append(text[position:end])
        if end < len(text) or (self._token[0] in "tfn" and "".join(self._token[:5]).startswith(_LITERALS)):
            self._end_token()
        return end

    def _end_token(self) -> None:
        token, self._token = "".join(self._token), []
        reading = scan(token)
        if reading.status is not Status.COMPLETE:
            self._fail(reading.reason or tr("an unfinished value"), self._token_start + reading.position)
        if self._expect is _Expect.KEY:
            self._stack[-1].step, self._expect = reading.value, _Expect.COLON
        else:
            self._add(reading.value)

    def _add(self, value: Any) -> None:
        self._whole.append((self._path(), value))
        if not self._stack:
            self._value, self._expect = value, _Expect.END
            return
        for container in reversed(self._stack):
            if isinstance(container.members, list):
                container.members[container.step :] = [value]  # type: ignore[index]
            else:
                container.members[container.step] = value
            if container.shown:
                break
            container.shown, value = True, container.members
        if isinstance(self._stack[-1].members, list):
            self._stack[-1].step = len(self._stack[-1].members)
        self._expect, self._may_close = _Expect.COMMA, True

    def _path(self) -> JsonPath:
        return (*self._stack[-1].path, self._stack[-1].step) if self._stack else ()

    def _in_preamble(self, text: str, position: int) -> int:
        for mark in _PREAMBLE_MARK.finditer(text, position):
            if mark[1] is not None:
                self._reasoning, position = not mark[1], mark.end() - len(">")
            elif not self._reasoning:
                self._expect = _Expect.VALUE
                return mark.end()
        self._held = text[max(position, len(text) - _PREAMBLE_MEMORY) :]
        return len(text)

    def _in_remark(self, text: str, position: int) -> int:
        if end := _ANSWER_AFTER_REASONING.search(text, position):
            self._fail(tr("what was handed over was a draft, within reasoning that ends"), self._offset + end.start())
        self._held = text[max(position, len(text) - _PREAMBLE_MEMORY) :]
        return len(text)

    def _fail(self, reason: str, position: int) -> NoReturn:
        self._fault = reason, position
        if reason in (TOO_LARGE, TOO_DEEP, TOO_MANY_DIGITS):
            raise JsonLimitExceeded.of(reason)
        message = tr("The JSON is malformed: {reason} at position {position}.", reason=reason, position=position)
        raise MalformedJson(message, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
