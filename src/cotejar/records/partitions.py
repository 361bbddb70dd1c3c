"""Extraction as a function of one batch of rows, for Spark, Dask and their like."""

import json
from collections.abc import Mapping
from typing import Any, Unpack, cast

from cotejar.core.errors import InputError
from cotejar.engine.hosting import run_resident
from cotejar.records.api import ExtractOptions, aextract, prepare
from cotejar.records.outcomes import Outcome
from cotejar.records.output.layout import full_detail
from cotejar.records.preparing import cases_in, loaded
from cotejar.schemas.loading import SchemaSource, load_record_schema


class BatchExtractor:
    """Picklable. Each process that calls it uses its own machine's ledger, and loads an embedded model once."""

    COLUMNS = ("_id", "status", "records", "reason", "detail", "model")

    def __init__(
        self,
        schema: SchemaSource,
        *,
        text_column: str = "text",
        id_column: str | None = None,
        **options: Unpack[ExtractOptions],
    ) -> None:
        """Files are read and options checked here, so that workers need neither."""
        self._schema: Any = load_record_schema(schema)
        self._columns = {"text": text_column} | ({"id": id_column} if id_column else {})
        self._options = cast(ExtractOptions, loaded(self._schema, options))
        if (cases := options.get("cases")) is not None:
            self._options["cases"] = cases_in(cases, self._schema)
        prepare(self._schema, self._options)

    def __call__(self, batch: Any) -> Any:
        """One row of `COLUMNS` for each row of a data frame or a mapping of columns, or for each text of a list.

        A pandas data frame gives one, with the same index; anything else gives a dict of lists. Every value is text
        or None, and `records` is a JSON list.
        """
        outcomes = run_resident(aextract(self._texts(batch), self._schema, **self._options)).outcomes
        rows = list(map(_row, outcomes))
        columns = {name: [row[at] for row in rows] for at, name in enumerate(self.COLUMNS)}
        if hasattr(batch, "iloc") and hasattr(batch, "columns"):
            return type(batch)(columns, index=batch.index, dtype=object)
        return columns

    def _texts(self, batch: Any) -> Any:
        names = batch if isinstance(batch, Mapping) else getattr(batch, "column_names", getattr(batch, "columns", None))
        if names is None:
            return batch
        if missing := [column for column in self._columns.values() if column not in names]:
            raise InputError(f"The batch has no column {missing[0]!r}. Name it with text_column or id_column.")
        cells = zip(*(batch[column] for column in self._columns.values()), strict=True)
        return [dict(zip(self._columns, row, strict=True)) for row in cells]


def _row(outcome: Outcome[Any]) -> tuple[str | None, ...]:
    records = json.dumps([record.data for record in outcome.records], ensure_ascii=False)
    detail = full_detail(outcome, outcome.rejections[0]) if outcome.rejections else outcome.pending
    return outcome.id, outcome.status, records, outcome.reason and str(outcome.reason), detail, outcome.model
