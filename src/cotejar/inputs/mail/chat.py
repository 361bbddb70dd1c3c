"""A WhatsApp chat as a table, in which what one person wrote in one go is one text."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import accumulate, pairwise

from cotejar.errors import InputError
from cotejar.inputs.dates import order_shown_by, parse_date
from cotejar.inputs.mail.attachments import Unpacker
from cotejar.inputs.mail.message import Attachment
from cotejar.inputs.mail.whatsapp import StampedMessage, chat_in, in_own_style, stamped_lines, whole_messages
from cotejar.inputs.stream import InputFile, KeyCounter
from cotejar.inputs.table import Content, InputRow, ReadOptions, Table, Warn, first_names
from cotejar.inputs.texts import identity_of, matching, name_key, numbered
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.text.folding import Folded
from cotejar.text.message import DateOrder

_BURST_GAP = timedelta(minutes=5)
_COLUMNS = ("sender", "date", "text", "attachments")
_JUDGED_MESSAGES = 200

Burst = list[tuple[datetime, StampedMessage]]


def read_chat(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    if not (chat := chat_in(source)):
        message = tr("{name} is not a chat that WhatsApp exported, whose lines start like '25/1/24, 9:05 - Ana:'.")
        raise InputError(message.format(name=source.name))
    stamped = list(stamped_lines(chat))
    starts = in_own_style(stamped)
    spoken = [message for message in starts if message.sender] or starts
    written = dict.fromkeys(message.day for message in spoken)
    order = order_shown_by(written) or options.date_order or _likely_order(chat.name, spoken, warn)
    days = {day: parse_date(day, order, tr("A date in {name}", name=source.name)) for day in written}
    for day in {message.day for message in stamped} - days.keys():
        with suppress(InputError):  # a person may type anything
            days[day] = parse_date(day, order, "")
    messages = whole_messages(stamped, starts, days)
    _tell_of_the_rest(source, stamped, messages, warn)
    rows = _Rows(source, options, warn)
    aliases, asked = lexicon().table("files.mail_columns"), options.text_column or "text"
    columns = _COLUMNS, (*matching(aliases.get(name_key(asked), asked), _COLUMNS), "text")[0], ("text",)
    how = tr("WhatsApp chat") + f", {chat.encoding}"
    bursts = rows.of(messages, days, _saved_by_stamp(stamped, days, options.known))
    return Table(source.name, how, *columns, bursts, None, "date", aliases, leaves_blank=True, unread=rows.unread)


def _likely_order(name: str, messages: Sequence[StampedMessage], warn: Warn) -> DateOrder | None:
    """For a chat with no day past the 12th. None where nothing tells, which a date that could be either refuses."""
    days = list(dict.fromkeys(message.day for message in messages))
    orders: tuple[DateOrder, ...] = ("dmy", "mdy")
    try:
        read = {order: [parse_date(day, order, "") for day in days] for order in orders}
    except InputError:
        return None
    rising = [order for order in orders if all(before <= after for before, after in pairwise(read[order]))]
    if len(rising) == 1 or read["dmy"] == read["mdy"]:
        return (*rising, None)[0]
    top = messages[:_JUDGED_MESSAGES]
    language = Folded(" ".join(message.text[:200] for message in top)).language
    puts_day_first = len(top[0].half.split()) > 1 or (
        language and lexicon(language).words("chat.date_order") == {"dmy"}
    )
    # The United States are alone in writing 3/2/26 and PM. Elsewhere the day comes first, mostly with a zero.
    is_bare = all(re.fullmatch(r"[1-9]\d?/[1-9]\d?/\d\d", day) for day in days)
    order: DateOrder
    if top[0].half in ("AM", "PM"):
        if not is_bare:
            return None
        order = "mdy"
    elif puts_day_first or not is_bare:
        order = "dmy"
    else:
        return None
    message = tr(
        "{name}: no date shows whether the day or the month is first."
        " By its language and clock, {written} is taken for {day}. If it is not, pass --date-order."
    )
    warn(message.format(name=name, written=days[0], day=read[order][0]))
    return order


def _tell_of_the_rest(
    source: InputFile, stamped: Sequence[StampedMessage], messages: Sequence[StampedMessage], warn: Warn
) -> None:
    """Counts and places whatever starts with a stamp and is not read as a message."""
    files = {member.filename.rpartition("/")[2] for member in source.members()}
    lines = {
        tr(
            "{name}: {count} message(s) with a picture, voice note or file that is not in this export"
            " and is not read, at line {lines}."
        ): [one.line for one in messages if not files.issuperset(one.files)],
        tr("{name}: {count} notice(s) by WhatsApp itself left out, at line {lines}."): [
            one.line for one in messages if not one.sender
        ],
        tr("{name}: {count} dated line(s) taken as typed or pasted into the message above, at line {lines}."): sorted(
            {one.line for one in stamped} - {one.line for one in messages}
        ),
    }
    for message, numbers in lines.items():
        if numbers:
            warn(message.format(name=source.name, count=len(numbers), lines=first_names(numbers)))


def _bursts(messages: Iterable[StampedMessage], days: dict[str, date]) -> Iterator[Burst]:
    burst: Burst = []
    for message in messages:
        if message.sender:
            moment = datetime.combine(days[message.day], message.time)
            if burst:
                before, last = burst[-1]
                if last.sender != message.sender or before.date() != moment.date() or abs(moment - before) > _BURST_GAP:
                    yield burst
                    burst = []
            burst.append((moment, message))
    if burst:
        yield burst


def _identities(burst: Burst, seen: KeyCounter) -> list[str]:
    """Of its first message, of its first two, and so on."""
    moment, first = burst[0]
    start = numbered(identity_of("chat", name_key(first.sender), f"{moment:%F %R}", first.text.split()), seen)
    return list(accumulate((message.text.split() for _, message in burst[1:]), identity_of, initial=start))


def _saved_by_stamp(stamped: Sequence[StampedMessage], days: dict[str, date], known: Container[str]) -> dict[int, str]:
    """The known identity of each line, in outputs of version 0.1: it joined plain messages, one for every stamp."""
    seen, saved = KeyCounter(), dict[int, str]()
    for burst in _bursts((one for one in stamped if one.is_plain and one.day in days), days) if known != () else ():
        for size, identity in reversed(list(enumerate(_identities(burst, seen), 1))):
            if identity in known:
                saved |= {message.line: identity for _, message in burst[:size]}
                break
    return saved


class _Rows:
    def __init__(self, source: InputFile, options: ReadOptions, warn: Warn) -> None:
        self._source, self._options, self._warn = source, options, warn
        self._members = {member.filename.rpartition("/")[2]: member for member in source.members()}
        self.unread = list[str]()

    def of(
        self, messages: Sequence[StampedMessage], days: dict[str, date], saved: dict[int, str]
    ) -> Iterator[InputRow]:
        seen, known = KeyCounter(), self._options.known
        for burst in _bursts(messages, days):
            # An export may end in mid-burst. The next one then adds only the rest, or an order would count twice.
            so_far = _identities(burst, seen)
            ends = [at for at in range(1, len(burst)) if so_far[at - 1] in known]
            for start, end in pairwise([0, *ends, len(burst)]):
                piece, identity = burst[start:end], so_far[end - 1]
                if identity not in known:
                    rest = [(moment, message) for moment, message in piece if message.line not in saved]
                    piece, identity = (rest, identity) if rest else (piece, saved[piece[-1][1].line])
                is_known = self._options.can_skip(identity)
                if (end == len(burst) or not is_known) and (row := self._row(piece, is_known)):
                    yield replace(row, identity=identity)

    def _row(self, burst: Burst, is_known: bool) -> InputRow | None:
        moment, first = burst[0]
        where = f"{self._source.name}:{first.line}"
        content = Content.of("\n".join(message.text for _, message in burst if message.text))
        names = [name for _, message in burst for name in message.files]
        here = [name for name in names if name in self._members]
        reads_files = bool(here) and self._options.attachments
        if reads_files and not is_known:
            content = Unpacker(where, self._warn).content(self._pieces(content.text, here))
        elif not is_known:
            for name in here:
                self.unread.append(f"{name} ({where})")
        if not (content.text or reads_files):
            return None
        content = Content() if is_known else content
        values = first.sender, moment.isoformat(), content.text, ", ".join(filter(None, names))
        return InputRow(first.line, dict(zip(_COLUMNS, values, strict=True)), content=content)

    def _pieces(self, text: str, names: Iterable[str]) -> Iterator[str | Attachment]:
        yield text
        for name in names:
            try:
                yield Attachment(name, self._source.unpack(self._members[name]), is_inline=True)
            except InputError as error:
                self._warn(str(error))
