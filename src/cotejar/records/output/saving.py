"""Outcomes as two tables: the records, and the rejects beside them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from cotejar.core.errors import InputError
from cotejar.files.inputs import partial_path
from cotejar.files.spool import Spool, nameless_file
from cotejar.files.table import Warn
from cotejar.files.writing import Column, Kind, check_output, open_table, rejects_path
from cotejar.records.outcomes import Outcome, Rejection
from cotejar.records.output.earlier_output import rows_in
from cotejar.schemas.schema import Field, Schema

Row = dict[str, Any]

_REJECT_COLUMNS = ("_id", "text", "reason", "detail")
# These appear only in a table that has a row to mark.
_MARKS = (Column("_fallback", "string"), Column("_recorded", "boolean"), Column("_corrected", "boolean"))
_MARK_NAMES = {mark.name for mark in _MARKS}
_OWN_COLUMNS = ("_id", "_evidence", "_fallback", "_recorded")


@dataclass(frozen=True, slots=True)
class Layout:
    schema: Schema
    kept: Sequence[str] = ()
    evidence: bool = False

    def __post_init__(self) -> None:
        for name in [*self.schema.fields, *self.kept]:
            if name in _OWN_COLUMNS:
                raise InputError(f"{name!r} is a column that Cotejar adds; give the field or column another name.")
        for name in self.kept:
            if name in self.schema.fields:
                raise InputError(f"{name!r} is both a field of the schema and a kept column; rename one of them.")

    @property
    def record_columns(self) -> list[Column]:
        fields = [Column(name, _kind(field)) for name, field in self.schema.fields.items()]
        evidence = [Column("_evidence", "object")] if self.evidence else []
        return [Column("_id", "string"), *fields, *map(Column, self.kept), *evidence]

    @property
    def reject_columns(self) -> list[Column]:
        return [*(Column(name, "string") for name in _REJECT_COLUMNS), *(Column(_beside(name)) for name in self.kept)]

    def record_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        for record in outcome.records:
            row: Row = {"_id": outcome.id}
            row.update(zip(self.schema.fields, map(record.data.get, self.schema.fields), strict=True))
            for name in self.kept:
                row[name] = outcome.text.kept.get(name)
            if self.evidence:
                row["_evidence"] = {**record.evidence, "confidence": record.confidence, "model": outcome.model}
            yield row | _marks(outcome)

    def reject_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        for rejection in outcome.rejections:
            values = (outcome.id, outcome.text.text, str(rejection.reason), full_detail(outcome, rejection))
            kept = {_beside(name): outcome.text.kept.get(name) for name in self.kept}
            yield {**dict(zip(_REJECT_COLUMNS, values, strict=True)), **kept, **_marks(outcome)}


def full_detail(outcome: Outcome[Any], rejection: Rejection) -> str:
    """Whoever enters a rejected text by hand must know that part of it is saved already."""
    return rejection.detail + (
        f" (other records of this text saved: {len(outcome.records)})" if outcome.records else ""
    )


class Results:
    """Rows wait in nameless files until the run ends, when it is known where they belong and with what columns."""

    def __init__(self, layout: Layout, records: IO[bytes], rejects: IO[bytes]) -> None:
        self._layout = layout
        self._records = _Rows(records)
        self._rejects = _Rows(rejects)
        self._incomplete = False

    def add(self, outcome: Outcome[Any]) -> None:
        self._incomplete |= outcome.pending is not None
        self._records.extend(self._layout.record_rows(outcome))
        if outcome.rejections:
            self._rejects.extend(self._layout.reject_rows(outcome))

    def save(self, path: Path, inputs: Sequence[str | Path], warn: Warn) -> Path | None:
        """Write both tables and say where. An unfinished run leaves a fuller earlier output as it is."""
        if self._incomplete and self._is_poorer_than(path):
            kept = f"{path} is left as it was, since it holds more than this unfinished run has"
            if not self._records.count + self._rejects.count:
                warn(f"{kept}.")
                return None
            path = partial_path(path)
            check_output(path, inputs)
            warn(f"{kept}. This run's results are in {path}.")
        # Nested, so that neither is replaced unless both could be filled.
        with (
            open_table(path, self._records.columns(self._layout.record_columns), warn) as records,
            open_table(rejects_path(path), self._rejects.columns(self._layout.reject_columns), warn) as rejects,
        ):
            for row in self._records:
                records.write(row)
            for row in self._rejects:
                rejects.write(row)
        return path

    def _is_poorer_than(self, path: Path) -> bool:
        records, rejects = rows_in(path), rows_in(rejects_path(path))
        return records > self._records.count or records + rejects > self._records.count + self._rejects.count


@contextmanager
def collect_results(layout: Layout) -> Iterator[Results]:
    with nameless_file() as records, nameless_file() as rejects:
        yield Results(layout, records, rejects)


class _Rows(Spool[Row]):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._marks: set[str] = set()

    def extend(self, rows: Iterator[Row]) -> None:
        for row in rows:
            self.add(row)
            self._marks |= row.keys() & _MARK_NAMES

    def columns(self, columns: list[Column]) -> list[Column]:
        return [*columns, *(mark for mark in _MARKS if mark.name in self._marks - {one.name for one in columns})]


def _marks(outcome: Outcome[Any]) -> Row:
    return {
        **({"_fallback": outcome.model} if outcome.fallback else {}),
        **({"_recorded": True} if outcome.recorded else {}),
        **({"_corrected": True} if outcome.corrected else {}),
    }


def _beside(name: str) -> str:
    return f"input_{name}" if name in _REJECT_COLUMNS else name


def _kind(field: Field) -> Kind:
    return cast(Kind, next(iter(field.kinds))) if len(field.kinds) == 1 else "any"
