"""Says whether a text is whole JSON, the start of some, or neither."""

from dataclasses import dataclass

from cotejar.partial.scanning import JsonLimitExceeded, MalformedJson, Status
from cotejar.partial.unwrap import Found, locate


@dataclass(frozen=True, slots=True)
class Verdict:
    """`position` is the offset in the given text, in characters, of the JSON's end, of its cut, or of its fault."""

    status: Status
    position: int
    line: int  # from 1
    column: int  # from 1
    reason: str | None  # why it is malformed


def check_json(text: str) -> Verdict:
    """Judge the JSON in `text`, which may stand among code fences, prose or reasoning."""
    return _verdict(text, locate(text))


def well_formed(text: str) -> Found:
    """The whole or cut JSON in `text`. Raises `MalformedJson` for any other."""
    found = locate(text)
    if found.scan.status is Status.MALFORMED:
        verdict = _verdict(text, found)
        place = f"line {verdict.line}, column {verdict.column} (position {verdict.position})"
        raise MalformedJson(f"The JSON is malformed, not truncated: {verdict.reason} at {place}.", verdict.position)
    return found


def _verdict(text: str, found: Found) -> Verdict:
    if found.scan.over_limit:
        raise JsonLimitExceeded(f"This JSON passes a limit: {found.scan.reason}.")
    position = found.start + found.scan.position
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return Verdict(found.scan.status, position, line, column, found.scan.reason or None)
