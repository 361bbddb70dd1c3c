"""Which text is which: the one rule for the command, Python, MCP, the page and its downloads.

A text is one that is there already if it has the same words, and the same id or else the same day, sender and other
cells. It is new if nothing there has its id or its words, or if what has its words has another id, day or sender, or
stands for another text of the same file. Any other text is held among the rejects as a `duplicate`, until a person
lets it in.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from enum import IntEnum
from itertools import accumulate, chain, combinations, count
from typing import Any, NamedTuple
from unicodedata import normalize

from cotejar.inputs.texts import KeyCounter, identity_of, origin_of, row_identity
from cotejar.messages import tr
from cotejar.outcome import Kind, Outcome, Reason, Rejection
from cotejar.outputs.index import OutputIndex, Scratch
from cotejar.outputs.keys import BLANK, IDENTITY, MINUTES_A_DAY, Dating, Key, KeyTrace, minute_of, words
from cotejar.outputs.layout import RECORDS
from cotejar.text.message import Origin, Text

MAYBE_SAME_TEXT = Kind(
    "maybe_same_text",
    Reason.DUPLICATE,
    tr("this may be the same message as {other!j}"),
    tr(". If it is another, type yes under _let_in and run the command again with --append"),
    final=True,
)

# Of the texts with the same words, so many are compared, and of a row's cells, so many may be new notes.
_MOST_COMPARED = 20
_MOST_CELLS = 40
_MOST_CLOCK_SHIFT = 14 * 60
_KNOWN = "rowid, identity, words, trace, id, is_saved, in_run"


class Sameness(IntEnum):
    """In order of precedence, among the texts that one is compared with."""

    NEW = 0
    UNSURE = 1
    SAME = 2


class _Taken(IntEnum):
    """Whether a text of the file that is being read has been matched with it."""

    NO = 0
    BY_IDENTITY = 1
    BY_WORDS = 2


class KnownText(NamedTuple):
    """A text that the output holds, or that came earlier in the run."""

    number: int
    identity: str
    words: str
    trace: KeyTrace | None
    id: str
    is_saved: bool
    in_run: bool


class Judged(NamedTuple):
    text: Text  # with the identity that its rows have or are to have
    verdict: Sameness
    other: KnownText | None


class _Seen(NamedTuple):
    text: Text
    words: str
    trace: KeyTrace
    origin: Origin

    @classmethod
    def of(cls, text: Text) -> "_Seen":
        return cls(text, words(text), KeyTrace.of(text), text.origin or Origin())


def duplicate(text: Text, other: str) -> Outcome[Any]:
    """Under an identity of its own, so that its reject doesn't pass for one of the other text."""
    rejection = Rejection.of([MAYBE_SAME_TEXT.at(other=other)])
    return Outcome(replace(text, identity=_held_identity(text)), rejections=(rejection,))


def attachments_of(text: Text) -> Text:
    """As a text of their own, for a message that was saved without them. They follow its own words."""
    start = text.parts[0].start
    return replace(
        text,
        text=text.text[start:],
        identity=identity_of(text.identity, "attachments"),
        parts=tuple(replace(one, start=one.start - start, end=one.end - start) for one in text.parts),
        doubts=tuple(replace(one, start=one.start - start, end=one.end - start) for one in text.doubts),
    )


def is_another(text: Text, key: Key) -> bool:
    """Whether the row that has its identity is not its own."""
    other = KnownText(0, key.identity, key.words, key.trace, "", is_saved=True, in_run=False)
    return _compare(_Seen.of(text), other, by_identity=True)[0] is not Sameness.SAME


class Judge:
    """Is shown the texts of one run, in order, and looks up in the output those that each may be."""

    def __init__(self, output: OutputIndex | None = None, *, are_distinct: bool = False) -> None:
        """Texts that `are_distinct` have been judged against each other before."""
        self._output, self._are_distinct = output, are_distinct
        self._numbers = count(1 << 40)  # after any row of the output
        self._occurrences = KeyCounter()
        self._file: str | None = None
        self._run = Scratch(
            "CREATE TABLE texts (identity UNIQUE, words, trace, id, is_saved, in_run, taken, day, sender)",
            "CREATE INDEX by_words ON texts (words, taken, day, sender)",
            "CREATE INDEX by_id ON texts (id) WHERE in_run = 0",
            "CREATE INDEX in_file ON texts (taken) WHERE taken > 0",
            "CREATE TABLE held (identity PRIMARY KEY)",
            "CREATE TABLE fetched (name, value, PRIMARY KEY (name, value)) WITHOUT ROWID",
        )

    def has_had(self, identity: object) -> bool:
        return bool(self._run("SELECT 1 FROM texts WHERE identity = ? AND in_run", identity))

    def written_at(self, identity: str) -> datetime | None:
        traces = (other.trace for other in self._select("identity = ?", identity))
        return next((trace.moment for trace in traces if trace and trace.day >= 0), None)

    def identified(self, text: Text) -> Text:
        """For a text that came from no file. They must be shown in the order of their input."""
        identity = text.identity
        if identity is None:
            facts = (text.text.split(), str(text.reference_date), row_identity(text.kept))
            identity = self._occurrences.numbered(identity_of("text", *facts))
        elif not IDENTITY.fullmatch(identity):
            identity = identity_of("given", identity)
        elif text.origin:
            return text
        return replace(text, identity=identity, origin=text.origin or origin_of(text.kept, has_id=bool(text.identity)))

    def judged(self, texts: Iterable[Text]) -> Iterator[Judged]:
        """A text that is `UNSURE` has an identity to be saved under, should a person let it in."""
        before = None
        for one, after in _with_next(map(_Seen.of, map(self.identified, texts))):
            if one.origin.file != self._file:
                self._file, before = one.origin.file, None
                self._run("UPDATE texts SET taken = 0 WHERE taken > 0")
            yield (before := self._judge(one, before, after if after and after.origin.file == self._file else None))

    def close(self) -> None:
        self._run.close()

    def _judge(self, one: _Seen, before: Judged | None, after: _Seen | None) -> Judged:
        """`before` and `after` are its neighbours in its file."""
        verdict, nearest = Sameness.NEW, None
        for other, by_identity in self._others(one):
            if other.in_run and self._are_distinct:
                continue
            found, needs_company = _compare(one, other, by_identity)
            if found is Sameness.SAME and needs_company and not self._is_in_company(one, other, before, after):
                found = Sameness.UNSURE
            # What was only rejected can't be doubled.
            if found > verdict and (found is Sameness.SAME or (other.is_saved and one.words != BLANK)):
                verdict, nearest = found, other
            if verdict is Sameness.SAME:
                taken = _Taken.BY_IDENTITY if by_identity else _Taken.BY_WORDS
                self._run("UPDATE texts SET taken = ?, in_run = 1 WHERE rowid = ?", int(taken), other.number)
                return Judged(replace(one.text, identity=other.identity), verdict, other)
        if not nearest and (nearest := self._beginning(one) or self._read_otherwise(one)):
            verdict = Sameness.UNSURE
        identity = self._free_identity(one)
        if nearest:
            self._run("UPDATE texts SET taken = ? WHERE rowid = ? AND NOT taken", int(_Taken.BY_WORDS), nearest.number)
        else:
            self._put(KnownText(next(self._numbers), identity, one.words, one.trace, one.text.id, True, in_run=True))
        text = one.text if identity == one.text.identity else replace(one.text, identity=identity)
        return Judged(text, verdict, nearest)

    def _is_in_company(self, one: _Seen, other: KnownText, before: Judged | None, after: _Seen | None) -> bool:
        """Whether its file looks like one that was read before, which bare words can't show by themselves."""
        self._fetch("identity", held := _held_identity(one.text))
        if self._run("SELECT 1 FROM held WHERE identity = ?", held):
            return False
        known = [(before.text.id, before.other.id)] if before and before.other else []
        known += [(after.text.id, id) for id in self._rows_like(after, other)] if after else []
        # Neighbours that were saved from this very file don't show that it repeats another.
        is_from_here = other.id.rpartition(":")[0] == one.text.id.rpartition(":")[0]
        if any(is_from_here or own != saved for own, saved in known):
            return True
        if other.in_run:
            return False
        if other.id == one.text.id:  # the file has grown, unless its next row has been written over
            return not (after and self._select("id = ? AND in_run = 0", after.text.id))
        return not (before or after) and (one.trace.dating != Dating.REFERENCE or other.trace is not None)

    def _others(self, one: _Seen) -> Iterator[tuple[KnownText, bool]]:
        """Those with its identity, and then those with its words."""
        for identity in filter(None, (one.text.identity, one.origin.row_identity)):
            if found := self._select("identity = ? AND taken != ?", identity, int(_Taken.BY_WORDS)):
                second = self._select("identity = ?", _second_identity(one, identity))
                yield from ((other, True) for other in sorted(second + found, key=lambda row: row.id != one.text.id))
        free, trace = "words = ? AND taken = 0", one.trace
        if one.words == BLANK or not self._select(free, one.words, most=1):
            return
        near = self._select(f"{free} AND day = ? AND sender = ?", one.words, trace.day, trace.sender)
        if trace.day < 0:
            near += self._select(free, one.words)
        for day in (trace.day, *_swapped(trace), trace.day - 1, trace.day + 1, -1) if trace.day >= 0 else ():
            near += self._select(f"{free} AND day = ?", one.words, day)
        yield from ((other, False) for other in near if not other.trace or other.trace.words == trace.words)

    def _beginning(self, one: _Seen) -> KnownText | None:
        """Its first lines, saved from an export of a chat that ended while their sender was still writing."""
        origin, trace = one.origin, one.trace
        if origin.has_id or trace.dating != Dating.MINUTE:
            return None
        lines = one.text.text.split("\n", _MOST_COMPARED)[:-1]
        for start in accumulate(lines, lambda before, line: f"{before} {line}"):
            for other in self._select("words = ? AND taken = 0 AND day = ?", words(Text("", start)), trace.day):
                is_rival = other.is_saved and not (other.in_run and self._are_distinct)
                if is_rival and other.trace and _compare_origins(trace, other.trace, origin)[0] is not Sameness.NEW:
                    return other
        return None

    def _read_otherwise(self, one: _Seen) -> KnownText | None:
        """The row that version 0.1 saved under its `_id`, until another text has been saved under that."""
        if not one.origin.may_have_changed or one.words == BLANK:
            return None
        saved = self._select("id = ? AND in_run = 0 AND is_saved", one.text.id)
        return saved[0] if saved and not any(other.trace for other in saved) else None

    def _rows_like(self, one: _Seen, besides: KnownText) -> list[str]:
        self._fetch("identity", one.text.identity)
        self._fetch("words", one.words)
        query = "SELECT id FROM texts WHERE (identity = ? OR (words = ? AND taken = 0)) AND rowid != ? LIMIT 1"
        return [id for (id,) in self._run(query, one.text.identity, one.words, besides.number)]

    def _free_identity(self, one: _Seen) -> str:
        identity, origin = str(one.text.identity), one.origin
        if origin.is_mail and origin.row_identity and self._select("identity = ?", identity):
            identity = origin.row_identity
        while self._select("identity = ?", identity):
            identity = _second_identity(one, identity)
        return identity

    def _select(self, condition: str, *values: object, most: int = _MOST_COMPARED) -> list[KnownText]:
        """The condition starts with the column that narrows it down."""
        self._fetch(condition.partition(" ")[0], values[0])
        rows = self._run(f"SELECT {_KNOWN} FROM texts WHERE {condition} LIMIT {most}", *values)
        return [KnownText(*row)._replace(trace=row[3] and KeyTrace.read(row[3])) for row in rows]

    def _fetch(self, column: str, value: object) -> None:
        """The output's texts that have that value, once. Records come before rejects."""
        is_fetched = "SELECT 1 FROM fetched WHERE name = ? AND value = ?"
        if not (self._output and self._output.has_keys) or self._run(is_fetched, column, value):
            return
        number = None
        for number, side, cell, id in self._output.sharing(column, value):
            if (key := Key.of(cell)).is_held:
                self._run("INSERT OR IGNORE INTO held VALUES (?)", key.identity)
            else:
                self._put(KnownText(number, key.identity, key.words, key.trace, id, side == RECORDS, in_run=False))
        if number:
            self._run("INSERT OR IGNORE INTO fetched VALUES (?, ?)", column, value)

    def _put(self, one: KnownText) -> None:
        written, day, sender = (str(one.trace), one.trace.day, one.trace.sender) if one.trace else (None, -1, 0)
        self._run(
            f"INSERT OR IGNORE INTO texts ({_KNOWN}, taken, day, sender) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(*one[:3], written, one.id, one.is_saved, one.in_run, one.in_run, day, sender),
        )


def _compare(one: _Seen, other: KnownText, by_identity: bool) -> tuple[Sameness, bool]:
    """Also whether `SAME` holds only among other texts that are known."""
    new, old, origin = one.trace, other.trace, one.origin
    if by_identity and origin.is_mail and old and min(new.day, old.day) >= 0 and new.minute != old.minute:
        # Scanners and web forms repeat a Message-ID. A copy of one mail may be dated in another time zone.
        apart = abs(new.minute - old.minute)
        may_be_a_copy = one.words == other.words and apart <= _MOST_CLOCK_SHIFT and apart % 30 == 0
        return Sameness.UNSURE if may_be_a_copy else Sameness.NEW, False
    if by_identity and _has_other_words(one, other):
        # Attachments that are read one time and not the other change a mail's words.
        both_lack = origin.lacks_attachments and old and old.lacks_attachments
        is_explained = (origin.lacks_attachments and not both_lack) or (one.text.parts and not other.in_run)
        is_same = is_explained or (origin.is_mail and not other.is_saved)
        return Sameness.SAME if is_same else Sameness.UNSURE, False
    if by_identity and (new.has_id or one.words == BLANK):
        is_other_day = old and min(new.day, old.day) >= 0 and old.day not in (new.day, *_swapped(new))
        return Sameness.UNSURE if is_other_day and not origin.is_mail else Sameness.SAME, False
    if not old:
        # Version 0.1 kept nothing but the identity and the words.
        if by_identity:
            return Sameness.SAME, new.day < 0
        both_have_ids = origin.is_mail or (new.has_id and ":" not in other.id)
        return Sameness.NEW if both_have_ids else Sameness.UNSURE, False
    if new.dating == old.dating == Dating.REFERENCE and new.minute != old.minute:
        # A file that is read again on another day may have been written anew, or not.
        return Sameness.UNSURE if origin.file and new.file == old.file else Sameness.NEW, False
    if by_identity:
        return Sameness.SAME, new.day < 0
    return _compare_origins(new, old, origin)


def _has_other_words(one: _Seen, other: KnownText) -> bool:
    """A text that was not fetched has none to compare. An accent may be a character of its own, or not."""
    if one.words == other.words or BLANK in (one.words, other.words):
        return False
    return all(words(Text("", normalize(form, one.text.text))) != other.words for form in ("NFC", "NFD"))


def _compare_origins(new: KeyTrace, old: KeyTrace, origin: Origin) -> tuple[Sameness, bool]:
    """Of two texts with the same words and different identities."""
    cells, total = origin.cells[:_MOST_CELLS], sum(origin.cells)
    notes = chain([0], cells, map(sum, combinations(cells, 2)))
    same_cells = any(old.has_cells(total - note) for note in notes)
    # The same row may come with another of its columns for its id.
    if new.has_id and old.has_id and not (origin.row_identity and old.has_cells(total)):
        return Sameness.NEW, False
    are_timed, apart = new.dating == old.dating == Dating.MINUTE, abs(new.minute - old.minute)
    is_shifted = are_timed and 0 < apart <= _MOST_CLOCK_SHIFT and (apart % 30 == 0 or apart == 1)
    other_day = min(new.day, old.day) >= 0 and new.day != old.day
    if not is_shifted and (other_day or (are_timed and apart)):
        return Sameness.UNSURE if other_day and old.day in _swapped(new) else Sameness.NEW, False
    if new.sender and old.sender and new.sender != old.sender:
        # Only the very same minute suggests that a contact has been renamed.
        if new.is_phone == old.is_phone and (new.is_phone or not are_timed or apart):
            return Sameness.NEW, False
        same_cells = same_cells and are_timed and new.is_phone != old.is_phone
    is_undated = min(new.day, old.day) < 0
    if is_undated and new.has_id and not origin.row_identity:
        return Sameness.UNSURE, False  # an id that no column gave can't have been in the earlier text's row
    return Sameness.SAME if same_cells else Sameness.UNSURE, is_shifted or is_undated


def _with_next(texts: Iterable[_Seen]) -> Iterator[tuple[_Seen, _Seen | None]]:
    """An input that fails still gives the last text that it had."""
    last = None
    try:
        for text in texts:
            if last:
                yield last, text
            last = text
    except Exception:
        if last:
            yield last, None
        raise
    if last:
        yield last, None


def _swapped(trace: KeyTrace) -> Iterator[int]:
    """Its day, if 05/04 was read the other way round."""
    with suppress(ValueError):
        yield minute_of(trace.moment.replace(day=trace.moment.month, month=trace.moment.day)) // MINUTES_A_DAY


def _second_identity(one: _Seen, identity: str) -> str:
    """For a text whose own identity another has."""
    return identity_of(identity, one.words, one.trace.minute)


def _held_identity(text: Text) -> str:
    return identity_of("held", text.id, text.text.split(), str(text.reference_date))
