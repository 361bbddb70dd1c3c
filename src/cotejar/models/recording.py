"""Writing replies to a recording, and answering from one.

A recording is JSON Lines, each naming its format. Every format must open in all later releases.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

from cotejar.errors import InputError, PrefillRefused, PromptTooLong, ReplayMiss, StorageError
from cotejar.messages import tr
from cotejar.model import Model, Reply, Request, Traits, request_key

_PRIVATE = 0o600
_FORMAT = 1
_MARK = "cotejar_recording"
_OPENING = f'{{"{_MARK}":'

# How a model turned down one request in a run that went on without it.
Refusal = Literal["too_long", "no_prefill"]


@dataclass(frozen=True, slots=True)
class _Line:
    key: str  # of the request, whose text is not kept
    model: str
    traits: Traits
    reply: Reply | Refusal


def _lines_in(content: bytes, path: Path) -> list[_Line]:
    from pydantic import TypeAdapter

    adapter, entries = TypeAdapter(_Line), []
    for number, line in enumerate(re.split(r"\r\n?|\n", content.decode("utf-8-sig", "replace")), start=1):
        stored = entry = None
        with suppress(ValueError, RecursionError):  # its message quotes the line
            # The line's first value, so that a comma left after a whole entry doesn't pass it off as torn.
            stored = json.JSONDecoder().raw_decode(line.lstrip())[0]
            entry = adapter.validate_python(stored)
        version = stored.get(_MARK) if isinstance(stored, dict) else None
        if entry and version == _FORMAT:
            entries.append(entry)
        elif isinstance(version, int) and version > _FORMAT:
            message = tr("{path} was recorded by a newer Cotejar (format {version}). Upgrade to use it.")
            raise InputError(message.format(path=path, version=version))
        elif stored is not None or not _OPENING.startswith(line.strip()[: len(_OPENING)]):  # neither blank nor torn
            message = tr("{path} is not a recording as --record writes them, in UTF-8: see line {number}.")
            raise InputError(message.format(path=path, number=number))
    return entries


class Recorder:
    """Adds to a recording. It opens the file at once, so that a bad path is found before anything is paid."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser()
        with self._opened() as file:
            if not self._path.is_file():
                raise InputError(tr("The recording {path} must be an ordinary file.", path=self._path))
            file.seek(0)
            self._held = {entry.key: _gist(entry.reply) for entry in _lines_in(file.read(), self._path)}
            self._path.chmod(_PRIVATE)

    def add(self, model: Model, request: Request, reply: Reply | Refusal) -> None:
        key = request_key(request)
        if self._held.get(key) == _gist(reply):
            return
        stored = {_MARK: _FORMAT, **asdict(_Line(key, model.name, model.traits, reply))}
        line = json.dumps(stored, separators=(",", ":")).encode() + b"\n"
        with self._opened() as file:
            file.seek(max(file.tell() - 1, 0))
            torn = file.read(1) not in (b"", b"\n")
            # One write in append mode, so that two runs' lines don't mix.
            file.write(b"\n" + line if torn else line)
        self._held[key] = _gist(reply)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, _PRIVATE)) as file:
                yield file
        except OSError as error:
            message = tr("The recording {path} can't be written: {cause}.")
            raise StorageError(message.format(path=self._path, cause=error.strerror or error)) from None


class ReplayModel(Model):
    """Answers as the recorded model did, for nothing. Its traits are that model's, so jobs write the same requests."""

    def __init__(self, path: str | Path) -> None:
        self.name = f"replay:{path}"
        self._path = Path(path).expanduser()
        try:
            content = self._path.read_bytes()
        except OSError as error:
            message = tr("The recording {path} can't be read: {cause}.", path=self._path, cause=error.strerror)
            raise InputError(message) from None
        entries = _lines_in(content, self._path)
        # By content, so that the ledger never answers for a recording that has changed.
        self.endpoint = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.traits = replace(entries[0].traits if entries else Traits(), recorded=True)
        self._replies = {entry.key: entry.reply for entry in entries}

    async def complete(self, request: Request) -> Reply:
        reply = self._replies.get(request_key(request))
        if reply is None:
            message = tr(
                "The recording {path} holds no reply to this request. The text, schema, examples and "
                "options must be those it was recorded with."
            )
            raise ReplayMiss(message.format(path=self._path))
        if reply == "too_long":
            raise PromptTooLong(tr("The prompt didn't fit the context of the recorded model."))
        if reply == "no_prefill":
            raise PrefillRefused(tr("The recorded model didn't continue this reply."))
        return replace(reply, usage=replace(reply.usage, calls=1, cost=0.0))


def _gist(reply: Reply | Refusal) -> int:
    return hash((reply.text, reply.stop) if isinstance(reply, Reply) else reply)
