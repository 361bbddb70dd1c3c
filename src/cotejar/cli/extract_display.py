"""What `extract` shows people: progress, then the first records, the rejects and the rate."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cotejar.cli.output import console, counted, describe_cost, describe_usage, note, one_line, print_table, say
from cotejar.core.model import Usage
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.output.layout import full_detail
from cotejar.schemas.schema import Schema

SHOWN_RECORDS, SHOWN_REJECTS, SHOWN_FIELDS = 15, 10, 8
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.02


class Display:
    def __init__(self, schema: Schema, summary: Summary) -> None:
        self._fields = list(schema.columns)
        self._summary = summary
        self._records: list[list[object]] = []
        self._rejects: list[list[object]] = []
        terminal = console(stderr=True)
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
        self._progress = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
        self._bar = self._progress.add_task("", total=None)
        self._total: int | None = None
        self._skipped: Callable[[], int] = lambda: 0
        self._cases = 0
        self._last_drawn = 0.0
        self._last_line = time.monotonic()

    @contextmanager
    def progress(self, total: int | None, skipped: Callable[[], int] = lambda: 0) -> Iterator[None]:
        self._total, self._skipped = total, skipped
        self._progress.update(self._bar, total=total)
        # The bar starts with the first answer, since the embedded model may first draw bars of its own.
        if not self._progress.disable:
            note("Waiting for the first answer…")
        try:
            yield
        finally:
            if self._progress.live.is_started:
                self._progress.stop()

    def add(self, outcome: Outcome[Any]) -> None:
        for record in outcome.records[: SHOWN_RECORDS - len(self._records)]:
            values = (cell(record.data.get(name)) for name in self._fields[:SHOWN_FIELDS])
            self._records.append([one_line(outcome.id, 40), *values])
        for rejection in outcome.rejections[: SHOWN_REJECTS - len(self._rejects)]:
            text, detail = one_line(outcome.text.text, 60), one_line(full_detail(outcome, rejection), 140)
            self._rejects.append([one_line(outcome.id, 40), text, rejection.reason, detail])
        # Drawing takes longer than a text that the ledger has settled.
        if time.monotonic() - self._last_drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._advance(self._counts())

    def add_case(self, _: Outcome[Any]) -> None:
        self._cases += 1
        self._advance(f"first measuring on labelled cases, {self._cases:,} done")

    def _advance(self, description: str) -> None:
        self._progress.update(self._bar, completed=self._summary.texts + self._skipped(), description=description)
        self._progress.start()
        self._last_drawn = time.monotonic()
        # A log file gets a line now and then in place of the bar.
        if self._progress.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            done = f"{self._summary.texts:,} of " if self._total else ""
            note(f"{done}{counted(self._total or self._summary.texts, 'text')}: {description}")

    def conclude(self) -> None:
        summary = self._summary
        rejects = summary.groups.total()
        if self._records:
            hidden = f", first {SHOWN_FIELDS} of {len(self._fields)} fields" if len(self._fields) > SHOWN_FIELDS else ""
            title = _title("Records", len(self._records), summary.records) + hidden
            _table(title, ["_id", *self._fields[:SHOWN_FIELDS]], self._records)
        if self._rejects:
            _table(_title("Rejects", len(self._rejects), rejects), ["_id", "text", "reason", "detail"], self._rejects)
        if rejects > len(summary.groups):
            groups = [[reason, name, count] for (reason, name), count in summary.groups.most_common(SHOWN_REJECTS)]
            _table("Rejects by reason and field", ["reason", "field", "count"], groups)
        if len(summary.models) > 1:
            _table("Models", ["model", "texts", "share", "calls", "cost"], list(map(self._share, summary.models)))
        say(f"{counted(summary.texts, 'text')}: {self._counts()}. Reject rate {summary.reject_rate:.0%}.")
        for line in self._remarks():
            say(line)
        say(f"{describe_usage(summary.usage, summary.seconds)}.")

    def _counts(self) -> str:
        summary = self._summary
        partly = f" ({summary.partly_saved:,} only in part)" if summary.partly_saved else ""
        pending = f", {summary.pending:,} pending" if summary.pending else ""
        return f"{summary.saved:,} saved{partly}, {summary.rejected:,} rejected{pending}"

    def _share(self, model: str) -> list[object]:
        texts, usage = self._summary.texts_by_model[model], self._summary.usage_by_model.get(model, Usage())
        return [model, texts, f"{texts / max(self._summary.answered, 1):.0%}", usage.calls, describe_cost(usage.cost)]

    def _remarks(self) -> Iterator[str]:
        summary = self._summary
        if summary.no_record:
            failed = f"{summary.failed:,} failed, {summary.failure_rate:.0%} of the rest"
            yield f"{counted(summary.no_record, 'text holds', 'texts hold')} no record; {failed}."
        if summary.read_by["reader"]:
            reader, model = summary.read_by["reader"], summary.read_by["model"]
            yield f"The learnt reader read {counted(reader, 'text')}, and the language model {model:,}."
        if summary.learning:
            yield summary.learning.message
            if summary.learning.saved_as:
                yield f"Wrote the reader to {summary.learning.saved_as}."
        if summary.doubtful:
            yield f"{counted(summary.doubtful, 'record is', 'records are')} doubtful; _review names their fields."
        if summary.fallback:
            yield f"The fallback model answered {counted(summary.fallback, 'text')}; their rows have _fallback."
        if summary.recorded:
            yield f"Recorded replies, not a live model, answered {counted(summary.recorded, 'text')} (_recorded)."
        if summary.corrected:
            yield f"Labels in the ledger settled {counted(summary.corrected, 'text')}; their rows have _corrected."
        if summary.calibration:
            yield summary.calibration.message
        yield from (f"Hint: {hint}" for hint in summary.advice)


def cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 60)


def _title(name: str, shown: int, total: int) -> str:
    return f"{name} (first {shown} of {total:,})" if shown < total else name


def _table(title: str, headers: list[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(headers, rows, title=title)
    say()
