"""Replacing an output, without losing what only the old one holds."""

import filecmp
import glob
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from cotejar.errors import CotejarError
from cotejar.inputs.api import rejects_path
from cotejar.inputs.stream import Spool
from cotejar.messages import tr
from cotejar.outputs.index import OutputIndex, Scratch
from cotejar.outputs.keys import Key
from cotejar.outputs.layout import MARKS, RECORDS, REJECTS, SIDES, RunRows
from cotejar.outputs.tables.base import Editor, Edits, row_digest
from cotejar.outputs.tables.cells import ID, ITEM, KEY, Row
from cotejar.outputs.tables.formats import FileStore, Store, as_storage_error
from cotejar.util.files import replacing

_BOOKKEEPING = {KEY, *(mark.name for mark in MARKS)}


def holds_more_rows(store: Store, entries: RunRows) -> bool:
    """What can't be counted is taken to hold more than any run, so that it is never replaced by less."""
    try:
        with store.opened(entries.columns, writing=False) as tables:
            old = [sum(1 for _ in table.rows()) for table in tables]
    except CotejarError:
        return True
    return old[RECORDS] > entries.counts[RECORDS] or sum(old) > sum(entries.counts)


def replace_files(files: FileStore, entries: RunRows) -> Path | None:
    """Neither is replaced unless both could be filled. Returns the copy of the old one, if that was needed."""
    output = files.files[RECORDS]
    with files.opened(entries.columns, writing=True) as tables, ExitStack() as stack:
        drafts = []
        for side, table in zip(SIDES, tables, strict=True):
            with as_storage_error(table.path):
                drafts.append(stack.enter_context(replacing(table.path, like=output)))
                table.clear()
                table.write(drafts[side], Edits(entries.columns[side], entries.rows[side]))
        pairs = zip(drafts, files.files, strict=True)
        if all(not path.exists() or filecmp.cmp(draft, path, shallow=False) for draft, path in pairs):
            return None
        # What is not a table may be anything.
        with suppress(CotejarError), files.opened(entries.columns, writing=False) as old:
            if not _would_lose(old, entries):
                return None
        return _keep_copy(files.files)


def replace_rows(
    tables: Sequence[Editor], entries: RunRows, index: OutputIndex, new: Sequence[Spool[Row]]
) -> str | None:
    """A row that is written again is updated, so that it keeps the columns that others added. Returns any copy."""
    entries.rekey(index.key_for)
    copy = None
    if _would_lose(tables, entries, in_place=True):
        suffix = f"_before_{datetime.now():%Y%m%d_%H%M%S_%f}"[:-3]
        copies = [table.keep_copy(suffix) for table in tables if table.names()]
        copy = tr("the table {name}", name=copies[0])
    for side, changes, table in zip(SIDES, index.changes, tables, strict=True):
        for place, _ in table.rows():
            if place is not None:
                changes.set(place, None)
        unmarked = {column.name: None for column in entries.columns[side] if column in MARKS}
        for row in entries.rows[side]:
            if (place := dict(index.of(side, Key.of(row[KEY]).identity)).get(str(row[KEY]))) is None:
                new[side].add(row)
            else:
                changes.set(place, unmarked | row)
        table.edit(Edits(entries.columns[side], new[side], changes))
    return copy


def has_copies(path: Path) -> bool:
    return any(path.parent.glob(f"{glob.escape(path.stem)}.before-*{path.suffix}"))


def _would_lose(tables: Sequence[Editor], entries: RunRows, *, in_place: bool = False) -> bool:
    """Whether the old tables have a row, a value or a column that the new ones lack.

    Tables that are edited `in_place` keep their other columns, in the rows whose key stays.
    """
    names = [[name for name in table.names() if name not in _BOOKKEEPING] for table in tables]
    written = [{column.name for column in columns} for columns in entries.columns]
    others = [set(old) - own for old, own in zip(names, written, strict=True)]
    if not in_place and (any(others) or any(table.holds_more() for table in tables)):
        return True
    with closing(Scratch("CREATE TABLE new (digest)", "CREATE INDEX digests ON new (digest)")) as run:

        def note(rows: Iterable[Row], compared: Sequence[str]) -> None:
            for row in rows:
                run("INSERT INTO new VALUES (?)", row_digest(row, compared, in_utc=in_place))

        def find(row: Row, compared: Sequence[str]) -> list[tuple[int]]:
            return run("SELECT rowid FROM new WHERE digest = ? LIMIT 1", row_digest(row, compared, in_utc=in_place))

        compared = [name for name in names[RECORDS] if name in written[RECORDS]] + [KEY] * in_place
        known = [{*own, *_BOOKKEEPING} for own in names]
        note(entries.rows[RECORDS], compared)
        for _, row in tables[RECORDS].rows():
            if not (found := find(row, compared)) or _has_strays(row, known[RECORDS]):
                return True
            run("DELETE FROM new WHERE rowid = ?", *found[0])
        for column, table in tables[RECORDS].lists().items():
            # Items are written anew, so what others changed or added in them would go.
            fields = [KEY, ITEM, *(one.name for one in column.items if one.name in table.names())]
            for row in entries.rows[RECORDS]:
                items = enumerate(column.item_rows(row.get(column.name)), 1)
                note(({**item, KEY: row[KEY], ITEM: number} for number, item in items), fields)
            if any(not find(item, fields) or _has_strays(item, set(fields)) for _, item in table.rows()):
                return True
        # A reject is not lost if its text is rejected again, for whatever reason, or is now saved. A note on it is.
        texts = [column.name for column in entries.columns[REJECTS][:2]]
        note(entries.rows[RECORDS], [ID])
        note(entries.rows[REJECTS], texts)
        note(entries.rows[REJECTS] if in_place else (), [KEY])
        return any(
            not (find(row, texts) or find(row, [ID]))
            or (_has_strays(row, known[REJECTS] - others[REJECTS]) and not (in_place and find(row, [KEY])))
            for _, row in tables[REJECTS].rows()
        )


def _has_strays(row: Row, names: set[str]) -> bool:
    """Filled cells in other columns than those."""
    return any(row[name] not in (None, "") for name in row.keys() - names)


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
