"""Writes the files that a program made. A model chose their names, so none replaces a file that is there."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from cotejar.core.atomic import replacing
from cotejar.core.errors import InputError, StorageError


def check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Files can't be saved in {folder}: {nearest} is not a folder that can be written.")


def save_files(files: Mapping[str, bytes], folder: Path) -> tuple[Path, ...]:
    try:
        return tuple(_save(folder, name, content) for name, content in files.items())
    except OSError as error:
        raise StorageError(
            f"The files can't be saved in {folder}: {error.strerror}. They are in the ledger, so the same command "
            "with another --output-dir gives them at no cost."
        ) from None


def _save(folder: Path, name: str, content: bytes) -> Path:
    wanted = folder / name
    if not wanted.parent.resolve().is_relative_to(folder.resolve()):  # through a link that the folder holds
        wanted = folder / name.replace("/", "_")
    wanted.parent.mkdir(parents=True, exist_ok=True)
    paths = (wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted for number in count(1))
    path = next(path for path in paths if not os.path.lexists(path) or _holds(path, content))
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def _holds(path: Path, content: bytes) -> bool:
    return (
        path.is_file()
        and not path.is_symlink()
        and path.stat().st_size == len(content)
        and path.read_bytes() == content
    )
