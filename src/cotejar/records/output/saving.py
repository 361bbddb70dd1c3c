"""The sink under its earlier names, until the service and MCP have moved to `sink`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cotejar.files.table import Warn
from cotejar.records.outcomes import Outcome
from cotejar.records.output.layout import Layout as Layout
from cotejar.records.output.layout import full_detail as full_detail
from cotejar.records.output.sink import Destination, open_sink


class Results:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._outcomes = layout, list[Outcome[Any]]()
        self.add = self._outcomes.append

    def save(self, path: Path, inputs: Sequence[str | Path], warn: Warn) -> Path | None:
        with open_sink(Destination(path), self._layout, inputs, warn, remembers=False) as sink:
            for outcome in self._outcomes:
                sink.add(outcome)
            return Path(output) if (output := sink.save().output) else None


@contextmanager
def collect_results(layout: Layout) -> Iterator[Results]:
    yield Results(layout)
