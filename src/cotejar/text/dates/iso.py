"""Dates and times in ISO 8601, as models give them."""

import re
from datetime import date, datetime, time

_ZONE = r"Z|[+-]\d\d(?::?\d\d)?"
_ISO = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)?(?:(?(day)[T ])(?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    rf"(?P<zone>{_ZONE})?)?",
    re.IGNORECASE | re.ASCII,
)
# Hours east of UTC. Some names are shared.
_ZONE_NAMES: dict[str, tuple[float, ...]] = (
    {"utc": (0,), "gmt": (0,), "bst": (1,), "cet": (1,), "cest": (2,), "eet": (2,), "eest": (3,), "jst": (9,)}
    | {"est": (-5,), "edt": (-4,), "cst": (-6, 8), "cdt": (-5,), "mst": (-7,), "mdt": (-6,), "pst": (-8,), "pdt": (-7,)}
    | {"ist": (1, 2, 5.5), "aest": (10,), "aedt": (11,)}
)
_WRITTEN_ZONE = re.compile(
    # "10:00-11:00" is a span of hours, so an offset with a minus needs seconds or a date's "T" before it.
    r"(?:(?<=:\d\d:\d\d)|(?<=\dt\d\d:\d\d)|(?<=\.\d{3})|(?<=\.\d{6})|(?= ?\+)) ?(?P<bare>[+-]\d\d(?::?\d\d)?)(?!\d)"
    r"|(?<=\dz)|,? ?\(?(?:(?:utc|gmt) ?(?P<offset>[+-]\d\d?(?::?\d\d)?)"
    rf"|(?P<name>{'|'.join(_ZONE_NAMES)})\b)"
)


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


def split_zone(value: str) -> tuple[str, int | None]:
    """A time without its zone, and the zone's minutes east of UTC."""
    iso = _ISO.fullmatch(value.strip())
    return (iso.string[: iso.start("zone")], _minutes(iso["zone"])) if iso and iso["zone"] else (value, None)


def written_zone(plain: str, end: int) -> tuple[int, ...]:
    """The offsets that the folded text may mean for the time that ends here."""
    found = _WRITTEN_ZONE.match(plain, end)
    if found is None:
        return ()
    if found["offset"] or found["bare"]:
        return (_minutes(found["offset"] or found["bare"]),)
    return tuple(round(60 * hours) for hours in _ZONE_NAMES[found["name"] or "utc"])


def _minutes(zone: str) -> int:
    parts = re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", zone)
    return int(f"{parts[1]}1") * (int(parts[2]) * 60 + int(parts[3] or 0)) if parts else 0
