"""A chat that WhatsApp exported on Android or iPhone, in which what one person wrote in one go is one text.

An export escapes nothing, so a line of a message may look like the start of another. Such a line is known by a stamp
that is spelt unlike the export's, or by a time that doesn't fit between its neighbours.
"""

import io
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from itertools import accumulate, islice, pairwise
from typing import Any, get_args

from cotejar.errors import InputError
from cotejar.inputs.dates import day_in, order_shown_by, parse_date
from cotejar.inputs.stream import InputFile, KeyCounter
from cotejar.inputs.table import MAX_WHOLE_BYTES, Content, InputRow, ReadOptions, Table, Warn, first_names
from cotejar.inputs.texts import identity_of, message_column, name_key, numbered
from cotejar.lang import DEFAULT, lexicon
from cotejar.messages import tr
from cotejar.text.folding import Folded
from cotejar.text.message import DateOrder

_COLUMNS = ("sender", "date", "text", "attachments")
_MARK = "\u200e"  # invisible; an iPhone puts it before whatever it wrote itself
_UNSEEN = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202b\u202c\u2066\u2068\u2069\ufeff"))
# Those with words are templates, which `_pattern` fills in.
_STAMP = (
    r"[\s\u200e\u200f\ufeff]*(?P<bracket>\[)?(?P<day>\d\d?[/.-]\d\d?[/.-](?:\d{4}|\d\d)|\d{4}[/-]\d\d?[/-]\d\d?(?=,))"
    r"(?P<comma>,)?\s(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)(?(bracket)(?:[:.](?P<second>[0-5]\d))?)"
    r"(?:\s?(?P<half>[AaPp]\.?\s?[Mm]\.?|<chat.early>|<chat.late>|<chat.night>))?"
    r"(?(bracket)\]|\s[-–])\s"
)
_SENDER = re.compile(r"([^:\n]{1,100}?):(?: |$)", re.MULTILINE)
_PLAIN_SENDER = re.compile(r"[^:\"“«\n]{1,80}?:(?: |$)", re.MULTILINE)
# Android writes what happens to a group as a line with no sender, but a new name or description may hold a colon.
_COLON_IN_QUOTES = re.compile(r"[^:]*\s[\"“«][^\"”»:]*:[^\"“«]*[\"”»]\W*")
_CHANGE = " <chat.changes> |<chat.encryption>"
_EVENT = rf"(?i){_CHANGE}|^\W*\+\d|\b<chat.events>\b"
# What an iPhone writes for a person: a location, a poll or an event, each under a label.
_SHARED = re.compile(r"[^\W\d][^\n\d:]{0,40}:\s|.*https?://")
_NOTICE = r"(?i)(?:<chat.notices>|null)\.?"
_EDITED = r"(?i) ?<<chat.edited>\.?>"
_FILE = (
    r"(?im)(?:^[^\n\u200e]{1,200} • \u200e?\d+\s<chat.pages> )?"
    r"(?:\u200e?<<chat.attached>: (?P<iphone>[^>\n]{1,255})>"
    r"|^\u200e?(?P<android>[^\n]{1,255}\.\w{2,5}) \(<chat.file_attached>\)$"
    r"|<(?:<chat.any_media>|<chat.media>) <chat.omitted>>|(?:^|\u200e)<chat.media> <chat.omitted>$)"
)
_TOP_LINES, _JUDGED_MESSAGES = 50, 200
_BURST_GAP = timedelta(minutes=5)
_LATEST = timedelta(minutes=65)  # how far back a real message may be dated: it came late, or the clocks went back
_LONGEST_PASTE, _FEWEST_TO_OUTVOTE = 50, 10  # in messages
_pattern = DEFAULT.regex


@dataclass(slots=True)
class _Message:
    """A stamped line and the lines under it."""

    line: int
    day: str  # as it is written
    time: time
    half: str  # "PM", "p. m." or nothing, as it is written
    style: tuple[object, ...]  # how its stamp is spelt
    written: str = field(repr=False)
    text: str = field(repr=False)
    sender: str = ""  # empty for what WhatsApp wrote itself
    files: tuple[str, ...] = ()  # an empty name for each that the export left out
    is_plain: bool = False  # typed words or files, from a sender with no quote mark in the name
    moment: datetime = datetime.min  # until its day has been read, if it is a day at all

    @property
    def opening(self) -> object:
        return self.day, self.time, self.sender, self.text.partition("\n")[0]

    @property
    def opens_an_export(self) -> bool:
        return not self.sender and bool(_pattern("<chat.encryption>").search(self.text))


def chat_in(source: InputFile) -> InputFile | None:
    """The file itself if it is a chat, or the chat that it holds if it is an archive."""
    members = [one for one in source.members() if one.filename.lower().endswith(".txt") and "/._" not in one.filename]
    # A chat's own documents may be text too.
    likeliest = min(members, key=lambda one: "chat" not in one.filename.lower(), default=None)
    if likeliest:
        source = InputFile(source.name, io.BytesIO(source.unpack(likeliest)), source.named_encoding)
    elif source.members():
        return None
    top = [line for line in islice(source.lines(MAX_WHOLE_BYTES), _TOP_LINES) if line.strip()]
    stamped = [(at, stamp) for at, line in enumerate(top) if (stamp := _pattern(_STAMP).match(line))]
    starts_it = bool(stamped) and stamped[0][0] <= (2 if len(stamped) > 1 else 0)
    is_talk = any(_SENDER.match(top[at], stamp.end()) or _pattern(_CHANGE).search(top[at]) for at, stamp in stamped)
    return source if starts_it and is_talk else None


def read_chat(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    if not (chat := chat_in(source)):
        message = tr("{name} is not a chat that WhatsApp exported, whose lines start like '25/1/24, 9:05 - Ana:'.")
        raise InputError(message.format(name=source.name))
    stamped = list(_stamped_lines(chat))
    starts = _in_own_style(stamped)
    spoken = [one for one in starts if one.sender] or starts
    days = list(dict.fromkeys(one.day for one in spoken))
    order = order_shown_by(days) or options.date_order or _likely_order(chat.name, spoken, days, warn)
    for day in days:  # the export's own must be days, but a person may type anything
        parse_date(day, order, tr("A date in {name}", name=source.name))
    for one in stamped:
        one.moment = datetime.combine(read, one.time) if (read := day_in(one.day, order)) else datetime.min
    messages = _whole_messages(stamped, set(_real_starts([one for one in starts if one.moment > datetime.min])))
    members = {member.filename.rpartition("/")[2]: member for member in source.members()}
    _tell_of_the_rest(source.name, members, stamped, messages, warn)
    unread: list[str] = []

    def rows() -> Iterator[InputRow]:
        for burst, identity in _texts(messages, stamped, options):
            first, names = burst[0], [name for one in burst for name in one.files]
            where, files = f"{source.name}:{first.line}", {name: members[name] for name in names if name in members}
            content = Content.of("\n".join(one.text for one in burst if one.text))
            is_given = content.text or (files and options.attachments)
            if options.can_skip(identity):
                content = Content()
            elif files and options.attachments:
                content = _with_files(content.text, source, files, where, warn)
            else:
                unread.extend(f"{name} ({where})" for name in files)
            if is_given:
                values = first.sender, first.moment.isoformat(), content.text, ", ".join(filter(None, names))
                yield InputRow(first.line, dict(zip(_COLUMNS, values, strict=True)), identity, content)

    how, asked = tr("WhatsApp chat") + f", {chat.encoding}", message_column(options.text_column or "", _COLUMNS)
    table = Table(source.name, how, _COLUMNS, asked or "text", ("text",), rows(), leaves_blank=True, unread=unread)
    return replace(table, date_column="date", aliases=DEFAULT.table("files.mail_columns"))


def _with_files(text: str, archive: InputFile, files: dict[str, Any], where: str, warn: Warn) -> Content:
    from cotejar.inputs.mail.mailbox import Unpacker
    from cotejar.inputs.mail.message import Attachment

    def pieces() -> Iterator[str | Attachment]:
        yield text
        for name, member in files.items():
            try:
                yield Attachment(name, archive.unpack(member), is_inline=True)
            except InputError as error:
                warn(str(error))

    return Unpacker(where, warn).content(pieces())


def _likely_order(name: str, messages: Sequence[_Message], days: Sequence[str], warn: Warn) -> DateOrder | None:
    """For a chat with no day past the 12th. None where nothing tells, which a date that could be either refuses."""
    read: dict[DateOrder, list[Any]] = {order: [day_in(one, order) for one in days] for order in get_args(DateOrder)}
    if not all(read["dmy"] + read["mdy"]):
        return None
    if read["dmy"] == read["mdy"]:
        return "dmy"  # either will do, but WhatsApp's own notices need one
    if len(rising := [order for order, own in read.items() if own == sorted(own)]) == 1:
        return rising[0]
    half, language = messages[0].half, Folded(" ".join(one.text[:200] for one in messages[:_JUDGED_MESSAGES])).language
    puts_day_first = len(half.split()) > 1 or (language and lexicon(language).words("chat.date_order") == {"dmy"})
    # The United States are alone in writing 3/2/26 and PM. Elsewhere the day comes first, mostly with a zero.
    is_bare = all(re.fullmatch(r"[1-9]\d?/[1-9]\d?/\d\d", day) for day in days)
    order: DateOrder = "mdy" if half in ("AM", "PM") else "dmy"
    if not (is_bare if order == "mdy" else puts_day_first or not is_bare):
        return None
    message = tr(
        "{name}: no date shows whether the day or the month is first."
        " By its language and clock, {written} is taken for {day}. If it is not, pass --date-order."
    )
    warn(message.format(name=name, written=days[0], day=read[order][0]))
    return order


def _tell_of_the_rest(
    name: str, files: Container[str], stamped: Sequence[_Message], messages: Sequence[_Message], warn: Warn
) -> None:
    """Counts and places whatever starts with a stamp and is not read as a message."""

    def tell(message: str, lines: Iterable[int]) -> None:
        if numbers := sorted(lines):
            warn(message.format(name=name, count=len(numbers), lines=first_names(numbers)))

    missing = tr(
        "{name}: {count} message(s) with a picture, voice note or file that is not in this export"
        " and is not read, at line {lines}."
    )
    tell(missing, (one.line for one in messages if any(file not in files for file in one.files)))
    notices = tr("{name}: {count} notice(s) by WhatsApp itself left out, at line {lines}.")
    tell(notices, (one.line for one in messages if not one.sender))
    pasted = tr("{name}: {count} dated line(s) taken as typed or pasted into the message above, at line {lines}.")
    tell(pasted, {one.line for one in stamped} - {one.line for one in messages})


def _texts(
    messages: Sequence[_Message], stamped: Sequence[_Message], options: ReadOptions
) -> Iterator[tuple[list[_Message], str]]:
    """The messages of each, and its identity."""
    # Version 0.1 joined the plain messages, one for every stamp. These lines are saved as it read them.
    known, saved = options.known, dict[int, str]()
    for burst, so_far in _bursts(one for one in stamped if known != () and one.is_plain and one.moment > datetime.min):
        size = next((size for size in range(len(burst), 0, -1) if so_far[size - 1] in known), 0)
        saved |= {one.line: so_far[size - 1] for one in burst[:size]}
    for burst, so_far in _bursts(one for one in messages if one.sender):
        # An export may end in mid-burst. The next one then adds only the rest, or an order would count twice.
        ends = [at for at in range(1, len(burst)) if so_far[at - 1] in known]
        for start, end in pairwise([0, *ends, len(burst)]):
            piece, identity = burst[start:end], so_far[end - 1]
            if identity not in known:
                rest = [one for one in piece if one.line not in saved]
                piece, identity = (rest, identity) if rest else (piece, saved[piece[-1].line])
            if end == len(burst) or not options.can_skip(identity):
                yield piece, identity


def _bursts(messages: Iterable[_Message]) -> Iterator[tuple[list[_Message], list[str]]]:
    """Each with the identity of its first message, of its first two, and so on."""

    def is_first(burst: list[_Message], one: _Message) -> bool:
        is_soon = burst[-1].moment.date() == one.moment.date() and abs(one.moment - burst[-1].moment) <= _BURST_GAP
        return not is_soon or burst[-1].sender != one.sender

    seen = KeyCounter()
    for burst in _grouped(messages, is_first):
        first, *rest = burst
        start = identity_of("chat", name_key(first.sender), f"{first.moment:%F %R}", first.text.split())
        yield burst, list(accumulate((one.text.split() for one in rest), identity_of, initial=numbered(start, seen)))


def _grouped(messages: Iterable[_Message], is_first: Callable[..., object]) -> list[list[_Message]]:
    """`is_first` is given the group so far and the next message."""
    groups: list[list[_Message]] = []
    for message in messages:
        if not groups or is_first(groups[-1], message):
            groups.append([])
        groups[-1].append(message)
    return groups


def _stamped_lines(source: InputFile) -> Iterator[_Message]:
    """As if every stamp started a message."""
    lines = list(source.lines())
    starts = [at for at, line in enumerate(lines) if _pattern(_STAMP).match(line)]
    return (_message(start + 1, "".join(lines[start:end])) for start, end in pairwise([*starts, len(lines)]))


def _in_own_style(stamped: Sequence[_Message]) -> list[_Message]:
    """A phone spells all its stamps alike. Another phone's export may follow, from its line on encryption."""
    runs = _grouped(stamped, lambda _, one: one.opens_an_export)
    styles = [next((one for one in run if one.sender), run[0]).style for run in runs]
    return [one for run, style in zip(runs, styles, strict=True) for one in run if one.style == style or one is run[0]]


def _whole_messages(stamped: Sequence[_Message], starts: set[int]) -> list[_Message]:
    """Each with the stamped lines that are its own."""

    def is_first(group: list[_Message], one: _Message) -> bool:
        # Under one of WhatsApp's own lines, a person's would be left out with it.
        return one.line in starts or bool(one.sender and not group[0].sender and one.moment > datetime.min)

    def joined(first: _Message, *rest: _Message) -> _Message:
        return replace(_message(first.line, "".join(one.written for one in (first, *rest))), moment=first.moment)

    return [joined(*group) if group[1:] else group[0] for group in _grouped(stamped, is_first)]


def _real_starts(dated: Sequence[_Message]) -> Iterator[int]:
    """The lines at which a message really starts."""
    now, senders, said = datetime.min, set[str](), set[object]()
    for at, message in enumerate(dated):
        moment, following = message.moment, dated[at + 1 : at + _LONGEST_PASTE]
        if message.opens_an_export:
            now, is_real = datetime.min, True
        elif not message.sender:
            after = next((one.moment for one in following if one.sender), moment)
            is_real = not senders or (max(now - moment, moment - after) <= _LATEST and _is_event(message, senders))
        elif moment < now:
            if len(following) == _LONGEST_PASTE - 1 and all(one.moment < now for one in following):
                now = moment  # no paste: the clock was wrong, or another chat starts
            is_real = now == moment or (now - moment <= _LATEST and message.opening not in said)
        elif not senders or message.written.lstrip(_MARK).startswith("[") or moment - now <= _LATEST:
            is_real = True
        else:
            unsaid = [one for one in following if one.moment >= now and one.opening not in said]
            is_real = not _is_ahead(message, unsaid, senders)
        if is_real:
            yield message.line
        if is_real and message.sender:
            now = max(now, moment)
            senders.add(message.sender)
            said.add(message.opening)


def _is_ahead(message: _Message, following: Sequence[_Message], senders: set[str]) -> bool:
    """As "28/3/26, 10:00 - Entrega: 12 sillas" is, when the chat then goes on from where it was."""
    behind = [one for one in following if one.sender and one.moment < message.moment - _LATEST]
    if not behind or len(behind) >= _FEWEST_TO_OUTVOTE:
        return bool(behind)
    later = {one.sender for one in following if one.moment >= message.moment and one.line > behind[0].line}
    is_stranger = message.sender not in senders and message.sender not in later
    return is_stranger and (len(behind) > 2 or any(one.sender in senders for one in behind))


def _is_event(message: _Message, senders: set[str]) -> bool:
    """Words that are not known for WhatsApp's are kept, as a person's."""
    first = message.text.partition("\n")[0]
    is_about_someone = first.startswith(("~", *senders)) and not re.search(r"\d", first)
    return is_about_someone or first.startswith(_MARK) or bool(_SENDER.match(first) or _pattern(_EVENT).search(first))


def _message(line: int, written: str) -> _Message:
    stamp = _pattern(_STAMP).match(written)
    assert stamp
    half, said = stamp["half"] or "", written[stamp.end() :]
    clock = time(_hour(int(stamp["hour"]), half), int(stamp["minute"]), int(stamp["second"] or 0))
    spelling = re.sub(r"(?<!\d)\d\d?(?!\d)|\d", "9", stamp["day"])
    style = spelling, *map(bool, stamp.group("bracket", "comma", "second", "half"))
    event = _Message(line, stamp["day"], clock, half, style, written, said)
    named, is_iphone = _SENDER.match(said), bool(stamp["bracket"])
    if not named or (not is_iphone and (_pattern(_CHANGE).search(named[1]) or _COLON_IN_QUOTES.fullmatch(said))):
        return event
    body = said[named.end() :].strip()
    files = tuple(found["iphone"] or found["android"] or "" for found in _pattern(_FILE).finditer(body))
    words = _pattern(_EDITED).sub("", _pattern(_FILE).sub("", body).translate(_UNSEEN)).strip()
    is_marked = is_iphone and body.startswith(_MARK) and not files
    shared = _SHARED.match(words)
    is_notice = not files and _pattern(_NOTICE).fullmatch(words)
    if is_notice or (is_marked and (not shared or _pattern(_CHANGE).search(shared[0]))):
        return event
    # Android repeats a document's name under it.
    words = "\n".join(one.rstrip() for one in words.split("\n") if not (one and one in files))
    sender = " ".join(named[1].translate(_UNSEEN).lstrip("~").split())
    is_plain = not is_marked and bool(_PLAIN_SENDER.match(said))
    return replace(event, sender=sender, text=words, files=files, is_plain=is_plain)


def _hour(hour: int, half: str) -> int:
    if not half or hour > 12:
        return hour
    is_late = half[0] in "Pp" or bool(_pattern("<chat.late>" if hour == 12 else "<chat.late>|<chat.night>").match(half))
    return hour % 12 + 12 * is_late
