"""The commands that extract, or prepare for it. Like all commands, they import their work only when they run."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import cotejar
from cotejar import options
from cotejar.cli import describe
from cotejar.cli.main import Argument
from cotejar.cli.terminal import invocation, note, one_line, print_table, progress, report, say, warn
from cotejar.errors import CotejarError, InputError
from cotejar.messages import joined, listed, tr, trn
from cotejar.model import Usage
from cotejar.options import InputOptions, Option, OutputOptions, SchemaOptions

if TYPE_CHECKING:
    from cotejar import Evaluation, Outcome, Summary
    from cotejar.evaluation.calibration import Share
    from cotejar.evaluation.scores import ScoredCase
    from cotejar.extraction.preview import FilePreview, Preview
    from cotejar.outputs.sink import Saved, Sink

_INPUTS = tr("Files, folders or imaps://USER@HOST/FOLDER; - is standard input.")
_WAITING = tr("Waiting for the first answer…")
_SHOWN_RECORDS, _SHOWN_REJECTS, _SHOWN_FIELDS = 15, 10, 8
_SHOWN_THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

Inputs = Annotated[list[str], Argument(_INPUTS, "INPUT...")]


def extract(
    inputs: Inputs, schema: SchemaOptions, output: OutputOptions, files: InputOptions, given: options.ExtractOptions
) -> None:
    # A reader's sums use one thread, and starting the others doubles the time that importing NumPy takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from cotejar.extraction.job import ExtractionJob
    from cotejar.extraction.setup import read_options, schema_source
    from cotejar.inputs.api import count_texts, read_texts
    from cotejar.util.loops import run_sync

    job, reading = ExtractionJob(schema_source(schema) if schema else None, given), read_options(files)
    summary, layout = job.summary, job.layout(output, reading.keep_columns, invocation.language)
    display, total = _Display(job.task.schema.columns, summary), None
    there: list[dict[str, str]] = []
    on_there = (lambda id, row: there.append({"id": id, "row": row})) if output["list_already_there"] else None
    sink = job.sink(output, layout, inputs, warn, on_there)
    with _noting_unwritten_records(summary, sink, given):
        reading = sink.reading(reading)
        # Or most of an inbox would be downloaded again every day.
        if any(name.lower().startswith("imaps://") for name in inputs) and not given["fresh"]:
            sink.skip_settled(job.conditions(reading))

        def state(case: int = 0) -> tuple[int, int | None, str]:
            measuring = tr("first measuring on labelled cases, {count:,} done", count=case)
            return summary.texts + sink.already_there, total, measuring if case else _counts(summary)

        try:
            total, texts, cases = count_texts(inputs, reading), read_texts(inputs, reading, warn), itertools.count(1)
            with progress(state, _WAITING) as step:
                run_sync(job.run(texts, display.add, lambda _: step(), sink=sink, on_case=lambda _: step(next(cases))))
        finally:
            # The texts that Ctrl-C or a full disk kept from their turn.
            summary.pending += max((total or 0) - summary.texts - sink.already_there, 0)
            report(summary.as_json() | {"already_there": sink.already_there})
        saved = sink.save()
    report(saved.as_json() | ({"already_there_texts": there} if on_there else {}))
    display.conclude()
    say(*(tr("{id} is there already, as {row}.", **one) for one in there))
    if saved.output:
        say(_describe_saved(saved, output))
    if summary.pending:
        raise _pending(summary, trn("{n:,} text is pending", "{n:,} texts are pending", summary.pending))
    # A text that lost some of its records counts too, or a pile could lose half of each and pass.
    rate, most = (summary.rejected + summary.partly_saved) / max(summary.answered, 1), output.get("max_reject_rate")
    if most is not None and rate > most:
        fault = tr("{rate:.1%} of the texts have a reject, which is over --max-reject-rate {most}.")
        raise CotejarError(fault.format(rate=rate, most=f"{most:g}"))


@contextmanager
def _noting_unwritten_records(summary: "Summary", sink: "Sink", given: options.ExtractOptions) -> Iterator[None]:
    """A run that ends before it has written its output has "saved" records all the same."""
    try:
        yield
    except BaseException:
        ledger = options.ledger_if_any(given.get("ledger"))
        report({"output": None, "rejects": None, "ledger": ledger})
        if ledger and (count := summary.records):
            lacks = trn(
                "{n:,} saved record is not in {name} yet.",
                "{n:,} saved records are not in {name} yet.",
                count,
                name=sink.name,
            )
            kept = tr("The replies are in the ledger, {path}, and the same command writes them without paying again.")
            note(joined(" ", [lacks, kept.format(path=ledger), *[tr("Leave out --fresh.")] * bool(given["fresh"])]))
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


def _pending(summary: "Summary", count: str) -> CotejarError:
    again = tr("{count}; the same command goes on from here.", count=count)
    return CotejarError(joined(" ", filter(None, [summary.pending_cause, again])))


class _Display:
    """Keeps the first records and rejects, to show them at the end."""

    def __init__(self, fields: Sequence[str], summary: "Summary") -> None:
        self._fields, self._summary = fields, summary
        self._records: list[list[object]] = []
        self._rejects: list[list[object]] = []

    def add(self, outcome: "Outcome[Any]") -> None:
        for record in outcome.records[: _SHOWN_RECORDS - len(self._records)]:
            values = (_cell(record.data.get(name)) for name in self._fields[:_SHOWN_FIELDS])
            self._records.append([one_line(outcome.id, 40), *values])
        for rejection in outcome.rejections[: _SHOWN_REJECTS - len(self._rejects)]:
            from cotejar.outputs.layout import full_detail

            text, detail = one_line(outcome.text.text, 60), one_line(full_detail(outcome, rejection), 140)
            self._rejects.append([one_line(outcome.id, 40), text, describe.reason(rejection.reason), detail])

    def conclude(self) -> None:
        summary, fields, title = self._summary, self._fields, tr("Records")
        if len(fields) > _SHOWN_FIELDS:
            title = tr("{title}, first {shown} of {total} fields", title=title, shown=_SHOWN_FIELDS, total=len(fields))
        print_table(["_id", *fields[:_SHOWN_FIELDS]], self._records, title, of=summary.records)
        rejects = summary.groups.total()
        print_table(["_id", tr("text"), tr("reason"), tr("detail")], self._rejects, tr("Rejects"), of=rejects)
        if rejects > len(summary.groups):
            _print_reasons(summary)
        _print_models(summary)
        rate = tr("Reject rate {rate:.0%}.", rate=summary.reject_rate)
        say(joined("", [describe.texts(summary.texts), ": ", _counts(summary), ". ", rate]))
        say(*_remarks(summary), describe.usage(summary.usage, summary.seconds) + ".")


def _counts(summary: "Summary") -> str:
    saved = trn("1 saved", "{n:,} saved", summary.saved)
    if summary.partly_saved:
        saved = tr("{saved} ({count:,} only in part)", saved=saved, count=summary.partly_saved)
    pending = [trn("1 pending", "{n:,} pending", summary.pending)] if summary.pending else []
    return joined(", ", [saved, trn("1 rejected", "{n:,} rejected", summary.rejected), *pending])


def _print_reasons(summary: "Summary") -> None:
    rows = [[describe.reason(why), name, count] for (why, name), count in summary.groups.most_common(_SHOWN_REJECTS)]
    print_table([tr("reason"), tr("field"), tr("count")], rows, tr("Rejects by reason and field"))


def _print_models(summary: "Summary") -> None:
    rows = []
    for model in summary.models if len(summary.models) > 1 else ():
        texts, usage = summary.texts_by_model[model], summary.usage_by_model.get(model, Usage())
        share = describe.figure(texts / max(summary.answered, 1), ".0%")
        rows.append([model, texts, share, usage.calls, describe.cost(usage.cost)])
    print_table([tr("model"), tr("texts"), tr("share"), tr("calls"), tr("cost")], rows, tr("Models"))


def _remarks(summary: "Summary") -> Iterator[str]:
    if summary.no_record:
        empty = trn("{n:,} text holds no record", "{n:,} texts hold no record", summary.no_record)
        failed = tr("{count:,} failed, {rate:.0%} of the rest.", count=summary.failed, rate=summary.failure_rate)
        yield joined("; ", [empty, failed])
    if summary.read_by["reader"]:
        texts, others = describe.texts(summary.read_by["reader"]), summary.read_by["model"]
        yield tr("The learnt reader read {texts}, and the language model {others:,}.", texts=texts, others=others)
    if summary.read_by["xml"]:
        yield tr("Read {texts} exactly, from electronic invoices.", texts=describe.texts(summary.read_by["xml"]))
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
            yield remark.format(texts=describe.texts(count))
    yield from _advice(summary)


def _advice(summary: "Summary") -> Iterator[str]:
    if summary.calibration:
        yield summary.calibration.message
    yield from (tr("Hint: {hint}", hint=hint) for hint in summary.advice)


def _cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 60)


def preview(
    inputs: Inputs,
    every_row: Annotated[bool, Option(tr("Show every row, not just the first of each file."), flags="--all")],
    prompt: Annotated[bool, Option(tr("Show the whole prompt for the first text."))],
    schema: SchemaOptions,
    given: options.TaskOptions,
    reading: InputOptions,
    model: Annotated[str | None, Option(tr("The model to estimate for. It is not called."), "MODEL")],
    base_url: Annotated[str | None, Option(tr("As for extract. It is not contacted."), "URL")],
) -> None:
    from cotejar.extraction.preview import make_preview
    from cotejar.extraction.setup import prepare_task, read_options, schema_source
    from cotejar.models.registry import open_model

    task = prepare_task(schema_source(schema), **given) if schema else None
    if not task and (given.get("examples") or given.get("instructions") or prompt or given["pack"] != 1):
        raise InputError(tr("--examples, --instructions, --pack and --prompt need --schema or --fields."))
    opened = open_model(model or options.default_model(), base_url=base_url)
    found = make_preview(
        inputs, read_options(reading), task, opened, mask=given["mask"], every_row=every_row, warn=warn
    )
    report(found.as_json())
    shown = [file for file in found.files if file.rows or file.is_unclear or not file.row_count]
    for file in shown:
        _show_file(file, tr("sent, with stand-ins") if found.masked else tr("sent"))
    if hidden := len(found.files) - len(shown):
        say(trn("And {n:,} more file; --all shows them.", "And {n:,} more files; --all shows them.", hidden) + "\n")
    for message in found.prompt if prompt else ():
        say(f"[{message.role}]\n{message.content}\n")
    if found.estimate.texts:
        _show_estimate(found)


def _show_file(file: "FilePreview", heading: str) -> None:
    from cotejar.inputs.table import as_text

    table = file.table
    say(joined("", [one_line(table.name), ": ", table.how, "; ", trn("{n:,} row", "{n:,} rows", file.row_count), "."]))
    if table.columns:
        say(tr("Columns: {columns}", columns=one_line(", ".join(table.columns), 600)))
    if file.is_unclear:
        unclear = tr("It is not plain which column holds the text. Pass --text-column with one of: {columns}")
        say(unclear.format(columns=one_line(", ".join(table.candidates or table.columns), 600)))
    elif table.text_column:
        say(tr("Text: {columns}", columns=one_line(listed(filter(None, (table.subject_column, table.text_column))))))
    say("")
    if file.sent:
        print_table(["_id", heading], [[text.id, one_line(text.text, 400)] for text in file.sent])
    else:
        columns = table.columns[:_SHOWN_FIELDS]
        rows = [[row.number, *(one_line(as_text(row.cells.get(name)), 60) for name in columns)] for row in file.rows]
        print_table([tr("row"), *columns], rows)
    if 0 < len(file.rows) < file.row_count:
        say(tr("… and {count:,} more; --all shows them.", count=file.row_count - len(file.rows)), "")


def _show_estimate(preview: "Preview") -> None:
    estimate, usage = preview.estimate, preview.estimate.usage
    texts = describe.texts(estimate.texts)
    free = [trn("1 repeated", "{n:,} repeated", estimate.repeats)] * bool(estimate.repeats)
    free += [tr("{count:,} blank", count=estimate.unasked)] * bool(estimate.unasked)
    if free:
        texts = tr("{texts} (no call for {free})", texts=texts, free=listed(free))
    if share := estimate.reader_share:
        say(tr("If the texts are like its labels, the learnt reader settles about {share:.0%} of them.", share=share))
    say(tr("{texts}: {calls} to {model}.", texts=texts, calls=describe.calls(usage.calls), model=preview.model.name))
    if preview.has_schema:
        cost = tr("About {input:,} input and {output:,} output tokens, cost {cost}. Repairs and reasoning add to that.")
    else:
        cost = tr("The texts alone are about {input:,} tokens. Add --schema or --fields for the whole cost.")
    say(cost.format(input=usage.input_tokens, output=usage.output_tokens, cost=describe.cost(usage.cost)))
    if preview.model.traits.embedded:
        say(tr("This model runs here, so nothing leaves the machine."))


def suggest(inputs: Inputs, reading: InputOptions, run: options.RunOptions) -> None:
    from cotejar.extraction.setup import read_options
    from cotejar.inputs.api import read_texts

    fields = cotejar.suggest(read_texts(inputs, read_options(reading), warn), **run)
    report({"fields": fields})
    say(fields)
    if "model" not in run:
        note(tr("These come from the dates, numbers and labels in the texts. --model local also finds what they mean."))


def schema(
    name: Annotated[Literal["invoice"], Argument(tr("The built-in schema: invoice."), "NAME", flags="NAME")],
) -> None:
    from cotejar.schema.loading import BUILT_IN

    print(BUILT_IN[name].read_text("utf-8"), end="")


def eval(
    cases: Annotated[Path, Argument(tr('JSON Lines of {"text", "expected"}, or a table.'), "CASES")],
    schema: SchemaOptions,
    given: options.EvaluateOptions,
) -> None:
    from cotejar.evaluation.api import run_evaluation
    from cotejar.extraction.setup import reference_day, schema_source, take_task
    from cotejar.label import load_labels
    from cotejar.util.loops import run_sync

    if not schema:
        raise InputError(tr("Say what the cases are labelled with, by --schema FILE or --fields."))
    rest: Any = dict(given)
    task = take_task(schema_source(schema), rest)
    labelled = load_labels(cases, task.schema, exact=True)
    rate, day = rest.pop("max_error_rate", None), reference_day(rest.pop("reference_date", None), task.date_order)
    summary = cotejar.Summary()
    try:
        with progress(lambda _: (summary.texts, len(labelled), _counts(summary)), _WAITING) as step:
            evaluation = run_sync(run_evaluation(task, labelled, rate, day, rest, summary, step))
    finally:
        report(summary.as_json())
    report(evaluation.as_json())
    if evaluation.cases:
        _show_evaluation(evaluation)
    if summary.pending:
        count = trn("{n:,} case is pending and not scored", "{n:,} cases are pending and not scored", summary.pending)
        raise _pending(summary, count)


def _show_evaluation(evaluation: "Evaluation") -> None:
    """The details come first, so that the totals stay on the screen."""
    summary, interval = evaluation.summary, tr("95% interval")
    mistakes = sorted(evaluation.mistakes, key=lambda case: case.verdict != "wrong")
    headers: list[str] = [tr("case"), tr("verdict"), tr("expected"), tr("got")]
    print_table(headers, map(_mistake, mistakes[:_SHOWN_REJECTS]), tr("Mistakes"), of=len(mistakes))
    errors = [[name, *kinds.values()] for name, kinds in evaluation.field_errors.items()]
    print_table([tr("field"), tr("left null"), tr("not labelled"), tr("different")], errors, tr("Errors by field"))
    _print_reasons(summary)
    headers = [tr("at least"), describe.code("right"), describe.code("wrong"), tr("wrong share"), interval]
    print_table(headers, _curve(evaluation), tr("By confidence"))
    _print_models(summary)

    labelled = trn("{n:,} labelled record", "{n:,} labelled records", evaluation.labelled)
    saved = trn("{n:,} saved record", "{n:,} saved records", summary.records)
    totals = [
        [describe.code("right"), evaluation.right, *_share(evaluation.right_rate), labelled],
        [describe.code("wrong"), evaluation.wrong, *_share(evaluation.error_rate), saved],
        [describe.code("missed"), evaluation.missed, *_share(evaluation.miss_rate), labelled],
    ]
    title = _cases(summary.answered)
    if summary.pending:
        title = tr("{cases}, without {count:,} pending", cases=title, count=summary.pending)
    print_table(["", tr("records"), tr("share"), interval, tr("of")], totals, title)
    say(*_evaluation_remarks(evaluation))


def _mistake(case: "ScoredCase") -> list[object]:
    """Of one record against one, only the fields that differ."""
    saved, labels = [record.data for record in case.outcome.records], list(case.case.records)
    if len(saved) == len(labels) == 1:
        wrong = [name for name in labels[0] if any(f"{one.field}.".startswith(f"{name}.") for one in case.score.errors)]
        saved, labels = ([{name: records[0].get(name) for name in wrong}] for records in (saved, labels))
    expected = _records(labels) if labels else tr("no record")
    got = _records(saved) if saved else tr("rejected: {reason}", reason=describe.reason(str(case.outcome.reason)))
    return [one_line(case.case.id, 40), describe.code(case.verdict), expected, got]


def _records(records: Sequence[object]) -> str:
    return one_line(", ".join(json.dumps(record, ensure_ascii=False) for record in records), 70)


def _curve(evaluation: "Evaluation") -> Iterator[list[object]]:
    from cotejar.evaluation.calibration import share

    chosen = evaluation.calibration.threshold if evaluation.calibration else None
    for position, point in enumerate(evaluation.curve):
        if point.saved and (position == 0 or point.threshold in (*_SHOWN_THRESHOLDS, chosen)):
            wrong = _share(share(point.wrong, point.saved))
            yield [describe.figure(point.threshold, "g"), point.right, point.wrong, *wrong]


def _share(part: "Share") -> tuple[str, str]:
    if part.value is None:
        return "", ""
    return describe.figure(part.value, ".1%"), tr("{low:.1%} to {high:.1%}", low=part.low, high=part.high)


def _cases(count: int) -> str:
    return trn("{n:,} case", "{n:,} cases", count)


def _evaluation_remarks(evaluation: "Evaluation") -> Iterator[str]:
    summary = evaluation.summary
    if evaluation.spurious:
        yield trn(
            "{n:,} wrong record has no labelled record at all.",
            "{n:,} wrong records have no labelled record at all.",
            evaluation.spurious,
        )
    if summary.fallback:
        yield tr("The fallback model answered {cases}.", cases=_cases(summary.fallback))
    if summary.recorded:
        yield tr("Recorded replies, not a live model, answered {cases}.", cases=_cases(summary.recorded))
    yield from _advice(summary)
    usage, cases = summary.usage, summary.answered
    yield describe.usage(usage, summary.seconds) + "."
    if usage.calls:
        tokens = (usage.input_tokens + usage.output_tokens) / cases
        yield tr("A case: {tokens:,.0f} tokens, {seconds:.2f} s.", tokens=tokens, seconds=summary.seconds / cases)
    if usage.calls < cases and not summary.recorded:
        yield tr("Replies from the ledger add no tokens or time; --fresh asks for them again.")
