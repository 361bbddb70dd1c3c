"""The learnt reader, as programs hold it."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from cotejar.errors import InputError, StorageError
from cotejar.messages import bilingual, tr
from cotejar.readers.learnt.binding import BoundReader
from cotejar.readers.learnt.report import Report
from cotejar.readers.learnt.storage import SIGNATURE, Knowledge, outline, packed, text_hash, unpacked
from cotejar.schema.schema import Schema
from cotejar.task import Task
from cotejar.util.files import replacing

MAX_BYTES = 500_000_000


class Reader:
    """What `cotejar.learn` gives, for `extract(..., reader=...)`. It never changes."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Reader":
        try:
            with Path(path).open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES))
        except OSError as error:
            raise InputError(
                tr("The reader {path} can't be read: {strerror}.", path=os.fspath(path), strerror=error.strerror)
            ) from None
        return cls.from_bytes(content, Path(path).name)

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "The reader's file") -> "Reader":
        return cls(unpacked(content, name))

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            with replacing(Path(path)) as draft:
                draft.write_bytes(self.to_bytes())
        except OSError as error:
            raise StorageError(
                tr("The reader can't be written to {path}: {strerror}.", path=os.fspath(path), strerror=error.strerror)
            ) from None

    def to_bytes(self) -> bytes:
        return packed(self._knowledge)

    @property
    def report(self) -> Report:
        """What cross-validation showed."""
        return self._knowledge.header.report

    @property
    def threshold(self) -> float:
        """The confidence that it needs to settle a text, unless `min_confidence` says otherwise."""
        return self.report.threshold

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def was_taught(self, text: str) -> bool:
        """Such a text is no evidence of how well it reads."""
        return text_hash(text) in self._knowledge.taught

    def check_fits(self, schema: Schema, many: bool) -> None:
        header, given = self._knowledge.header, outline(schema)
        if changed := [name for name in header.fields | given if header.fields.get(name) != given.get(name)]:
            names = ", ".join(changed[:8])
            english = f"The reader was made for another schema, which differs in: {names}. Teach it again."
            raise InputError(bilingual(english, f"El lector se hizo para otros campos ({names}). Vuelve a enseñarle."))
        if many != header.many:
            holds, advice = ("several records", "Add --many.") if header.many else ("one record", "Leave out --many.")
            spanish = f"El lector se hizo para {'varios registros' if header.many else 'un registro'} por mensaje."
            raise InputError(bilingual(f"The reader was made for {holds} a text. {advice}", spanish))

    def bound(self, task: Task) -> BoundReader:
        return BoundReader(self._knowledge, self.fingerprint, task)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Reader of {', '.join(self.report.fields)}, from {self.report.labels:,} labels>"


def check_target(path: str | os.PathLike[str]) -> None:
    """Before the work: that a reader can be saved there, and takes the place of nothing but a reader."""
    target = Path(path)
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise InputError(
            tr("The reader can't be written to {target}: name a file in a folder that exists.", target=target)
        )
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as file:
            if file.read(len(SIGNATURE)) != SIGNATURE:
                raise InputError(
                    tr("{target} is no reader, and would be written over. Choose another name.", target=target)
                )
