"""Dates as offices write them: "EOD", "a finales de abril", "within 48 hours", "Net 30", "20260315".

None is certain, so none takes its digits away from the text's numbers, which are part of requests' keys.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from cotejar.text.dates.named import DAY, MONTHS, WrittenDate, day_number, real_date, yearless_days
from cotejar.text.dates.relative import WEEKDAYS, last_of_month
from cotejar.text.numbers.spelled import PAD
from cotejar.text.spans import Claims

_COUNT = rf"(?<![\d.,/-])(?P<count>\d{{1,3}}){PAD}*"
_UNSEPARATED = re.compile(r"(?<![\w.,/-])((?:19|20)\d\d)(\d\d)(\d\d)(?![\d/-]|[.,]\d|[a-su-z])")
# Folding takes a Korean syllable apart.
_EAST_ASIAN = re.compile(
    r"(?<!\d)(?:(\d{4}) ?(?:年|\u1102\u1167\u11ab) ?)?(\d\d?) ?(?:月|\u110b\u116f\u11af) ?"
    r"(\d\d?) ?(?:[日号]|\u110b\u1175\u11af)"
)
_DAY_END = re.compile(
    r"\b(?:eod|cob|eob|close of (?:business|play)|end of (?:the )?(?:business |working )?day"
    r"|fin(?:al)? (?:del dia|de (?:la )?jornada)|cierre del dia)\b"
)
_PART_OF = re.compile(
    r"\b(?:(?:(?P<end>end|last day|acabe|termine|finalice|fin(?:al(?:es)?)?|fines|ultimos|ultimo dia)|(?P<middle>mid"
    r"|middle|mediados)|start|beginning|first day|primeros|principios?|comienzos?)(?: of| del?)?[ -](?:the |this |el "
    r"|la |est[ae] )?"
    rf"(?P<next>next |proxim[oa] )?(?P<period>week|semana|month|mes|quarter|trimestre|year|ano|{'|'.join(MONTHS)})"
    r"(?P<next2> que viene| proxim[oa]| siguiente)?(?: (?:de )?(?P<year>20\d\d))?|eo(?P<letter>[wmqy])"
    r"|(?P<closing>month|year|quarter)[ -]end)\b"
)
_AHEAD = re.compile(
    rf"\b(?:{_COUNT} ?(?:(?P<hours>h|hrs?|hours|horas)|(?P<working>(?:working|business) days?"
    r"|dias? (?:habil(?:es)?|laborables?))|(?P<days>days|dias)|(?P<weeks>weeks?|semanas?))|fortnight|quincena)\b"
)
_WEEKS_FROM = re.compile(
    rf"\b(?:(?:an?|{_COUNT}) weeks? (?:on|from)|(?=\w+day week\b)|de(?= hoy en (?:8|15))) ?(?P<day>{'|'.join(WEEKDAYS)}"
    rf"|today|tomorrow|hoy)(?: week| en (?P<spanish>8|15){PAD}*)?"
)
_FROM_NOW = re.compile(
    r"\b(?:in|within|next|allow|up to|have|takes?|en|dentro de|plazo(?: maximo)?(?: de| es de|:)?|antes de|proxim[oa]s"
    rf"|tienes?|teneis|tienen|tarda\w*)(?: an?| the| l[oa]s| 1{PAD}*)? $"
)
_TERMS = re.compile(
    rf"\b(?:net[ -]?|neto |n/){_COUNT}(?![.,]?\d| ?[%€$£a-z]{{1,2}}\b)"
    rf"|{_COUNT.replace('count', 'days')} (?:days|dias)\b"
)
_OF_PAYMENT = re.compile(r"\b(?:terms?|pay\w*|due|pag\w+|venc\w+|condiciones|giro|transferencia)\b[^.\n]*$")
_AFTER_A_DATE = re.compile(r" (?:net|from|after|of|desde|tras|a partir|despues|(?:de (?:la )?)?fecha|f/?f)\b")
_BARE_DAY = re.compile(
    rf"\b(?:(?:el|al|del)(?: dia)? (?=\d+{PAD}*\b(?! ?(?:%|de |por ciento)))|the (?=\d+[a-z]))(?P<day>{DAY})"
    r"(?P<word> [a-z]+)?"
)
_AFTER_AN_ORDINAL = re.compile(
    r" (?:is|isn|was|works?|suits?|would|will|won|does|doesn|then|or|but|instead|rather|i|we|if|not|to|until|as|so"
    r"|and|at|in|for|please|sounds|looks|should|can)"
)
_MONTHS_IN = {"m": 1, "q": 3, "t": 3, "y": 12, "a": 12}
_NEAR = 60


class _Setting(NamedTuple):
    today: date
    named: Sequence[WrittenDate]
    dated: Claims


def find_office_dates(
    figures: str, reference: date | None, named: Sequence[WrittenDate], dated: Claims
) -> Iterator[WrittenDate]:
    """`named` are the dates that name their month, and `dated` holds the relative ones too."""
    # A pattern is tried only on a text that holds one of its signs, which are far quicker to look for.
    kinds: list[tuple[str, re.Pattern[str], Callable[[re.Match[str], _Setting], list[date]]]] = [
        ("19,20", _UNSEPARATED, _in_digits),
        ("月,\u110b", _EAST_ASIAN, _in_digits),
        ("eod,cob,eob,close of,end of,fin,cierre", _DAY_END, _day_end),
        ("end,eo,mid,st day,start,begin,fin,ultim,acab,termin,mediados,prim,princip,comienz", _PART_OF, _part_of),
        ("in ,en ,next,allow,up to,have,take,de ,plazo,proxim,tien,tene,tarda,from ,time", _AHEAD, _ahead),
        ("week,hoy en", _WEEKS_FROM, _weeks_from),
        ("net,n/,days,dias", _TERMS, _terms),
        ("l ,the ", _BARE_DAY, _bare_day),
    ]
    setting = _Setting(reference or date.today(), named, dated)
    has_a_year = any(not written.needs_reference for written in named[:3])
    for signs, pattern, resolve in kinds:
        for match in pattern.finditer(figures) if any(map(figures.__contains__, signs.split(","))) else ():
            try:
                days = resolve(match, setting)
            except (OverflowError, ValueError):  # Past the ends of the calendar.
                continue
            is_fixed = bool(match[1]) if resolve is _in_digits else resolve is _terms and has_a_year
            is_fixed = is_fixed or bool(match.groupdict().get("year"))
            if days:
                end = match.end("day") if resolve is _bare_day else match.end()
                yield WrittenDate(
                    match.start(), end, tuple(days) if reference or is_fixed else (), "near", False, not is_fixed
                )


def _in_digits(match: re.Match[str], setting: _Setting) -> list[date]:
    month, day = int(match[2]), int(match[3])
    return real_date(int(match[1]), month, day) if match[1] else yearless_days(month, day, setting.today)


def _day_end(match: re.Match[str], setting: _Setting) -> list[date]:
    """Today, unless a day is named beside it."""
    return [setting.today] if setting.dated.is_free(max(0, match.start() - 5), match.end() + 9) else []


def _part_of(match: re.Match[str], setting: _Setting) -> list[date]:
    today, period = setting.today, match["period"] or match["letter"] or match["closing"]
    ahead = int(bool(match["next"] or match["next2"]))
    is_end = bool(match["end"] or not match["period"])
    if period in ("week", "semana", "w"):
        weekdays = (5, 6) if match[0].startswith("fin de") else (4, 6) if is_end else (2,) if match["middle"] else (0,)
        days = [today + timedelta(weekday - today.weekday() + 7 * ahead) for weekday in weekdays]
        return [day if day >= today else day + timedelta(7) for day in days]
    if period in MONTHS:
        year = int(match["year"]) if match["year"] else today.year + (MONTHS[period] < today.month)
        last, length = last_of_month(date(year, MONTHS[period], 1), 0), 1
    else:
        length = _MONTHS_IN[period[0]]
        is_over = not is_end and today.day > (15 if match["middle"] else 1)
        last = last_of_month(today, -today.month % length + length * (ahead or is_over))
    if is_end:
        return [last]
    return [last_of_month(last, 1 - length).replace(day=15 if match["middle"] else 1)] if length == 1 else []


def _ahead(match: re.Match[str], setting: _Setting) -> list[date]:
    is_ahead = _FROM_NOW.search(match.string, max(0, match.start() - 24), match.start())
    if not is_ahead and not match.string.startswith((" from now", " from today", "'s time"), match.end()):
        return []
    count = int(match["count"] or 0)
    if match["working"]:
        days = (setting.today + timedelta(offset) for offset in range(1, 2 * count + 3))
        return [day for day in days if day.weekday() < 5][count - 1 : count]
    if match["hours"]:
        offsets = {count // 24, -(-count // 24)} if count >= 12 else {0}
    elif match["count"]:
        offsets = {count * (7 if match["weeks"] else 1)} if setting.dated.is_free(*match.span()) else set()
    else:
        offsets = {14} if match[0] == "fortnight" else {14, 15}
    return [setting.today + timedelta(offset) for offset in sorted(offsets)]


def _weeks_from(match: re.Match[str], setting: _Setting) -> list[date]:
    """ "A week on Friday", "de hoy en ocho"."""
    today, weeks = setting.today, int(match["count"] or int(match["spanish"] or 7) // 7)
    days = (WEEKDAYS[match["day"]] - today.weekday()) % 7 if match["day"] in WEEKDAYS else match["day"] == "tomorrow"
    return [today + timedelta(days + 7 * weeks)]


def _terms(match: re.Match[str], setting: _Setting) -> list[date]:
    """Days to pay in count from the document's date, which is one of its first, or else from the reference date."""
    of_payment = _OF_PAYMENT.search(match.string, max(0, match.start() - _NEAR), match.start())
    if match["days"] and not of_payment and not _AFTER_A_DATE.match(match.string, match.end()):
        return []
    starts = [day for written in setting.named[:3] for day in written.readings] or [setting.today]
    return [start + timedelta(int(match["count"] or match["days"])) for start in starts]


def _bare_day(match: re.Match[str], setting: _Setting) -> list[date]:
    """The next such day, or that of the month named just before: "el 14 de abril no, el 15"."""
    is_ordinal = match[0].startswith("the") and match["word"] and not _AFTER_AN_ORDINAL.fullmatch(match["word"])
    index = bisect_left(setting.named, match.end("day"), key=lambda written: written.start)
    earlier = setting.named[index - 1] if index else None
    if is_ordinal or (earlier and earlier.end > match.start("day")):
        return []
    day = day_number(match["day"])
    if earlier and match.start() - earlier.end < _NEAR:
        months = [last_of_month(reading, int(day < reading.day - 15)) for reading in earlier.readings]
    elif setting.dated.is_free(*match.span("day")):
        months = [last_of_month(setting.today, int(day < setting.today.day))]
    else:
        return []
    return [found for month in months for found in real_date(month.year, month.month, day)]
