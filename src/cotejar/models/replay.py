"""Writing replies to a recording, and answering from one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cotejar.core.errors import InputError, PrefillRefused, PromptTooLong, ReplayMiss, StorageError
from cotejar.core.keys import request_key
from cotejar.core.model import Model, Reply, Request, Traits
from cotejar.models.recording import Entry, Refusal, entries_in, line_for

_PRIVATE = 0o600


class Recorder:
    """Adds to a recording. It opens the file at once, so that a bad path is found before anything is paid."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser()
        with self._opened() as file:
            if not self._path.is_file():
                raise InputError(f"The recording {self._path} must be an ordinary file.")
            file.seek(0)
            self._held = {entry.key: _gist(entry.reply) for entry in entries_in(file.read(), self._path)}
            self._path.chmod(_PRIVATE)

    def add(self, model: Model, request: Request, reply: Reply) -> None:
        self._add(model, request, reply)

    def add_refusal(self, model: Model, request: Request, error: PromptTooLong | PrefillRefused) -> None:
        """A job goes on after these errors, so its replay has to meet them too."""
        self._add(model, request, "too_long" if isinstance(error, PromptTooLong) else "no_prefill")

    def _add(self, model: Model, request: Request, reply: Reply | Refusal) -> None:
        key = request_key(request)
        if self._held.get(key) == _gist(reply):
            return
        line = line_for(Entry(key, model.name, model.traits, reply))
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
            raise StorageError(f"The recording {self._path} can't be written: {error.strerror or error}.") from None


class ReplayModel:
    """Answers as the recorded model did, for nothing. Its traits are that model's, so jobs write the same requests."""

    def __init__(self, path: str | Path) -> None:
        self.name = f"replay:{path}"
        self._path = Path(path).expanduser()
        try:
            content = self._path.read_bytes()
        except OSError as error:
            raise InputError(f"The recording {self._path} can't be read: {error.strerror}.") from None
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
        if reply == "too_long":
            raise PromptTooLong("The prompt didn't fit the context of the recorded model.")
        if reply == "no_prefill":
            raise PrefillRefused("The recorded model didn't continue this reply.")
        return replace(reply, usage=replace(reply.usage, calls=1, cost=0.0))

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def aclose(self) -> None:
        pass


def _gist(reply: Reply | Refusal) -> int:
    return hash((reply.text, reply.stop) if isinstance(reply, Reply) else reply)
