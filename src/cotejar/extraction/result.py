"""What `extract` gives back."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from cotejar.extraction.summary import Summary
from cotejar.messages import Language, tr
from cotejar.options import FilePath
from cotejar.outcome import Outcome
from cotejar.outputs.layout import MARKS, SeenTypes, TableLayout
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Sink
from cotejar.outputs.tables.cells import Column, moment
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.extras import require

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")

log = logging.getLogger(__name__)

_DTYPES = {"integer": "Int64", "number": "Float64", "boolean": "boolean", "string": "string"}


@dataclass(frozen=True, slots=True)
class Extraction(Generic[T]):
    """One outcome for each text, in input order."""

    outcomes: list[Outcome[T]] = field(repr=False)
    summary: Summary
    _task: Task = field(repr=False)
    _inputs: Sequence[FilePath] = field(repr=False)
    _index: Any = field(default=None, repr=False, compare=False)
    # Extracts more texts with the same schema and options.
    _again: "Callable[[list[Text]], Extraction[Any]] | None" = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the options, which may hold a key."""
        return Extraction, (self.outcomes, self.summary, self._task, self._inputs, self._index)

    @property
    def records(self) -> list[T]:
        return [record.value for outcome in self.outcomes for record in outcome.records]

    @property
    def rejects(self) -> list[Outcome[T]]:
        """The texts with a rejection, which under `many` may have saved records too."""
        return [outcome for outcome in self.outcomes if outcome.rejections]

    @property
    def pending(self) -> list[Outcome[T]]:
        return [outcome for outcome in self.outcomes if outcome.status == "pending"]

    def save(
        self,
        path: FilePath,
        *,
        evidence: bool = False,
        append: bool = False,
        table: str | None = None,
        rows_from: str | None = None,
        with_text: bool = False,
        spanish_csv: bool = False,
        language: Language = "en",
        let_in: bool = False,
        on_already_there: Callable[[str, str], None] | None = None,
    ) -> Path | None:
        """Write the records and the rejects as the command does, to a file or to the URL of a database.

        `on_already_there` is given the id of each text that is left out, and the `_id` of its row.
        Returns the file that the records went to, if any.
        """
        layout = self._layout(evidence=evidence, rows_from=rows_from, with_text=with_text, language=language)
        destination, inputs = Destination(path, append, table, spanish_csv), [os.fspath(name) for name in self._inputs]
        again = self._again
        sink = Sink(destination, layout, inputs, log.warning, Repeats(on_already_there, let_in))
        sink.take(self.outcomes, (lambda texts: again(texts).outcomes) if again else None)
        saved = sink.save()
        if append:
            told = tr("Added {added} rows to {output}; {there} texts were there already.")
            log.info(told.format(added=saved.added, output=sink.name, there=saved.already_there))
        return saved.output if isinstance(saved.output, Path) else None

    def to_pandas(
        self, *, rejects: bool = False, evidence: bool = False, rows_from: str | None = None, with_text: bool = False
    ) -> "DataFrame":
        """The rows that `save` writes, typed by the schema, each under its text's index or else its position."""
        types = SeenTypes(self._task.schema)
        for record in (record for outcome in self.outcomes for record in outcome.records):
            types.see(record.data)
        layout = self._layout(evidence=evidence, rows_from=rows_from, with_text=with_text, types=types)
        rows_of = layout.reject_rows if rejects else layout.record_rows
        found = [(position, row) for position, outcome in enumerate(self.outcomes) for row in rows_of(outcome)]
        marks = [mark for mark in MARKS if any(mark.name in row for _, row in found)]
        columns = [*(layout.reject_columns if rejects else layout.record_columns), *marks]
        pandas = require("pandas", "pandas", "to_pandas()")
        series = {one.name: _series(pandas, one, [row.get(one.name) for _, row in found]) for one in columns}
        positions = pandas.Index([position for position, _ in found], dtype="int64")
        return pandas.DataFrame(series).set_axis(positions if self._index is None else self._index.take(positions))

    def _layout(self, **options: Any) -> TableLayout:
        kept = list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.text.kept))
        return TableLayout.of(self._task, kept, **options)


def index_of(texts: object) -> Any:
    """Of texts that are a pandas column or data frame."""
    pandas = sys.modules.get("pandas")
    return texts.index if pandas and isinstance(texts, pandas.Series | pandas.DataFrame) else None


def _series(pandas: Any, column: Column, values: list[Any]) -> Any:
    plain = pandas.Series(values, dtype=object)
    try:
        if column.kind == "string" and column.format in ("date", "date-time"):
            days = [value and (moment(value) or value) for value in values]
            zoned = any(getattr(day, "tzinfo", None) for day in days)
            return pandas.Series(days, dtype="datetime64[us, UTC]" if zoned else "datetime64[us]")
        if column.choices and column.kind == "string" and {*values} <= {None, *column.choices}:
            return plain.astype(pandas.CategoricalDtype(column.choices))
        if column.kind in _DTYPES:
            return plain.astype(_DTYPES[column.kind])
    except (OverflowError, TypeError, ValueError):
        return plain  # such as a number past 64 bits, which stays whole
    return plain.astype("Float64") if {*map(type, values)} - {type(None)} == {float} else plain.convert_dtypes()
