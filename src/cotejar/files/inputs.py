"""Which files the inputs stand for, and what each is called in an id."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cotejar.core.errors import InputError
from cotejar.files.formats import BY_ENDING
from cotejar.files.table import Warn

STANDARD_INPUT = "-"
_REJECTS_MARK = ".rejected"
_SYSTEM_FILES = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE | re.DOTALL)
_LISTED_FILES = 10


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    path: Path | None  # None for standard input
    in_folder: bool = False


def rejects_path(path: str | Path) -> Path:
    path = Path(path)
    return path.with_name(f"{path.stem}{_REJECTS_MARK}{path.suffix}")


def partial_path(path: Path) -> Path:
    """Where the results of an unfinished run go."""
    return path.with_name(f"{path.stem}.partial{path.suffix}")


def input_files(inputs: Sequence[str | Path]) -> list[Path]:
    """The files that would be read."""
    return [found.path for found in find_inputs(inputs, lambda _: None) if found.path]


def find_inputs(inputs: Sequence[str | Path], warn: Warn) -> list[Input]:
    unique: dict[str | None, Input] = {}
    for given in inputs:
        for found in _expand(given, warn):
            if unique.setdefault(os.path.realpath(found.path) if found.path else None, found) is not found:
                warn(f"{found.name} is given more than once; it is read once.")
    uses = Counter(found.name for found in unique.values())
    return [
        replace(found, name=_printable(found.path)) if found.path and uses[found.name] > 1 else found
        for found in unique.values()
    ]


def _expand(given: str | Path, warn: Warn) -> list[Input]:
    if given == STANDARD_INPUT:
        return [Input("stdin", None)]
    if given == "":
        raise InputError("An input's name is empty.")
    path = Path(given)
    try:
        path.stat()
        return _folder(path, warn) if path.is_dir() else [Input(_printable(Path(path.name)), path)]
    except OSError as error:
        raise InputError(f"Can't read {error.filename}: {error.strerror}.") from None


def _folder(folder: Path, warn: Warn) -> list[Input]:
    found = []
    skipped: dict[str, list[str]] = {}
    for path in _walk(folder):
        name = _printable(path.relative_to(folder))
        if path.suffix.lower() not in BY_ENDING or not path.is_file():
            skipped.setdefault("of a kind that is not read", []).append(name)
        elif path.stem.endswith(_REJECTS_MARK) or rejects_path(path).exists():
            skipped.setdefault("written by an earlier run", []).append(name)
        else:
            found.append(Input(name, path, in_folder=True))
    for reason, names in skipped.items():
        more = ", …" if len(names) > _LISTED_FILES else ""
        warn(f"{folder}: skipped {len(names)} file(s) {reason}: {', '.join(names[:_LISTED_FILES])}{more}")
    if not found:
        raise InputError(f"{folder} holds no file to read. The endings that are read are {' '.join(BY_ENDING)}")
    return found


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_natural_order):
        if _SYSTEM_FILES.fullmatch(path.name):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _natural_order(path: Path) -> tuple[str, str]:
    """2.txt comes before 10.txt."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name


def _printable(path: Path) -> str:
    """A name that is not valid in the system's encoding could not be stored in an id."""
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")
