"""Dates and times in ISO 8601, as models give them."""

import re
from dataclasses import replace
from datetime import date, datetime, time

from cotejar.text.spans import Match

_ZONE = r"Z|[+-]\d\d(?::?\d\d)?"
_ISO = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)?(?:(?(day)[T ])(?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    rf"(?P<zone>{_ZONE})?)?",
    re.IGNORECASE | re.ASCII,
)
_WRITTEN_ZONE = re.compile(r"(?:\d(?<=:\d\d:\d\d)|(?=z)|. ?(?:utc|gmt) ?)(z|[+-]\d\d?(?::?\d\d)?|(?<=[ct])|(?<=[ct] ))")


def read_iso(value: str) -> date | time | datetime | None:
    """The date, time or both that a string holds in ISO 8601, without its time zone."""
    match = _ISO.fullmatch(value.strip())
    try:
        if match and match["day"] and match["clock"]:
            return datetime.fromisoformat(f"{match['day']}T{match['clock']}")
        if match and match["day"]:
            return date.fromisoformat(match["day"])
        return time.fromisoformat(match["clock"]) if match and match["clock"] else None
    except ValueError:
        return None


def _offset(zone: str) -> int:
    """Minutes east of UTC."""
    parts = re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", zone)
    return int(f"{parts[1]}1") * (int(parts[2]) * 60 + int(parts[3] or 0)) if parts else 0


def check_zone(value: str, plain: str, match: Match) -> Match | None:
    """A zone must be the text's. JSON Schema's formats demand one, so where the text gives none the match is near."""
    iso = _ISO.fullmatch(value.strip())
    if iso is None or not iso["zone"]:
        return match
    if written := _WRITTEN_ZONE.match(plain, match.end - 1):
        return match if _offset(written[1]) == _offset(iso["zone"]) else None
    return replace(match, quality="near")
