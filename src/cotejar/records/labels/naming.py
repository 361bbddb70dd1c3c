"""The name of a task that was given none: its fields, each with a digest of its descriptions if it has any."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from itertools import islice

from cotejar.records.task import NAMED_BY_FIELDS
from cotejar.schemas.paths import Path
from cotejar.schemas.schema import Schema

# By field, the digest, or "" where nothing describes it. Part of the stored format.
Meanings = Mapping[str, str]

_DESCRIBED = re.compile(r"(.*)@([0-9a-f]{8})")
# A schema that holds itself has places without end.
_MOST_PLACES = 200


def meanings_of(fields: Schema | Iterable[str]) -> Meanings:
    if isinstance(fields, Schema):
        return {name: _digest(fields, name) for name in fields.fields}
    return dict.fromkeys(fields, "")


def name_for(meanings: Meanings) -> str:
    """Types, limits and order don't change it."""
    return NAMED_BY_FIELDS + ",".join(f"{name}@{said}" if said else name for name, said in sorted(meanings.items()))


def meanings_in(name: str) -> Meanings:
    parts = name.removeprefix(NAMED_BY_FIELDS).split(",")
    return dict((found[1], found[2]) if (found := _DESCRIBED.fullmatch(part)) else (part, "") for part in parts)


def shared(old: Meanings, new: Meanings) -> int:
    """How many fields they share, if the new ones are the old with a few added or renamed."""
    kept = len(old.keys() & new.keys())
    return kept if len(old) <= len(new) <= 2 * kept and len(old) < 2 * kept else 0


def keeps_meanings(old: Meanings, new: Meanings) -> bool:
    """Whether each old field that is described, and is still there, is described alike."""
    return all(new.get(name, said) == said for name, said in old.items() if said)


def _digest(schema: Schema, name: str) -> str:
    places: list[Path] = [(name,)]
    said = []
    for path in islice(places, _MOST_PLACES):
        field = schema.field_at(path)
        if words := re.findall(r"\w+|[^\w\s.,;:]", (field.description or "").casefold()):
            said.append(" ".join([*map(str, path[1:]), *words]))
        places += [(*path, 0)] * ("array" in field.kinds) + [(*path, key) for key in sorted(schema.keys_at(path))]
    return hashlib.sha256("\n".join(said).encode("utf-8", "replace")).hexdigest()[:8] if said else ""
