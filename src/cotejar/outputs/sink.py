"""Where a run's outcomes go: the one way in which the command, Python, the service and MCP write them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.api import partial_path
from cotejar.inputs.stream import Spool, nameless_file
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.inputs.texts import identity_of, listing
from cotejar.messages import tr
from cotejar.outcome import Outcome, Reason
from cotejar.outputs import memory
from cotejar.outputs.duplicates import Judge, Judged, Sameness, attachments_of, duplicate
from cotejar.outputs.index import OutputIndex
from cotejar.outputs.keys import Key, content_digests, id_digest, words
from cotejar.outputs.layout import RECORDS, REJECTS, SIDES, RunRows, TableLayout
from cotejar.outputs.merge import Merge, Repeats
from cotejar.outputs.replace import has_copies, holds_more_rows, replace_files, replace_rows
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


@contextmanager
def open_sink(
    destination: Destination,
    layout: TableLayout,
    inputs: Sequence[str | Path],
    warn: Warn,
    repeats: Repeats | None = None,
    *,
    remembers: bool = True,
) -> Iterator["Sink"]:
    """Raises at once what would keep it from saving. `remembers` is not for a file that leaves this machine."""
    with ExitStack() as stack:
        yield Sink(destination, layout, inputs, warn, repeats or Repeats(), remembers, stack)


class Sink:
    """`missing` gives the texts that need reading, `add` takes their outcomes, and `save` writes them."""

    def __init__(
        self,
        destination: Destination,
        layout: TableLayout,
        inputs: Sequence[str | Path],
        warn: Warn,
        repeats: Repeats,
        remembers: bool,
        stack: ExitStack,
    ) -> None:
        def new_spool() -> Spool[Any]:
            return Spool(stack.enter_context(nameless_file()))

        self._appends, self._layout, self._inputs, self._warn = destination.append, layout, inputs, warn
        self._store, self._remembers = destination.store(warn), remembers
        is_edited = self._appends or self._store.in_place
        self._entries = RunRows(layout, new_spool, keyed=is_edited)
        # A caller that counts or shows outcomes passes them through this first.
        self.unique = Unique(layout.schema, lambda text: self._merge.is_let_in(text))
        self._index = stack.enter_context(closing(OutputIndex(layout, self.unique)))
        self._judge = stack.enter_context(closing(Judge(self._index, are_distinct=repeats.are_distinct)))
        self._merge = Merge(self._index, self._entries, repeats, new_spool)
        self._is_unfinished, self._changed = False, 0
        self._conditions: str | None = None
        self._settled: set[str] = set()
        # Of attachments that are read after their message was saved, the identity of that message.
        self._messages: dict[str | None, str | None] = {}
        # Messages whose keys don't tell, and which were found to have nothing more attached.
        self._whole = memory.settled(*self._memo) if self._appends and remembers else set()
        self._known_whole = len(self._whole)
        self._version: object = None
        self._store.check(self._entries.columns, inputs, append=self._appends)
        if is_edited:
            self._read_output()

    @property
    def already_there(self) -> int:
        return self._merge.already_there

    @property
    def name(self) -> Path | str:
        return self._store.names[RECORDS]

    def __contains__(self, identity: object) -> bool:
        """Whether `missing` will leave out a text of that identity, so that it need not be fetched."""
        return self._appends and (
            identity in self._index or self._is_settled(str(identity)) or self._judge.has_had(identity)
        )

    def reading(self, options: ReadOptions) -> ReadOptions:
        """With which readers skip the work on texts that `missing` will leave out."""
        return replace(
            options, known=self, written_at=self._judge.written_at, lack_attachments=_Where(self._may_lack_attachments)
        )

    def skip_settled(self, conditions: str) -> None:
        """Leave out a text that is among the rejects for holding no record, while the conditions are the same."""
        if self._appends:
            self._conditions, self._settled = conditions, memory.settled(self.name, conditions)

    def missing(self, texts: Iterable[Text]) -> Iterator[Text]:
        """Those that need reading. One that was rejected, wholly or in part, is tried again."""
        return filter(None, map(self._to_read, self._judge.judged(texts)))

    def add(self, outcome: Outcome[Any]) -> None:
        """Of a text that `missing` gave."""
        if outcome.pending is not None:
            self._is_unfinished = True
            return
        if (text := self._judge.identified(outcome.text)) is not outcome.text:
            outcome = replace(outcome, text=text)
        if message := self._messages.get(text.identity):
            saved = {Key.of(key).content for key, _ in self._index.of(RECORDS, message)}
            pairs = zip(outcome.records, content_digests(outcome), strict=False)
            outcome = replace(outcome, records=tuple(record for record, content in pairs if content not in saved))
        self._entries.add(self.unique(outcome))
        if self._conditions and outcome.reason is Reason.NO_RECORD and not outcome.fallback:
            self._settled.add(str(text.identity))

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
        return (duplicate(text, other) for text, other in self._merge.doubted)

    def save(self) -> Saved:
        for outcome in self.duplicates:
            self._entries.add(outcome)
        saved = self._append() if self._appends else self._replace()
        if count := len(doubted := self._merge.doubted):
            first = [f"{text.id} ({other})" for text, other in islice(doubted, _LISTED_IDS)]
            held = tr(
                "{count:,} text(s) may be the same as the row in brackets, and are held among the rejects: {which}. "
                "To let one in, type yes under _let_in there and run this again with --append."
            ).on_page(tr("{count:,} message(s) may be the same as the row in brackets, and are not added: {which}."))
            self._warn(held.format(count=count, which=first_few(first, _LISTED_IDS, count)))
        return replace(saved, already_there=self.already_there, duplicates=count, changed=self._changed)

    def _read_output(self) -> None:
        # Taken first: this reading has no lock, so another run may write while it is being opened.
        version = self._store.version()
        with self._store.opened(self._entries.columns, writing=False) as tables:
            (self._load if self._appends else self._refuse_others)(tables)
        self._version = version if self._appends else None

    def _to_read(self, judged: Judged) -> Text | None:
        text, verdict, other = judged
        if other is None:
            return text
        if verdict is Sameness.UNSURE:
            if not self._merge.holds_back(text, other.id):
                return text
            self._changed += other.words != words(text)
            return None
        if not (other.in_run or text.identity in self._index or self._is_settled(str(text.identity))):
            return text
        if not other.in_run and self._may_lack_attachments(text.identity):
            if text.parts and other.words != words(text):
                self._messages[(attached := attachments_of(text)).identity] = text.identity
                return attached
            if text.text and text.origin and (text.origin.is_mail or text.parts) and not text.origin.lacks_attachments:
                self._whole.add(str(text.identity))
        self._merge.found_there(text, other.id)
        return None

    def _may_lack_attachments(self, identity: object) -> bool:
        traces = [Key.of(key).trace for key, _ in self._index.of(RECORDS, identity)]
        if not traces or identity in self._whole or identity_of(identity, "attachments") in self._index:
            return False
        return not traces[0] or bool(traces[0].lacks_attachments)

    @property
    def _memo(self) -> tuple[str, str]:
        """Where the state folder has `_whole`."""
        return f"{self.name.absolute() if isinstance(self.name, Path) else self.name}#attachments", "whole"

    def _replace(self) -> Saved:
        store, entries = self._store, self._entries
        if self._is_unfinished and holds_more_rows(store, entries):
            kept = tr("{name} is left as it was, since it holds more than this unfinished run has.", name=self.name)
            if store.in_place or not sum(entries.counts):
                self._warn(kept)
                return Saved(None, None)
            store = open_store(partial_path(store.files[RECORDS]), store.style, self._warn)
            store.check(entries.columns, self._inputs, append=False)
            self._warn(kept + " " + tr("This run's results are in {path}.", path=store.files[RECORDS]))
        if isinstance(store, FileStore) and not store.in_place:
            copy: Path | str | None = replace_files(store, entries)
            self._remember_replaced(store.files if self._remembers else ())
        else:
            with store.opened(entries.columns, writing=True) as tables:
                self._load(tables)
                copy = replace_rows(tables, entries, self._index, self._merge.new)
        if copy:
            lost = tr(
                "{output} held rows, columns or sheets that this run didn't write, so the old one is kept as {copy}. "
                "To add to an output, pass --append."
            )
            self._warn(lost.format(output=store.names[RECORDS], copy=copy))
        return _saved(store, entries.counts, copy)

    def _append(self) -> Saved:
        merge = self._merge
        with self._store.opened(self._entries.columns, writing=True) as tables:
            self._load(tables)
            merge.take_all()
            if merge.new[RECORDS] and tables[RECORDS].has_header:
                self._warn_of_new_columns(tables[RECORDS].names())
            merge.write(*tables)
        if self._remembers:
            self._remember_appended()
        return _saved(self._store, list(map(len, merge.new)))

    def _remember_replaced(self, paths: Sequence[Path]) -> None:
        for side, path in enumerate(paths):
            # An old copy may be put back, with other texts under these same ids.
            if has_copies(paths[RECORDS]):
                memory.forget(path)
            else:
                memory.remember(path, self._entries.keys[side], self._entries.rows[side], self._index.compared[side])

    def _remember_appended(self) -> None:
        """The keys too, should a person delete their column or move a row without it."""
        index, added = self._index, self._merge.new[RECORDS]
        for path in self._store.files:
            memory.forget(path)
        if isinstance(self.name, Path) and not self._store.in_place:
            old = ((id, key) for id, key in index.keys(RECORDS) if id)
            keys = (f"{id_digest(id)} {key}" for id, key in chain(old, ((row[ID], row[KEY]) for row in added)))
            memory.remember(self.name, keys, chain(index.first_rows[RECORDS], added), index.compared[RECORDS])
        if self._conditions:
            memory.settle(self.name, self._conditions, self._settled)
        if len(self._whole) > self._known_whole:
            memory.settle(*self._memo, self._whole)

    def _is_settled(self, identity: str) -> bool:
        return identity in self._settled and bool(self._index.of(REJECTS, identity))

    def _load(self, tables: Sequence[Editor]) -> None:
        """Again when it is saved, if a person or another run has changed it meanwhile."""
        if (version := self._store.version()) != self._version:
            for side, name, table in zip(SIDES, self._store.names, tables, strict=True):
                is_kept = isinstance(name, Path) and self._remembers
                self._index.load(
                    side, table, memory.recall(Path(name), table, self._index.compared[side]) if is_kept else ()
                )
            self._version = version

    def _refuse_others(self, tables: Sequence[Editor]) -> None:
        """Deleting the rows of another program's table could take more with it than a copy brings back."""
        for name, table in zip(self._store.names, tables, strict=True):
            if KEY not in table.names() and any(at is None or not row.get(ID) for at, row in islice(table.rows(), 1)):
                foreign = tr("{name} holds rows that Cotejar didn't write there. Pass --append, or another --table.")
                raise InputError(foreign.format(name=name))

    def _warn_of_new_columns(self, names: Sequence[str]) -> None:
        """One may have been renamed."""
        new = [column.name for column in self._layout.values if column.name not in names and not column.items]
        if names and new:
            added = tr("The output had no column {new}: it is added, and empty in the earlier rows.", new=listing(new))
            self._warn(added)


@dataclass(frozen=True, slots=True)
class _Where:
    holds: Callable[[object], bool]

    def __contains__(self, identity: object) -> bool:
        return self.holds(identity)


def _saved(store: Store, counts: Sequence[int], old_copy: Path | str | None = None) -> Saved:
    return Saved(store.names[RECORDS], store.names[REJECTS], counts[RECORDS], counts[REJECTS], old_copy=old_copy)
