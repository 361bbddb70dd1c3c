"""The one folder that the MCP tools may read and write."""

import os
from pathlib import Path

from cotejar.core.errors import InputError
from cotejar.files.inputs import input_files, partial_path, rejects_path


class Folder:
    def __init__(self, path: Path) -> None:
        self.root = Path(os.path.realpath(path))
        if not self.root.is_dir():
            raise InputError(f"{path} is not a folder.")

    def inside(self, name: str | Path) -> Path:
        """Links are followed first, so that none leads out."""
        path = Path(os.path.realpath(self.root / name)) if "\0" not in str(name) else None
        if path is None or not path.is_relative_to(self.root):
            raise InputError("That path is outside the folder that these tools may use.")
        return path

    def inputs(self, names: list[str]) -> list[Path]:
        paths = [self.inside(name) for name in names]
        for file in input_files(paths):
            self.inside(file)
        return paths

    def output(self, name: str, *, overwrite: bool) -> Path:
        path = self.inside(name)
        partial = partial_path(path)
        for written in (rejects_path(path), partial, rejects_path(partial)):
            self.inside(written)
        # A file with rejects beside it is an earlier run's.
        if path.exists() and not rejects_path(path).exists() and not overwrite:
            raise InputError(f"{name} exists, and no run wrote it. Choose another output, or pass overwrite.")
        return path

    def relative(self, value: object) -> str:
        return str(value).replace(f"{self.root}{os.sep}", "")
