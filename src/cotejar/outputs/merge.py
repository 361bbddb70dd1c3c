"""What a run's rows change in an output, as it stands when it is written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from cotejar.inputs.stream import Spool
from cotejar.inputs.texts import identity_of
from cotejar.outputs.duplicates import is_another
from cotejar.outputs.index import Held
from cotejar.outputs.keys import RECORDS, REJECTS, SIDES, Entries, Entry, Key, stem
from cotejar.outputs.tables.base import Editor, Edits, Place
from cotejar.outputs.tables.cells import ID, KEY, Row
from cotejar.text.message import Text

Old = Sequence[tuple[str, Place | None]]


def replace_rows(tables: Sequence[Editor], entries: Entries, held: Held, new: Sequence[Spool[Row]]) -> None:
    """A row that is written again is updated, so that it keeps the columns that others added."""
    for side, changes, table in zip(SIDES, held.changes, tables, strict=True):
        for place, _ in table.rows():
            if place is not None:
                changes.set(place, None)
        for row in entries.rows[side]:
            if (place := dict(held.of(side, Key.of(row[KEY]).identity)).get(str(row[KEY]))) is None:
                new[side].add(row)
            else:
                changes.set(place, row)
        table.edit(Edits(entries.columns[side], new[side], changes))


@dataclass(slots=True)
class Merge:
    """Fills `new` with the rows to add to each table, and `held` with the changes to its rows."""

    held: Held
    new: Sequence[Spool[Row]]
    # The `_id` and text of a text's rejects.
    as_reject: Callable[[Text], Row]
    # Both are given a text and the `_id` of the other row. `hold` gives no entry for a text that is let in.
    found_there: Callable[[Text, str], None]
    hold: Callable[[Text, str], Entry | None]

    def take_all(self, entries: Iterable[Entry], undecided: Spool[Entry]) -> None:
        """Rows with no key go first to the texts that have their `_id`, and only then to those that look like them."""
        for entry in entries:
            old = self.held.of(RECORDS, entry.text.identity)
            if not old and self._adopts(entry.records):
                self.found_there(entry.text, entry.text.id)
                self._renew_rejects(entry)
            elif old or not entry.records:
                self._take(entry, old)
            else:
                undecided.add(entry)
        for entry in undecided:
            other = self.held.look_alike(entry.records, entry.text.text)
            if (text := entry.text).identity == identity_of("id", text.id) and self.held.has_keyless(text.id):
                other = text.id  # its row has been edited, or its id is used again
            self._take((other and self.hold(entry.text, other)) or entry, ())

    def _take(self, entry: Entry, old: Old) -> None:
        text = entry.text
        # Another run may have saved it meanwhile.
        if old and is_another(text, Key.of(old[0][0])):
            if held := self.hold(text, self.held.id_of(text.identity)):
                self._renew_rejects(held)
                return
            old = ()
        if not old:
            self._add(RECORDS, entry.records)
        elif not self._complete(old, entry):
            return
        self._renew_rejects(entry)

    def _complete(self, old: Old, entry: Entry) -> bool:
        """A text that was saved in part gains the rest, unless this reading differs in what is there."""
        saved = {Key.of(key).content for key, _ in old}
        contents = [Key.of(row[KEY]).content for row in entry.records]
        is_open = entry.text.identity not in self.held and saved <= set(contents)
        missing = [row for row, content in zip(entry.records, contents, strict=True) if content not in saved]
        self._add(RECORDS, missing if is_open else [])
        if not (is_open and missing):
            self.found_there(entry.text, self.held.id_of(entry.text.identity) or entry.text.id)
        return is_open

    def _renew_rejects(self, entry: Entry) -> None:
        """A text that is rejected again, for whatever reason, keeps its rows and so any note beside them."""
        held, changes = self.held, self.held.changes[REJECTS]
        old = {stem(key): place for key, place in held.of(REJECTS, entry.text.identity)}
        wanted = {stem(row[KEY]) for row in entry.rejects}
        stale = [place for key, place in old.items() if key not in wanted and place is not None]
        if not any(trace.is_held for row in entry.rejects if (trace := Key.of(row[KEY]).trace)):
            waiting = held.waiting(lambda: self.as_reject(entry.text))
            stale = [*dict.fromkeys([*stale, *(place for place, is_let_in in waiting if is_let_in and place)])]
        while not old and (places := held.claim(REJECTS, [self.as_reject(entry.text)])):
            stale += [place for place in places if place not in stale]
        new = [row for row in entry.rejects if stem(row[KEY]) not in old]
        for place, row in zip_longest(stale, new):
            if place is None:
                self.new[REJECTS].add(row)
            else:
                changes.set(place, row)

    def _adopts(self, rows: Sequence[Row]) -> bool:
        """Rows that were written with no key get theirs."""
        pairs = [(str(row[KEY]), place) for row, place in zip(rows, self.held.claim(RECORDS, rows), strict=False)]
        for key, place in pairs:
            self.held.changes[RECORDS].set(place, {KEY: key})
            self.held.note(RECORDS, key, place, str(rows[0][ID]))
        return bool(pairs)

    def _add(self, side: int, rows: Iterable[Row]) -> None:
        for row in rows:
            self.new[side].add(row)
