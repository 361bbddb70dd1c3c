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
from itertools import accumulate, chain, combinations
from typing import Any, NamedTuple
from unicodedata import normalize

from cotejar.inputs.stream import KeyCounter
from cotejar.inputs.texts import identity_of, numbered, origin_of, row_identity
from cotejar.messages import tr
from cotejar.outcome import Kind, Outcome, Reason, Rejection
from cotejar.outputs import keys
from cotejar.outputs.keys import Dating, KeyIndex, Known, Taken, Trace, words_digest
from cotejar.text.message import Origin, Text

MAYBE_SAME_TEXT = Kind(
    "maybe_same_text",
    Reason.DUPLICATE,
    tr("this may be the same message as {other!j}"),
    tr(". If it is another, type yes under _let_in and run the command again with --append"),
    final=True,
)

_BLANK = words_digest("")
# Of a row's cells, so many may be new notes.
_MOST_CELLS = 40
_MOST_CLOCK_SHIFT = 14 * 60


class Sameness(IntEnum):
    """In order of precedence, among the texts that one is compared with."""

    NEW = 0
    UNSURE = 1
    SAME = 2


class Judged(NamedTuple):
    text: Text  # with the identity that its rows have or are to have
    verdict: Sameness
    other: Known | None


class _Seen:
    def __init__(self, text: Text) -> None:
        self.text, self.origin = text, text.origin or Origin()
        self.words, self.trace = words_digest(text.text), Trace.of(text)


def duplicate(text: Text, other: str) -> Outcome[Any]:
    """Under an identity of its own, so that its reject doesn't pass for one of the other text."""
    rejection = Rejection.of([MAYBE_SAME_TEXT.at(other=other)])
    return Outcome(replace(text, identity=_held_identity(text)), rejections=(rejection,))


def is_another(text: Text, other: Known) -> bool:
    """Whether the row that has its identity is not its own."""
    return _compare(_Seen(text), other._replace(in_run=False), by_identity=True)[0] is not Sameness.SAME


class Judge:
    """Is shown the texts of one run, in order, and looks up those that each may be."""

    def __init__(self, output: KeyIndex | None = None, *, are_distinct: bool = False) -> None:
        """Texts that `are_distinct` have been judged against each other before."""
        self._known, self._are_distinct = output or KeyIndex(), are_distinct
        self._occurrences = KeyCounter()
        self._file: str | None = None
        # By identity, the `key_pattern` of each new text, until its rows take it. It is too dear to make twice.
        self.patterns: dict[str | None, str] = {}

    def has_had(self, identity: object) -> bool:
        return bool((known := self._known.find(identity)) and known.in_run)

    def written_at(self, identity: str) -> datetime | None:
        known = self._known.find(identity)
        return known.trace.moment if known and known.trace and known.trace.day >= 0 else None

    def identified(self, text: Text) -> Text:
        """For a text that came from no file. They must be shown in the order of their input."""
        identity = text.identity
        if identity is None:
            facts = (text.text.split(), str(text.reference_date), row_identity(text.kept))
            identity = numbered(identity_of("text", *facts), self._occurrences)
        elif not keys.IDENTITY.fullmatch(identity):
            identity = identity_of("given", identity)
        elif text.origin:
            return text
        return replace(text, identity=identity, origin=text.origin or origin_of(text.kept, has_id=bool(text.identity)))

    def judged(self, texts: Iterable[Text]) -> Iterator[Judged]:
        """A text that is `UNSURE` has an identity to be saved under, should a person let it in."""
        before = None
        for one, after in _with_next(map(_Seen, map(self.identified, texts))):
            if self._file not in (None, one.origin.file):
                self._known.release_all()
                before = None
            self._file = one.origin.file
            yield (before := self._judge(one, before, after if after and after.origin.file == self._file else None))

    def _judge(self, one: _Seen, before: Judged | None, after: _Seen | None) -> Judged:
        """`before` and `after` are its neighbours in its file."""
        nearest = None
        for other, by_identity in self._others(one):
            if other.in_run and self._are_distinct:
                continue
            verdict, needs_company = _compare(one, other, by_identity)
            if verdict is Sameness.SAME and (not needs_company or self._is_in_company(one, other, before, after)):
                self._known.take(other.identity, Taken.BY_IDENTITY if by_identity else Taken.BY_WORDS, is_same=True)
                return Judged(_under(other.identity, one.text), verdict, other)
            # What was only rejected can't be doubled.
            if verdict is not Sameness.NEW and other.is_saved and one.words != _BLANK:
                nearest = nearest or other
        text = _under(self._free_identity(one), one.text)
        if nearest := nearest or self._beginning(one) or self._read_otherwise(one):
            self._known.take(nearest.identity, Taken.BY_WORDS, is_same=False)
            return Judged(text, Sameness.UNSURE, nearest)
        pattern = self.patterns[text.identity] = keys.key_pattern(text.identity, one.words, one.trace)
        self._known.add(keys.THIS_RUN, pattern, None, text.id)
        return Judged(text, Sameness.NEW, None)

    def _others(self, one: _Seen) -> Iterator[tuple[Known, bool]]:
        """Those with its identity, and then those with its words."""
        known, trace = self._known, one.trace
        for identity in (one.text.identity, one.origin.row_identity):
            if identity and (found := known.find(identity)) and found.taken != Taken.BY_WORDS:
                both = filter(None, (known.find(_second_identity(one, identity)), found))
                yield from ((other, True) for other in sorted(both, key=lambda other: other.id != one.text.id))
        if one.words == _BLANK or not (any_day := known.with_words(one.words)):
            return
        days = (trace.day, *_swapped(trace), trace.day - 1, trace.day + 1, -1) if trace.day >= 0 else ()
        near = known.with_words(one.words, trace.day, trace.sender)
        near += [other for day in days for other in known.with_words(one.words, day)] if days else any_day
        yield from ((other, False) for other in near if not other.trace or other.trace.words == trace.words)

    def _is_in_company(self, one: _Seen, other: Known, before: Judged | None, after: _Seen | None) -> bool:
        """Whether its file looks like one that was read before, which bare words can't show by themselves."""
        known = self._known
        if known.find(_held_identity(one.text)):
            return False
        # Neighbours that were saved from this very file don't show that it repeats another.
        is_from_here = other.id.rpartition(":")[0] == one.text.id.rpartition(":")[0]
        if before and before.other and (is_from_here or before.text.id != before.other.id):
            return True
        if after:
            like = filter(None, (known.find(after.text.identity), *known.with_words(after.words)))
            saved = next((like_it for like_it in like if like_it.identity != other.identity), None)
            if saved and (is_from_here or after.text.id != saved.id):
                return True
        if other.in_run:
            return False
        if other.id == one.text.id:  # the file has grown, unless its next row has been written over
            return not (after and known.with_id(after.text.id))
        return not (before or after) and (one.trace.dating != Dating.REFERENCE or other.trace is not None)

    def _beginning(self, one: _Seen) -> Known | None:
        """Its first lines, saved from an export of a chat that ended while their sender was still writing."""
        origin, trace = one.origin, one.trace
        if origin.has_id or trace.dating != Dating.MINUTE:
            return None
        lines = one.text.text.split("\n", keys.MOST_COMPARED)[:-1]
        for start in accumulate(lines, lambda before, line: f"{before} {line}"):
            for other in self._known.with_words(words_digest(start), trace.day):
                is_rival = other.is_saved and not (other.in_run and self._are_distinct)
                if is_rival and other.trace and _compare_origins(trace, other.trace, origin)[0] is not Sameness.NEW:
                    return other
        return None

    def _read_otherwise(self, one: _Seen) -> Known | None:
        """The row that version 0.1 saved under its `_id`, until another text has been saved under that."""
        if not one.origin.may_have_changed or one.words == _BLANK:
            return None
        saved = [other for other in self._known.with_id(one.text.id) if other.is_saved]
        return saved[0] if saved and not any(other.trace for other in saved) else None

    def _free_identity(self, one: _Seen) -> str:
        identity, origin = str(one.text.identity), one.origin
        if origin.is_mail and origin.row_identity and self._known.find(identity):
            identity = origin.row_identity
        while self._known.find(identity):
            identity = _second_identity(one, identity)
        return identity


def _under(identity: str, text: Text) -> Text:
    return text if identity == text.identity else replace(text, identity=identity)


def _compare(one: _Seen, other: Known, by_identity: bool) -> tuple[Sameness, bool]:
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
    if by_identity and (new.has_id or one.words == _BLANK):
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


def _has_other_words(one: _Seen, other: Known) -> bool:
    """A text that was not fetched has none to compare. An accent may be a character of its own, or not."""
    if one.words == other.words or _BLANK in (one.words, other.words):
        return False
    return all(words_digest(normalize(form, one.text.text)) != other.words for form in ("NFC", "NFD"))


def _compare_origins(new: Trace, old: Trace, origin: Origin) -> tuple[Sameness, bool]:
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


def _swapped(trace: Trace) -> Iterator[int]:
    """Its day, if 05/04 was read the other way round."""
    when = trace.moment
    with suppress(ValueError):
        yield keys.minute_of(when.replace(day=when.month, month=when.day)) // keys.MINUTES_A_DAY


def _second_identity(one: _Seen, identity: str) -> str:
    """For a text whose own identity another has."""
    return identity_of(identity, one.words, one.trace.minute)


def _held_identity(text: Text) -> str:
    return identity_of("held", text.id, text.text.split(), str(text.reference_date))
