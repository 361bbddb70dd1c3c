"""`cotejar labels`: the right answers that a task has gathered."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotejar.cli.options import (
    Fields,
    GivenTask,
    JsonFlag,
    LedgerOption,
    SchemaFile,
    TaskName,
    input_options,
    option,
    with_options,
)
from cotejar.cli.terminal import counted, one_line, print_table, report, say, warn
from cotejar.errors import InputError
from cotejar.inputs.table import ReadOptions
from cotejar.messages import tr
from cotejar.options import ledger_path

if TYPE_CHECKING:
    from cotejar.labels.label import Label
    from cotejar.labels.store import LabelStore
    from cotejar.ledger.database import Database

app = typer.Typer(help="Add, list, export or erase the labels of a task.", no_args_is_help=True)

_SHOWN_LABELS = 20
_COUNTS = ("labels", "imported", "corrections", "approved", "marked_wrong", "no_record")

LabelsFile = Annotated[
    Path,
    typer.Argument(metavar="FILE", help='JSON Lines of {"text", "expected"}, or a table with a column for each field.'),
]
Which = Annotated[str | None, option("--task", "NAME", "The task. Default: the only one.")]


@app.command()
@with_options(reading=input_options)
def add(
    file: LabelsFile,
    *,
    task: TaskName = None,
    schema: SchemaFile = None,
    fields: Fields = None,
    reading: ReadOptions,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Keep a file's labels. Given a schema, other columns are left out, and every label must fit it."""
    from cotejar.labels.sheets import as_cases, load_labels
    from cotejar.labels.store import LabelStore
    from cotejar.task import check_task_name, example_of

    check_task_name(task)
    given = GivenTask(schema, fields, {})
    described = given.make().schema if given.has_schema else None
    labels = load_labels(file, described, reading, warn)
    if not labels:
        raise InputError(tr("{name} holds no labels.", name=file.name))
    if described and labels[0].covers(described):
        for case in as_cases(labels, file.name):
            example_of(case, described, many=True)
    if task is None and not labels[0].fields:
        raise InputError(
            tr("No label in {name} has a record, so its fields can't name the task. Pass --task.", name=file.name)
        )
    with _ledger(ledger, create=True) as database:
        store = LabelStore.of(database, task, described or labels[0].fields)
        replaced, total = store.add(labels), len(store.all())
    report({"task": store.name, "added": len(labels) - replaced, "replaced": replaced, "labels": total})
    again = f" and replaced {replaced:,}" if replaced else ""
    say(
        tr(
            "Added {count}{again}. The task {name} has {total:,}.",
            count=counted(len(labels) - replaced, "label"),
            again=again,
            name=store.name,
            total=total,
        )
    )


@app.command("list")
def list_labels(
    task: Annotated[str | None, option("--task", "NAME", "Show this task's labels.")] = None,
    everything: Annotated[bool, option("--all", None, f"Every label, not only the last {_SHOWN_LABELS}.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Count each task's labels, or show those of one."""
    from cotejar.labels.store import LabelStore, tasks_in

    tasks, labels = [], []
    if ledger_path(ledger).exists():
        with _ledger(ledger) as database:
            tasks = [one for one in tasks_in(database) if task in (None, one["task"])]
            labels = LabelStore(database, task).all() if task else []
    listed = [one.as_json() | {"by": one.by, "is_right": one.is_right, "run": one.run} for one in labels]
    total = sum(one["labels"] for one in tasks)
    report({"tasks": tasks, "count": total} | ({"labels": listed} if task else {}))
    if shown := labels if everything else labels[-_SHOWN_LABELS:]:
        rows = [[one_line(one.text, 60), one_line(_answer(one), 80), one.by] for one in shown]
        print_table(["Text", "Answer", "From"], rows)
        say()
    if tasks:
        headers = [name.replace("_", " ").capitalize() for name in ("task", *_COUNTS)]
        print_table(headers, [[one[name] for name in ("task", *_COUNTS)] for one in tasks])
        say()
    say(f"{counted(total, 'label')} in {ledger_path(ledger)}." + " --all shows them all." * (len(shown) < len(labels)))


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, or .json for one list.")],
    task: Which = None,
    overwrite: Annotated[bool, option("--overwrite", None, "Replace FILE, whatever it holds.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a task's right answers, as --examples, eval, learn and labels add read them."""
    from cotejar.labels.sheets import is_table
    from cotejar.outputs.tables.formats import as_storage_error, check_document, write_document

    if is_table(file):
        raise InputError(tr("Labels are exported as JSON. End the name in .jsonl or .json."))
    check_document(file, [ledger_path(ledger)])
    with _ledger(ledger) as database:
        store = _named(database, task)
        labels = [json.dumps(label.as_json(), ensure_ascii=False) for label in store.all() if label.is_right]
    is_list = file.suffix.lower() == ".json"
    with as_storage_error(file):
        if file.exists() and not overwrite and not _holds_only(file, labels):
            raise InputError(
                tr("{file} holds something else, which would be lost. Choose another name, or --overwrite.", file=file)
            )
    write_document(file, "[\n" + ",\n".join(labels) + "\n]\n" if is_list else "".join(f"{one}\n" for one in labels))
    report({"task": store.name, "labels": len(labels), "output": file})
    say(
        tr(
            "Wrote {count} of the task {name} to {file}.",
            count=counted(len(labels), "label"),
            name=store.name,
            file=file,
        )
    )


@app.command()
def forget(
    task: Which = None,
    everything: Annotated[bool, option("--all", None, "Erase the labels of every task.")] = False,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Erase a task's labels. Readers that were learnt from them stay."""
    from cotejar.labels.store import LabelStore, tasks_in

    if task and everything:
        raise InputError(tr("Pass --task or --all, not both."))
    with _ledger(ledger) as database:
        names = [one["task"] for one in tasks_in(database)]
        stores = [LabelStore(database, name) for name in names]
        if task or (names and not everything):
            stores = [_named(database, task)]
        erased = sum(store.forget() for store in stores)
    report({"tasks": [store.name for store in stores], "erased_labels": erased})
    say(tr("Erased {erased}.", erased=counted(erased, "label")))


def _holds_only(file: Path, labels: list[str]) -> bool:
    """As an earlier export does, of labels that have not changed."""
    known = {"", "[", "]", *labels}
    with file.open(encoding="utf-8", errors="replace") as lines:
        return all(line.rstrip(",\n") in known for line in lines)


def _answer(label: "Label") -> str:
    return "not " * (not label.is_right) + json.dumps(label.expected, ensure_ascii=False)


def _named(database: "Database", task: str | None) -> "LabelStore":
    from cotejar.inputs.texts import listing
    from cotejar.labels.store import LabelStore, tasks_in

    names = [one["task"] for one in tasks_in(database)]
    if task in names or (task is None and len(names) == 1):
        return LabelStore(database, task or names[0])
    fault = "Name one task with --task." if task is None else f"The task {task!r} has no labels."
    raise InputError(f"{fault} The tasks are {listing(names)}." if names else "The ledger holds no labels.")


@contextmanager
def _ledger(given: Path | None, *, create: bool = False) -> Iterator["Database"]:
    from cotejar.ledger.database import Database

    if not (path := ledger_path(given)).exists() and not create:
        raise InputError(tr("There is no ledger at {path}.", path=path))
    with closing(Database(path)) as database:
        yield database
