"""Where a run's outcomes go: the one way in which the command, Python, the service and MCP write them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.core.texts import Text
from cotejar.files.columns import listing
from cotejar.files.inputs import partial_path
from cotejar.files.spool import Spool, nameless_file
from cotejar.files.table import Warn
from cotejar.files.writers.cells import ID, KEY
from cotejar.files.writers.editing.contract import Editor, Edits
from cotejar.records.outcomes import Outcome, Reason
from cotejar.records.output import state
from cotejar.records.output.entries import RECORDS, REJECTS, SIDES, Entries, Identities, Key, differ, words
from cotejar.records.output.held import Held
from cotejar.records.output.layout import Layout
from cotejar.records.output.merging import Merge
from cotejar.records.output.replacing import (
    copy_tables,
    has_copies,
    holds_more_rows,
    replace_files,
    replace_rows,
    would_lose,
)
from cotejar.records.output.stores import Destination, Files, Tables, is_missing, store_of

__all__ = ["Destination", "Saved", "Sink", "open_sink"]

_LISTED_IDS = 5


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
    # Those of them that came with other words under the same id.
    changed: int = 0
    # In a database, such texts change their rows.
    updated: int = 0
    old_copy: Path | str | None = None

    def as_json(self) -> dict[str, object]:
        names = ("output", "rejects", "added", "already_there", "changed", "updated", "old_copy")
        return {name: getattr(self, name) for name in names}


@contextmanager
def open_sink(
    destination: Destination, layout: Layout, inputs: Sequence[str | Path], warn: Warn, *, remembers: bool = True
) -> Iterator["Sink"]:
    """Raises at once what would keep it from saving. `remembers` is not for a file that leaves this machine."""
    with ExitStack() as stack:
        yield Sink(destination, layout, inputs, warn, remembers, stack)


class Sink:
    def __init__(
        self,
        destination: Destination,
        layout: Layout,
        inputs: Sequence[str | Path],
        warn: Warn,
        remembers: bool,
        stack: ExitStack,
    ) -> None:
        self._destination, self._layout, self._inputs, self._warn = destination, layout, inputs, warn
        self._remembers, self._stack = remembers, stack
        self._store = store = store_of(destination, warn)
        # A database updates the rows of a text whose words have changed. A file's are people's to edit.
        self._upserts = isinstance(store, Tables)
        self._entries = Entries(layout, self._new_spool, keyed=destination.append or store.in_place)
        self._held, self._identities = stack.enter_context(closing(Held())), Identities()
        # With `_id`, what a row that has no key is known by.
        self._compared = ([column.name for column in layout.values], [layout.header("text")])
        self._is_unfinished = False
        self._conditions: str | None = None
        self._settled: set[str] = set()
        self.already_there = 0
        store.check(self._entries.columns, inputs)
        self._version: object = None
        if destination.append or store.in_place:
            # Taken first: this reading has no lock, so another run may write while it is being opened.
            version = store.version()
            with store.opened(self._entries.columns, writing=False) as tables:
                (self._load if destination.append else self._refuse_others)(tables)
            self._version = version if destination.append else None

    @property
    def name(self) -> Path | str:
        return self._store.names[RECORDS]

    def __contains__(self, identity: object) -> bool:
        """Whether `missing` will leave out a text of that identity, so that it need not be fetched."""
        held = self._held
        return self._destination.append and (
            identity in held or self._is_settled(str(identity)) or held.has_had("asked", identity)
        )

    def skip_settled(self, conditions: str) -> None:
        """Leave out a text that is among the rejects for holding no record, while the conditions are the same."""
        if self._destination.append:
            self._conditions, self._settled = conditions, state.settled(self.name, conditions)

    def missing(self, texts: Iterable[Text]) -> Iterator[Text]:
        """Those that need reading. One that was rejected, wholly or in part, is tried again."""
        if not self._destination.append:
            yield from texts
            return
        held = self._held
        for text in texts:
            identity, said = self._identities.of(text), words(text)
            is_there = held.is_repeat("asked", identity, said, text.id) or self._is_settled(identity)
            if not is_there and identity in held:
                differs = differ(Key.of(held.of(RECORDS, identity)[0][0]).words, said)
                is_there = not (differs and self._upserts)
                held.clashes += [text.id] * (differs and is_there)
            if is_there:
                self.already_there += 1
            else:
                yield replace(text, identity=identity)

    def add(self, outcome: Outcome[Any]) -> None:
        identity = self._identities.of(outcome.text)
        if outcome.pending is not None:
            self._is_unfinished = True
        else:
            self._entries.add(outcome, identity)
            if self._conditions and outcome.reason is Reason.NO_RECORD and not outcome.fallback:
                self._settled.add(identity)

    def save(self) -> Saved:
        saved = self._append() if self._destination.append else self._replace()
        if ids := self._held.clashes:
            which = f"({listing(ids[:_LISTED_IDS])}{', …' * (len(ids) > _LISTED_IDS)})"
            self._warn(
                Phrase(
                    f"{len(ids):,} text(s) have the id of another, but other words, and are not saved {which}."
                    " If that id is used again for new texts, leave out --id-column.",
                    f"{len(ids)} mensaje(s) tienen el identificador de otro, pero otras palabras,"
                    f" y no se guardan {which}.",
                )
            )
        return replace(saved, changed=len(ids))

    def _replace(self) -> Saved:
        store = self._store
        if self._is_unfinished and holds_more_rows(store, self._entries):
            kept = f"{self.name} is left as it was, since it holds more than this unfinished run has"
            if not isinstance(store, Files) or store.in_place or not sum(self._entries.counts):
                self._warn(f"{kept}.")
                return Saved(None, None)
            store = Files(partial_path(store.files[RECORDS]), self._destination, self._warn)
            store.check(self._entries.columns, self._inputs)
            self._warn(f"{kept}. This run's results are in {store.files[RECORDS]}.")
        saved = self._replace_files(store) if isinstance(store, Files) and not store.in_place else self._replace_rows()
        if saved.old_copy:
            self._warn(
                f"{saved.output} held rows, columns or sheets that this run didn't write, so the old one is kept as"
                f" {saved.old_copy}. To add to an output, pass --append."
            )
        return saved

    def _replace_files(self, files: Files) -> Saved:
        copy = replace_files(files, self._entries, self._warn)
        # An old copy may be put back, with other texts under these same ids.
        is_sure = not has_copies(files.files[RECORDS])
        for side, path in zip(SIDES, files.files if self._remembers else (), strict=False):
            if is_sure:
                state.remember(path, self._entries.keys[side], self._entries.rows[side], self._compared[side])
            else:
                state.forget(path)
        return _saved(files, self._entries.counts, old_copy=copy)

    def _replace_rows(self) -> Saved:
        with self._store.opened(self._entries.columns, writing=True) as tables:
            self._load(tables)
            copy = copy_tables(tables) if would_lose(tables, self._entries, in_place=True) else None
            written = replace_rows(tables, self._entries, self._held, [self._new_spool() for _ in SIDES])
        return _saved(self._store, written, old_copy=copy)

    def _append(self) -> Saved:
        columns, held, new = self._entries.columns, self._held, [self._new_spool() for _ in SIDES]
        with self._store.opened(columns, writing=True) as tables:
            self._load(tables)
            merge = Merge(held, new, self._upserts)
            for entry in self._entries:
                merge.take(entry)
            if new[RECORDS]:
                self._warn_of_new_columns(tables[RECORDS])
            # In this order, a kill between two files leaves a text among the rejects, and so to be tried again.
            if new[REJECTS] or is_missing(tables[REJECTS]):
                tables[REJECTS].edit(Edits(columns[REJECTS], new[REJECTS]))
            if new[RECORDS] or held.changes[RECORDS] or is_missing(tables[RECORDS]):
                tables[RECORDS].edit(Edits(columns[RECORDS], new[RECORDS], held.changes[RECORDS]))
            if held.changes[REJECTS]:
                tables[REJECTS].edit(Edits(columns[REJECTS], (), held.changes[REJECTS]))
        for path in self._store.files:
            state.forget(path)
        if self._conditions:
            state.settle(self.name, self._conditions, self._settled)
        there = self.already_there + merge.already_there
        return _saved(self._store, list(map(len, new)), already_there=there, updated=merge.updated)

    def _is_settled(self, identity: str) -> bool:
        return identity in self._settled and bool(self._held.of(REJECTS, identity))

    def _load(self, tables: Sequence[Editor]) -> None:
        """Again when it is saved, if a person or another run has changed it meanwhile."""
        if (version := self._store.version()) != self._version:
            for side, name, table, compared in zip(SIDES, self._store.names, tables, self._compared, strict=True):
                recalled = state.recall(name, table, compared) if isinstance(name, Path) and self._remembers else ()
                self._held.load(side, table, compared, recalled)
            self._version = version

    def _refuse_others(self, tables: Sequence[Editor]) -> None:
        """Deleting the rows of another program's table could take more with it than a copy brings back."""
        for name, table in zip(self._store.names, tables, strict=True):
            if KEY not in table.names() and any(at is None or not row.get(ID) for at, row in islice(table.rows(), 1)):
                raise InputError(
                    f"{name} holds rows that Cotejar didn't write there. Pass --append, or another --table."
                )

    def _new_spool(self) -> Spool[Any]:
        return Spool(self._stack.enter_context(nameless_file()))

    def _warn_of_new_columns(self, table: Editor) -> None:
        """One may have been renamed. Objects of JSON have no header that could be."""
        if str(self.name).lower().endswith(("json", "jsonl")) or not (names := table.names()):
            return
        if new := [column.name for column in self._layout.values if column.name not in names and not column.items]:
            self._warn(
                Phrase(
                    f"The output had no column {listing(new)}: it is added, and empty in the earlier rows.",
                    f"El archivo no tenía la columna {listing(new)}: se añade, vacía en las filas anteriores.",
                )
            )


def _saved(store: Files | Tables, counts: Sequence[int], **others: Any) -> Saved:
    return Saved(store.names[RECORDS], store.names[REJECTS], counts[RECORDS], counts[REJECTS], **others)
