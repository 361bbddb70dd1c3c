"""The stored form of a recording: JSON Lines, each naming its format. Every format must open in all later releases."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from cotejar.core.errors import InputError
from cotejar.core.model import Reply, Traits

_FORMAT = 1
_MARK = "cotejar_recording"
_OPENING = f'{{"{_MARK}":'

# How a model turned down one request in a run that went on without it.
Refusal = Literal["too_long", "no_prefill"]


@dataclass(frozen=True, slots=True)
class Entry:
    key: str  # of the request, whose text is not kept
    model: str
    traits: Traits
    reply: Reply | Refusal


_ENTRY = TypeAdapter(Entry)


def line_for(entry: Entry) -> bytes:
    stored = {_MARK: _FORMAT, **_ENTRY.dump_python(entry)}
    return json.dumps(stored, separators=(",", ":")).encode("ascii") + b"\n"


def entries_in(content: bytes, path: Path) -> list[Entry]:
    entries = []
    for number, line in enumerate(re.split(r"\r\n?|\n", content.decode("utf-8-sig", "replace")), start=1):
        stored = _parsed(line)
        if stored is None and _OPENING.startswith(line.strip()[: len(_OPENING)]):
            continue  # blank, or torn by a crash
        version = stored.get(_MARK) if isinstance(stored, dict) else None
        if isinstance(version, int) and version > _FORMAT:
            raise InputError(f"{path} was recorded by a newer Cotejar (format {version}). Upgrade to use it.")
        entry = _entry(stored) if version == _FORMAT else None
        if entry is None:
            raise InputError(f"{path} is not a recording as --record writes them, in UTF-8: see line {number}.")
        entries.append(entry)
    return entries


def _parsed(line: str) -> Any:
    """The line's first value, so that a comma left after a whole entry doesn't pass it off as torn."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(line.lstrip())[0]
    return None


def _entry(stored: Any) -> Entry | None:
    with suppress(ValueError):  # its message quotes the line
        return _ENTRY.validate_python(stored)
    return None
