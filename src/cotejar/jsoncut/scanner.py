"""The strict reading of a text as one JSON document, with nothing around it."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import jiter

from cotejar.errors import InputError
from cotejar.messages import tr

MAX_CHARACTERS = 64_000_000
MAX_DEPTH = 200  # jiter's own, like the limit of digits

TOO_LARGE = tr("the text is longer than {most:,} characters", most=MAX_CHARACTERS)
TOO_DEEP = tr("values are nested more than {most} levels deep", most=MAX_DEPTH)
_TOO_MANY_DIGITS = tr("a number has more than {most:,} digits", most=4300)
LIMITS = (TOO_LARGE, TOO_DEEP, _TOO_MANY_DIGITS)
EXTRA_TEXT = tr("trailing characters")

WHITESPACE = " \t\r\n"

_JITER_ERROR = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_INVALID_ESCAPE = tr("invalid escape")
# jiter's reasons: those that are clear as they stand, and those that are not.
_CLEAR_REASONS = (
    EXTRA_TEXT,
    _INVALID_ESCAPE,
    tr("expected value"),
    tr("expected `:`"),
    tr("expected `,` or `]`"),
    tr("expected `,` or `{brace}`", brace="}"),
    tr("invalid number"),
    tr("invalid unicode code point"),
    tr("key must be a string"),
    tr("trailing comma"),
)
_REASONS: dict[str, str] = {reason: reason for reason in _CLEAR_REASONS} | {
    "recursion limit exceeded": TOO_DEEP,
    "number out of range": _TOO_MANY_DIGITS,
    "expected ident": tr("expected true, false or null"),
    "unexpected end of hex escape": tr("half of a surrogate pair"),
    "lone leading surrogate in hex escape": tr("half of a surrogate pair"),
    "control character (\\u0000-\\u001F) found while parsing a string": tr(
        "line break or control character in a string"
    ),
}
_LAST_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{0,3}(?![0-9a-fA-F])")


class Status(StrEnum):
    COMPLETE = "complete"
    TRUNCATED = "truncated"
    MALFORMED = "malformed"


class MalformedJson(InputError):
    """The text is not JSON and not the start of any; `position` is the offset of the fault, in characters."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


class JsonLimitExceeded(InputError):
    """The text passes a limit of size, nesting or digits."""


def refuse_over_limit(reason: str) -> None:
    if reason in LIMITS:
        raise JsonLimitExceeded(tr("This JSON passes a limit: {reason}.", reason=reason))


@dataclass(slots=True)
class Scan:
    text: str = field(repr=False)
    status: Status
    position: int  # of the fault; the text's length where there is none
    reason: str = ""
    in_string: bool = False  # the text stops inside a string or a key
    value: Any = field(default=None, repr=False)

    @property
    def is_whole(self) -> bool:
        return self.status is Status.COMPLETE

    @property
    def is_cut(self) -> bool:
        return self.status is Status.TRUNCATED

    @property
    def is_malformed(self) -> bool:
        return self.status is Status.MALFORMED


def scan(text: str) -> Scan:
    if len(text) > MAX_CHARACTERS:
        return Scan(text, Status.MALFORMED, MAX_CHARACTERS, TOO_LARGE)
    data = text.encode("utf-8", "surrogatepass")
    try:
        return Scan(text, Status.COMPLETE, len(text), value=jiter.from_json(data, allow_inf_nan=False))
    except ValueError as error:
        reason, line, column = _JITER_ERROR.findall(str(error))[0]
    if not reason.startswith("EOF"):
        return Scan(text, Status.MALFORMED, _position(data, int(line), int(column)), _REASONS.get(reason, reason))
    # jiter reports the end of input when fewer than four bytes follow `\u`, without looking at them.
    for escape in _LAST_ESCAPE.finditer(text, max(0, len(text) - len("\\u000"))):
        if escape.end() < len(text) and not is_escaped(text, escape.start()):
            return Scan(text, Status.MALFORMED, escape.end(), _INVALID_ESCAPE)
    return Scan(text, Status.TRUNCATED, len(text), in_string=reason.endswith("string"))


def is_escaped(text: str, position: int) -> bool:
    start = position
    while start and text[start - 1] == "\\":
        start -= 1
    return (position - start) % 2 == 1


def _position(data: bytes, line: int, column: int) -> int:
    """jiter counts columns in bytes from 1, and gives column 0 for the line break before a line."""
    line_start = len(data) - len(data.split(b"\n", line - 1)[-1])
    return len(data[: line_start + column - 1].decode("utf-8", "ignore"))
