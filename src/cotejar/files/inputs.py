"""Which files the inputs stand for, and what each is called in an id."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cotejar.core.errors import InputError
from cotejar.core.extras import how_to_install
from cotejar.files.content import Unreadable
from cotejar.files.documents.pictures import check_ocr, has_ocr, picture_format
from cotejar.files.formats import BY_ENDING, SYSTEM_FILES
from cotejar.files.mail.chat_lines import chat_in
from cotejar.files.mail.imap_session import Address
from cotejar.files.source import Source
from cotejar.files.table import LISTED_NAMES, Warn

STANDARD_INPUT = "-"
_REJECTS_MARK = ".rejected"
_UNREAD_KIND = "of a kind that is not read"


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    path: Path | None  # None for standard input and a mail server
    in_folder: bool = False
    server: Address | None = None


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
    unique: dict[str, Input] = {}
    for given in inputs:
        for found in _expand(given, warn):
            if unique.setdefault(os.path.realpath(found.path) if found.path else found.name, found) is not found:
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
    if isinstance(given, str) and given.lower().startswith(("imap://", "imaps://")):
        server = Address.of(given)
        return [Input(str(server), None, server=server)]
    path = Path(given)
    if isinstance(given, str) and {"*", "?"} & set(given) and not os.path.lexists(given):
        return [found for match in _matches(given) for found in _expand(match, warn)]
    try:
        path.stat()
        return _folder(path, warn) if path.is_dir() else [Input(_printable(Path(path.name)), path)]
    except OSError as error:
        raise InputError(f"Can't read {error.filename}: {error.strerror}.") from None


def _matches(pattern: str) -> list[Path]:
    """Windows leaves `*.eml` to the program. Brackets are common in names, and so are no wildcard."""
    found = map(Path, glob.glob(pattern.replace("[", "[[]"), recursive=True))  # noqa: PTH207 - it may be absolute
    if paths := [path for path in found if not SYSTEM_FILES.fullmatch(path.name)]:
        return sorted(paths, key=lambda path: (path.parent, _natural_order(path)))
    raise InputError(f"No file matches {pattern}.")


def _folder(folder: Path, warn: Warn) -> list[Input]:
    found = []
    skipped: dict[str, list[str]] = {}
    for path in _walk(folder):
        name = _printable(path.relative_to(folder))
        if reason := _why_skipped(path):
            skipped.setdefault(reason, []).append(name)
        else:
            found.append(Input(name, path, in_folder=True))
    for reason, names in skipped.items():
        more = ", …" if len(names) > LISTED_NAMES else ""
        warn(f"{folder}: skipped {len(names)} file(s) {reason}: {', '.join(names[:LISTED_NAMES])}{more}")
    if not found:
        if any("OCR" in reason for reason in skipped):
            check_ocr(f"the pictures in {folder}")
        raise InputError(f"{folder} holds no file to read. The endings that are read are {' '.join(BY_ENDING)}")
    return found


def _why_skipped(path: Path) -> str | None:
    kind = BY_ENDING.get(path.suffix.lower())
    if not kind or not path.is_file():
        return _UNREAD_KIND
    if path.stem.endswith(_REJECTS_MARK) or rejects_path(path).exists():
        return "written by an earlier run"
    if kind not in ("scan", "chat"):
        return None
    # Folders hold all sorts of archives and pictures. A damaged archive may be a chat, and goes on to be rejected.
    with path.open("rb") as file:
        source = Source(path.name, file)
        try:
            if kind == "chat" and chat_in(source):
                return None
        except InputError as error:
            return None if isinstance(error, Unreadable) else _UNREAD_KIND
        if kind == "scan" and picture_format(source.start(16)):
            return None if has_ocr() else f"that need OCR, from the extra cotejar[ocr] ({how_to_install('ocr')})"
    return _UNREAD_KIND


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_natural_order):
        if SYSTEM_FILES.fullmatch(path.name):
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
