"""What `extract` gives back."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

from cotejar.files.writing import check_output
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.output.saving import Layout, collect_results
from cotejar.schemas.schema import Schema

T = TypeVar("T")
FilePath: TypeAlias = str | os.PathLike[str]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Extraction(Generic[T]):
    """One outcome for each text, in input order."""

    outcomes: list[Outcome[T]] = field(repr=False)
    summary: Summary
    _schema: Schema = field(repr=False)
    _inputs: Sequence[FilePath] = field(repr=False)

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

    def save(self, path: FilePath, *, evidence: bool = False) -> Path | None:
        """Write the records and the rejects as the command does, and return where the records went."""
        kept = list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.text.kept))
        inputs = [Path(name) for name in self._inputs]
        check_output(Path(path), inputs)
        with collect_results(Layout(self._schema, kept, evidence)) as results:
            for outcome in self.outcomes:
                results.add(outcome)
            return results.save(Path(path), inputs, lambda message: log.warning("%s", message))
