"""A private copy of the input files, so that the profile, every attempt and the ledger all speak of the same bytes."""

import hashlib
import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.core.scratch import scratch_folder
from cotejar.files.formats import format_of
from cotejar.files.source import MEGABYTE, Source
from cotejar.files.table import ReadOptions
from cotejar.sandbox.staging import PROGRAM_STEM

MAX_INPUT_FILES = 100
MAX_INPUT_BYTES = 2048 * MEGABYTE
_UNSAYABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Inputs:
    files: dict[str, Path]
    piped: str | None  # the name that piped data has among them
    digests: dict[str, str]

    @property
    def stdin(self) -> Path | bytes:
        return self.files[self.piped] if self.piped else b""


def checked_paths(files: Sequence[str | os.PathLike[str]] | str | os.PathLike[str]) -> dict[str, Path]:
    """The files by their base names."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if len(paths) > MAX_INPUT_FILES:
        raise InputError(
            Phrase(
                f"A task can have {MAX_INPUT_FILES} files at most. Put more in a zip archive.",
                f"Una tarea admite {MAX_INPUT_FILES} archivos como mucho. Si son más, ponlos en un zip.",
            )
        )
    named: dict[str, Path] = {}
    for path in paths:
        if not os.path.isfile(path):  # noqa: PTH113
            problem = "it is a folder; name the files in it" if os.path.isdir(path) else "there is no such file"  # noqa: PTH112
            raise InputError(f"Can't read {path}: {problem}.")
        if _UNSAYABLE.search(path.name) or path.stem == PROGRAM_STEM:
            raise InputError(
                Phrase(
                    f"A program could not open a file named {path.name!r}. Rename it.",
                    f"Un programa no podría abrir un archivo llamado {path.name!r}. Cámbiale el nombre.",
                )
            )
        if not named.setdefault(path.name, path).samefile(path):
            raise InputError(f"Two files are named {path.name}, and a program knows them by name alone. Rename one.")
    return named


@contextmanager
def copied(paths: dict[str, Path], data: bytes | None) -> Iterator[Inputs]:
    with scratch_folder() as folder:
        files = {name: folder / name for name in paths}
        try:
            if len(data or b"") + sum(path.stat().st_size for path in paths.values()) > MAX_INPUT_BYTES:
                raise InputError(
                    Phrase(
                        f"The inputs are over {MAX_INPUT_BYTES // MEGABYTE} MB in all.",
                        f"Los archivos pasan de {MAX_INPUT_BYTES // MEGABYTE} MB en total.",
                    )
                )
            for name, path in paths.items():
                shutil.copyfile(path, files[name])
        except OSError as error:
            raise InputError(f"Can't copy {error.filename or 'the inputs'}: {error.strerror}.") from None
        piped = _name_for(data) if data else None
        if piped in files:
            raise InputError(f"Piped data is saved as {piped}, which is the name of a file too. Rename the file.")
        if piped and data:
            files[piped] = folder / piped
            files[piped].write_bytes(data)
        yield Inputs(files, piped, {name: _digest(path) for name, path in files.items()})


def _name_for(data: bytes) -> str:
    try:
        kind = format_of(Source("stdin", io.BytesIO(data)), "", False, ReadOptions())
    except InputError:
        return "stdin.bin"
    return "stdin." + {"workbook": "xlsx", "lines": "txt"}.get(kind, kind)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
