"""`cotejar extract`, and what it shows people: progress, then the first records, the rejects and the rate."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cotejar.cli.parser import Inputs, Json
from cotejar.cli.terminal import (
    describe_cost,
    describe_texts,
    describe_usage,
    figure,
    first_of,
    language,
    named_reason,
    note,
    one_line,
    print_table,
    printable,
    progress_bar,
    report,
    say,
    warn,
)
from cotejar.errors import CotejarError
from cotejar.messages import joined, listed, tr, trn
from cotejar.model import Usage
from cotejar.options import ExtractOptions, InputOptions, OutputOptions, SchemaOptions, ledger_if_any

if TYPE_CHECKING:
    from cotejar.extraction.summary import Summary
    from cotejar.outcome import Outcome
    from cotejar.outputs.sink import Saved, Sink
    from cotejar.schema.schema import Schema

_SHOWN_RECORDS, _SHOWN_REJECTS, _SHOWN_FIELDS = 15, 10, 8
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.02


def extract(
    inputs: Inputs,
    schema: SchemaOptions,
    output: OutputOptions,
    given: InputOptions,
    options: ExtractOptions,
    as_json: Json,
) -> None:
    # A reader's sums use one thread, and starting the others doubles the time that importing NumPy takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from cotejar.extraction.job import ExtractionJob
    from cotejar.extraction.setup import read_options, schema_source
    from cotejar.inputs.api import count_texts, read_texts
    from cotejar.util.loops import run_sync

    job, reading = ExtractionJob(schema_source(schema) if schema else None, options), read_options(given)
    summary, layout = job.summary, job.layout(output, reading.keep_columns, language())
    display = Display(job.task.schema, summary)
    total = None
    there: list[dict[str, str]] = []
    on_there = (lambda id, row: there.append({"id": id, "row": row})) if output["list_already_there"] else None
    with job.open_output(output, layout, inputs, warn, on_there) as sink, _telling_where(summary, sink, options):
        reading = sink.reading(reading)
        # Or most of an inbox would be downloaded again every day.
        if any(name.lower().startswith("imaps://") for name in inputs) and not options["fresh"]:
            sink.skip_settled(job.conditions(reading))
        try:
            with display.progress(total := count_texts(inputs, reading), lambda: sink.already_there):
                run_sync(job.run(read_texts(inputs, reading, warn), display.add, sink=sink, on_case=display.add_case))
        finally:
            # The texts that Ctrl-C or a full disk kept from their turn.
            summary.pending += max((total or 0) - summary.texts - sink.already_there, 0)
            report(summary.as_json() | {"already_there": sink.already_there})
        saved = sink.save()
    report(saved.as_json() | ({"already_there_texts": there} if on_there else {}))
    display.conclude()
    for one in there:
        say(tr("{id} is there already, as {row}.", id=one["id"], row=one["row"]))
    if saved.output:
        say(_describe_saved(saved, output))
    _fail_if_not_done(summary, output.get("max_reject_rate"))


@contextmanager
def _telling_where(summary: "Summary", sink: "Sink", options: ExtractOptions) -> Iterator[None]:
    """A run that ends before it has written its output has "saved" records all the same."""
    try:
        yield
    except BaseException:
        ledger = ledger_if_any(options.get("ledger"))
        report({"output": None, "rejects": None, "ledger": ledger})
        if ledger and (count := summary.records):
            lacks = trn(
                "{n:,} saved record is not in {name} yet.",
                "{n:,} saved records are not in {name} yet.",
                count,
                name=sink.name,
            )
            kept = tr("The replies are in the ledger, {path}, and the same command writes them without paying again.")
            note(joined(" ", [lacks, kept.format(path=ledger), *[tr("Leave out --fresh.")] * bool(options["fresh"])]))
        raise


def _describe_saved(saved: "Saved", output: OutputOptions) -> str:
    rows = trn("{n:,} row", "{n:,} rows", saved.added)
    records = trn("{n:,} record", "{n:,} records", saved.added)
    places = [tr("{count} to {file}", count=rows if "rows_from" in output else records, file=saved.output)]
    if saved.added_rejects:
        rejects = trn("{n:,} reject", "{n:,} rejects", saved.added_rejects)
        places.append(tr("{count} to {file}", count=rejects, file=saved.rejects))
    told = (tr("Added {what}.") if output["append"] else tr("Wrote {what}.")).format(what=listed(places))
    there = trn("{n:,} text was there already.", "{n:,} texts were there already.", saved.already_there)
    return told + " " + there if output["append"] or saved.already_there else told


def _fail_if_not_done(summary: "Summary", max_reject_rate: float | None) -> None:
    if summary.pending:
        pending = trn(
            "{n:,} text is pending; the same command goes on from here.",
            "{n:,} texts are pending; the same command goes on from here.",
            summary.pending,
        )
        raise CotejarError(joined(" ", filter(None, [summary.pending_cause, pending])))
    # A text that lost some of its records counts too, or a pile could lose half of each and pass.
    rate = (summary.rejected + summary.partly_saved) / max(summary.answered, 1)
    if max_reject_rate is not None and rate > max_reject_rate:
        fault = tr("{rate:.1%} of the texts have a reject, which is over --max-reject-rate {most}.")
        raise CotejarError(fault.format(rate=rate, most=f"{max_reject_rate:g}"))


class Display:
    def __init__(self, schema: "Schema", summary: "Summary") -> None:
        self._fields = list(schema.columns)
        self._summary = summary
        self._records: list[list[object]] = []
        self._rejects: list[list[object]] = []
        self._progress = progress_bar(counts=True)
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
            note(tr("Waiting for the first answer…"))
        try:
            yield
        finally:
            if self._progress.live.is_started:
                self._progress.stop()

    def add(self, outcome: "Outcome[Any]") -> None:
        for record in outcome.records[: _SHOWN_RECORDS - len(self._records)]:
            values = (_cell(record.data.get(name)) for name in self._fields[:_SHOWN_FIELDS])
            self._records.append([one_line(outcome.id, 40), *values])
        for rejection in outcome.rejections[: _SHOWN_REJECTS - len(self._rejects)]:
            from cotejar.outputs.layout import full_detail

            text, detail = one_line(outcome.text.text, 60), one_line(full_detail(outcome, rejection), 140)
            self._rejects.append([one_line(outcome.id, 40), text, named_reason(rejection.reason), detail])
        # Drawing takes longer than a text that the ledger has settled.
        if time.monotonic() - self._last_drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._advance(self._counts())

    def add_case(self, _: "Outcome[Any]") -> None:
        self._cases += 1
        self._advance(tr("first measuring on labelled cases, {count:,} done", count=self._cases))

    def conclude(self) -> None:
        summary, fields = self._summary, self._fields
        rejects = summary.groups.total()
        title = first_of(tr("Records"), len(self._records), summary.records)
        if len(fields) > _SHOWN_FIELDS:
            title = tr("{title}, first {shown} of {total} fields", title=title, shown=_SHOWN_FIELDS, total=len(fields))
        print_table(["_id", *fields[:_SHOWN_FIELDS]], self._records, title)
        headers = ["_id", tr("text"), tr("reason"), tr("detail")]
        print_table(headers, self._rejects, first_of(tr("Rejects"), len(self._rejects), rejects))
        if rejects > len(summary.groups):
            print_reasons(summary)
        if len(summary.models) > 1:
            headers = [tr("model"), tr("texts"), tr("share"), tr("calls"), tr("cost")]
            print_table(headers, map(self._share, summary.models), tr("Models"))
        rate = tr("Reject rate {rate:.0%}.", rate=summary.reject_rate)
        say(joined("", [describe_texts(summary.texts), ": ", self._counts(), ". ", rate]))
        for line in _remarks(summary):
            say(line)
        say(describe_usage(summary.usage, summary.seconds) + ".")

    def _advance(self, description: str) -> None:
        done = self._summary.texts
        self._progress.update(self._bar, completed=done + self._skipped(), description=printable(description))
        self._progress.start()
        self._last_drawn = time.monotonic()
        # A log file gets a line now and then in place of the bar.
        if self._progress.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            texts = describe_texts(self._total or done)
            note(
                joined(": ", [tr("{done:,} of {texts}", done=done, texts=texts) if self._total else texts, description])
            )

    def _counts(self) -> str:
        summary = self._summary
        saved = trn("1 saved", "{n:,} saved", summary.saved)
        if summary.partly_saved:
            saved = tr("{saved} ({count:,} only in part)", saved=saved, count=summary.partly_saved)
        pending = [trn("1 pending", "{n:,} pending", summary.pending)] if summary.pending else []
        return joined(", ", [saved, trn("1 rejected", "{n:,} rejected", summary.rejected), *pending])

    def _share(self, model: str) -> list[object]:
        texts, usage = self._summary.texts_by_model[model], self._summary.usage_by_model.get(model, Usage())
        share = figure(texts / max(self._summary.answered, 1), ".0%")
        return [model, texts, share, usage.calls, describe_cost(usage.cost)]


def print_reasons(summary: "Summary") -> None:
    rows = [[named_reason(reason), name, count] for (reason, name), count in summary.groups.most_common(_SHOWN_REJECTS)]
    print_table([tr("reason"), tr("field"), tr("count")], rows, tr("Rejects by reason and field"))


def _remarks(summary: "Summary") -> Iterator[str]:
    if summary.no_record:
        empty = trn("{n:,} text holds no record", "{n:,} texts hold no record", summary.no_record)
        failed = tr("{count:,} failed, {rate:.0%} of the rest.", count=summary.failed, rate=summary.failure_rate)
        yield joined("; ", [empty, failed])
    if summary.read_by["reader"]:
        texts, others = describe_texts(summary.read_by["reader"]), summary.read_by["model"]
        yield tr("The learnt reader read {texts}, and the language model {others:,}.", texts=texts, others=others)
    if summary.read_by["xml"]:
        yield tr("Read {texts} exactly, from electronic invoices.", texts=describe_texts(summary.read_by["xml"]))
    if summary.learning:
        yield summary.learning.message
        if summary.learning.saved_as:
            yield tr("Wrote the reader to {file}.", file=summary.learning.saved_as)
    if summary.doubtful:
        yield trn(
            "{n:,} record is doubtful; _review names their fields.",
            "{n:,} records are doubtful; _review names their fields.",
            summary.doubtful,
        )
    for count, remark in (
        (summary.fallback, tr("The fallback model answered {texts}; their rows have _fallback.")),
        (summary.recorded, tr("Recorded replies, not a live model, answered {texts} (_recorded).")),
        (summary.corrected, tr("Labels in the ledger settled {texts}; their rows have _corrected.")),
    ):
        if count:
            yield remark.format(texts=describe_texts(count))
    yield from advice_of(summary)


def advice_of(summary: "Summary") -> Iterator[str]:
    if summary.calibration:
        yield summary.calibration.message
    yield from (tr("Hint: {hint}", hint=hint) for hint in summary.advice)


def _cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 60)
