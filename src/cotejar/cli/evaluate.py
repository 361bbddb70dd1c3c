"""`cotejar eval`. It shows the details first, so that the totals stay on the screen."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar.cli.extract import Display, advice_of, print_reasons
from cotejar.cli.parser import Argument, Json
from cotejar.cli.terminal import (
    describe_cost,
    describe_usage,
    figure,
    first_of,
    named,
    named_reason,
    one_line,
    print_table,
    report,
    say,
)
from cotejar.errors import CotejarError, InputError
from cotejar.evaluation.calibration import Share, share
from cotejar.messages import joined, tr, trn
from cotejar.model import Usage
from cotejar.options import EvaluateOptions, SchemaOptions

if TYPE_CHECKING:
    from cotejar.evaluation.scores import Evaluation, ScoredCase
    from cotejar.extraction.summary import Summary

_SHOWN_MISTAKES = 10
_SHOWN_THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def evaluate(
    cases: Annotated[Path, Argument(tr('JSON Lines of {"text", "expected"}, or a table.'), "CASES")],
    schema: SchemaOptions,
    options: EvaluateOptions,
    as_json: Json,
) -> None:
    from cotejar.evaluation.api import run_evaluation
    from cotejar.extraction.setup import reference_day, schema_source, take_task
    from cotejar.extraction.summary import Summary
    from cotejar.label import load_labels
    from cotejar.util.loops import run_sync

    if not schema:
        raise InputError(tr("Say what the cases are labelled with, by --schema FILE or --fields."))
    rest: Any = dict(options)
    task = take_task(schema_source(schema), rest)
    labelled = load_labels(cases, task.schema, exact=True)
    rate, day = rest.pop("max_error_rate", None), reference_day(rest.pop("reference_date", None), task.date_order)
    summary = Summary()
    display = Display(task.schema, summary)
    try:
        with display.progress(len(labelled)):
            evaluation = run_sync(run_evaluation(task, labelled, rate, day, rest, summary, display.add))
    finally:
        report(summary.as_json())
    report(evaluation.as_json())
    if evaluation.cases:
        _show(evaluation)
    if summary.pending:
        pending = trn(
            "{n:,} case is pending and not scored; the same command goes on from here.",
            "{n:,} cases are pending and not scored; the same command goes on from here.",
            summary.pending,
        )
        raise CotejarError(joined(" ", filter(None, [summary.pending_cause, pending])))


def _show(evaluation: "Evaluation") -> None:
    summary, interval = evaluation.summary, tr("95% interval")
    mistakes = sorted(evaluation.mistakes, key=lambda case: case.verdict != "wrong")
    headers: list[str] = [tr("case"), tr("verdict"), tr("expected"), tr("got")]
    title = first_of(tr("Mistakes"), _SHOWN_MISTAKES, len(mistakes))
    print_table(headers, map(_mistake, mistakes[:_SHOWN_MISTAKES]), title)
    errors = [[name, *kinds.values()] for name, kinds in evaluation.field_errors.items()]
    print_table([tr("field"), tr("left null"), tr("not labelled"), tr("different")], errors, tr("Errors by field"))
    print_reasons(summary)
    headers = [tr("at least"), named("right"), named("wrong"), tr("wrong share"), interval]
    print_table(headers, _curve(evaluation), tr("By confidence"))
    if len(summary.models) > 1:
        models = [_model(summary, name) for name in summary.models]
        print_table([tr("model"), tr("cases"), tr("calls"), tr("cost")], models, tr("Models"))

    labelled = trn("{n:,} labelled record", "{n:,} labelled records", evaluation.labelled)
    saved = trn("{n:,} saved record", "{n:,} saved records", summary.records)
    totals = [
        [named("right"), evaluation.right, *_share(evaluation.right_rate), labelled],
        [named("wrong"), evaluation.wrong, *_share(evaluation.error_rate), saved],
        [named("missed"), evaluation.missed, *_share(evaluation.miss_rate), labelled],
    ]
    title = _cases(summary.answered)
    if summary.pending:
        title = tr("{cases}, without {count:,} pending", cases=title, count=summary.pending)
    print_table(["", tr("records"), tr("share"), interval, tr("of")], totals, title)
    for line in _remarks(evaluation):
        say(line)


def _mistake(case: "ScoredCase") -> list[object]:
    saved = [record.data for record in case.outcome.records]
    labels = list(case.case.records)
    if len(saved) == len(labels) == 1:
        differing = [name for name in labels[0] if any(_is_under(error.field, name) for error in case.score.errors)]
        saved, labels = ([{name: records[0].get(name) for name in differing}] for records in (saved, labels))
    got = _records(saved) if saved else tr("rejected: {reason}", reason=named_reason(str(case.outcome.reason)))
    return [one_line(case.case.id, 40), named(case.verdict), _records(labels) if labels else tr("no record"), got]


def _is_under(field: str, name: str) -> bool:
    return field == name or field.startswith(f"{name}.")


def _records(records: Sequence[object]) -> str:
    return one_line(", ".join(json.dumps(record, ensure_ascii=False) for record in records), 70)


def _curve(evaluation: "Evaluation") -> Iterator[list[object]]:
    chosen = evaluation.calibration.threshold if evaluation.calibration else None
    for position, point in enumerate(evaluation.curve):
        if point.saved and (position == 0 or point.threshold in (*_SHOWN_THRESHOLDS, chosen)):
            yield [figure(point.threshold, "g"), point.right, point.wrong, *_share(share(point.wrong, point.saved))]


def _model(summary: "Summary", name: str) -> list[object]:
    usage = summary.usage_by_model.get(name, Usage())
    return [name, summary.texts_by_model[name], usage.calls, describe_cost(usage.cost)]


def _share(part: Share) -> tuple[str, str]:
    if part.value is None:
        return "", ""
    return figure(part.value, ".1%"), tr("{low:.1%} to {high:.1%}", low=part.low, high=part.high)


def _cases(count: int) -> str:
    return trn("{n:,} case", "{n:,} cases", count)


def _remarks(evaluation: "Evaluation") -> Iterator[str]:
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
    yield from advice_of(summary)
    usage, cases = summary.usage, summary.answered
    yield describe_usage(usage, summary.seconds) + "."
    if usage.calls:
        tokens = (usage.input_tokens + usage.output_tokens) / cases
        yield tr("A case: {tokens:,.0f} tokens, {seconds:.2f} s.", tokens=tokens, seconds=summary.seconds / cases)
    if usage.calls < cases and not summary.recorded:
        yield tr("Replies from the ledger add no tokens or time; --fresh asks for them again.")
