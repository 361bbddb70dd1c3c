"""What adding a run's rows to an output comes to."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from cotejar.files.spool import Spool
from cotejar.files.writers.cells import KEY, Row
from cotejar.files.writers.editing.contract import Place
from cotejar.records.output.entries import RECORDS, REJECTS, Entry, Key, differ
from cotejar.records.output.held import Held

Old = Sequence[tuple[str, Place | None]]


@dataclass(slots=True)
class Merge:
    """Fills `new` with the rows to add to each table, and `held` with the changes to its rows."""

    held: Held
    new: Sequence[Spool[Row]]
    # Whether a text that comes with other words under the same id changes its rows.
    upserts: bool
    updated: int = 0
    already_there: int = 0

    def take(self, entry: Entry) -> None:
        if self.held.is_repeat("merged", entry.identity, entry.words, entry.id):
            self.already_there += 1
            return
        old = self.held.of(RECORDS, entry.identity) or self._adopted(entry.records)
        if not old:
            self._add(RECORDS, entry.records)
        elif differ(Key.of(old[0][0]).words, entry.words):
            if not self.upserts:
                self.held.clashes.append(entry.id)
                self.already_there += 1
                return
            self._update(old, entry.records)
        elif not self._complete(old, entry):
            return
        self._renew_rejects(entry)

    def _complete(self, old: Old, entry: Entry) -> bool:
        """A text that was saved in part gains the rest, unless this reading differs in what is there."""
        saved = {Key.of(key).content for key, _ in old}
        contents = [Key.of(row[KEY]).content for row in entry.records]
        is_open = entry.identity not in self.held and saved <= set(contents)
        missing = [row for row, content in zip(entry.records, contents, strict=True) if content not in saved]
        self._add(RECORDS, missing if is_open else [])
        self.already_there += not (is_open and missing)
        return is_open

    def _update(self, old: Old, rows: Sequence[Row]) -> None:
        """Rows are paired in order, so that the columns that people added stay. With none, the old ones stay."""
        changes = self.held.changes[RECORDS]
        self.updated += bool(rows)
        for before, row in zip_longest(old, rows) if rows else ():
            if before is None:
                self.new[RECORDS].add(row)
            elif before[1] is not None:
                changes.set(before[1], row)

    def _renew_rejects(self, entry: Entry) -> None:
        """A reject that comes again stays as it is, with any note beside it."""
        old, changes = dict(self.held.of(REJECTS, entry.identity)), self.held.changes[REJECTS]
        wanted = {row[KEY] for row in entry.rejects}
        for key, place in old.items():
            if key not in wanted and place is not None:
                changes.set(place, None)
        new = deque(row for row in entry.rejects if row[KEY] not in old)
        while not old and (places := self.held.claim(REJECTS, [entry.as_reject])):
            changes.set(places[0], {KEY: new.popleft()[KEY]} if new else None)
        self._add(REJECTS, new)

    def _adopted(self, rows: Sequence[Row]) -> Old:
        """Rows that were written with no key get theirs."""
        pairs = [(str(row[KEY]), place) for row, place in zip(rows, self.held.claim(RECORDS, rows), strict=False)]
        for key, place in pairs:
            self.held.changes[RECORDS].set(place, {KEY: key})
        return pairs

    def _add(self, side: int, rows: Iterable[Row]) -> None:
        for row in rows:
            self.new[side].add(row)
