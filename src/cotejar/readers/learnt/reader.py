"""A learnt reader, and its file: a line with the version, a checksum, and arrays in safetensors."""

import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cotejar.errors import InputError, StorageError
from cotejar.messages import tr
from cotejar.readers.learnt.binding import BoundReader
from cotejar.readers.learnt.chooser import Chooser
from cotejar.readers.learnt.confidence import Scale, Scales
from cotejar.readers.learnt.features import Familiarity, Limits
from cotejar.readers.learnt.fields import Plan
from cotejar.readers.learnt.guesser import Guesser
from cotejar.readers.learnt.report import Report, Suspect
from cotejar.readers.learnt.tagger import ScoreLayout, Tagger, Whole
from cotejar.schema import shapes
from cotejar.schema.schema import Schema
from cotejar.task import Task
from cotejar.util.files import replacing
from cotejar.util.typed import typed

# Any change to the features, the encoder's layers or the meaning of a weight makes a new version.
# What the first lacks has a default, so that one class reads both.
VERSION = 2
MAX_BYTES = 500_000_000

_SIGNATURE = b"cotejar reader"
_FIRST_LINES = re.compile(_SIGNATURE + rb" (\d{1,9})\n([0-9a-f]{64})\n")
_OF_A_TAGGER = ("dense", "bias", "keys", "sparse", "context")
# These are stored in 16 bits.
_HALVED = {"dense", "sparse", "context", "quick dense", "quick sparse", "quick context", "directions", "chooser"}
_DEEPEST_FIELD = 6
_MOST_FIELDS = 2000


@dataclass(frozen=True, slots=True)
class Metadata:
    encoder: str
    # What `outline` gave for its schema.
    fields: dict[str, str]
    many: bool
    plan: Plan
    of_records: Scale
    of_none: Scale
    limits: Limits
    report: Report
    # The first format lacks what follows.
    schema: dict[str, Any] | None = None
    of_fields: dict[str, tuple[Scale, Scale]] = field(default_factory=dict)

    @property
    def scales(self) -> Scales:
        return Scales(self.of_records, self.of_none, self.of_fields)


@dataclass(frozen=True, eq=False, repr=False)
class Reader:
    """What `cotejar.learn` gives, for `extract(..., reader=...)`. It never changes."""

    header: Metadata
    guesser: Guesser
    # The `text_hash` of each text that it was taught from.
    taught: Whole
    # Its labels that are probably wrong, the likeliest first. They quote values, so its file doesn't keep them.
    suspects: tuple[Suspect, ...] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Reader":
        try:
            with Path(path).open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES))
        except OSError as error:
            message = tr("The reader {path} can't be read: {why}.", path=os.fspath(path), why=error.strerror)
            raise InputError(message) from None
        return cls.from_bytes(content, Path(path).name)

    @classmethod
    def from_bytes(cls, content: bytes, name: str | None = None) -> "Reader":
        from safetensors import SafetensorError
        from safetensors.numpy import load

        name = name or tr("The reader's file")
        damaged = tr("{name} is damaged. Make it again with 'cotejar learn'.", name=name)
        if not (first := _FIRST_LINES.match(content)):
            stranger = tr("{name} is not a reader. 'cotejar learn' makes one.", name=name)
            raise InputError(damaged if content.startswith(_SIGNATURE) else stranger)
        if not 1 <= int(first[1]) <= VERSION:
            message = tr("{name} was made by another version of Cotejar. Use that version, or teach the reader again.")
            raise InputError(message.format(name=name))
        body = content[first.end() :]
        if hashlib.sha256(body).hexdigest().encode() != first[2]:
            raise InputError(damaged)
        try:
            arrays: dict[str, Any] = load(body)
            arrays |= {name: arrays[name].astype(np.float32) for name in _HALVED & arrays.keys()}
            header = typed(json.loads(arrays["header"].tobytes()), Metadata)
            guesser = Guesser(
                header.plan,
                _tagger_in(arrays, "", header.plan.layout),
                Familiarity(arrays["centre"], arrays["directions"]),
                Chooser(arrays["usual"], arrays["rarity"], arrays["chooser"]) if header.schema else None,
                _tagger_in(arrays, "quick ", header.plan.layout) if "quick keys" in arrays else None,
            )
            return cls(header, guesser, arrays["taught"])
        except (SafetensorError, ValueError, KeyError, TypeError, RecursionError):
            raise InputError(damaged) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            with replacing(Path(path)) as draft:
                draft.write_bytes(self.to_bytes())
        except OSError as error:
            message = tr("The reader can't be written to {path}: {why}.", path=os.fspath(path), why=error.strerror)
            raise StorageError(message) from None

    def to_bytes(self) -> bytes:
        from safetensors.numpy import save

        guesser = self.guesser
        arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(asdict(self.header)).encode(), np.uint8)}
        arrays |= {"centre": guesser.familiarity.centre, "directions": guesser.familiarity.directions}
        arrays |= {"taught": self.taught}
        for prefix, tagger in ("", guesser.tagger), ("quick ", guesser.quick):
            arrays |= {prefix + name: getattr(tagger, name, None) for name in _OF_A_TAGGER}
        if chooser := guesser.chooser:
            arrays |= {"usual": chooser.centre, "rarity": chooser.rarity, "chooser": chooser.weights}
        body = save(
            {
                name: np.ascontiguousarray(array, np.float16 if name in _HALVED else None)
                for name, array in arrays.items()
                if array is not None
            }
        )
        return _SIGNATURE + f" {VERSION}\n{hashlib.sha256(body).hexdigest()}\n".encode() + body

    @property
    def report(self) -> Report:
        """What cross-validation showed."""
        return self.header.report

    @property
    def schema(self) -> dict[str, Any] | None:
        """The JSON Schema that it was taught for. A file of the first format doesn't hold it."""
        return self.header.schema

    @property
    def many(self) -> bool:
        return self.header.many

    @property
    def threshold(self) -> float:
        """The confidence that it needs to settle a text, unless `min_confidence` says otherwise."""
        return self.report.threshold

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def was_taught(self, text: str) -> bool:
        """Such a text is no evidence of how well it reads."""
        return text_hash(text) in self.taught

    def check_fits(self, schema: Schema, many: bool) -> None:
        header, given = self.header, outline(schema)
        if changed := [name for name in header.fields | given if header.fields.get(name) != given.get(name)]:
            message = tr("The reader was made for another schema, which differs in: {names}. Teach it again.")
            raise InputError(message.format(names=", ".join(changed[:8])))
        if header.many and not many:
            raise InputError(tr("The reader was made for several records a text. Add --many."))
        if many and not header.many:
            raise InputError(tr("The reader was made for one record a text. Leave out --many."))

    def bound(self, task: Task) -> BoundReader:
        return BoundReader(self, task)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Reader of {', '.join(self.report.fields)}, from {self.report.labels:,} labels>"


def _tagger_in(arrays: dict[str, Any], prefix: str, layout: ScoreLayout) -> Tagger:
    dense, bias, keys, sparse = (arrays[prefix + name] for name in _OF_A_TAGGER[:-1])
    dense, sparse = dense.reshape(-1, layout.columns), sparse.reshape(len(keys), layout.columns)
    return Tagger(dense, bias.reshape(layout.columns), keys, sparse, arrays.get(prefix + "context"))


def check_target(path: str | os.PathLike[str]) -> None:
    """Before the work: that a reader can be saved there, and takes the place of nothing but a reader."""
    target = Path(path)
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise InputError(tr("The reader can't be written to {path}: name a file in a folder that exists.", path=target))
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as file:
            start = file.read(len(_SIGNATURE))
        if start != _SIGNATURE:
            raise InputError(tr("{path} is no reader, and would be written over. Choose another name.", path=target))


def text_hash(text: str) -> int:
    folded = " ".join(text.casefold().split()).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(folded).digest()[:4])


def outline(schema: Schema) -> dict[str, str]:
    """What of a schema a reader depends on. Descriptions, limits and order are no part of it."""
    found = {}
    waiting: list[shapes.Path] = [(name,) for name in schema.fields]
    for path in waiting:
        one = schema.field_at(path)
        choices = sorted(map(json.dumps, one.choices or ()))
        found[shapes.field_name(path) + "[]" * isinstance(path[-1], int)] = json.dumps([sorted(one.kinds), choices])
        if len(path) < _DEEPEST_FIELD and len(waiting) < _MOST_FIELDS:
            waiting += [(*path, key) for key in schema.keys_at(path)] + [(*path, 0)] * (one.kinds == {"array"})
    return found
