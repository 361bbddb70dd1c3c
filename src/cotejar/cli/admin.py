"""The commands for whoever looks after an installation: `serve`, `mcp`, `doctor` and `runs`."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from cotejar.cli import describe
from cotejar.cli.main import Argument
from cotejar.cli.terminal import invocation, note, print_table, report, say
from cotejar.errors import InputError, SandboxError, StorageError
from cotejar.ledger.database import Database
from cotejar.ledger.history import History, PastRun
from cotejar.messages import joined, tr, trn
from cotejar.options import FilePath, Ledger, Option, RunOptions, ServiceOptions, Settings, default_model, ledger_path
from cotejar.util.extras import check_extra

_SHOWN_RUNS, _SHOWN_OUTCOMES = 20, 50

# A model's or a sandbox's name, whether it can be used, and its state in words.
State = tuple[str, bool, str]


def serve(service: ServiceOptions, options: RunOptions) -> None:
    check_extra("serve", tr("The service"), "fastapi", "uvicorn", "python_multipart")
    from cotejar.server import app
    from cotejar.server.settings import ServiceSettings
    from cotejar.util.loops import run_sync
    from cotejar.util.token import keep_token

    token = service.get("token", os.environ.get("COTEJAR_TOKEN") or None)
    if not service["no_token"]:
        service["token"] = keep_token() if token is None else token
    elif token is not None:
        raise InputError(tr("--no-token can't go with --token or COTEJAR_TOKEN."))
    settings = ServiceSettings(options, service)

    def greet(url: str) -> None:
        greeting = tr("Cotejar is at {url} and its API at {url}/docs. Ctrl-C stops it.", url=url)
        # The operator's secret for other machines stays out of a server's log.
        if settings.token and not (token and settings.is_reachable):
            link = f"{url}/#token={quote(settings.token, '')}"
            greeting += "\n" + tr("This link signs the page in, so keep it private: {link}", link=link)
        note(greeting)

    run_sync(app.serve(settings, greet))


def mcp(
    folder: Annotated[Path, Argument(tr("The one folder that the tools may read and write."), "FOLDER")],
    options: RunOptions,
) -> None:
    check_extra("mcp", tr("The MCP server"), "mcp")
    from cotejar.models.registry import open_model
    from cotejar.server.mcp import serve_tools
    from cotejar.util.loops import run_sync

    open_model(Settings.of(options).model)
    run_sync(serve_tools(folder, options))


def doctor() -> None:
    from cotejar.sandbox.registry import BACK_ENDS
    from cotejar.util.loops import run_sync

    report({"default_model": default_model(), "ledger": str(ledger_path())})
    for key, heading, states in (
        ("models", tr("Model"), list(_models())),
        ("sandboxes", tr("Sandbox"), [run_sync(_sandbox(name)) for name in BACK_ENDS]),
    ):
        report({key: [dict(zip(("name", "usable", "detail"), state, strict=True)) for state in states]})
        rows = [(name, tr("yes") if usable else tr("no"), detail) for name, usable, detail in states]
        print_table([heading, tr("Usable"), tr("State")], rows)
    say(tr("Default model: {model}\nLedger: {path}", model=default_model(), path=ledger_path()))


def _models() -> Iterator[State]:
    from cotejar.models.embedded import weights
    from cotejar.models.hosted.providers import PROVIDERS

    for model in (weights.DEFAULT, weights.SMALL):
        try:
            weights.check_library()
            weights.check_memory(model)
            if (path := weights.converted_path(model)).exists():
                yield model.name, True, tr("{name} is in {folder}.", name=model.repository, folder=path.parent)
            else:
                state = tr("{name} is downloaded on first use: {missing:.1f} GB to go.")
                yield model.name, True, state.format(name=model.repository, missing=weights.gigabytes_to_fetch(model))
        except (InputError, StorageError) as error:
            yield model.name, False, str(error)
    for provider in PROVIDERS.values():
        key = next((name for name in provider.key_variables if os.environ.get(name, "").strip()), None)
        if key:
            yield provider.name, True, tr("{variable} is set; the key was not tried.", variable=key)
        elif provider.needs_key:
            yield provider.name, False, tr("Set {variable}.", variable=provider.key_variables[0])
        else:
            yield provider.name, True, tr("It needs no key; the server was not tried.")


async def _sandbox(name: str) -> State:
    from cotejar.sandbox.registry import ImageNotBuilt, advice, probe

    try:
        ready = await probe(name, build=False)
    except ImageNotBuilt as error:
        return name, True, str(error)
    except SandboxError as error:
        return name, False, joined(" ", filter(None, [str(error), advice(name)]))
    versions = ", ".join(f"{program} {version}" for program, version in ready.versions.items())
    return name, True, joined(" ", filter(None, [f"{versions}.", ready.lacking]))


def runs_list(
    everything: Annotated[bool, Option(tr("Every run, not only the last {count}.", count=_SHOWN_RUNS), flags="--all")],
    ledger: Ledger,
) -> None:
    path = ledger_path(ledger)
    runs, total = [], 0
    if path.exists():
        history = History(open_ledger(path))
        runs, total = history.runs(None if everything or invocation.as_json else _SHOWN_RUNS), history.count()
    report({"ledger": str(path), "runs": [_as_json(run) for run in runs]})
    headers = [tr("Run"), tr("Started"), tr("Job"), tr("Model"), tr("Status"), tr("Outcomes"), tr("Calls"), tr("Cost")]
    print_table(headers, map(_as_row, runs))
    told = trn("{n:,} run in {path}.", "{n:,} runs in {path}.", total, path=path)
    say(told + " " + tr("--all lists them all.") if total > len(runs) else told)


def runs_show(
    run_id: Annotated[str | None, Argument(tr("A run's id, or its start. Default: the newest run."), "[RUN]")],
    everything: Annotated[bool, Option(tr("List every input, saved ones too."), flags="--all")],
    replies: Annotated[bool, Option(tr("Also print the replies, which may quote texts."))],
    ledger: Ledger,
) -> None:
    history = History(open_ledger(ledger))
    if not (found := history.runs(limit=1) if run_id is None else [history.run(run_id)]):
        raise InputError(tr("The ledger {path} holds no run.", path=ledger_path(ledger)))
    run = found[0]
    outcomes, texts = history.outcomes(run.id), history.replies(run.id) if replies else []
    report({"run": _as_json(run), "outcomes": outcomes} | ({"replies": texts} if replies else {}))

    say(tr("Run       {id}, {status}", id=run.id, status=describe.code(run.status)))
    say(tr("Job       {job} with {model}, started {time}", job=run.job, model=run.model, time=_local_time(run)))
    say(tr("Paid      {usage}", usage=describe.usage(run.usage, run.seconds)))
    say(tr("Replies   {count:,} used, new or from the ledger", count=run.replies))
    if outcomes:
        say(tr("Outcomes  {counts}", counts=_counts(run.counts, describe.code)))
        _print_outcomes(outcomes, everything)
    for number, reply in enumerate(texts, 1):
        say("\n" + tr("Reply {number} ({step}, {model}, stop: {stop})\n{text}").format(**{**reply, "number": number}))


def runs_forget(
    run_ids: Annotated[list[str] | None, Argument(tr("The ids of runs, or their starts."), "[RUN...]")],
    everything: Annotated[bool, Option(tr("Erase every run, reply and label."), flags="--all")],
    ledger: Ledger,
) -> None:
    if bool(run_ids) == everything:
        fault = tr("Name the runs to forget, or give --all, but not both. 'cotejar runs list' shows their ids.")
        raise InputError(fault)
    forgotten = History(open_ledger(ledger)).forget(run_ids)
    report(asdict(forgotten))
    runs = trn("{n:,} run", "{n:,} runs", len(forgotten.runs))
    say(tr("Erased {runs} and {replies}.", runs=runs, replies=_replies(forgotten.erased_replies)))
    if forgotten.kept_for:
        say(tr("Kept {replies} that other runs used too. To erase those:", replies=_replies(forgotten.kept_replies)))
        say(f"  cotejar runs forget {' '.join(forgotten.kept_for)}")
    if forgotten.erased_labels:
        say(tr("Erased {labels}.", labels=describe.labels(forgotten.erased_labels)))
    for task, count in forgotten.kept_labels.items():
        kept = tr("Kept {labels} that something else has used. To erase all the labels of that task:")
        say(kept.format(labels=describe.labels(count)))
        say(f"  cotejar labels forget --task {shlex.quote(task)}")


def open_ledger(given: FilePath | None, *, create: bool = False) -> Database:
    if not (path := ledger_path(given)).exists() and not create:
        raise InputError(tr("There is no ledger at {path}.", path=path))
    return invocation.cleanup.enter_context(closing(Database(path)))


def _print_outcomes(outcomes: list[dict[str, Any]], everything: bool) -> None:
    if reasons := Counter(outcome["reason"] for outcome in outcomes if outcome["reason"]):
        say(tr("Reasons   {counts}", counts=_counts(reasons, describe.reason)))
    shown = outcomes if everything else [each for each in outcomes if each["status"] != "saved"][:_SHOWN_OUTCOMES]
    if shown:
        say("")
        rows = ([one["id"], describe.code(one["status"]), describe.reason(one["reason"] or "")] for one in shown)
        print_table([tr("Id"), tr("Status"), tr("Reason")], rows)
    if left := len(outcomes) - len(shown):
        say(trn("--all lists the other {n:,} input too.", "--all lists the other {n:,} inputs too.", left))


def _as_json(run: PastRun) -> dict[str, object]:
    fields = asdict(run) | {"started": run.started.isoformat(timespec="seconds"), "seconds": round(run.seconds, 3)}
    del fields["usage"]
    return fields | asdict(run.usage)


def _as_row(run: PastRun) -> list[object]:
    heading = [run.id, _local_time(run), run.job, run.model, describe.code(run.status)]
    return [*heading, _counts(run.counts, describe.code), run.usage.calls, describe.cost(run.usage.cost)]


def _local_time(run: PastRun) -> str:
    return f"{run.started.astimezone():%Y-%m-%d %H:%M}"


def _counts(counts: Mapping[str, int], word: Callable[[str], str]) -> str:
    return joined(", ", (describe.figure(n, ",") + " " + word(code) for code, n in Counter(counts).most_common()))


def _replies(count: int) -> str:
    return trn("{n:,} reply", "{n:,} replies", count)
