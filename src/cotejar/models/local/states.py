"""What a model has made of a prompt's opening, kept between runs so that it is read once.

An opening holds a user's examples, which must not outlive their erasure. So a state is stored under a hash of its
opening and enciphered with another: only someone who has the whole opening can find or read it.
"""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from cotejar.core.atomic import replacing

_MOST_BYTES = 2**30


class States:
    """A cache: whatever goes wrong with it, the opening is only read again."""

    def __init__(self, folder: Path, maker: str) -> None:
        self._folder = folder
        self._maker = maker

    def fetch(self, opening: list[int], target: Path) -> bool:
        with suppress(OSError):
            path = self._path(opening)
            stored = path.read_bytes()
            state = self._ciphered(opening, stored[4:])
            if stored[:4] == _checksum(state):
                target.write_bytes(state)
                path.touch()
                return True
        return False

    def keep(self, opening: list[int], source: Path) -> None:
        with suppress(OSError):
            state = source.read_bytes()
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._path(opening)) as draft:
                draft.write_bytes(_checksum(state) + self._ciphered(opening, state))
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        room = _MOST_BYTES
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()

    def _path(self, opening: list[int]) -> Path:
        return self._folder / hashlib.sha256(f"name {self._maker} {opening}".encode()).hexdigest()

    def _ciphered(self, opening: list[int], content: bytes) -> bytes:
        pad = hashlib.shake_128(f"key {self._maker} {opening}".encode()).digest(len(content))
        return np.bitwise_xor(np.frombuffer(content, np.uint8), np.frombuffer(pad, np.uint8)).tobytes()


def _checksum(state: bytes) -> bytes:
    return zlib.crc32(state).to_bytes(4)
