"""Where a run's outcomes go: the one way in which the command, Python, the service and MCP write them."""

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
from cotejar.messages import bilingual, tr
from cotejar.outcome import Outcome, Reason
from cotejar.outputs import replace as state
from cotejar.outputs.duplicates import Judge, Judged, Verdict, attachments_of, duplicate
from cotejar.outputs.index import Held
from cotejar.outputs.keys import RECORDS, REJECTS, SIDES, Entries, Entry, Key, content_digests, id_digest, words
from cotejar.outputs.layout import Layout
from cotejar.outputs.merge import Merge, replace_rows
from cotejar.outputs.replace import copy_tables, has_copies, holds_more_rows, replace_files, would_lose
from cotejar.outputs.stores import Destination, Files, Tables, is_missing, store_of
from cotejar.outputs.tables.base import Editor, Edits
from cotejar.outputs.tables.cells import ID, KEY, Row
from cotejar.text.message import Text

__all__ = ["Destination", "Repeats", "Saved", "Sink", "open_sink"]

_LISTED_IDS = 5

Read = Callable[[list[Text]], Iterable[Outcome[Any]]]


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


@dataclass(frozen=True, slots=True)
class Repeats:
    """What is done about texts that are, or may be, there already."""

    # Is given the `_id` of each that is left out, and that of its row.
    on_already_there: Callable[[str, str], None] | None = None
    # Save those that would be held as duplicates.
    let_in: bool = False
    # The texts have been judged against each other before.
    are_distinct: bool = False


@contextmanager
def open_sink(
    destination: Destination,
    layout: Layout,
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
    def __init__(
        self,
        destination: Destination,
        layout: Layout,
        inputs: Sequence[str | Path],
        warn: Warn,
        repeats: Repeats,
        remembers: bool,
        stack: ExitStack,
    ) -> None:
        self._destination, self._layout, self._inputs, self._warn = destination, layout, inputs, warn
        self._repeats, self._remembers, self._stack = repeats, remembers, stack
        self._store = store = store_of(destination, warn)
        self._entries = Entries(layout, self._new_spool, keyed=destination.append or store.in_place)
        # With `_id`, what a row that has no key is known by.
        self._compared = ([column.name for column in layout.values], [layout.header("text")])
        self._held = stack.enter_context(closing(Held(self._compared)))
        self._judge = stack.enter_context(closing(Judge(are_distinct=repeats.are_distinct)))
        self._is_unfinished = False
        self._conditions: str | None = None
        self._settled: set[str] = set()
        # Of attachments that are read after their message was saved, the identity of that message.
        self._messages: dict[str | None, str | None] = {}
        # Messages whose keys don't tell, and which were found to have nothing more attached.
        self._whole = state.settled(*self._memo) if destination.append and remembers else set()
        self._known_whole = len(self._whole)
        self._doubted: Spool[tuple[Text, str]] = self._new_spool()
        self.already_there = self._changed = 0
        store.check(self._entries.columns, inputs)
        self._version: object = None
        if destination.append or store.in_place:
            # Taken first: this reading has no lock, so another run may write while it is being opened.
            version = store.version()
            with store.opened(self._entries.columns, writing=False) as tables:
                (self._load if destination.append else self._refuse_others)(tables)
            self._version = version if destination.append else None
            for side in SIDES:
                for id, key in self._held.keys(side):
                    self._judge.note(Key.of(key), id, is_saved=side == RECORDS)

    @property
    def name(self) -> Path | str:
        return self._store.names[RECORDS]

    def __contains__(self, identity: object) -> bool:
        """Whether `missing` will leave out a text of that identity, so that it need not be fetched."""
        return self._destination.append and (
            identity in self._held or self._is_settled(str(identity)) or self._judge.has_had(identity)
        )

    def reading(self, options: ReadOptions) -> ReadOptions:
        """With which readers skip the work on texts that `missing` will leave out."""
        return replace(options, known=self, lack_attachments=_Where(self._may_lack_attachments))

    def skip_settled(self, conditions: str) -> None:
        """Leave out a text that is among the rejects for holding no record, while the conditions are the same."""
        if self._destination.append:
            self._conditions, self._settled = conditions, state.settled(self.name, conditions)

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
            saved = {Key.of(key).content for key, _ in self._held.of(RECORDS, message)}
            pairs = zip(outcome.records, content_digests(outcome), strict=False)
            outcome = replace(outcome, records=tuple(record for record, content in pairs if content not in saved))
        self._entries.add(outcome)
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
        return (duplicate(text, other) for text, other in self._doubted)

    def save(self) -> Saved:
        for outcome in self.duplicates:
            self._entries.add(outcome)
        saved = self._append() if self._destination.append else self._replace()
        if count := len(self._doubted):
            first = [f"{text.id} ({other})" for text, other in islice(self._doubted, _LISTED_IDS)]
            which = ", ".join(first) + ", …" * (count > _LISTED_IDS)
            self._warn(
                bilingual(
                    f"{count:,} text(s) may be the same as the row in brackets, and are held among the rejects:"
                    f" {which}. To let one in, type yes under _let_in there and run this again with --append.",
                    f"{count} mensaje(s) pueden ser el mismo que la fila entre paréntesis, y no se añaden: {which}.",
                    f"{count:,} message(s) may be the same as the row in brackets, and are not added: {which}.",
                )
            )
        return replace(saved, already_there=self.already_there, duplicates=count, changed=self._changed)

    def _to_read(self, judged: Judged) -> Text | None:
        text, verdict, other = judged
        if other is None:
            return text
        if verdict is Verdict.UNSURE:
            if not self._holds(text, other.id):
                return text
            self._changed += other.words != words(text)
            return None
        if not (other.in_run or text.identity in self._held or self._is_settled(str(text.identity))):
            return text
        if not other.in_run and self._may_lack_attachments(text.identity):
            if text.parts and other.words != words(text):
                self._messages[(attached := attachments_of(text)).identity] = text.identity
                return attached
            if text.text and text.origin and (text.origin.is_mail or text.parts) and not text.origin.lacks_attachments:
                self._whole.add(str(text.identity))
        self._found_there(text, other.id)
        return None

    def _holds(self, text: Text, other: str) -> bool:
        """Unless a person has let it in."""
        if self._repeats.let_in or any(yes for _, yes in self._held.waiting(lambda: self._as_reject(text))):
            return False
        self._doubted.add((text, other))
        return True

    def _held_entry(self, text: Text, other: str) -> Entry | None:
        return self._entries.entry(duplicate(text, other)) if self._holds(text, other) else None

    def _found_there(self, text: Text, other: str) -> None:
        self.already_there += 1
        if self._repeats.on_already_there:
            self._repeats.on_already_there(text.id, other or text.id)

    def _as_reject(self, text: Text) -> Row:
        return {ID: text.id, self._layout.header("text"): text.text}

    def _may_lack_attachments(self, identity: object) -> bool:
        traces = [Key.of(key).trace for key, _ in self._held.of(RECORDS, identity)]
        if not traces or identity in self._whole or identity_of(identity, "attachments") in self._held:
            return False
        return not traces[0] or bool(traces[0].lacks_attachments)

    @property
    def _memo(self) -> tuple[str, str]:
        """Where the state folder has `_whole`."""
        return f"{self.name.absolute() if isinstance(self.name, Path) else self.name}#attachments", "whole"

    def _replace(self) -> Saved:
        store = self._store
        if self._is_unfinished and holds_more_rows(store, self._entries):
            kept = f"{self.name} is left as it was, since it holds more than this unfinished run has"
            if not isinstance(store, Files) or store.in_place or not sum(self._entries.counts):
                self._warn(f"{kept}.")
                return Saved(None, None)
            store = Files(partial_path(store.files[RECORDS]), self._destination, self._warn)
            store.check(self._entries.columns, self._inputs)
            self._warn(tr("{kept}. This run's results are in {files}.", kept=kept, files=store.files[RECORDS]))
        saved = self._replace_files(store) if isinstance(store, Files) and not store.in_place else self._replace_rows()
        if saved.old_copy:
            self._warn(
                tr(
                    "{output} held rows, columns or sheets that this run didn't write, so the old one is kept "
                    "as {old_copy}. To add to an output, pass --append.",
                    output=saved.output,
                    old_copy=saved.old_copy,
                )
            )
        return saved

    def _replace_files(self, files: Files) -> Saved:
        copy = replace_files(files, self._entries)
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
            self._entries.rekey(self._held.key_for)
            copy = copy_tables(tables) if would_lose(tables, self._entries, in_place=True) else None
            replace_rows(tables, self._entries, self._held, [self._new_spool() for _ in SIDES])
        return _saved(self._store, self._entries.counts, old_copy=copy)

    def _append(self) -> Saved:
        held, new = self._held, [self._new_spool() for _ in SIDES]
        with self._store.opened(self._entries.columns, writing=True) as tables:
            self._load(tables)
            merge = Merge(held, new, self._as_reject, self._found_there, self._held_entry)
            merge.take_all(self._entries, self._new_spool())
            columns = self._entries.columns
            if new[RECORDS]:
                self._warn_of_new_columns(tables[RECORDS])
            # In this order, a kill between two files leaves a text among the rejects, and so to be tried again.
            if new[REJECTS] or is_missing(tables[REJECTS]):
                tables[REJECTS].edit(Edits(columns[REJECTS], new[REJECTS]))
            if new[RECORDS] or held.changes[RECORDS] or is_missing(tables[RECORDS]):
                tables[RECORDS].edit(Edits(columns[RECORDS], new[RECORDS], held.changes[RECORDS]))
            if held.changes[REJECTS]:
                tables[REJECTS].edit(Edits(columns[REJECTS], (), held.changes[REJECTS]))
        if self._remembers:
            self._remember(new[RECORDS])
        return _saved(self._store, list(map(len, new)))

    def _remember(self, added: Spool[Row]) -> None:
        """The keys too, should a person delete their column or move a row without it."""
        for path in self._store.files:
            state.forget(path)
        if isinstance(self.name, Path) and not self._store.in_place:
            old = ((id, key) for id, key in self._held.keys(RECORDS) if id)
            keys = (f"{id_digest(id)} {key}" for id, key in chain(old, ((row[ID], row[KEY]) for row in added)))
            state.remember(self.name, keys, chain(self._held.first_rows[RECORDS], added), self._compared[RECORDS])
        if self._conditions:
            state.settle(self.name, self._conditions, self._settled)
        if len(self._whole) > self._known_whole:
            state.settle(*self._memo, self._whole)

    def _is_settled(self, identity: str) -> bool:
        return identity in self._settled and bool(self._held.of(REJECTS, identity))

    def _load(self, tables: Sequence[Editor]) -> None:
        """Again when it is saved, if a person or another run has changed it meanwhile."""
        if (version := self._store.version()) != self._version:
            for side, name, table, compared in zip(SIDES, self._store.names, tables, self._compared, strict=True):
                recalled = state.recall(name, table, compared) if isinstance(name, Path) and self._remembers else ()
                self._held.load(side, table, recalled)
            self._version = version

    def _refuse_others(self, tables: Sequence[Editor]) -> None:
        """Deleting the rows of another program's table could take more with it than a copy brings back."""
        for name, table in zip(self._store.names, tables, strict=True):
            if KEY not in table.names() and any(at is None or not row.get(ID) for at, row in islice(table.rows(), 1)):
                raise InputError(
                    tr(
                        "{name} holds rows that Cotejar didn't write there. Pass --append, or another --table.",
                        name=name,
                    )
                )

    def _new_spool(self) -> Spool[Any]:
        return Spool(self._stack.enter_context(nameless_file()))

    def _warn_of_new_columns(self, table: Editor) -> None:
        """One may have been renamed. Objects of JSON have no header that could be."""
        if str(self.name).lower().endswith(("json", "jsonl")) or not (names := table.names()):
            return
        if new := [column.name for column in self._layout.values if column.name not in names and not column.items]:
            self._warn(
                tr("The output had no column {new}: it is added, and empty in the earlier rows.", new=listing(new))
            )


@dataclass(frozen=True, slots=True)
class _Where:
    holds: Callable[[object], bool]

    def __contains__(self, identity: object) -> bool:
        return self.holds(identity)


def _saved(store: Files | Tables, counts: Sequence[int], **others: Any) -> Saved:
    return Saved(store.names[RECORDS], store.names[REJECTS], counts[RECORDS], counts[REJECTS], **others)
