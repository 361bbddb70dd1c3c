"""`cotejar labels`: the right answers that a task has gathered."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar.cli.parser import Argument, Json
from cotejar.cli.runs import open_ledger
from cotejar.cli.terminal import describe_labels, named, one_line, print_table, report, say, warn
from cotejar.errors import InputError
from cotejar.messages import tr, trc
from cotejar.options import (
    InputOptions,
    LabelledFor,
    Ledger,
    Option,
    SchemaOptions,
    SheetOptions,
    TaskName,
    ledger_path,
)

if TYPE_CHECKING:
    from cotejar.label import Label
    from cotejar.labels.store import LabelStore
    from cotejar.ledger.database import Database

_SHOWN_LABELS = 20
_TASK_COLUMNS = {
    "task": tr("Task"),
    "labels": tr("Labels"),
    "imported": tr("Imported"),
    "corrections": tr("Corrections"),
    "approved": tr("Approved"),
    "marked_wrong": tr("Marked wrong"),
    "no_record": tr("No record"),
}
_FILE = tr('JSON Lines of {"text", "expected"}, or a table with a column for each field.')

WhichTask = Annotated[str | None, Option(tr("The task. Default: the only one."), "NAME")]


def add(
    file: Annotated[Path, Argument(_FILE, "FILE")],
    task: TaskName,
    instructions: LabelledFor,
    schema: SchemaOptions,
    reading: InputOptions,
    of_sheets: SheetOptions,
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.extraction.setup import prepare_task, read_options, schema_source
    from cotejar.label import load_labels
    from cotejar.labels.store import LabelStore
    from cotejar.task import check_task_name, example_of

    check_task_name(task)
    described = prepare_task(schema_source(schema)).schema if schema else None
    # A stored label answers for its text ever after, so none rests on a guess.
    told: Any = {**of_sheets, "blank_rows": of_sheets["blank_rows"].replace("auto", "skip")}
    labels = load_labels(file, described, read_options(reading), warn, ledger=ledger, **told)
    if not labels:
        raise InputError(tr("{name} holds no labels.", name=file.name))
    for label in labels:
        if described and label.covers(described):
            example_of(label, described, many=True)
    fields = [*dict.fromkeys(name for label in labels for name in label.fields)]
    if task is None and not fields:
        raise InputError(
            tr("No label in {name} has a record, so its fields can't name the task. Pass --task.", name=file.name)
        )
    with open_ledger(ledger, create=True) as database:
        store = LabelStore.of(database, task, described or fields, instructions)
        replaced, total = store.add(labels), len(store.all())
    report({"task": store.name, "added": len(labels) - replaced, "replaced": replaced, "labels": total})
    added = tr("Added {labels} and replaced {replaced:,}.") if replaced else tr("Added {labels}.")
    held = tr("The task {name} has {total:,}.", name=store.name, total=total)
    say(added.format(labels=describe_labels(len(labels) - replaced), replaced=replaced) + " " + held)


def list_labels(
    task: Annotated[str | None, Option(tr("Show this task's labels."), "NAME")],
    everything: Annotated[
        bool, Option(tr("Every label, not only the last {count}.", count=_SHOWN_LABELS), flags="--all")
    ],
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.labels.store import LabelStore, tasks_in

    tasks, labels = [], []
    if ledger_path(ledger).exists():
        with open_ledger(ledger) as database:
            tasks = [one for one in tasks_in(database) if task in (None, one["task"])]
            labels = LabelStore(database, task).all() if task else []
    listed = [one.as_json() | {"by": one.by, "is_right": one.is_right, "run": one.run} for one in labels]
    total = sum(one["labels"] for one in tasks)
    report({"tasks": tasks, "count": total} | ({"labels": listed} if task else {}))
    shown = labels if everything else labels[-_SHOWN_LABELS:]
    rows = [[one_line(one.text, 60), one_line(_answer(one), 80), named(one.by)] for one in shown]
    print_table([tr("Text"), tr("Answer"), trc("label", "From")], rows)
    print_table(list(_TASK_COLUMNS.values()), [[one[name] for name in _TASK_COLUMNS] for one in tasks])
    told = tr("{labels} in {path}.", labels=describe_labels(total), path=ledger_path(ledger))
    say(told + " " + tr("--all shows them all.") if len(shown) < len(labels) else told)


def export(
    file: Annotated[Path, Argument(tr("JSON Lines, or .json for one list."), "FILE")],
    task: WhichTask,
    overwrite: Annotated[bool, Option(tr("Replace FILE, whatever it holds."))],
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.label import is_table
    from cotejar.outputs.tables.formats import as_storage_error, check_document, write_document

    if is_table(file):
        raise InputError(tr("Labels are exported as JSON. End the name in .jsonl or .json."))
    check_document(file, [ledger_path(ledger)])
    with open_ledger(ledger) as database:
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
    count = describe_labels(len(labels))
    say(tr("Wrote {labels} of the task {name} to {file}.", labels=count, name=store.name, file=file))


def forget(
    task: WhichTask,
    everything: Annotated[bool, Option(tr("Erase the labels of every task."), flags="--all")],
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.labels.store import LabelStore, tasks_in

    if task and everything:
        raise InputError(tr("Pass --task or --all, not both."))
    with open_ledger(ledger) as database:
        names = [one["task"] for one in tasks_in(database)]
        stores = [LabelStore(database, name) for name in names]
        if task or (names and not everything):
            stores = [_named(database, task)]
        erased = sum(store.forget() for store in stores)
    report({"tasks": [store.name for store in stores], "erased_labels": erased})
    say(tr("Erased {labels}.", labels=describe_labels(erased)))


def rename_field(
    old: Annotated[str, Argument(tr("The field's name in the labels."), "OLD")],
    new: Annotated[str, Argument(tr("Its new name."), "NEW")],
    task: WhichTask,
    ledger: Ledger,
    as_json: Json,
) -> None:
    with open_ledger(ledger) as database:
        store = _named(database, task)
        count = store.rename_field(old, new)
    report({"task": store.name, "renamed": count})
    message = tr("Renamed {old} to {new} in {labels} of the task {name}.")
    say(message.format(old=old, new=new, labels=describe_labels(count), name=store.name))


def _holds_only(file: Path, labels: list[str]) -> bool:
    """As an earlier export does, of labels that have not changed."""
    known = {"", "[", "]", *labels}
    with file.open(encoding="utf-8", errors="replace") as lines:
        return all(line.rstrip(",\n") in known for line in lines)


def _answer(label: "Label") -> str:
    answer = json.dumps(label.expected, ensure_ascii=False)
    return answer if label.is_right else tr("not {answer}", answer=answer)


def _named(database: "Database", task: str | None) -> "LabelStore":
    from cotejar.inputs.texts import listing
    from cotejar.labels.store import LabelStore, tasks_in

    names = [one["task"] for one in tasks_in(database)]
    if task in names or (task is None and len(names) == 1):
        return LabelStore(database, task or names[0])
    if not names:
        raise InputError(tr("The ledger holds no labels."))
    fault = tr("Name one task with --task.") if task is None else tr("The task {name!r} has no labels.", name=task)
    raise InputError(fault + " " + tr("The tasks are {names}.", names=listing(names)))
