"""The commands that work from people's answers: `fill`, `learn` and `labels`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar import options
from cotejar.cli import describe
from cotejar.cli.admin import open_ledger
from cotejar.cli.main import Argument, UsageError
from cotejar.cli.terminal import invocation, one_line, print_table, progress, report, say, warn
from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr, trc, trn
from cotejar.options import InputOptions, Ledger, Option, SchemaOptions, SheetOptions, ledger_path

if TYPE_CHECKING:
    from cotejar.label import Label
    from cotejar.labels.store import LabelStore
    from cotejar.ledger.database import Database
    from cotejar.readers.learnt.report import Report

_SHOWN_SUSPECTS, _SHOWN_LABELS = 15, 20
_LABELS = tr('JSON Lines of {"text", "expected"}, or tables with a column for each field. Default: the stored labels.')
_EVERY_LABEL = tr("Every label, not only the last {count}.", count=_SHOWN_LABELS)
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


def fill(
    path: Annotated[Path, Argument(tr("A table of which some rows are filled in."), "SHEET")],
    schema: SchemaOptions,
    own: options.FillOptions,
    reading: InputOptions,
    run: options.RunOptions,
    send_labels: Annotated[bool, Option(tr("Let a hosted model see some filled rows, as examples."))],
) -> None:
    from cotejar.extraction.fill import fill_file
    from cotejar.extraction.setup import schema_source

    given = {**own, **reading, **run, "language": invocation.language, "send_labels": send_labels}
    with progress(lambda done, total: (done, total, tr("Learning, and then reading"))) as on_step:
        done = fill_file(path, schema_source(schema) if schema else None, given, warn, on_step)
    report(done.as_json())
    *roles, counts = done.lines()
    say(*roles)
    rows = [[name, one["sure"], one["doubtful"]] for name, one in done.columns.items()]
    print_table([tr("Column"), tr("Sure"), tr("Doubtful")], rows)
    _show_suspects(done.suspects)
    say(counts, tr("Wrote {what}.", what=done.output))
    if done.review:
        advice = tr("Correct the rows to review and clear their _status. Then run: cotejar fill {file} -o {file}")
        say(advice.format(file=f'"{done.output}"' if " " in str(done.output) else done.output))
    if done.pending:
        raise CotejarError(trn("The model left {n:,} row unread.", "The model left {n:,} rows unread.", done.pending))


def learn(
    labels: Annotated[list[Path] | None, Argument(_LABELS, "[LABELS...]")],
    schema: SchemaOptions,
    output: Annotated[Path | None, Option(tr("The file for extract's --reader."), "READER", flags="-o --output")],
    task: options.TaskName,
    instructions: options.LabelledFor,
    many: options.Many,
    max_error_rate: options.MaxErrorRate,
    given: InputOptions,
    of_sheets: SheetOptions,
    ledger: Ledger,
) -> None:
    from cotejar.extraction.setup import read_options, reference_day, schema_source
    from cotejar.learning.api import gather, learn_from
    from cotejar.readers.learnt.reader import check_target
    from cotejar.sheet.columns import fields_line

    if output is None:
        raise UsageError(tr("Missing option {flag}.", flag="-o / --output"))
    reading = read_options(given)
    check_target(output)
    day = reference_day(reading.reference_date, reading.date_order)
    source = schema_source(schema) if schema else None
    asked = {"many": many, "task": task, "instructions": instructions}
    described, found, sheets = gather(labels, source, reading, of_sheets, ledger, warn, **asked)
    if not schema:
        say(tr("The texts are in {column!r}.", column=sheets[0].text_column))
        say(tr("The fields are {fields}", fields=fields_line(described.schema)))
    doing = tr("Learning from {labels}", labels=describe.labels(len(found)))
    with progress(lambda done, total: (done, total, doing)) as on_step:
        reader = learn_from(found, described, max_error_rate, day, warn, on_step)
    reader.save(output)
    suspects, unfinished = [*map(asdict, reader.suspects)], sum(sheet.unfinished for sheet in sheets)
    report(reader.report.as_json() | {"output": output, "unfinished": unfinished, "suspects": suspects})
    if reader.report.records:
        rows = [[name, one.labelled, one.wrong_drafts, one.wrong_saved] for name, one in reader.report.fields.items()]
        print_table([tr("Field"), tr("Labelled"), tr("Wrong in drafts"), tr("Wrong when saved")], rows)
        say(*_expectations(reader.report))
    warn(*reader.report.warnings)
    _show_suspects(suspects)
    say(tr("Wrote the reader to {file}. Read a pile with it: cotejar extract ... --reader {file}", file=output))


def _show_suspects(suspects: Sequence[Mapping[str, Any]]) -> None:
    from cotejar.learning.api import describe_suspect

    rows = [[one["row"], one_line(describe_suspect(one), 100)] for one in suspects[:_SHOWN_SUSPECTS]]
    print_table([tr("Row"), tr("Why")], rows, tr("Labels that look wrong"), of=len(suspects))


def _expectations(report: "Report") -> Iterator[str]:
    from cotejar.evaluation.calibration import share

    yield tr("Each of {labels} was read by a reader that had not seen it.", labels=describe.labels(report.labels))
    if report.too_few_labels:
        records = trn("{n:,} record", "{n:,} records", report.records)
        yield tr("{right:,} of {records} were drafted right.", right=report.right_drafts, records=records)
        return
    settles = tr("It will settle about {share:.0%} of such texts, at a confidence of {threshold:g} or more.")
    yield settles.format(share=report.settled, threshold=report.threshold)
    if report.saved:
        wrong = share(report.wrong, report.saved)
        yield tr(
            "Of the records that it saves, about {share:.1%} will be wrong ({wrong:,} of {saved:,}; 95% interval "
            "{low:.0%} to {high:.0%})."
        ).format(share=wrong.value, wrong=report.wrong, saved=report.saved, low=wrong.low, high=wrong.high)
    if report.missed:
        records = trn("{n:,} labelled record", "{n:,} labelled records", report.missed)
        yield tr("It missed {records} in the texts that it settled.", records=records)
    if (half := report.right_drafts_with_half) is not None:
        advice = tr("More labels would help") if report.more_labels_would_help else tr("More labels would add little")
        evidence = tr("{now:.0%} of all its drafts are right, and {before:.0%} with half as many labels.")
        yield advice + ": " + evidence.format(now=report.right_drafts / report.records, before=half / report.records)


def labels_add(
    file: Annotated[Path, Argument(_FILE, "FILE")],
    task: options.TaskName,
    instructions: options.LabelledFor,
    schema: SchemaOptions,
    reading: InputOptions,
    of_sheets: SheetOptions,
    ledger: Ledger,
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
        fault = tr("No label in {name} has a record, so its fields can't name the task. Pass --task.")
        raise InputError(fault.format(name=file.name))
    store = LabelStore.of(open_ledger(ledger, create=True), task, described or fields, instructions)
    replaced, total = store.add(labels), len(store.all())
    report({"task": store.name, "added": len(labels) - replaced, "replaced": replaced, "labels": total})
    added = tr("Added {labels} and replaced {replaced:,}.") if replaced else tr("Added {labels}.")
    held = tr("The task {name} has {total:,}.", name=store.name, total=total)
    say(added.format(labels=describe.labels(len(labels) - replaced), replaced=replaced) + " " + held)


def labels_list(
    task: Annotated[str | None, Option(tr("Show this task's labels."), "NAME")],
    everything: Annotated[bool, Option(_EVERY_LABEL, flags="--all")],
    ledger: Ledger,
) -> None:
    from cotejar.labels.store import LabelStore, tasks_in

    tasks, labels = [], []
    if ledger_path(ledger).exists():
        database = open_ledger(ledger)
        tasks = [one for one in tasks_in(database) if task in (None, one["task"])]
        labels = LabelStore(database, task).all() if task else []
    listed = [one.as_json() | {"by": one.by, "is_right": one.is_right, "run": one.run} for one in labels]
    total = sum(one["labels"] for one in tasks)
    report({"tasks": tasks, "count": total} | ({"labels": listed} if task else {}))
    shown = labels if everything else labels[-_SHOWN_LABELS:]
    rows = [[one_line(one.text, 60), one_line(_answer(one), 80), describe.code(one.by)] for one in shown]
    print_table([tr("Text"), tr("Answer"), trc("label", "From")], rows)
    print_table(list(_TASK_COLUMNS.values()), [[one[name] for name in _TASK_COLUMNS] for one in tasks])
    told = tr("{labels} in {path}.", labels=describe.labels(total), path=ledger_path(ledger))
    say(told + " " + tr("--all shows them all.") if len(shown) < len(labels) else told)


def labels_export(
    file: Annotated[Path, Argument(tr("JSON Lines, or .json for one list."), "FILE")],
    task: WhichTask,
    overwrite: Annotated[bool, Option(tr("Replace FILE, whatever it holds."))],
    ledger: Ledger,
) -> None:
    from cotejar.label import is_table
    from cotejar.outputs.tables.formats import as_storage_error, check_document, write_document

    if is_table(file):
        raise InputError(tr("Labels are exported as JSON. End the name in .jsonl or .json."))
    check_document(file, [ledger_path(ledger)])
    store = _labels_of_task(open_ledger(ledger), task)
    labels = [json.dumps(label.as_json(), ensure_ascii=False) for label in store.all() if label.is_right]
    is_list = file.suffix.lower() == ".json"
    with as_storage_error(file):
        if file.exists() and not overwrite and not _holds_only(file, labels):
            fault = tr("{file} holds something else, which would be lost. Choose another name, or --overwrite.")
            raise InputError(fault.format(file=file))
    write_document(file, "[\n" + ",\n".join(labels) + "\n]\n" if is_list else "".join(f"{one}\n" for one in labels))
    report({"task": store.name, "labels": len(labels), "output": file})
    count = describe.labels(len(labels))
    say(tr("Wrote {labels} of the task {name} to {file}.", labels=count, name=store.name, file=file))


def labels_forget(
    task: WhichTask,
    everything: Annotated[bool, Option(tr("Erase the labels of every task."), flags="--all")],
    ledger: Ledger,
) -> None:
    from cotejar.labels.store import LabelStore, tasks_in

    if task and everything:
        raise InputError(tr("Pass --task or --all, not both."))
    database = open_ledger(ledger)
    stores = [LabelStore(database, one["task"]) for one in tasks_in(database)]
    if task or (stores and not everything):
        stores = [_labels_of_task(database, task)]
    erased = sum(store.forget() for store in stores)
    report({"tasks": [store.name for store in stores], "erased_labels": erased})
    say(tr("Erased {labels}.", labels=describe.labels(erased)))


def labels_rename_field(
    old: Annotated[str, Argument(tr("The field's name in the labels."), "OLD")],
    new: Annotated[str, Argument(tr("Its new name."), "NEW")],
    task: WhichTask,
    ledger: Ledger,
) -> None:
    store = _labels_of_task(open_ledger(ledger), task)
    count = store.rename_field(old, new)
    report({"task": store.name, "renamed": count})
    message = tr("Renamed {old} to {new} in {labels} of the task {name}.")
    say(message.format(old=old, new=new, labels=describe.labels(count), name=store.name))


def _holds_only(file: Path, labels: list[str]) -> bool:
    """As an earlier export does, of labels that have not changed."""
    known = {"", "[", "]", *labels}
    with file.open(encoding="utf-8", errors="replace") as lines:
        return all(line.rstrip(",\n") in known for line in lines)


def _answer(label: "Label") -> str:
    answer = json.dumps(label.expected, ensure_ascii=False)
    return answer if label.is_right else tr("not {answer}", answer=answer)


def _labels_of_task(database: "Database", task: str | None) -> "LabelStore":
    from cotejar.inputs.texts import listing
    from cotejar.labels.store import LabelStore, tasks_in

    names = [one["task"] for one in tasks_in(database)]
    if task in names or (task is None and len(names) == 1):
        return LabelStore(database, task or names[0])
    if not names:
        raise InputError(tr("The ledger holds no labels."))
    fault = tr("Name one task with --task.") if task is None else tr("The task {name!r} has no labels.", name=task)
    raise InputError(fault + " " + tr("The tasks are {names}.", names=listing(names)))
