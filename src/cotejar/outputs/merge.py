"""Putting a run's rows into an output: among those that it holds, or in their place with nothing lost."""

import filecmp
import glob
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count, zip_longest
from pathlib import Path

from cotejar.errors import CotejarError
from cotejar.inputs.api import rejects_path
from cotejar.inputs.stream import KeyCounter, Scratch, Spool
from cotejar.inputs.table import as_text
from cotejar.inputs.texts import identity_of
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outputs import keys, memory
from cotejar.outputs.duplicates import duplicate, is_another
from cotejar.outputs.keys import RECORDS, REJECTS, SIDES, KeyIndex, content_in, id_digest, identity_in, stem
from cotejar.outputs.layout import LET_IN, MARKS, RunRows, TableLayout, TextRows
from cotejar.outputs.tables.base import Editor, Edits, Place, row_digest
from cotejar.outputs.tables.cells import ID, ITEM, KEY, Row, whole_characters
from cotejar.outputs.tables.formats import FileStore, as_storage_error
from cotejar.outputs.unique import Unique
from cotejar.text.message import Text
from cotejar.util.files import replacing

_REFUSALS = {"", "0", *DEFAULT.words("outputs.refusals")}
_BOOKKEEPING = {KEY, *(mark.name for mark in MARKS)}


@dataclass(frozen=True, slots=True)
class Repeats:
    """What is done about texts that are, or may be, there already."""

    # Is given the `_id` of each that is left out, and that of its row.
    on_already_there: Callable[[str, str], None] | None = None
    # Save those that would be held as duplicates.
    let_in: bool = False
    # The texts have been judged against each other before.
    are_distinct: bool = False


class _Changes(Mapping[Place, Row | None]):
    """For `Edits.change`, on disk. A negative place is that of a row that can't be changed."""

    def __init__(self) -> None:
        self._run = Scratch("CREATE TABLE changes (place PRIMARY KEY, row) WITHOUT ROWID")
        self._has_any = False

    def __setitem__(self, place: Place, row: Row | None) -> None:
        if not (isinstance(place, int) and place < 0):
            self._has_any = True
            self._run("INSERT OR REPLACE INTO changes VALUES (?, ?)", place, pickle.dumps(row))

    def __getitem__(self, place: Place) -> Row | None:
        if not (found := self._has_any and self._run("SELECT row FROM changes WHERE place = ?", place)):
            raise KeyError(place)
        return pickle.loads(found[0][0])  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Place]:
        return (place for (place,) in self._run.each("SELECT place FROM changes"))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM changes")[0][0])


class _Keyless:
    """A table's rows that have no key. They are known by their `_id`, and by their values in the `compared` columns."""

    def __init__(self, compared: Sequence[str]) -> None:
        self._compared, self.has_any = compared, False
        self._run = Scratch(
            "CREATE TABLE rows (place, id, id_digest, digest, said, is_told)",
            "CREATE INDEX by_id ON rows (id_digest, digest)",
            "CREATE INDEX by_values ON rows (digest, is_told)",
            "CREATE INDEX by_words ON rows (said, is_told)",
        )

    def add(self, row: Row, place: Place, id: str) -> None:
        if id or any(map(row.get, self._compared)):
            message = (name for name in ("_text", DEFAULT.table("outputs.headers")["text"]) if row.get(name))
            digests = id_digest(id), row_digest(row, self._compared), row_digest(row, [*message][:1])
            self._run("INSERT INTO rows VALUES (?, ?, ?, ?, ?, 0)", place, whole_characters(id), *digests)
            self.has_any = True

    def has_id(self, id: str) -> bool:
        return self.has_any and bool(self._run("SELECT 1 FROM rows WHERE id_digest = ? LIMIT 1", id_digest(id)))

    def claim_by_id(self, digest: str) -> list[tuple[Place, str]]:
        """The place and `_id` of the first row whose `_id` has that digest, if there is one."""
        first = "SELECT min(rowid) FROM rows WHERE id_digest = ?"
        return self._run(f"DELETE FROM rows WHERE rowid = ({first}) RETURNING place, id", digest)

    def claim(self, rows: Sequence[Row]) -> list[Place]:
        """The places of those that have the `_id` and values of these, if every one of them is there."""
        found = self._find(rows, "id_digest", id_digest(rows[0][ID])) if rows else []
        self._run.many("DELETE FROM rows WHERE rowid = ?", [one[:1] for one in found])
        return [place for _, place, _ in found]

    def look_alike(self, rows: Sequence[Row], text: str) -> str | None:
        """The `_id` of those that have these values, or this text beside them. Each is told of once."""
        found = self._find(rows, "is_told", 0) if self._compared else []
        query = "SELECT rowid, place, id FROM rows WHERE said = ? AND is_told = 0 LIMIT ?"
        found = found or self._run(query, row_digest({"text": text}, ["text"]), len(rows))
        self._run.many("UPDATE rows SET is_told = 1 WHERE rowid = ?", [one[:1] for one in found])
        return next((id or f"#{str(place).lstrip('-')}" for _, place, id in found), None)

    def _find(self, rows: Sequence[Row], column: str, value: object) -> list[tuple[int, Place, str]]:
        """A different one for each of the rows, or none at all."""
        query = f"SELECT rowid, place, id FROM rows WHERE digest = ? AND {column} = ? LIMIT ?"
        found: dict[tuple[int, Place, str], None] = {}
        for row in rows if self.has_any else ():
            alike = self._run(query, row_digest(row, self._compared), value, len(rows))
            if not (free := [one for one in alike if one not in found]):
                return []
            found[free[0]] = None
        return list(found)


class OldRows:
    """What an output holds, and the changes to make to its rows."""

    def __init__(self, layout: TableLayout, lets_all_in: bool) -> None:
        self.keys, self.changes = KeyIndex(), (_Changes(), _Changes())
        # With its `_id`, what a row that has no key is known by.
        self.compared = [column.name for column in layout.values], [layout.header("text")]
        self.keyless: list[_Keyless] = []
        self.first_records: list[Row] = []
        self._lets_all_in = lets_all_in
        # By the digest of a reject's `_id` and text, the rows in which a person has let it in.
        self._let_in: dict[bytes, list[Place | None]] = {}

    def load(self, tables: Sequence[Editor], unique: Unique, remembered_at: Sequence[Path]) -> None:
        """A row that has lost its key gets the one that the state folder has for its `_id`."""
        for side, table in enumerate(tables):
            self._load_table(side, table, unique)
        for side, path in enumerate(remembered_at):
            keyless = self.keyless[side]
            for digest, key in memory.recall(path, tables[side], self.compared[side]) if keyless.has_any else ():
                # A row more than was written under an `_id` is a person's copy, and gets no key.
                is_at_home = any(own == key and id for own, _, id in self.keys.rows(side, identity_in(key)))
                for place, id in () if is_at_home else keyless.claim_by_id(digest):
                    self.give_key(side, key, place, id)

    def _load_table(self, side: int, table: Editor, unique: Unique) -> None:
        names = table.names()
        self.keyless.append(keyless := _Keyless([name for name in self.compared[side] if name in names]))
        has_ids, is_unique = ID in names, side == RECORDS and unique.has_keys
        for number, (place, row) in enumerate(table.rows(), 1):
            # Without the quote by which CSV guards against formulas.
            key, id = keys.key_in(row), as_text(row.get(ID)).removeprefix("'")
            if is_unique:
                unique.note(row, id or f"#{number}", key and identity_in(key))
            if side == REJECTS and as_text(row.get(LET_IN)).strip().lower() not in _REFUSALS:
                self._let_in.setdefault(self._message(row), []).append(place)
            elif side == RECORDS and number <= memory.FIRST_ROWS:
                self.first_records.append(dict(row))
            if not key:
                keyless.add(row, -number if place is None else place, id)
            elif has_ids and keys.is_of_another_row(key, id):
                # Sorting or moving the visible cells alone leaves a key beside another row, or beside none.
                self.keys.add(side, key, None if isinstance(place, int) else place, "")
                keyless.add(row, -number, id)
            else:
                self.keys.add(side, key, place, id)

    def give_key(self, side: int, key: str, place: Place, id: str) -> None:
        self.keys.move(side, key, place, id)
        self.changes[side][place] = {KEY: key}

    def as_reject(self, text: Text) -> Row:
        """What its rejects are known by where they have no key."""
        return {ID: text.id, self.compared[REJECTS][0]: text.text}

    def rows_letting_in(self, text: Text) -> list[Place | None]:
        return self._let_in.get(self._message(self.as_reject(text)), []) if self._let_in else []

    def is_let_in(self, text: Text) -> bool:
        return self._lets_all_in or bool(self.rows_letting_in(text))

    def _message(self, reject: Row) -> bytes:
        return row_digest(reject, [ID, *self.compared[REJECTS]])


class Merge:
    """Adds a run's rows to the `old` ones, and counts the texts that are left out or held back."""

    def __init__(self, old: OldRows, run: RunRows, repeats: Repeats) -> None:
        self.old, self._run, self._on_already_there = old, run, repeats.on_already_there
        self.new = Spool[Row](), Spool[Row]()
        self.already_there = 0
        # Each with the `_id` of the row that it may repeat.
        self.held = Spool[tuple[Text, str]]()

    def found_there(self, text: Text, other: str) -> None:
        self.already_there += 1
        if self._on_already_there:
            self._on_already_there(text.id, other or text.id)

    def holds_back(self, text: Text, other: str) -> bool:
        """Unless a person has let it in."""
        if is_held := not self.old.is_let_in(text):
            self.held.extend([(text, other)])
        return is_held

    def take_all(self) -> None:
        """Rows with no key go first to the texts that have their `_id`, and only then to those that look like them."""
        rest: Iterable[TextRows] = self._run
        if self.old.keyless[RECORDS].has_any:
            rest = Spool(entry for entry in rest if not self._adopts(entry))
        for entry in rest:
            self._take(entry)

    def write(self, records: Editor, rejects: Editor) -> None:
        """In this order, a kill between two files leaves a text among the rejects, and so to be tried again."""
        columns, new, changes = self._run.columns, self.new, self.old.changes
        if new[REJECTS] or rejects.is_missing():
            rejects.edit(Edits(columns[REJECTS], new[REJECTS]))
        if new[RECORDS] or changes[RECORDS] or records.is_missing():
            records.edit(Edits(columns[RECORDS], new[RECORDS], changes[RECORDS]))
        if changes[REJECTS]:
            rejects.edit(Edits(columns[REJECTS], (), changes[REJECTS]))

    def _adopts(self, entry: TextRows) -> bool:
        """Rows that were written with no key get theirs."""
        text, old = entry.text, self.old
        if old.keys.rows(RECORDS, text.identity) or not (places := old.keyless[RECORDS].claim(entry.records)):
            return False
        for row, place in zip(entry.records, places, strict=True):
            old.give_key(RECORDS, row[KEY], place, text.id)
        self.found_there(text, text.id)
        self._renew_rejects(entry)
        return True

    def _take(self, entry: TextRows) -> None:
        text, index = entry.text, self.old.keys
        saved = {content_in(key) for key, _, _ in index.rows(RECORDS, text.identity)}
        if saved and (known := index.find(text.identity)):
            if not is_another(text, known):
                self._complete(entry, saved, known.id)
                return
            other: str | None = known.id  # another run may have saved it meanwhile
        else:
            other = self._look_alike(entry)
        if other is not None and self.holds_back(text, other):
            entry = self._run.rows_of(duplicate(text, other))
        self.new[RECORDS].extend(entry.records)
        self._renew_rejects(entry)

    def _look_alike(self, entry: TextRows) -> str | None:
        """The `_id` of a row with no key that may be this text's."""
        text, keyless = entry.text, self.old.keyless[RECORDS]
        if not (entry.records and keyless.has_any):
            return None
        other = keyless.look_alike(entry.records, text.text)
        # Its row has been edited, or its id is used again.
        return text.id if keyless.has_id(text.id) and text.identity == identity_of("id", text.id) else other

    def _complete(self, entry: TextRows, saved: set[str], id: str) -> None:
        """A text that was saved in part gains the rest, unless this reading differs in what is there."""
        missing = []
        if not self.old.keys.is_whole(entry.text.identity) and saved <= {content_in(row[KEY]) for row in entry.records}:
            self.new[RECORDS].extend(missing := [row for row in entry.records if content_in(row[KEY]) not in saved])
            self._renew_rejects(entry)
        if not missing:
            self.found_there(entry.text, id)

    def _renew_rejects(self, entry: TextRows) -> None:
        """A text that is rejected again, for whatever reason, keeps its rows and so any note beside them."""
        text, old, new = entry.text, self.old, {stem(row[KEY]): row for row in entry.rejects}
        there = {stem(key): place for key, place, _ in old.keys.rows(REJECTS, text.identity)}
        stale = [place for key, place in there.items() if key not in new]
        if not any(keys.is_held(row[KEY]) for row in entry.rejects):
            stale += old.rows_letting_in(text)
        keyless = old.keyless[REJECTS]
        while keyless.has_any and not there and (places := keyless.claim([old.as_reject(text)])):
            stale += places
        free = dict.fromkeys(place for place in stale if place is not None)
        for place, row in zip_longest(free, (row for key, row in new.items() if key not in there)):
            if place is None:
                self.new[REJECTS].extend([row])
            else:
                old.changes[REJECTS][place] = row


def replace_files(files: FileStore, run: RunRows) -> Path | None:
    """Neither is replaced unless both could be filled. Returns the copy of the old one, if that was needed."""
    with files.opened(run.columns, writing=True) as tables, ExitStack() as stack:
        is_same = True
        for table, rows in zip(tables, run.rows, strict=True):
            with as_storage_error(table.path):
                draft = stack.enter_context(replacing(table.path, like=files.files[RECORDS]))
                table.clear()
                table.write(draft, Edits(table.columns, rows))
            is_same = is_same and (not table.path.exists() or filecmp.cmp(draft, table.path, shallow=False))
        # What is not a table may be anything.
        with suppress(CotejarError), files.opened(run.columns, writing=False) as old:
            if is_same or not _would_lose(old, run, in_place=False):
                return None
        return _keep_copy(files.files)


def replace_rows(tables: Sequence[Editor], run: RunRows, old: OldRows) -> str | None:
    """A row that is written again is updated, so that it keeps the columns that others added. Returns any copy."""
    copy = None
    if _would_lose(tables, run, in_place=True):
        suffix = f"_before_{datetime.now():%Y%m%d_%H%M%S_%f}"[:-3]
        copies = [table.keep_copy(suffix) for table in tables if table.names()]
        copy = tr("the table {name}", name=copies[0])
    for side, changes, table, columns in zip(SIDES, old.changes, tables, run.columns, strict=True):
        for place, _ in table.rows():
            if place is not None:
                changes[place] = None
        unmarked, new = {column.name: None for column in columns if column in MARKS}, Spool[Row]()
        for row in run.rows[side]:
            there = {stem(key): (key, place) for key, place, _ in old.keys.rows(side, identity_in(row[KEY]))}
            key, place = there.get(stem(row[KEY]), (None, None))
            if place is None:
                new.extend([row])
            else:
                changes[place] = {**unmarked, **row, KEY: key}
        table.edit(Edits(columns, new, changes))
    return copy


def has_copies(path: Path) -> bool:
    return any(path.parent.glob(f"{glob.escape(path.stem)}.before-*{path.suffix}"))


def _would_lose(tables: Sequence[Editor], run: RunRows, *, in_place: bool) -> bool:
    """Whether the old tables have a row, a value or a column that the new ones lack.

    Tables that are edited `in_place` keep their other columns, in the rows whose key stays.
    """
    (records, rejects), new = tables, KeyCounter()
    names = [set(table.names()) - _BOOKKEEPING for table in tables]
    written = [{column.name for column in columns} for columns in run.columns]
    if not in_place and any(names[side] - written[side] or tables[side].holds_more() for side in SIDES):
        return True

    def times(row: Row, compared: Sequence[str], more: int = 0) -> int:
        """How many of the new rows have its values in those columns, with `more` added."""
        row = {**row, KEY: stem(row.get(KEY))} if KEY in compared else row
        return new.count(row_digest(row, compared, in_utc=in_place), more)

    def is_lost(row: Row, compared: Sequence[str], known: set[str]) -> bool:
        return times(row, compared, -1) < 0 or _has_strays(row, known)

    shared = [*names[RECORDS] & written[RECORDS], *[KEY] * in_place]
    for row in run.rows[RECORDS]:
        times(row, shared, 1)
    if any(is_lost(row, shared, names[RECORDS]) for _, row in records.rows()):
        return True
    for column, items in records.lists().items():
        # Items are written anew, so what others changed or added in them would go.
        fields = [KEY, ITEM, *(one.name for one in column.items if one.name in items.names())]
        for item in column.numbered_items(run.rows[RECORDS]):
            times(item, fields, 1)
        if any(is_lost(item, fields, set(fields)) for _, item in items.rows()):
            return True
    # A reject is not lost if its text is rejected again, for whatever reason, or is now saved. A note on it is.
    text = [column.name for column in run.columns[REJECTS][:2]]
    for side, compared in ((RECORDS, [ID]), (REJECTS, text), (REJECTS, [KEY])):
        for row in run.rows[side]:
            times(row, compared, 1)
    return any(
        not (times(row, text) or times(row, [ID]))
        or (_has_strays(row, names[REJECTS] & written[REJECTS]) and not (in_place and times(row, [KEY])))
        for _, row in rejects.rows()
    )


def _has_strays(row: Row, names: set[str]) -> bool:
    """Filled cells in other columns than those and Cotejar's own."""
    return any(row[name] not in (None, "") for name in row.keys() - names - _BOOKKEEPING)


def _keep_copy(paths: Sequence[Path]) -> Path:
    """With its rejects, by which a folder of inputs tells that it is not one of them."""
    path, stamp = paths[RECORDS], f"before-{datetime.now():%Y%m%d-%H%M%S}"
    names = (path.with_name(f"{path.stem}.{stamp}{f'-{n}' * (n > 1)}{path.suffix}") for n in count(1))
    copy = next(name for name in names if not name.exists() and not rejects_path(name).exists())
    for old, new in zip(paths, (copy, rejects_path(copy)), strict=True):
        if old.exists():
            with as_storage_error(new), replacing(new, like=old) as draft:
                shutil.copyfile(old, draft)
    return copy if path.exists() else rejects_path(copy)
