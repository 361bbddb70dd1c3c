"""What is kept about an output in the user's state folder, under a digest of its path. Losing it loses no data."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cotejar.core.atomic import replacing

_DAYS_KEPT = 90


def remember(output: Path, keys: Iterable[str]) -> None:
    """The keys of rows that were written with none, so that a later `--append` knows them exactly."""
    _write(_path(output), keys)


def recall(output: Path) -> Iterator[tuple[str, str]]:
    """The digest of each row's `_id`, and its key."""
    with suppress(OSError, ValueError), _path(output).open(encoding="ascii") as file:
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


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Against this user's other runs. A change by anyone else is noticed before the file is replaced."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(_path(output).with_suffix(".lock")))
        yield


def _write(path: Path, lines: Iterable[str]) -> None:
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in lines)
        for other in path.parent.iterdir():
            if other.suffix != ".lock" and other.stat().st_mtime < time.time() - _DAYS_KEPT * 86_400:
                other.unlink()


def _path(output: Path | str) -> Path:
    import platformdirs

    name = hashlib.blake2b(
        os.fsencode(os.path.realpath(output) if isinstance(output, Path) else output), digest_size=12
    ).hexdigest()
    return platformdirs.user_state_path("cotejar", appauthor=False) / "outputs" / name
