"""`cotejar runs`: what the ledger holds, and erasing it."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotejar.cli.options import JsonFlag, LedgerOption
from cotejar.cli.terminal import counted, describe_cost, describe_usage, print_table, report, say
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.options import ledger_path

if TYPE_CHECKING:
    from cotejar.ledger.history import History, PastRun

app = typer.Typer(help="List, show or erase the runs in the ledger.", no_args_is_help=True)

_SHOWN_RUNS = 20
_SHOWN_OUTCOMES = 50


@app.command("list")
def list_runs(
    everything: Annotated[bool, typer.Option("--all", help=f"Every run, not only the last {_SHOWN_RUNS}.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List runs, newest first."""
    path = ledger_path(ledger)
    runs, total = [], 0
    if path.exists():
        with _history(path) as history:
            runs, total = history.runs(None if everything or as_json else _SHOWN_RUNS), history.count()
    report({"ledger": str(path), "runs": [_as_json(run) for run in runs]})
    if runs:
        print_table(["Run", "Started", "Job", "Model", "Status", "Outcomes", "Calls", "Cost"], map(_as_row, runs))
        say()
    say(f"{counted(total, 'run')} in {path}." + (" --all lists them all." if total > len(runs) else ""))


@app.command()
def show(
    run_id: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run's id, or its start. Default: the newest run.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every input, saved ones too.")] = False,
    replies: Annotated[bool, typer.Option("--replies", help="Also print the replies, which may quote texts.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a run cost and what became of each input."""
    path = ledger_path(ledger)
    with _history(path) as history:
        found = history.runs(limit=1) if run_id is None else [history.run(run_id)]
        if not found:
            raise InputError(tr("The ledger {path} holds no run.", path=path))
        run = found[0]
        outcomes = history.outcomes(run.id)
        texts = history.replies(run.id) if replies else []
    report({"run": _as_json(run), "outcomes": outcomes} | ({"replies": texts} if replies else {}))

    say(tr("Run       {id}, {status}", id=run.id, status=run.status))
    say(tr("Job       {job} with {model}, started {run}", job=run.job, model=run.model, run=_local_time(run)))
    say(tr("Paid      {usage}", usage=describe_usage(run.usage, run.seconds)))
    say(tr("Replies   {replies:,} used, new or from the ledger", replies=run.replies))
    if outcomes:
        say(tr("Outcomes  {counts}", counts=_listed(run.counts)))
        _print_outcomes(outcomes, everything)
    for number, reply in enumerate(texts, 1):
        say(
            tr(
                "\nReply {number} ({step}, {model}, stop: {stop})\n{text}",
                number=number,
                step=reply["step"],
                model=reply["model"],
                stop=reply["stop"],
                text=reply["text"],
            )
        )


@app.command()
def forget(
    run_ids: Annotated[
        list[str] | None, typer.Argument(metavar="RUN", help="The ids of runs, or their starts.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase every run, reply and label.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Erase runs, with the replies and labels that nothing else used."""
    if bool(run_ids) == everything:
        raise InputError(
            tr("Name the runs to forget, or give --all, but not both. 'cotejar runs list' shows their ids.")
        )
    with _history(ledger_path(ledger)) as history:
        forgotten = history.forget(run_ids or None)
    report(asdict(forgotten))
    say(
        tr(
            "Erased {count} and {erased_replies}.",
            count=counted(len(forgotten.runs), "run"),
            erased_replies=counted(forgotten.erased_replies, "reply", "replies"),
        )
    )
    if forgotten.kept_for:
        say(
            tr(
                "Kept {kept_replies} that other runs used too. To erase those:",
                kept_replies=counted(forgotten.kept_replies, "reply", "replies"),
            )
        )
        say(tr("  cotejar runs forget {kept_for}", kept_for=" ".join(forgotten.kept_for)))
    if forgotten.erased_labels:
        say(tr("Erased {erased_labels}.", erased_labels=counted(forgotten.erased_labels, "label")))
    for task, kept in forgotten.kept_labels.items():
        say(
            tr(
                "Kept {kept} that something else has used. To erase all the labels of that task:",
                kept=counted(kept, "label"),
            )
        )
        say(tr("  cotejar labels forget --task {task}", task=shlex.quote(task)))


@contextmanager
def _history(path: Path) -> Iterator["History"]:
    from cotejar.ledger.database import Database
    from cotejar.ledger.history import History

    if not path.exists():
        raise InputError(tr("There is no ledger at {path}.", path=path))
    with closing(Database(path)) as database:
        yield History(database)


def _print_outcomes(outcomes: list[dict[str, object]], everything: bool) -> None:
    if reasons := Counter(str(outcome["reason"]) for outcome in outcomes if outcome["reason"]):
        say(tr("Reasons   {reasons}", reasons=_listed(reasons)))
    shown = outcomes if everything else [each for each in outcomes if each["status"] != "saved"][:_SHOWN_OUTCOMES]
    if shown:
        say()
        print_table(["Id", "Status", "Reason"], (list(outcome.values()) for outcome in shown))
    if len(shown) < len(outcomes):
        say(tr("\n--all lists the other {count} too.", count=counted(len(outcomes) - len(shown), "input")))


def _as_json(run: "PastRun") -> dict[str, object]:
    fields = asdict(run) | {"started": run.started.isoformat(timespec="seconds"), "seconds": round(run.seconds, 3)}
    del fields["usage"]
    return fields | asdict(run.usage)


def _as_row(run: "PastRun") -> list[object]:
    heading = [run.id, _local_time(run), run.job, run.model, run.status]
    return [*heading, _listed(run.counts), run.usage.calls, describe_cost(run.usage.cost)]


def _local_time(run: "PastRun") -> str:
    return f"{run.started.astimezone():%Y-%m-%d %H:%M}"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(counts).most_common())
