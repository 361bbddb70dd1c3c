"""Takes the regular files out of the tar that a box sends. Nothing in it is trusted, and nothing is extracted."""

import io
import re
import tarfile
from dataclasses import dataclass
from pathlib import PurePosixPath

MAX_FILES = 1000
_LONGEST_NAME = 200  # bytes
# Hidden names are how a file becomes another program's settings. The rest can't be a name on every system.
_NOT_PLAIN = re.compile(r'(?:^|/)[./]|[\x00-\x1f\x7f-\x9f\\:*?"<>|\u202a-\u202e\u2066-\u2069\ud800-\udfff]')


@dataclass(frozen=True, slots=True)
class Unpacked:
    files: dict[str, bytes]
    left_out: tuple[str, ...]


def unpack(archive: bytes | bytearray, most_bytes: int) -> Unpacked | None:
    """None where there are too many files or bytes, or the tar is damaged."""
    files: dict[str, bytes] = {}
    left_out: list[str] = []
    if not archive:
        return Unpacked({}, ())
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
            for count, member in enumerate(tar):
                most_bytes -= member.size
                if count > MAX_FILES or most_bytes < 0:
                    return None
                name = member.name.removeprefix("./")
                if member.isreg() and _is_plain(name) and (content := tar.extractfile(member)):
                    files[name] = content.read()
                elif not member.isdir():
                    left_out.append(name.encode("utf-8", "replace").decode()[:_LONGEST_NAME])
    except tarfile.TarError:
        return None
    if any(str(folder) in files for name in files for folder in PurePosixPath(name).parents):
        return None
    return Unpacked(dict(sorted(files.items())), tuple(sorted(left_out)))


def _is_plain(name: str) -> bool:
    return bool(name) and not _NOT_PLAIN.search(name) and len(name.encode()) <= _LONGEST_NAME
