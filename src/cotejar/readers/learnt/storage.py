"""All that a reader has learnt, and its file: a line with the version, a checksum, and arrays in safetensors."""

import hashlib
import json
import math
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from cotejar.errors import InputError
from cotejar.messages import bilingual, tr
from cotejar.readers.learnt.features import Familiarity, Limits
from cotejar.readers.learnt.fields import Plan
from cotejar.readers.learnt.report import Report
from cotejar.readers.learnt.tagger import Tagger, Whole
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, field_name

# Any change to the features, the encoder's layers or the meaning of a weight makes a new version.
VERSION = 1
SIGNATURE = b"cotejar reader"
# No confidence is higher, so that a threshold of 1 saves nothing.
SUREST = 0.9999

_FIRST_LINES = re.compile(SIGNATURE + rb" (\d{1,9})\n([0-9a-f]{64})\n")
_DEEPEST_FIELD = 6
_MOST_FIELDS = 2000


class Scale(NamedTuple):
    """Turns the tagger's chance into the share of such guesses that were right in cross-validation."""

    slope: float = 1.0
    shift: float = 0.0

    def confidence(self, chance: float) -> float:
        return min(round(1 / (1 + math.exp(-self.slope * log_odds(chance) - self.shift)), 4), SUREST)


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))


@dataclass(frozen=True, slots=True)
class Header:
    encoder: str
    # What `outline` gave for its schema.
    fields: dict[str, str]
    many: bool
    plan: Plan
    of_records: Scale
    of_none: Scale
    limits: Limits
    report: Report


@dataclass(frozen=True, slots=True)
class Knowledge:
    header: Header
    tagger: Tagger
    familiarity: Familiarity
    # The `text_hash` of each text that it was taught from.
    taught: Whole


def text_hash(text: str) -> int:
    folded = " ".join(text.casefold().split()).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(folded).digest()[:4])


def outline(schema: Schema) -> dict[str, str]:
    """What of a schema a reader depends on. Descriptions, limits and order are no part of it."""
    found = {}
    waiting: list[Path] = [(name,) for name in schema.fields]
    for path in waiting:
        field = schema.field_at(path)
        choices = sorted(map(json.dumps, field.choices or ()))
        found[field_name(path) + "[]" * isinstance(path[-1], int)] = json.dumps([sorted(field.kinds), choices])
        if len(path) < _DEEPEST_FIELD and len(waiting) < _MOST_FIELDS:
            waiting += [(*path, key) for key in schema.keys_at(path)] + [(*path, 0)] * (field.kinds == {"array"})
    return found


def packed(knowledge: Knowledge) -> bytes:
    from safetensors.numpy import save

    tagger, familiarity = knowledge.tagger, knowledge.familiarity
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(asdict(knowledge.header)).encode(), np.uint8),
        "dense": tagger.dense.astype(np.float16),
        "sparse": tagger.sparse.astype(np.float16),
        "bias": tagger.bias,
        "keys": tagger.keys,
        "centre": familiarity.centre,
        "directions": familiarity.directions.astype(np.float16),
        "taught": knowledge.taught,
    }
    body = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return SIGNATURE + f" {VERSION}\n{hashlib.sha256(body).hexdigest()}\n".encode() + body


def unpacked(content: bytes, name: str) -> Knowledge:
    from pydantic import TypeAdapter
    from safetensors import SafetensorError
    from safetensors.numpy import load

    damaged = tr("{name} is damaged. Make it again with 'cotejar learn'.", name=name)
    if not (first := _FIRST_LINES.match(content)):
        stranger = tr("{name} is not a reader. 'cotejar learn' makes one.", name=name)
        raise InputError(damaged if content.startswith(SIGNATURE) else stranger)
    if int(first[1]) != VERSION:
        english = f"{name} was made by another version of Cotejar. Use that version, or teach the reader again."
        raise InputError(bilingual(english, f"{name} es de otra versión de Cotejar. Vuelve a enseñar al lector."))
    body = content[first.end() :]
    if hashlib.sha256(body).hexdigest().encode() != first[2]:
        raise InputError(damaged)
    try:
        arrays = load(body)
        header = TypeAdapter(Header).validate_json(arrays["header"].tobytes())
        layout, keys = header.plan.layout, arrays["keys"]
        dense = arrays["dense"].astype(np.float32).reshape(-1, layout.columns)
        sparse = arrays["sparse"].astype(np.float32).reshape(len(keys), layout.columns)
        tagger = Tagger(layout, dense, arrays["bias"].reshape(layout.columns), keys, sparse)
        familiarity = Familiarity(arrays["centre"], arrays["directions"].astype(np.float32))
        return Knowledge(header, tagger, familiarity, arrays["taught"])
    except (SafetensorError, ValueError, KeyError):
        raise InputError(damaged) from None
