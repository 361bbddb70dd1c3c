"""The messages in a chat that WhatsApp exported, on Android or iPhone, in Spanish or English."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import time
from itertools import islice

from cotejar.files.limits import MAX_WHOLE_BYTES
from cotejar.files.source import Source

_MARK = "\u200e"  # invisible; an iPhone puts it before whatever it wrote itself
_UNSEEN = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202b\u202c\u2066\u2068\u2069\ufeff"))
_STAMP = re.compile(
    r"[\s\u200e\u200f\ufeff]*(?P<bracket>\[)?(?P<day>\d\d?[/.-]\d\d?[/.-](?:\d{4}|\d\d)|\d{4}[/-]\d\d?[/-]\d\d?(?=,)),?\s"
    r"(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)(?(bracket)(?:[:.](?P<second>[0-5]\d))?)"
    r"(?:\s?(?P<half>[AaPp]\.?\s?[Mm]\.?|de\sla\s(?:madrugada|mañana|tarde|noche)|del\smediodía))?"
    r"(?(bracket)\]|\s[-–])\s"
)
_SENDER = re.compile(r"([^:\"“«]{1,80}?):(?: |$)")
# Android writes what happens to a group as a line with no sender, but a new name or description may hold a colon.
_EVENT = re.compile(
    r" (?:changed|created|added|removed|pinned|cambió|cambiaste|creó|creaste|añadió|añadiste|eliminó|fijó) "
    r"|end-to-end|extremo a extremo"
)
_NOTICE = re.compile(
    r"(?:(?:this message was|you) deleted(?: this message| by admin.*)?|(?:se eliminó|eliminaste) este mensaje"
    r"|este mensaje fue eliminado"
    r"|missed (?:group )?(?:voice|video) call|(?:video)?llamada (?:de (?:voz|video) )?perdida"
    r"|(?:messages and calls are end-to-end|los mensajes y las llamadas están cifrados).*|null"
    r"|(?:waiting for this message|esperando (?:el|este) mensaje).*)\.?",
    re.IGNORECASE,
)
_EDITED = re.compile(r" ?<(?:this message was edited|se editó este mensaje)\.?>", re.IGNORECASE)
_MEDIA = r"(?:image|imagen|v[ií]deo|audio|sticker|GIF|document|documento|contact card|tarjeta de contacto)"
_FILE = re.compile(
    r"(?:^[^\n\u200e]{1,200} • \u200e?\d+\s(?:pages?|páginas?) )?"
    r"(?:\u200e?<(?:attached|adjunto): (?P<iphone>[^>\n]{1,255})>"
    r"|^\u200e?(?P<android>[^\n]{1,255}\.\w{2,5}) \((?:file attached|archivo adjunto)\)$"
    rf"|<(?:media|multimedia|archivo|video note|nota de video|{_MEDIA}) omit(?:ted|id[oa])>"
    rf"|(?:^|\u200e){_MEDIA} omit(?:ted|id[oa])$)",
    re.IGNORECASE | re.MULTILINE,
)
_TOP_LINES = 50


@dataclass(frozen=True, slots=True)
class Message:
    line: int
    day: str  # as it is written
    time: time
    half: str  # "PM", "p. m." or nothing, as it is written
    sender: str  # empty for what WhatsApp wrote itself
    text: str = field(repr=False)
    files: tuple[str, ...] = ()  # an empty name for each that the export left out


def chat_in(source: Source) -> Source | None:
    """The file itself if it is a chat, or the chat that it holds if it is an archive."""
    members = [one for one in source.members() if one.filename.lower().endswith(".txt") and "/._" not in one.filename]
    # A chat's own documents may be text too.
    likeliest = min(members, key=lambda one: "chat" not in one.filename.lower(), default=None)
    if likeliest:
        source = Source(source.name, io.BytesIO(source.unpack(likeliest)), source.named_encoding)
    elif source.members():
        return None
    top = [line for line in islice(source.lines(MAX_WHOLE_BYTES), _TOP_LINES) if line.strip()]
    stamped = [(at, stamp) for at, line in enumerate(top) if (stamp := _STAMP.match(line))]
    starts_it = bool(stamped) and stamped[0][0] <= (2 if len(stamped) > 1 else 0)
    is_talk = any(_SENDER.match(top[at], stamp.end()) or _EVENT.search(top[at]) for at, stamp in stamped)
    return source if starts_it and is_talk else None


def chat_messages(source: Source) -> Iterator[Message]:
    opening: tuple[int, re.Match[str]] | None = None
    lines: list[str] = []
    for number, line in enumerate(source.lines(), 1):
        if stamp := _STAMP.match(line):
            if opening:
                yield _message(*opening, "".join(lines))
            opening, lines = (number, stamp), []
        lines.append(line[stamp.end() if stamp else 0 :])
    if opening:
        yield _message(*opening, "".join(lines))


def _message(line: int, stamp: re.Match[str], said: str) -> Message:
    half = stamp["half"] or ""
    clock = time(_hour(int(stamp["hour"]), half), int(stamp["minute"]), int(stamp["second"] or 0))
    event = Message(line, stamp["day"], clock, half, "", said)
    named = _SENDER.match(said.partition("\n")[0])
    if not named or (not stamp["bracket"] and _EVENT.search(named[1])):
        return event
    said = said[named.end() :].strip()
    files = tuple(found["iphone"] or found["android"] or "" for found in _FILE.finditer(said))
    words = _EDITED.sub("", _FILE.sub("", said).translate(_UNSEEN)).strip()
    if not files and ((stamp["bracket"] and said.startswith(_MARK)) or _NOTICE.fullmatch(words)):
        return event
    # Android repeats a document's name under it.
    words = "\n".join(one.rstrip() for one in words.split("\n") if not (one and one in files))
    return replace(event, sender=" ".join(named[1].translate(_UNSEEN).lstrip("~").split()), text=words, files=files)


def _hour(hour: int, half: str) -> int:
    if not half or hour > 12:
        return hour
    is_late = half[0] in "Pp" or half.endswith(("tarde", "mediodía")) or (half.endswith("noche") and hour != 12)
    return hour % 12 + 12 * is_late
