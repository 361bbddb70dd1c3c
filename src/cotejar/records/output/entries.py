"""A run's rows, text by text, each with the key that tells it from every other."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from cotejar.core.texts import Text
from cotejar.files.spool import Spool
from cotejar.files.writers.cells import ID, KEY, Column, json_text
from cotejar.records.outcomes import Outcome, Reason
from cotejar.records.output.columns import SeenTypes, declared
from cotejar.records.output.keys import Trace, digest, id_digest, words
from cotejar.records.output.layout import MARKS, Layout, Row

RECORDS, REJECTS = SIDES = range(2)

_MARK_NAMES = {mark.name for mark in MARKS}


class Entry(NamedTuple):
    text: Text
    records: list[Row]
    rejects: list[Row]


def content_digests(outcome: Outcome[Any]) -> list[str]:
    """Of each record, and then of each rejection."""
    contents: list[tuple[object, ...]] = [(record.data,) for record in outcome.records]
    for place, one in enumerate(outcome.rejections):
        contents.append((one.reason, one.field, one.draft, len(outcome.records), not place))
    seen, found = dict[str, int](), []
    for text in map(json_text, contents):
        seen[text] = seen.get(text, 0) + 1
        found.append(digest(f"{text}{seen[text]}", 5))
    return found


class Entries:
    """They wait in nameless files until the run ends, when it is known where they belong and with what columns."""

    def __init__(self, layout: Layout, new_spool: Callable[[], Spool[Any]], *, keyed: bool) -> None:
        """The keys of rows that are not `keyed` stand apart, each after the digest of its `_id`."""
        self._layout, self._new_spool, self._keyed = layout, new_spool, keyed
        self.rows: list[Spool[Row]] = [new_spool() for _ in SIDES]
        self.keys: list[Spool[str]] = [new_spool() for _ in SIDES]
        self._texts: Spool[tuple[Text, int, int]] = new_spool()
        self._marks: tuple[set[str], set[str]] = (set(), set())
        self._types = SeenTypes(layout.schema)

    @property
    def counts(self) -> list[int]:
        return list(map(len, self.rows))

    def entry(self, outcome: Outcome[Any]) -> Entry:
        """Its rows, each with its key. Their columns are noted, but they are not kept."""
        text, contents = outcome.text, iter(content_digests(outcome))
        start = f"{text.identity}-{words(text)}"
        trace = str(Trace.of(text)._replace(is_held=outcome.reason is Reason.DUPLICATE))
        records: list[Row] = []
        for record, rows in zip(outcome.records, self._layout.rows_by_record(outcome), strict=True):
            self._types.see(record.data)
            own = f"{start}-{next(contents)}"
            for number, row in enumerate(rows, 1):
                records.append(row | {KEY: f"{own}-{number}.{trace}" if self._layout.rows_from else f"{own}.{trace}"})
        rejects = [row | {KEY: f"{start}-{next(contents)}.{trace}"} for row in self._layout.reject_rows(outcome)]
        for marks, rows in zip(self._marks, (records, rejects), strict=True):
            marks.update(*map(_MARK_NAMES.intersection, rows))
        return Entry(text, records, rejects)

    def add(self, outcome: Outcome[Any]) -> None:
        entry = self.entry(outcome)
        for side, rows in zip(SIDES, (entry.records, entry.rejects), strict=True):
            for row in rows:
                if not self._keyed:
                    self.keys[side].add(f"{id_digest(row[ID])} {row.pop(KEY)}")
                self.rows[side].add(row)
        if self._keyed:
            self._texts.add((entry.text, len(entry.records), len(entry.rejects)))

    def __iter__(self) -> Iterator[Entry]:
        """Of rows that are keyed."""
        records, rejects = map(iter, self.rows)
        for text, saved, rejected in self._texts:
            yield Entry(text, [*islice(records, saved)], [*islice(rejects, rejected)])

    def rekey(self, key_for: Callable[[int, str], str]) -> None:
        for side in SIDES:
            old, self.rows[side] = self.rows[side], self._new_spool()
            for row in old:
                self.rows[side].add(row | {KEY: key_for(side, row[KEY])})

    @property
    def columns(self) -> list[list[Column]]:
        return [self._columns(side) for side in SIDES]

    def _columns(self, side: int) -> list[Column]:
        layout = replace(self._layout, types=self._types)
        own = layout.reject_columns if side == REJECTS else layout.record_columns
        if side == RECORDS and self._keyed and not self.counts[RECORDS]:
            own = declared(own, layout.schema)  # the others wait for a value, since a table's types are for good
        marks = self._marks[side] - {column.name for column in own}
        return [*own, *(mark for mark in MARKS if mark.name in marks), *[Column(KEY, "string")] * self._keyed]
