"""Uploaded files, as files that the jobs can read."""

from collections.abc import Iterable
from pathlib import Path

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.files.spool import no_room
from cotejar.service.requests import Upload


def by_name(uploads: Iterable[Upload]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for upload in uploads:
        if upload.base_name in files:
            raise InputError(
                Phrase(
                    f"Two files are named {upload.base_name}. Rename one.",
                    f"Hay dos archivos llamados {upload.base_name}. Cambia el nombre de uno.",
                )
            )
        files[upload.base_name] = upload.data
    return files


def write_files(files: Iterable[tuple[str, bytes]], folder: Path) -> list[Path]:
    paths = []
    try:
        for name, content in files:
            paths.append(folder / name)
            paths[-1].parent.mkdir(exist_ok=True)
            paths[-1].write_bytes(content)
    except OSError as error:
        raise no_room(error.strerror) from None
    return paths
