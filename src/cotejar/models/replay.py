"""Writing replies to a recording, and answering from one."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from cotejar.core.errors import InputError, ReplayMiss, StorageError
from cotejar.core.keys import request_key
from cotejar.core.model import Model, Reply, Request, Traits
from cotejar.models.recording import Entry, entries_in, line_for


class Recorder:
    """Adds to a recording. It opens the file at once, so that a bad path is found before anything is paid."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser()
        known = entries_in(_content(self._path), self._path) if os.path.isfile(self._path) else []  # noqa: PTH113
        self._held = {entry.key: _gist(entry.reply) for entry in known}
        self._append(b"")

    def add(self, model: Model, request: Request, reply: Reply) -> None:
        key = request_key(request)
        if self._held.get(key) != _gist(reply):
            self._append(line_for(Entry(key, model.name, model.traits, reply)))
            self._held[key] = _gist(reply)

    def _append(self, line: bytes) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if not line and self._path.is_file():
                    self._path.chmod(0o600)
                if line and file.seek(0, os.SEEK_END):
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # a crash tore the last line
                        line = b"\n" + line
                # One write in append mode, so that two runs' lines don't mix.
                file.write(line)
        except OSError as error:
            raise StorageError(f"The recording {self._path} can't be written: {error.strerror}.") from None


class ReplayModel:
    """Answers as the recorded model did, for nothing. Its traits are that model's, so jobs write the same requests."""

    def __init__(self, path: str | Path) -> None:
        self.name = f"replay:{path}"
        self._path = Path(path).expanduser()
        content = _content(self._path)
        entries = entries_in(content, self._path)
        # By content, so that the ledger never answers for a recording that has changed.
        self.endpoint = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.traits = replace(entries[0].traits if entries else Traits(), recorded=True)
        self._replies = {entry.key: entry.reply for entry in entries}

    async def complete(self, request: Request) -> Reply:
        reply = self._replies.get(request_key(request))
        if reply is None:
            raise ReplayMiss(
                f"The recording {self._path} holds no reply to this request. "
                "The text, schema, examples and options must be those it was recorded with."
            )
        return replace(reply, usage=replace(reply.usage, calls=1, cost=0.0))

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def aclose(self) -> None:
        pass


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The recording {path} can't be read: {error.strerror}.") from None


def _gist(reply: Reply) -> int:
    return hash((reply.text, reply.stop))
