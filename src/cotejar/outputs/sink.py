"""Where a run's outcomes go: the one way in which the command, Python, the service and MCP write them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from cotejar.errors import CotejarError, InputError
from cotejar.inputs.api import partial_path
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.inputs.texts import identity_of, listing
from cotejar.messages import tr
from cotejar.outcome import Outcome, Reason
from cotejar.outputs import memory
from cotejar.outputs.duplicates import Judge, Judged, Sameness, duplicate
from cotejar.outputs.keys import RECORDS, REJECTS, Trace, content_digests, content_in, words_digest
from cotejar.outputs.layout import RunRows, TableLayout
from cotejar.outputs.merge import Merge, OldRows, Repeats, has_copies, replace_files, replace_rows
from cotejar.outputs.tables.base import Editor
from cotejar.outputs.tables.cells import ID, KEY, Style
from cotejar.outputs.tables.formats import FileStore, Store, open_store
from cotejar.outputs.unique import Unique
from cotejar.text.message import Text
from cotejar.util.values import first_few

_LISTED_IDS = 5

Read = Callable[[list[Text]], Iterable[Outcome[Any]]]


@dataclass(frozen=True, slots=True, repr=False)  # a URL may hold a password
class Destination:
    target: str | os.PathLike[str]  # a file, or as a str the URL of a database
    append: bool = False
    table: str | None = None
    spanish_csv: bool = False

    @property
    def files(self) -> Sequence[Path]:
        return self.store(lambda _: None).files

    def store(self, warn: Warn) -> Store:
        return open_store(self.target, Style(self.table, self.spanish_csv), warn)


@dataclass(frozen=True, slots=True)
class Saved:
    """A file is a Path, and a database's table a str. Both are None if an unfinished run wrote nothing."""

    output: Path | str | None
    rejects: Path | str | None
    # Rows written to each.
    added: int = 0
    added_rejects: int = 0
    # Texts that were not saved again.
    already_there: int = 0
    # Texts that are held among the rejects, since they may be there already.
    duplicates: int = 0
    # Those of them that came with other words under the same id.
    changed: int = 0
    old_copy: Path | str | None = None

    def as_json(self) -> dict[str, object]:
        names = ("output", "rejects", "added", "already_there", "duplicates", "changed", "old_copy")
        return {name: getattr(self, name) for name in names}


class Sink:
    """`missing` gives the texts that need reading, `add` takes their outcomes, and `save` writes them."""

    def __init__(
        self,
        destination: Destination,
        layout: TableLayout,
        inputs: Sequence[str | Path],
        warn: Warn,
        repeats: Repeats | None = None,
        *,
        remembers: bool = True,
    ) -> None:
        """Raises at once what would keep it from saving. `remembers` is not for a new file that is sent away."""
        self._appends, self._layout, self._inputs, self._warn = destination.append, layout, inputs, warn
        self._store, self._remembers, self._repeats = destination.store(warn), remembers, repeats or Repeats()
        self.name = self._store.names[RECORDS]
        self._run = RunRows(layout, keyed=self._appends or self._store.in_place, is_remembered=remembers)
        self._merge = Merge(old := OldRows(layout, self._repeats.let_in), self._run, self._repeats)
        self._keys, self._judge = old.keys, Judge(old.keys, are_distinct=self._repeats.are_distinct)
        # A caller that counts or shows outcomes passes them through this first.
        self.unique = Unique(layout.schema, old.is_let_in)
        self._is_unfinished, self._changed = False, 0
        self._conditions: str | None = None
        self._settled: set[str] = set()
        # Of attachments that are read after their message was saved, the identity of that message.
        self._messages: dict[str | None, str | None] = {}
        # Messages whose keys don't tell, and which were found to have nothing more attached.
        self._memo = f"{self.name.absolute() if isinstance(self.name, Path) else self.name}#attachments", "whole"
        self._whole = memory.settled(*self._memo) if self._appends and remembers else set()
        self._store.check(self._run.columns, inputs, append=self._appends)
        # Taken first: this reading has no lock, so another run may write while it is being opened.
        self._version = self._store.version()
        if self._appends or self._store.in_place:
            with self._store.opened(self._run.columns, writing=False) as tables:
                (self._load if self._appends else self._refuse_others)(tables)

    @property
    def already_there(self) -> int:
        return self._merge.already_there

    def __contains__(self, identity: object) -> bool:
        """Whether `missing` will leave out a text of that identity, so that it need not be fetched."""
        return self._appends and (self._is_done(identity) or self._judge.has_had(identity))

    def reading(self, options: ReadOptions) -> ReadOptions:
        """With which readers skip the work on texts that `missing` will leave out."""
        options = replace(options, known=self, may_be_added=self._appends)
        return replace(options, written_at=self._judge.written_at, lacks_attachments=self._may_lack_files)

    def skip_settled(self, conditions: str) -> None:
        """Leave out a text that is among the rejects for holding no record, while the conditions are the same."""
        if self._appends:
            self._conditions, self._settled = conditions, memory.settled(self.name, conditions)

    def missing(self, texts: Iterable[Text]) -> Iterator[Text]:
        """Those that need reading. One that was rejected, wholly or in part, is tried again."""
        return filter(None, map(self._to_read, self._judge.judged(texts)))

    def add(self, outcome: Outcome[Any]) -> None:
        """Of a text that `missing` gave."""
        pattern = self._judge.patterns.pop(outcome.text.identity, None)
        if outcome.pending is not None:
            self._is_unfinished = True
            return
        if not pattern and self._run.has_keys and (text := self._judge.identified(outcome.text)) is not outcome.text:
            outcome = replace(outcome, text=text)
        if message := self._messages.get(outcome.text.identity):
            saved = {content_in(key) for key, _, _ in self._keys.rows(RECORDS, message)}
            pairs = zip(outcome.records, content_digests(outcome), strict=False)
            outcome = replace(outcome, records=tuple(record for record, content in pairs if content not in saved))
        self._run.add(self.unique(outcome), pattern)
        if self._conditions and outcome.reason is Reason.NO_RECORD and not outcome.fallback:
            self._settled.add(str(outcome.text.identity))

    def take(self, outcomes: Iterable[Outcome[Any]], read: Read | None = None) -> None:
        """`missing` and `add`, for texts that have been read.

        A message that was saved without its attachments has now been read with them, for a single record. So `read` is
        given the attachments alone, as `missing` would have given them.
        """
        waiting, attached = deque[Outcome[Any]](), list[Text]()

        def texts() -> Iterator[Text]:
            for outcome in outcomes:
                waiting.append(outcome)
                yield outcome.text

        for judged in self._judge.judged(texts()):
            outcome = waiting.popleft()
            if not (text := self._to_read(judged)):
                continue
            if read and text.identity in self._messages and not (self._layout.many or outcome.corrected):
                attached.append(text)
            else:
                self.add(replace(outcome, text=replace(judged.text, identity=text.identity)))
        for outcome in read(attached) if read and attached else ():
            self.add(outcome)

    @property
    def duplicates(self) -> Iterator[Outcome[Any]]:
        """The texts that `missing` held back. `save` writes them among the rejects."""
        return (duplicate(text, other) for text, other in self._merge.held)

    def save(self) -> Saved:
        for outcome in self.duplicates:
            self._run.add(outcome)
        saved = self._append() if self._appends else self._replace()
        if count := len(self._merge.held):
            first = [f"{text.id} ({other})" for text, other in islice(self._merge.held, _LISTED_IDS)]
            held = tr(
                "{count:,} text(s) may be the same as the row in brackets, and are held among the rejects: {which}. "
                "To let one in, type yes under _let_in there and run this again with --append."
            ).on_page(tr("{count:,} message(s) may be the same as the row in brackets, and are not added: {which}."))
            self._warn(held.format(count=count, which=first_few(first, _LISTED_IDS, count)))
        return replace(saved, already_there=self.already_there, duplicates=count, changed=self._changed)

    def _to_read(self, judged: Judged) -> Text | None:
        text, verdict, other = judged
        if other is None:
            return text
        has_other_words = other.words != words_digest(text.text)
        if verdict is Sameness.UNSURE:
            if not self._merge.holds_back(text, other.id):
                return text
            self._changed += has_other_words
            return None
        if not (other.in_run or self._is_done(text.identity)):
            return text
        if not other.in_run and self._may_lack_files(text.identity):
            if text.parts and has_other_words:
                self._messages[(attached := _attachments_of(text)).identity] = text.identity
                return attached
            if text.text and text.origin and (text.origin.is_mail or text.parts) and not text.origin.lacks_attachments:
                self._whole.add(str(text.identity))
        self._merge.found_there(text, other.id)
        return None

    def _is_done(self, identity: object) -> bool:
        return self._keys.is_whole(identity) or (identity in self._settled and bool(self._keys.rows(REJECTS, identity)))

    def _may_lack_files(self, identity: object) -> bool:
        """Whether that message is saved, and perhaps without its attachments."""
        if identity in self._whole or not (rows := self._keys.rows(RECORDS, identity)):
            return False
        may_lack = not (trace := Trace.in_key(rows[0][0])) or trace.lacks_attachments
        return bool(may_lack) and not self._keys.is_whole(identity_of(identity, "attachments"))

    def _load(self, tables: Sequence[Editor]) -> None:
        paths = [name for name in self._store.names if isinstance(name, Path) and self._remembers]
        self._merge.old.load(tables, self.unique, paths)

    @contextmanager
    def _editing(self) -> Iterator[Sequence[Editor]]:
        """The tables are read again if a person or another run has changed them meanwhile."""
        with self._store.opened(self._run.columns, writing=True) as tables:
            if self._store.version() != self._version:
                self._merge.old = OldRows(self._layout, self._repeats.let_in)
                self._load(tables)
            yield tables

    def _append(self) -> Saved:
        merge, store = self._merge, self._store
        with self._editing() as (records, rejects):
            merge.take_all()
            names = records.names() if merge.new[RECORDS] and records.has_header else []
            # One may have been renamed.
            if names and (new := [one.name for one in self._layout.values if one.name not in names and not one.items]):
                added = tr("The output had no column {new}: it is added, and empty in the earlier rows.")
                self._warn(added.format(new=listing(new)))
            merge.write(records, rejects)
        if self._remembers:
            self._remember_appended()
        return Saved(store.names[RECORDS], store.names[REJECTS], len(merge.new[RECORDS]), len(merge.new[REJECTS]))

    def _remember_appended(self) -> None:
        """The keys too, should a person delete their column or move a row without it."""
        old, added = self._merge.old, self._merge.new[RECORDS]
        for path in self._store.files:
            memory.forget(path)
        if isinstance(self.name, Path) and not self._store.in_place:
            keys = chain(old.keys.records(), map(itemgetter(ID, KEY), added))
            memory.remember(self.name, keys, chain(old.first_records, added), old.compared[RECORDS])
        if self._conditions:
            memory.settle(self.name, self._conditions, self._settled)
        if self._whole:
            memory.settle(*self._memo, self._whole)

    def _replace(self) -> Saved:
        store, rows = self._store, self._run.rows
        if self._is_unfinished and self._holds_more_rows():
            kept = tr("{name} is left as it was, since it holds more than this unfinished run has.", name=self.name)
            if store.in_place or not any(rows):
                self._warn(kept)
                return Saved(None, None)
            store = open_store(partial_path(store.files[RECORDS]), store.style, self._warn)
            store.check(self._run.columns, self._inputs, append=False)
            self._warn(kept + " " + tr("This run's results are in {path}.", path=store.files[RECORDS]))
        if isinstance(store, FileStore) and not store.in_place:
            copy: Path | str | None = replace_files(store, self._run)
            for path, own, compared in zip(store.files, rows, self._merge.old.compared, strict=True):
                # An old copy may be put back, with other texts under these same ids.
                if has_copies(store.files[RECORDS]):
                    memory.forget(path)
                elif self._remembers:
                    memory.remember(path, map(itemgetter(ID, KEY), own), own, compared)
        else:
            with self._editing() as tables:
                copy = replace_rows(tables, self._run, self._merge.old)
        if copy:
            lost = tr(
                "{output} held rows, columns or sheets that this run didn't write, so the old one is kept as {copy}. "
                "To add to an output, pass --append."
            )
            self._warn(lost.format(output=store.names[RECORDS], copy=copy))
        return Saved(store.names[RECORDS], store.names[REJECTS], len(rows[RECORDS]), len(rows[REJECTS]), old_copy=copy)

    def _holds_more_rows(self) -> bool:
        """What can't be counted is taken to hold more than any run, so that it is never replaced by less."""
        with suppress(CotejarError), self._store.opened(self._run.columns, writing=False) as tables:
            old, new = [sum(1 for _ in table.rows()) for table in tables], [*map(len, self._run.rows)]
            return old[RECORDS] > new[RECORDS] or sum(old) > sum(new)
        return True

    def _refuse_others(self, tables: Sequence[Editor]) -> None:
        """Deleting the rows of another program's table could take more with it than a copy brings back."""
        for name, table in zip(self._store.names, tables, strict=True):
            if KEY not in table.names() and any(at is None or not row.get(ID) for at, row in islice(table.rows(), 1)):
                foreign = tr("{name} holds rows that Cotejar didn't write there. Pass --append, or another --table.")
                raise InputError(foreign.format(name=name))


def _attachments_of(text: Text) -> Text:
    """As a text of their own, for a message that was saved without them. They follow its own words."""
    start = text.parts[0].start
    return replace(
        text,
        text=text.text[start:],
        identity=identity_of(text.identity, "attachments"),
        parts=tuple(replace(one, start=one.start - start, end=one.end - start) for one in text.parts),
        doubts=tuple(replace(one, start=one.start - start, end=one.end - start) for one in text.doubts),
    )
