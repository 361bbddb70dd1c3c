"""Adding a run's rows to an output as it stands when it is written, and the texts that are left out or held back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from cotejar.inputs.stream import Spool
from cotejar.inputs.texts import identity_of
from cotejar.outputs.duplicates import duplicate, is_another
from cotejar.outputs.index import OutputIndex
from cotejar.outputs.keys import Key, stem
from cotejar.outputs.layout import RECORDS, REJECTS, SIDES, RunRows, TextRows
from cotejar.outputs.tables.base import Editor, Edits, Place
from cotejar.outputs.tables.cells import ID, KEY, Row
from cotejar.text.message import Text

Old = Sequence[tuple[str, Place | None]]


@dataclass(frozen=True, slots=True)
class Repeats:
    """What is done about texts that are, or may be, there already."""

    # Is given the `_id` of each that is left out, and that of its row.
    on_already_there: Callable[[str, str], None] | None = None
    # Save those that would be held as duplicates.
    let_in: bool = False
    # The texts have been judged against each other before.
    are_distinct: bool = False


class Merge:
    """Fills `new` with the rows to add to each table, and the index with the changes to its rows."""

    def __init__(
        self, index: OutputIndex, entries: RunRows, repeats: Repeats, new_spool: Callable[[], Spool[Any]]
    ) -> None:
        self._index, self._entries, self._repeats = index, entries, repeats
        self.new: list[Spool[Row]] = [new_spool() for _ in SIDES]
        self.already_there = 0
        # Each with the `_id` of the row that it may repeat.
        self.doubted: Spool[tuple[Text, str]] = new_spool()
        self._undecided: Spool[TextRows] = new_spool()

    def found_there(self, text: Text, other: str) -> None:
        self.already_there += 1
        if self._repeats.on_already_there:
            self._repeats.on_already_there(text.id, other or text.id)

    def is_let_in(self, text: Text) -> bool:
        return self._repeats.let_in or any(is_let_in for _, is_let_in in self._index.waiting(text))

    def holds_back(self, text: Text, other: str) -> bool:
        """Unless a person has let it in."""
        if self.is_let_in(text):
            return False
        self.doubted.add((text, other))
        return True

    def take_all(self) -> None:
        """Rows with no key go first to the texts that have their `_id`, and only then to those that look like them."""
        rest: Iterable[TextRows] = self._entries
        if self._index.has_keyless():
            rest = self._undecided
            for entry in self._entries:
                if not self._index.of(RECORDS, entry.text.identity) and self._adopts(entry.records):
                    self.found_there(entry.text, entry.text.id)
                    self._renew_rejects(entry)
                else:
                    self._undecided.add(entry)
        for entry in rest:
            self._take(entry)

    def write(self, records: Editor, rejects: Editor) -> None:
        """In this order, a kill between two files leaves a text among the rejects, and so to be tried again."""
        columns, new, changes = self._entries.columns, self.new, self._index.changes
        if new[REJECTS] or rejects.is_missing():
            rejects.edit(Edits(columns[REJECTS], new[REJECTS]))
        if new[RECORDS] or changes[RECORDS] or records.is_missing():
            records.edit(Edits(columns[RECORDS], new[RECORDS], changes[RECORDS]))
        if changes[REJECTS]:
            rejects.edit(Edits(columns[REJECTS], (), changes[REJECTS]))

    def _take(self, entry: TextRows) -> None:
        text = entry.text
        old: Old = self._index.of(RECORDS, text.identity)
        other = self._look_alike(entry) if entry.records and not old else None
        if old and is_another(text, Key.of(old[0][0])):  # another run may have saved it meanwhile
            other, old = self._index.id_of(text.identity), ()
        if other is not None and self.holds_back(text, other):
            entry = self._entries.entry(duplicate(text, other))
        if not old:
            self._add(entry.records)
        elif not self._complete(old, entry):
            return
        self._renew_rejects(entry)

    def _look_alike(self, entry: TextRows) -> str | None:
        """The `_id` of a row with no key that may be this text's."""
        text, other = entry.text, self._index.look_alike(entry.records, entry.text.text)
        # Its row has been edited, or its id is used again.
        return text.id if self._index.has_keyless(text.id) and text.identity == identity_of("id", text.id) else other

    def _complete(self, old: Old, entry: TextRows) -> bool:
        """A text that was saved in part gains the rest, unless this reading differs in what is there."""
        saved = {Key.of(key).content for key, _ in old}
        contents = [Key.of(row[KEY]).content for row in entry.records]
        is_open = entry.text.identity not in self._index and saved <= set(contents)
        missing = [row for row, content in zip(entry.records, contents, strict=True) if content not in saved]
        self._add(missing if is_open else [])
        if not (is_open and missing):
            self.found_there(entry.text, self._index.id_of(entry.text.identity) or entry.text.id)
        return is_open

    def _renew_rejects(self, entry: TextRows) -> None:
        """A text that is rejected again, for whatever reason, keeps its rows and so any note beside them."""
        index, changes = self._index, self._index.changes[REJECTS]
        old = {stem(key): place for key, place in index.of(REJECTS, entry.text.identity)}
        wanted = {stem(row[KEY]) for row in entry.rejects}
        stale = [place for key, place in old.items() if key not in wanted and place is not None]
        if not any(Key.of(row[KEY]).is_held for row in entry.rejects):
            waiting = index.waiting(entry.text)
            stale = [*dict.fromkeys([*stale, *(place for place, is_let_in in waiting if is_let_in and place)])]
        while not old and (places := index.claim(REJECTS, [index.as_reject(entry.text)])):
            stale += [place for place in places if place not in stale]
        new = [row for row in entry.rejects if stem(row[KEY]) not in old]
        for place, row in zip_longest(stale, new):
            if place is None:
                self.new[REJECTS].add(row)
            else:
                changes.set(place, row)

    def _adopts(self, rows: Sequence[Row]) -> bool:
        """Rows that were written with no key get theirs."""
        pairs = [(str(row[KEY]), place) for row, place in zip(rows, self._index.claim(RECORDS, rows), strict=False)]
        for key, place in pairs:
            self._index.changes[RECORDS].set(place, {KEY: key})
            self._index.note(RECORDS, key, place, str(rows[0][ID]))
        return bool(pairs)

    def _add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.new[RECORDS].add(row)
