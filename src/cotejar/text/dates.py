"""The dates that a text writes: named, counted from the reference date, or as offices put them."""

import calendar
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from cotejar.text.folding import Claims, Folded, Quality
from cotejar.text.message import DateOrder
from cotejar.text.numbers import PAD

# JOINED: Dates that name their day and month, in Spanish and English.


class WrittenDate(NamedTuple):
    start: int
    end: int
    # Every day that the words can mean; none when that takes a reference date and there is none.
    readings: tuple[date, ...]
    quality: Quality = "exact"
    # False for "3/4" or "en 3 días", whose digits are an amount too.
    is_certain: bool = True
    needs_reference: bool = True

    def moved(self, start: int, end: int) -> "WrittenDate":
        return self._replace(start=start, end=end)


_SPANISH_MONTHS = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
MONTHS = {"setiembre": 9, "sept": 9} | {
    form: number
    for names in (_SPANISH_MONTHS, _ENGLISH_MONTHS)
    for number, name in enumerate(names.split(), 1)
    for form in (name, name[:3])
}

OPENS = r"(?<![^\W_])(?<!\d[.,:/])"
DAY = rf"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|\.?°|ro|ero)?{PAD}*(?![^\W_]|{PAD}|[.:]\d)"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})(?![a-z])"
_YEAR = rf"(?:\.?(?:,? del?(?: ano)? |,? of |,\s*|\s+|[/-])(?P<year>(?:1[89]|2[01])\d\d){PAD}*(?![.,:]?\d))?"
_DAY_FIRST = re.compile(
    rf"(?:\b(?:del|el|los|dias|from|the) (?P<other>{DAY}) (?:al|y|y el|to|to the|and|and the) "
    rf"|{OPENS}(?P<low>{DAY})-|{OPENS})"
    rf"(?P<day>{DAY}|primero|\d\d?(?=[a-z]{{3}}\d))(?P<link>\s+(?:de|of)\s+|\s*|[/-]){_MONTH}"
    rf"(?:[/-](?P<short>\d\d)\b(?![:.]\d)|{_YEAR})"
)
_MONTH_FIRST = re.compile(
    rf"\b{_MONTH}\.?\s+(?:the )?(?P<day>{DAY})(?:(?: ?- ?| to (?=\d+(?:st|nd|rd|th)))(?P<other>{DAY}))?"
    rf"(?! ?[ap]\.?m\b){_YEAR}"
)
_IN_DIGITS = re.compile(
    rf"{OPENS}(?:(?P<iso>\d{{4}})([/.-])(?P<month>\d\d?)\2(?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?:( ?[/.-] ?)(?P<second>\d\d?)\6(?P<year>\d{4}|\d\d)|/(?P<last>\d\d?)))(?![./]?\d|[a-su-z])"
)
_VERB_AFTER_MAY = re.compile(r" (?:be|have|not|need|come|do|also|want|work|arrive|go|get)\b")
_NEXT_YEAR = re.compile(r",? (?:(?:of )?next year|del (?:ano que viene|proximo ano|ano proximo))")
_LAST_YEAR = re.compile(r",? (?:(?:of )?last year|del ano pasado)")
_RANGE_LINK = re.compile(r" ?(?:-|al|a|hasta el|y|y el|to|and|until) ?")
_WORD_FOLLOWS = re.compile(r" (?!(?:a|al|y|en|por|para)\b)[a-z]")
_HALF_A_YEAR = 183


class _Parts(NamedTuple):
    start: int
    end: int
    year: int | None
    # Both orders where the text doesn't tell the day from the month.
    months_and_days: tuple[tuple[int, int], ...]
    is_certain: bool = True


def find_dates(text: Folded, figures: str, reference: date | None, order: DateOrder | None) -> list[WrittenDate]:
    """`figures` is the folded text with its number words as digits."""
    claims = Claims(len(figures))
    every = (*_in_digits(text, order), *_day_first(figures), *_month_first(figures))
    parts = sorted((part for part in every if claims.take(part.start, part.end)), key=lambda part: part.start)
    found = []
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        year = part.year
        if year is None and following and _RANGE_LINK.fullmatch(figures, part.end, following.start) and following.year:
            year = following.year - (part.months_and_days > following.months_and_days)
        elif year is None and reference and _NEXT_YEAR.match(figures, part.end):
            year = reference.year + 1
        elif year is None and reference and _LAST_YEAR.match(figures, part.end):
            year = reference.year - 1
        days = tuple(
            day
            for pair in part.months_and_days
            for day in (real_date(year, *pair) if year else yearless_days(*pair, reference))
        )
        is_sure = len(part.months_and_days) == 1 and bool(year or reference)
        quality: Quality = "exact" if is_sure else "near"
        found.append(WrittenDate(part.start, part.end, days, quality, part.is_certain, needs_reference=not year))
    return found


def real_date(year: int, month: int, day: int) -> list[date]:
    """The date, if the calendar has it."""
    try:
        return [date(year, month, day)]
    except ValueError:
        return []


def yearless_days(month: int, day: int, reference: date | None) -> list[date]:
    """This year's, the next to come, or one of the last half year."""
    today = reference or date.today()
    around = [found for offset in (-1, 0, 1) for found in real_date(today.year + offset, month, day)]
    if reference is None:
        return around
    return [found for found in around if found.year == today.year or -_HALF_A_YEAR <= (found - today).days < 365]


def _full_year(digits: str | None) -> int | None:
    if digits is None:
        return None
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 50 else 1900)


def day_number(written: str) -> int:
    return 1 if written == "primero" else int(re.sub(r"\D", "", written))


def _in_digits(text: Folded, order: DateOrder | None) -> Iterator[_Parts]:
    for match in _IN_DIGITS.finditer(text.plain):
        if match["iso"]:
            yield _Parts(*match.span(), int(match["iso"]), ((int(match["month"]), int(match["day"])),))
            continue
        first, second = int(match["first"]), int(match["second"] or match["last"])
        orders = [pair for pair in dict.fromkeys([(second, first), (first, second)]) if real_date(2000, *pair)]
        if orders:
            # A fraction has a small denominator and no leading zero.
            is_fraction = not match["year"] and first < second <= 10 and not re.search(r"\b0", match[0])
            kept = {"dmy": orders[:1], "mdy": orders[-1:], None: orders}[order]
            yield _Parts(*match.span(), _full_year(match["year"]), tuple(kept), not is_fraction)


def _day_first(figures: str) -> Iterator[_Parts]:
    for match in _DAY_FIRST.finditer(figures):
        if match["month"] == "may" and not match["link"].strip() and _VERB_AFTER_MAY.match(figures, match.end("month")):
            continue
        yield from _each_day(match, _full_year(match["year"] or match["short"]), match.start("day"))


def _month_first(figures: str) -> Iterator[_Parts]:
    for match in _MONTH_FIRST.finditer(figures):
        # "Para marzo 3 cajas", "a Julio 3 cajas".
        is_spanish = match["month"] == "mar" or match["month"] not in _ENGLISH_MONTHS
        if match["year"] or not is_spanish or not _WORD_FOLLOWS.match(figures, match.end()):
            yield from _each_day(match, _full_year(match["year"]), match.start())


def _each_day(match: re.Match[str], year: int | None, start: int) -> Iterator[_Parts]:
    """A date, and the other day of a range such as "del 3 al 5 de mayo" or "May 3-5"."""
    month = MONTHS[match["month"]]
    end = match.end()
    for group in ("other", "low"):
        if match.groupdict().get(group):
            is_last = match.start(group) > start
            yield _Parts(
                match.start(group), end if is_last else match.end(group), year, ((month, day_number(match[group])),)
            )
            end = match.end("day") if is_last else end
    yield _Parts(start, end, year, ((month, day_number(match["day"])),))


# JOINED: Dates and times in ISO 8601, as models give them.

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


# JOINED: Dates that count from the reference date: "mañana", "next Friday", "en 3 días", "el día 15".

WEEKDAYS = {"tues": 1, "thurs": 3, "fri": 4} | {
    name: number
    for names in (
        "lunes martes miercoles jueves viernes sabado domingo",
        "monday tuesday wednesday thursday friday saturday sunday",
    )
    for number, name in enumerate(names.split())
}
_WEEKDAY = "|".join(WEEKDAYS)
_OFFSETS = {
    r"pasado\s+manana|day after tomorrow": 2,
    r"anteayer|antier|anteanoche|antes de ayer|day before yesterday": -2,
    r"hoy|today|tonight|esta (?:misma )?(?:manana|tarde|noche)|this (?:morning|afternoon|evening)": 0,
    r"ayer|anoche|yesterday|last night": -1,
    # After an article, "mañana" is the morning.
    r"(?:la|una|1\0+|cada|media|misma|toda|turno de|horario de)\s+manana": None,
    r"manana|tomorrow": 1,
}
_NAMED = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in _OFFSETS)})\b")
_NEXT_WEEK = r"next week|(?:la )?(?:semana que viene|proxima semana|semana proxima)"
_LAST_WEEK = r"last week|(?:la )?semana pasada"
_ON_WEEKDAY = re.compile(
    rf"\b(?:(?P<next_week>{_NEXT_WEEK}),? (?:on |el )?|(?P<last_week>{_LAST_WEEK}),? (?:on |el )?"
    r"|(?P<next>next|proximo) |(?P<last>last|pasado) )?"
    rf"(?P<weekday>{_WEEKDAY})\b(?: (?:de |of )?(?:(?P<next_week2>{_NEXT_WEEK})|(?P<last_week2>{_LAST_WEEK}))"
    r"| (?P<next2>que viene|proximo)| (?P<last2>pasado))?"
)
_COUNTED = re.compile(
    r"\b(?:(?P<ahead>en|dentro de|in|within) |(?P<back>hace) )?(?<![\d.,/-])"
    rf"(?P<count>\d{{1,3}}{PAD}*|an?|1{PAD}+ par de|a couple of) "
    r"(?P<unit>dia|day|semana|week|mes|month|ano|year)(?:e?s)?\b"
    r"(?: (?P<ago>ago)\b| (?P<hence>from (?:now|today))\b)?(?! y medi| and a half| from )"
)
_OF_MONTH = re.compile(
    rf"\b(?:(?P<weekday>{_WEEKDAY}),? (?:the |dia )?|el (?:dia )?|the (?=\d+[a-z]))(?P<day>{DAY})"
    r"(?P<month> (?:of next month|del (?:mes que viene|proximo mes))| (?:of this month|de este mes))?"
    r"(?= ?(?:$|[\n.,;!?)](?!\d))| (?:a|al|at|y|and|por|para|in|for|sin|please|en)\b)"
)
_MONTH_END = re.compile(r"\b(?:fin(?:al)? de(?:l| este)? mes|end of (?:the |this )?month)\b")
_PAST_TENSE = re.compile(
    r"\b(?:\w+(?:ó|aron|ieron)|\w{3,}ed|fue|hubo|hice|hizo|pedí|compré|vino|desde"
    r"|was|were|did|sent|bought|came|paid|since)\b"
    r"(?![^.!?]*\b(?:para|for|by|until|hasta)\b)[^.!?]*$",
    re.IGNORECASE,
)
_BESIDE = re.compile(r",? (?:the |el |dia )?")

_Resolver = Callable[[re.Match[str], date, bool], list[date]]


def find_relative_dates(text: Folded, figures: str, reference: date | None, dated: Claims) -> Iterator[WrittenDate]:
    """`dated` holds the dates that name their month; it gains those found here."""
    kinds: list[tuple[re.Pattern[str], _Resolver]] = [
        (_COUNTED, _counted),
        (_OF_MONTH, _of_month),
        (_ON_WEEKDAY, _on_weekday),
        (_NAMED, _named),
        (_MONTH_END, _month_end),
    ]
    for pattern, resolve in kinds:
        for match in pattern.finditer(figures):
            start, end = match.span()
            # The weekday of "Tuesday, August 21st" is no date of its own.
            beside = _BESIDE.match(figures, end) if pattern is _ON_WEEKDAY else None
            if beside and not dated.is_free(beside.end(), beside.end() + 1):
                continue
            is_past = bool(start and _PAST_TENSE.search(text.as_written(max(0, start - 60), start)))
            try:
                days = resolve(match, reference or date.today(), is_past)
            except (OverflowError, ValueError):  # Past the ends of the calendar.
                continue
            if days and dated.take(start, end):
                is_certain = pattern is _OF_MONTH and bool(match["weekday"] or match["month"] or "dia" in match[0])
                yield WrittenDate(start, end, tuple(days) if reference else (), is_certain=is_certain)


def _named(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    offset = next(days for days, words in zip(_OFFSETS.values(), match.groups(), strict=True) if words)
    return [] if offset is None else [today + timedelta(offset)]


def _on_weekday(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    this_week = WEEKDAYS[match["weekday"]] - today.weekday()
    coming, previous = this_week % 7 or 7, this_week % 7 - 7
    if match["next_week"] or match["next_week2"]:
        offsets = [this_week + 7]
    elif match["last_week"] or match["last_week2"]:
        offsets = [this_week - 7]
    elif match["next"] or match["next2"]:
        offsets = [coming, this_week + 7]
    elif match["last"] or match["last2"]:
        offsets = [previous, this_week - 7]
    else:
        offsets = [coming, *([0] if this_week == 0 else []), *([previous] if is_past else [])]
    return [today + timedelta(offset) for offset in offsets]


def _counted(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    is_back = match["back"] or match["ago"]
    if not (is_back or match["ahead"] or match["hence"]):
        return []
    words = match["count"].rstrip(PAD)
    count = (int(words) if words.isdigit() else 2 if " " in words else 1) * (-1 if is_back else 1)
    if days := {"dia": 1, "day": 1, "semana": 7, "week": 7}.get(match["unit"]):
        return [today + timedelta(count * days)]
    last = last_of_month(today, count * (12 if match["unit"] in ("ano", "year") else 1))
    return [last.replace(day=min(today.day, last.day))]


def _of_month(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    day = day_number(match["day"])
    if match["month"]:
        offsets = [0 if re.search("this|este", match["month"]) else 1]
    elif match["weekday"]:
        offsets = [-1, 0, 1] if is_past else [0, 1]
    elif day < today.day:
        offsets = [0, 1] if is_past else [1]
    else:
        offsets = [-1, 0] if is_past else [0]
    months = [last_of_month(today, offset) for offset in offsets]
    days = [found for month in months for found in real_date(month.year, month.month, day)]
    return [found for found in days if not match["weekday"] or found.weekday() == WEEKDAYS[match["weekday"]]]


def _month_end(match: re.Match[str], today: date, is_past: bool) -> list[date]:
    return [last_of_month(today, 0)]


def last_of_month(today: date, months_ahead: int) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + months_ahead, 12)
    return date(year, month + 1, calendar.monthrange(year, month + 1)[1])


# JOINED: Dates as offices write them: "EOD", "a finales de abril", "within 48 hours", "Net 30", "20260315".
# None is certain, so none takes its digits away from the text's numbers, which are part of requests' keys.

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
        ("19,20", _UNSEPARATED, _office_in_digits),
        ("月,\u110b", _EAST_ASIAN, _office_in_digits),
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
            is_fixed = bool(match[1]) if resolve is _office_in_digits else resolve is _terms and has_a_year
            is_fixed = is_fixed or bool(match.groupdict().get("year"))
            if days:
                end = match.end("day") if resolve is _bare_day else match.end()
                yield WrittenDate(
                    match.start(), end, tuple(days) if reference or is_fixed else (), "near", False, not is_fixed
                )


def _office_in_digits(match: re.Match[str], setting: _Setting) -> list[date]:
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
