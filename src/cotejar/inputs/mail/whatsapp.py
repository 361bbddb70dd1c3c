"""The messages in a chat that WhatsApp exported, on Android or iPhone.

An export escapes nothing, so a line of a message may look like the start of another. Such a line is known by a stamp
that is spelt unlike the export's, or by a time that doesn't fit between its neighbours.
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from itertools import islice

from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES
from cotejar.lang import lexicon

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
_TOP_LINES = 50
_LATEST = timedelta(minutes=65)  # how far back a real message may be dated: it came late, or the clocks went back
_LONGEST_PASTE, _FEWEST_TO_OUTVOTE = 50, 10  # in messages


@dataclass(frozen=True, slots=True)
class StampedMessage:
    """A stamped line and the lines under it."""

    line: int
    day: str  # as it is written
    time: time
    half: str  # "PM", "p. m." or nothing, as it is written
    style: tuple[object, ...]  # how its stamp is spelt
    written: str = field(repr=False)
    sender: str = ""  # empty for what WhatsApp wrote itself
    text: str = field(default="", repr=False)
    files: tuple[str, ...] = ()  # an empty name for each that the export left out
    is_plain: bool = False  # typed words or files, from a sender with no quote mark in the name

    @property
    def is_iphones(self) -> bool:
        return self.written.lstrip(_MARK).startswith("[")

    @property
    def opening(self) -> object:
        return self.day, self.time, self.sender, self.text.partition("\n")[0]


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


def stamped_lines(source: InputFile) -> Iterator[StampedMessage]:
    """As if every stamp started a message."""
    first, lines = 0, list[str]()
    for number, line in enumerate(source.lines(), 1):
        if _pattern(_STAMP).match(line):
            if first:
                yield _message(first, "".join(lines))
            first, lines = number, []
        lines.append(line)
    if first:
        yield _message(first, "".join(lines))


def in_own_style(stamped: Sequence[StampedMessage]) -> list[StampedMessage]:
    """A phone spells all its stamps alike. Another phone's export may follow, from its line on encryption."""
    runs: list[list[StampedMessage]] = []
    for message in stamped:
        if not runs or _opens_an_export(message):
            runs.append([])
        runs[-1].append(message)
    styles = [next((one for one in run if one.sender), run[0]).style for run in runs]
    return [one for run, style in zip(runs, styles, strict=True) for one in run if one.style == style or one is run[0]]


def whole_messages(
    stamped: Sequence[StampedMessage], starts: Sequence[StampedMessage], days: Mapping[str, date]
) -> list[StampedMessage]:
    """Each with the stamped lines that are its own. `starts` are those that may start one."""
    real = set(_in_order([(datetime.combine(days[one.day], one.time), one) for one in starts if one.day in days]))
    groups: list[list[StampedMessage]] = []
    for message in stamped:
        # Under one of WhatsApp's own lines, a person's would be left out with it.
        if message.line in real or not groups or (message.sender and not groups[-1][0].sender and message.day in days):
            groups.append([])
        groups[-1].append(message)
    return [
        _message(first.line, first.written + "".join(one.written for one in rest)) if rest else first
        for first, *rest in groups
    ]


def _in_order(dated: Sequence[tuple[datetime, StampedMessage]]) -> Iterator[int]:
    """The lines at which a message really starts."""
    now, senders, said = datetime.min, set[str](), set[object]()
    for at, (moment, message) in enumerate(dated):
        following = dated[at + 1 : at + _LONGEST_PASTE]
        if _opens_an_export(message):
            now, is_real = datetime.min, True
        elif not message.sender:
            after = next((later for later, one in following if one.sender), moment)
            is_real = not senders or (max(now - moment, moment - after) <= _LATEST and _is_event(message, senders))
        elif moment < now:
            if len(following) == _LONGEST_PASTE - 1 and all(later < now for later, _ in following):
                now = moment  # no paste: the clock was wrong, or another chat starts
            is_real = now == moment or (now - moment <= _LATEST and message.opening not in said)
        elif not senders or message.is_iphones or moment - now <= _LATEST:
            is_real = True
        else:
            is_real = not _is_ahead(
                moment, message, [one for one in following if one[0] >= now and one[1].opening not in said], senders
            )
        if is_real:
            yield message.line
        if is_real and message.sender:
            now = max(now, moment)
            senders.add(message.sender)
            said.add(message.opening)


def _is_ahead(
    moment: datetime, message: StampedMessage, following: Sequence[tuple[datetime, StampedMessage]], senders: set[str]
) -> bool:
    """As "28/3/26, 10:00 - Entrega: 12 sillas" is, when the chat then goes on from where it was."""
    behind = [one for later, one in following if one.sender and later < moment - _LATEST]
    if not behind or len(behind) >= _FEWEST_TO_OUTVOTE:
        return bool(behind)
    writes_on = any(
        one.sender == message.sender and one.line > behind[0].line for later, one in following if later >= moment
    )
    return (
        message.sender not in senders
        and not writes_on
        and (len(behind) > 2 or any(one.sender in senders for one in behind))
    )


def _opens_an_export(message: StampedMessage) -> bool:
    return not message.sender and bool(_pattern("<chat.encryption>").search(message.text))


def _is_event(message: StampedMessage, senders: set[str]) -> bool:
    """Words that are not known for WhatsApp's are kept, as a person's."""
    first = message.text.partition("\n")[0]
    is_about_someone = first.startswith(("~", *senders)) and not re.search(r"\d", first)
    return is_about_someone or first.startswith(_MARK) or bool(_SENDER.match(first) or _pattern(_EVENT).search(first))


def _message(line: int, written: str) -> StampedMessage:
    stamp = _pattern(_STAMP).match(written)
    assert stamp
    half, said = stamp["half"] or "", written[stamp.end() :]
    clock = time(_hour(int(stamp["hour"]), half), int(stamp["minute"]), int(stamp["second"] or 0))
    spelling = re.sub(r"(?<!\d)\d\d?(?!\d)|\d", "9", stamp["day"])
    style = spelling, *map(bool, stamp.group("bracket", "comma", "second", "half"))
    event = StampedMessage(line, stamp["day"], clock, half, style, written, text=said)
    named, is_iphone = _SENDER.match(said), bool(stamp["bracket"])
    if not named or (not is_iphone and (_pattern(_CHANGE).search(named[1]) or _COLON_IN_QUOTES.fullmatch(said))):
        return event
    body = said[named.end() :].strip()
    files = tuple(found["iphone"] or found["android"] or "" for found in _pattern(_FILE).finditer(body))
    words = _pattern(_EDITED).sub("", _pattern(_FILE).sub("", body).translate(_UNSEEN)).strip()
    is_marked = is_iphone and body.startswith(_MARK) and not files
    shared = _SHARED.match(words)
    if (is_marked and (not shared or _pattern(_CHANGE).search(shared[0]))) or (
        not files and _pattern(_NOTICE).fullmatch(words)
    ):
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


def _pattern(template: str) -> re.Pattern[str]:
    return lexicon().regex(template)
