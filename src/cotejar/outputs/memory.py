"""What is kept about an output in the user's state folder, under a digest of its path. Losing it loses no data."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from cotejar.outputs.keys import id_digest
from cotejar.outputs.tables.base import Editor, row_digest
from cotejar.outputs.tables.cells import ID, Row
from cotejar.util.files import replacing

# By so many of its first rows, a file is told from another that has taken its name.
FIRST_ROWS = 50
_DAYS_KEPT = 90


def remember(output: Path, keys: Iterable[tuple[str, str]], rows: Iterable[Row], compared: Sequence[str]) -> None:
    """Each row's `_id` and key, so that a later `--append` knows the rows exactly even if they hold no keys."""
    sample = " ".join(":".join(_digests(row, compared)) for row in islice(rows, FIRST_ROWS))
    _write(_path(output), chain([sample], (f"{id_digest(id)} {key}" for id, key in keys)))


def recall(output: Path, table: Editor, compared: Sequence[str]) -> Iterator[list[str]]:
    """The digest of each row's `_id`, and its key. Nothing if another file, with the same ids, has taken its place."""
    with suppress(OSError, ValueError), _path(output).open(encoding="ascii") as file:
        sample = {tuple(pair.split(":")) for pair in file.readline().split()}
        ids = {id for id, _ in sample}
        found = {_digests(row, compared) for _, row in table.rows() if id_digest(row.get(ID)) in ids}
        if found and 2 * len(found & sample) >= min(len(found), len(sample)):
            yield from map(str.split, file)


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
