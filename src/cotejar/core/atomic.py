"""Files that are replaced whole or not at all."""

import os
import secrets
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty draft beside `path`, which takes its place if the block ends without an error."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the result
    draft = new_draft(target)
    try:
        started = draft.stat().st_mtime
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
        _remove_drafts(target, started)
    finally:
        draft.unlink(missing_ok=True)


def new_draft(target: Path) -> Path:
    """Hidden, so that it is never taken for an input, and no more readable than the file it replaces."""
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(4)}.tmp")
    draft.touch(exist_ok=False)
    with suppress(FileNotFoundError):
        draft.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
    return draft


def _draft_prefix(target: Path) -> str:
    return f".cotejar-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _remove_drafts(target: Path, before: float) -> None:
    """Those that a killed run left behind."""
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        with suppress(OSError):
            if draft.stat().st_mtime < before:
                draft.unlink()
