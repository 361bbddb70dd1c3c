"""What the editors of files share: a change is made in a draft, and never over someone else's."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from cotejar.core.atomic import replacing
from cotejar.core.errors import StorageError
from cotejar.files.table import Warn
from cotejar.files.writers.cells import Column, Row, Style
from cotejar.files.writers.editing.contract import Edits, Place


def version(path: Path) -> tuple[int, ...] | None:
    """Differs once the file has been saved again. An empty file is as good as none."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found.st_size else None


def why_in_use(path: Path) -> str | None:
    """Whoever has the file open would save it over the new rows. Windows refuses the write by itself."""
    target = Path(os.path.realpath(path))
    for name in (f"~${target.name}", f".~lock.{target.name}#") if os.name != "nt" and target.exists() else ():
        if os.path.lexists(mark := target.parent / name):
            return (
                f"{path} is open in Excel or LibreOffice, so it is left as it is. Close it and run the same command"
                f" again. If nobody has it open, delete {mark}."
            )
    return None


class FileEditor(ABC):
    def __init__(self, path: Path, columns: Sequence[Column], style: Style, warn: Warn) -> None:
        self.path, self.columns, self.style, self.warn = path, columns, style, warn
        self._version = version(path)

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def rows(self) -> Iterator[tuple[Place | None, Row]]: ...

    @abstractmethod
    def write(self, draft: Path, edits: Edits) -> None: ...

    def holds_more(self) -> bool:
        return False

    def edit(self, edits: Edits) -> None:
        with replacing(self.path) as draft:
            self.write(draft, edits)
            if version(self.path) != self._version:
                raise StorageError(
                    f"Someone saved {self.path} just now, so it is left as it is. Run the command again."
                )
            if reason := why_in_use(self.path):
                raise StorageError(reason)
        self._forget()

    def _forget(self) -> None:
        """What was learnt of the file before it changed."""
        self._version = version(self.path)
