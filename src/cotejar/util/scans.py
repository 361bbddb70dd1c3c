"""Where the text of scans is kept between runs: a folder beside the ledger, which is erased with any run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

# None keeps nothing.
scans_folder: ContextVar[Path | None] = ContextVar("scans_folder", default=None)


@contextmanager
def keeping_scans(ledger: Path | None) -> Iterator[None]:
    before = scans_folder.get()
    scans_folder.set(ledger and _folder(ledger))
    try:
        yield
    finally:
        scans_folder.set(before)


def forget_scans(ledger: Path) -> bool:
    """Whether there were any."""
    with suppress(FileNotFoundError):
        shutil.rmtree(_folder(ledger))
        return True
    return False


def _folder(ledger: Path) -> Path:
    return ledger.with_name(f"{ledger.name}-scans")
