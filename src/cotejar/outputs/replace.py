"""Replacing an output, without losing what only the old one holds."""

import filecmp
import glob
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from itertools import chain, count, islice
from math import inf
from pathlib import Path

from cotejar.errors import CotejarError
from cotejar.outputs.index import Scratch
from cotejar.outputs.keys import RECORDS, REJECTS, SIDES, Entries, id_digest
from cotejar.outputs.layout import MARKS
from cotejar.outputs.stores import Files, Tables
from cotejar.outputs.tables.base import Editor, Edits, InPlace, row_digest
from cotejar.outputs.tables.cells import ID, ITEM, KEY, Row
from cotejar.outputs.tables.formats import as_storage_error, rejects_path
from cotejar.util.files import replacing

# JOINED: Replacing an output, without losing what only the old one holds.

_BOOKKEEPING = {KEY, *(mark.name for mark in MARKS)}


def holds_more_rows(store: Files | Tables, entries: Entries) -> bool:
    """What can't be counted is taken to hold more than any run, so that it is never replaced by less."""
    try:
        with store.opened(entries.columns, writing=False) as tables:
            old: list[float] = [sum(1 for _ in table.rows()) for table in tables]
    except CotejarError:
        old = [inf, inf]
    return old[RECORDS] > entries.counts[RECORDS] or sum(old) > sum(entries.counts)


def replace_files(files: Files, entries: Entries) -> Path | None:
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
            if not would_lose(old, entries):
                return None
        return _keep_copy(files.files)


def copy_tables(tables: Sequence[Editor]) -> str:
    suffix = f"_before_{datetime.now():%Y%m%d_%H%M%S_%f}"[:-3]
    copies = [table.keep_copy(suffix) for table in tables if isinstance(table, InPlace) and table.names()]
    return f"the table {copies[0]}"


def has_copies(path: Path) -> bool:
    return any(path.parent.glob(f"{glob.escape(path.stem)}.before-*{path.suffix}"))


def would_lose(tables: Sequence[Editor], entries: Entries, *, in_place: bool = False) -> bool:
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
        records = tables[RECORDS]
        for column, table in records.lists().items() if isinstance(records, InPlace) else ():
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


# JOINED: What is kept about an output in the user's state folder, under a digest of its path. Losing it loses no
# data.

_DAYS_KEPT = 90
_SAMPLE = 50


def remember(output: Path, keys: Iterable[str], rows: Iterable[Row], compared: Sequence[str]) -> None:
    """The keys of rows that were written with none, so that a later `--append` knows them exactly."""
    sample = " ".join(":".join(_digests(row, compared)) for row in islice(rows, _SAMPLE))
    _write(_path(output), chain([sample], keys))


def recall(output: Path, table: Editor, compared: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The digest of each row's `_id`, and its key. Nothing if another file, with the same ids, has taken its place."""
    with suppress(OSError, ValueError), _path(output).open(encoding="ascii") as file:
        sample = {tuple(pair.split(":")) for pair in file.readline().split()}
        ids = {id for id, _ in sample}
        found = {_digests(row, compared) for _, row in table.rows() if id_digest(row.get(ID)) in ids}
        if found and 2 * len(found & sample) >= min(len(found), len(sample)):
            for line in file:
                id, key = line.split()
                yield id, key


def settled(output: Path | str, conditions: str) -> set[str]:
    """The identities of the texts that held no record, if that was found under these same conditions."""
    with suppress(OSError, ValueError):
        earlier, *identities = _path(output).with_suffix(".settled").read_text("ascii").split()
        return set(identities if earlier == conditions else ())
    return set()


def settle(output: Path | str, conditions: str, identities: Iterable[str]) -> None:
    _write(_path(output).with_suffix(".settled"), [conditions, *identities])


def forget(output: Path) -> None:
    with suppress(OSError):
        _path(output).unlink()


def _digests(row: Row, compared: Sequence[str]) -> tuple[str, str]:
    return id_digest(row.get(ID)), row_digest(row, compared).hex()


def _write(path: Path, lines: Iterable[str]) -> None:
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in lines)
        for other in path.parent.iterdir():
            if other.stat().st_mtime < time.time() - _DAYS_KEPT * 86_400:
                other.unlink()


def _path(output: Path | str) -> Path:
    import platformdirs

    place = os.path.realpath(output) if isinstance(output, Path) else output
    name = hashlib.blake2b(os.fsencode(place), digest_size=12).hexdigest()
    return platformdirs.user_state_path("cotejar", appauthor=False) / "outputs" / name
