"""A catalogue: any table, whose rows a field's values name."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.files.reading import read_tables
from cotejar.files.table import ReadOptions, Warn, as_text
from cotejar.records.checks.catalogue.amounts import read_amounts
from cotejar.records.checks.catalogue.meanings import Meanings
from cotejar.records.checks.catalogue.names import CANDIDATES, Found, NameIndex, code_of, denies

CatalogueSource: TypeAlias = "Catalogue | str | os.PathLike[str] | Iterable[Mapping[str, Any] | str]"

MAX_ROWS = 1_000_000
# A match by meaning alone must be this near, and this much nearer than any other row. docs/catalogues.md has the trial.
_NEAR, _NEARER = 0.75, 0.2
# Among fewer rows, being the nearest shows little.
_LEAST_RIVALS = 5
# In a column that names its rows, few cells are the same; in one of families or units, most are.
_LEAST_DISTINCT = 0.6
_OTHER_NAMES = re.compile(r"[;|\n]")


class Catalogue:
    def __init__(self, rows: Sequence[Mapping[str, Any]], name: str, chosen: Mapping[str, int] | None = None) -> None:
        self._rows, self._name = rows, name
        self.columns = list(dict.fromkeys(column for row in rows for column in row))
        # The rows that people chose, by the value that they chose them for.
        self._chosen = dict(chosen or {})
        self._search = lru_cache(maxsize=4096)(self._search_anew)

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalogue, (self._rows, self._name, self._chosen)

    @property
    def fingerprint(self) -> str:
        return json.dumps([self._digest, self._chosen])

    @cached_property
    def key_column(self) -> str:
        """The one that best tells its rows apart."""
        return max(self._naming, key=self._naming.__getitem__)

    def find(self, value: str) -> Found:
        chosen = self._chosen.get(code_of(value))
        return self._search(value) if chosen is None else Found(chosen)

    def row_for(self, value: str) -> Mapping[str, Any] | None:
        row = self.find(value).row
        return None if row is None else self._rows[row]

    def described(self, row: int) -> str:
        return " · ".join(filter(None, (as_text(self._rows[row].get(column)) for column in list(self._naming)[:3])))

    def key_of(self, row: int) -> str:
        return as_text(self._rows[row].get(self.key_column))

    def choose(self, value: str, cells: Mapping[str, Any]) -> bool:
        """Take a person's word that `value` names the row with these cells, if there is one."""
        named = (
            self._index.exactly(as_text(cells[column])) for column in self._naming if cells.get(column) is not None
        )
        row = next((next(iter(rows)) for rows in named if len(rows) == 1), None)
        if row is not None:
            self._chosen[code_of(value)] = row
        return row is not None

    def _search_anew(self, value: str) -> Found:
        found = self._index.find(value)
        # Where rows have some of its words, the others say what differs, such as a colour or a size.
        if found.row is not None or found.shares_words or any(map(str.isdigit, value)):
            return found
        if (nearness := self._meanings.nearness([value])) is None:
            return found
        by_row: dict[int, float] = {}
        for at in nearness[0].argsort()[::-1][: 8 * _LEAST_RIVALS]:
            by_row.setdefault(self._worded[at][0], float(nearness[0][at]))
        if len(by_row) >= _LEAST_RIVALS:
            (row, near), (_, second), *_ = by_row.items()
            # To the encoder, "with sugar" is very near "without sugar".
            agree = denies(value) == denies(self._worded[nearness[0].argmax()][1])
            if near >= _NEAR and near - second >= _NEARER and agree:
                return Found(row)
        return Found(None, list(by_row)[:CANDIDATES])

    @cached_property
    def _naming(self) -> dict[str, int]:
        """The columns that can name a row, each with how many it tells apart."""
        naming = {}
        for column in self.columns:
            cells = [cell for row in self._rows if (cell := row.get(column)) not in (None, "")]
            if cells and not any(isinstance(cell, float | bool | dict | list) for cell in cells):
                naming[column] = len(set(cells)), len(cells)
        distinct = {column: count for column, (count, filled) in naming.items() if count >= _LEAST_DISTINCT * filled}
        # Rows that share a name differ in size or colour, and a value that gives only the name is in doubt.
        return distinct or {column: count for column, (count, _) in naming.items()} or {self.columns[0]: 1}

    @cached_property
    def _index(self) -> NameIndex:
        cells = ((at, as_text(row.get(column))) for at, row in enumerate(self._rows) for column in self._naming)
        return NameIndex((at, name.strip()) for at, cell in cells for name in _OTHER_NAMES.split(cell) if name.strip())

    @cached_property
    def _worded(self) -> list[tuple[int, str]]:
        return [(name.row, name.text) for name in self._index.names if re.search(r"[^\W\d]{4}", name.text)]

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings([text for _, text in self._worded])

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(json.dumps(self._rows, default=str).encode()).hexdigest()


def load_catalogue(source: CatalogueSource, warn: Warn) -> Catalogue:
    if isinstance(source, Catalogue):
        return source
    if isinstance(source, str | os.PathLike):
        name = Path(source).name
        given: Iterable[Any] = (
            row.cells for table in read_tables([Path(source)], ReadOptions(), warn) for row in table.rows
        )
    else:
        name, given = "The catalogue", source.to_dict("records") if hasattr(source, "iloc") else source  # type: ignore[attr-defined]
    rows: list[dict[str, Any]] = []
    for row in given:
        cells = row.items() if isinstance(row, Mapping) else [("name", row)]
        rows.append({str(column): None if cell == "" or cell != cell else cell for column, cell in cells})
        if len(rows) > MAX_ROWS:
            break
    if not 0 < len(rows) <= MAX_ROWS or not rows[0]:
        english, spanish = (
            f"must have from 1 to {MAX_ROWS:,} rows under its header",
            f"debe tener de 1 a {MAX_ROWS} filas",
        )
        raise InputError(Phrase(f"{name} {english}.", f"{name} {spanish}."))
    read_amounts(rows, name, warn)
    return Catalogue(rows, name)
