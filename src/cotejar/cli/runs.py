"""`cotejar runs`: what the ledger holds, and erasing it."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from cotejar.cli.parser import Argument, Json
from cotejar.cli.terminal import (
    describe_cost,
    describe_labels,
    describe_usage,
    figure,
    named,
    named_reason,
    print_table,
    report,
    say,
)
from cotejar.errors import InputError
from cotejar.messages import joined, tr, trn
from cotejar.options import FilePath, Ledger, Option, ledger_path

if TYPE_CHECKING:
    from cotejar.ledger.database import Database
    from cotejar.ledger.history import History, PastRun

_SHOWN_RUNS = 20
_SHOWN_OUTCOMES = 50


def list_runs(
    everything: Annotated[bool, Option(tr("Every run, not only the last {count}.", count=_SHOWN_RUNS), flags="--all")],
    ledger: Ledger,
    as_json: Json,
) -> None:
    path = ledger_path(ledger)
    runs, total = [], 0
    if path.exists():
        with _history(path) as history:
            runs, total = history.runs(None if everything or as_json else _SHOWN_RUNS), history.count()
    report({"ledger": str(path), "runs": [_as_json(run) for run in runs]})
    headers = [tr("Run"), tr("Started"), tr("Job"), tr("Model"), tr("Status"), tr("Outcomes"), tr("Calls"), tr("Cost")]
    print_table(headers, map(_as_row, runs))
    told = trn("{n:,} run in {path}.", "{n:,} runs in {path}.", total, path=path)
    say(told + " " + tr("--all lists them all.") if total > len(runs) else told)


def show(
    run_id: Annotated[str | None, Argument(tr("A run's id, or its start. Default: the newest run."), "[RUN]")],
    everything: Annotated[bool, Option(tr("List every input, saved ones too."), flags="--all")],
    replies: Annotated[bool, Option(tr("Also print the replies, which may quote texts."))],
    ledger: Ledger,
    as_json: Json,
) -> None:
    with _history(ledger) as history:
        found = history.runs(limit=1) if run_id is None else [history.run(run_id)]
        if not found:
            raise InputError(tr("The ledger {path} holds no run.", path=ledger_path(ledger)))
        run = found[0]
        outcomes = history.outcomes(run.id)
        texts = history.replies(run.id) if replies else []
    report({"run": _as_json(run), "outcomes": outcomes} | ({"replies": texts} if replies else {}))

    say(tr("Run       {id}, {status}", id=run.id, status=named(run.status)))
    say(tr("Job       {job} with {model}, started {time}", job=run.job, model=run.model, time=_local_time(run)))
    say(tr("Paid      {usage}", usage=describe_usage(run.usage, run.seconds)))
    say(tr("Replies   {count:,} used, new or from the ledger", count=run.replies))
    if outcomes:
        say(tr("Outcomes  {counts}", counts=_counts(run.counts, named)))
        _print_outcomes(outcomes, everything)
    for number, reply in enumerate(texts, 1):
        say("\n" + tr("Reply {number} ({step}, {model}, stop: {stop})\n{text}").format(**{**reply, "number": number}))


def forget(
    run_ids: Annotated[list[str] | None, Argument(tr("The ids of runs, or their starts."), "[RUN...]")],
    everything: Annotated[bool, Option(tr("Erase every run, reply and label."), flags="--all")],
    ledger: Ledger,
    as_json: Json,
) -> None:
    if bool(run_ids) == everything:
        raise InputError(
            tr("Name the runs to forget, or give --all, but not both. 'cotejar runs list' shows their ids.")
        )
    with _history(ledger) as history:
        forgotten = history.forget(run_ids)
    report(asdict(forgotten))
    runs = trn("{n:,} run", "{n:,} runs", len(forgotten.runs))
    say(tr("Erased {runs} and {replies}.", runs=runs, replies=_replies(forgotten.erased_replies)))
    if forgotten.kept_for:
        say(tr("Kept {replies} that other runs used too. To erase those:", replies=_replies(forgotten.kept_replies)))
        say(f"  cotejar runs forget {' '.join(forgotten.kept_for)}")
    if forgotten.erased_labels:
        say(tr("Erased {labels}.", labels=describe_labels(forgotten.erased_labels)))
    for task, count in forgotten.kept_labels.items():
        kept = tr("Kept {labels} that something else has used. To erase all the labels of that task:")
        say(kept.format(labels=describe_labels(count)))
        say(f"  cotejar labels forget --task {shlex.quote(task)}")


def open_ledger(given: FilePath | None, *, create: bool = False) -> "closing[Database]":
    from cotejar.ledger.database import Database

    if not (path := ledger_path(given)).exists() and not create:
        raise InputError(tr("There is no ledger at {path}.", path=path))
    return closing(Database(path))


@contextmanager
def _history(ledger: FilePath | None) -> Iterator["History"]:
    from cotejar.ledger.history import History

    with open_ledger(ledger) as database:
        yield History(database)


def _print_outcomes(outcomes: list[dict[str, object]], everything: bool) -> None:
    if reasons := Counter(str(outcome["reason"]) for outcome in outcomes if outcome["reason"]):
        say(tr("Reasons   {counts}", counts=_counts(reasons, named_reason)))
    shown = outcomes if everything else [each for each in outcomes if each["status"] != "saved"][:_SHOWN_OUTCOMES]
    if shown:
        say()
        rows = ([one["id"], named(str(one["status"])), named_reason(str(one["reason"] or ""))] for one in shown)
        print_table([tr("Id"), tr("Status"), tr("Reason")], rows, end="")
    if left := len(outcomes) - len(shown):
        say("\n" + trn("--all lists the other {n:,} input too.", "--all lists the other {n:,} inputs too.", left))


def _as_json(run: "PastRun") -> dict[str, object]:
    fields = asdict(run) | {"started": run.started.isoformat(timespec="seconds"), "seconds": round(run.seconds, 3)}
    del fields["usage"]
    return fields | asdict(run.usage)


def _as_row(run: "PastRun") -> list[object]:
    heading = [run.id, _local_time(run), run.job, run.model, named(run.status)]
    return [*heading, _counts(run.counts, named), run.usage.calls, describe_cost(run.usage.cost)]


def _local_time(run: "PastRun") -> str:
    return f"{run.started.astimezone():%Y-%m-%d %H:%M}"


def _counts(counts: Mapping[str, int], word: Callable[[str], str]) -> str:
    return joined(", ", (figure(count, ",") + " " + word(code) for code, count in Counter(counts).most_common()))


def _replies(count: int) -> str:
    return trn("{n:,} reply", "{n:,} replies", count)
