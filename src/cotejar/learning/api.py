"""Learning from Python."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from cotejar.errors import InputError
from cotejar.evaluation.calibration import check_error_rate
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import ReadOptions, Warn, as_text, first_names
from cotejar.inputs.texts import listing
from cotejar.label import Label, labels_in, load_labels, open_sheet
from cotejar.labels.answers import Answers
from cotejar.learning.teach import OnStep, teach
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.options import FilePath, SheetOptions, ledger_path, taken
from cotejar.readers.learnt.reader import Reader
from cotejar.schema.coercion import tidy
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.sheet.columns import fields_to_learn, infer_schema
from cotejar.sheet.table import Sheet
from cotejar.task import Task, make_task

log = logging.getLogger(__name__)

Labels: TypeAlias = FilePath | Iterable[FilePath | Label | Mapping[str, Any] | tuple[str, Any]]

# Without --many, a text with several answers is a slip up to this share, and past it a forgotten option.
_MOST_WITH_SEVERAL = 0.05


def learn(
    labels: Labels | None,
    schema: "SchemaSource | None" = None,
    *,
    many: bool = False,
    task: str | None = None,
    instructions: str | None = None,
    max_error_rate: float | None = None,
    reference_date: date | str | None = None,
    ledger: FilePath | None = None,
    **reading: Any,
) -> Reader:
    """Teach a reader from files, from `{"text", "expected"}` mappings or pairs, or, given None, from stored labels.

    `task` names the stored labels. With no name, they are those of the job with this schema and `instructions`.
    A sheet needs no `schema`. The other options say how it is read, as `text_column` and `blank_rows` do.
    """
    sheet = taken(SheetOptions, reading)
    if unknown := reading.keys() - ReadOptions.__dataclass_fields__.keys():
        raise InputError(tr("learn has no option {name!r}.", name=min(unknown)))
    day = given_day(reference_date, "reference_date")
    options = ReadOptions(**reading, reference_date=day if not reading.get("date_column") else None)
    found = gather(labels, schema, options, sheet, ledger, log.warning, many=many, task=task, instructions=instructions)
    reader = learn_from(found.labels, found.task, max_error_rate, day, log.warning)
    for warning in reader.report.warnings:
        log.warning(warning)
    return reader


class Gathered(NamedTuple):
    task: Task
    labels: list[Label]
    sheets: list[Sheet]


def gather(
    labels: Labels | None,
    source: "SchemaSource | None",
    reading: ReadOptions,
    sheet_options: Mapping[str, Any],
    ledger: Any,
    warn: Warn,
    **asked: Any,
) -> Gathered:
    """With no schema, the first sheet gives it. `asked` are the task's options."""
    schema, found, sheets = load_record_schema(source) if source else None, list[Label](), list[Sheet]()
    naming: Any = {name: sheet_options.get(name) for name in ("file_column", "documents")} | {"ledger": ledger}
    given = [labels] if isinstance(labels, str | os.PathLike) else list(labels or ())
    for path in (Path(one) for one in given if isinstance(one, str | os.PathLike)):
        if sheet := open_sheet(path, schema, reading, warn, **naming):
            schema = schema or infer_schema(sheet, fields_to_learn(sheet), warn)
            found += labels_in(sheet, schema, sheet_options.get("blank_rows", "auto"), warn)
            sheets.append(sheet)
        elif schema:
            found += load_labels(path, schema, reading, warn)
        else:
            break
    if not schema:
        raise InputError(tr('Say what to extract with --schema FILE or --fields "item:str, quantity:int".'))
    found += load_labels([one for one in given if not isinstance(one, str | os.PathLike)], schema)
    # A ledger has a row for each line of a document.
    is_open = not source or any(sheet.file_column for sheet in sheets)
    if is_open and has_many(found):
        asked["many"] = True
    task = make_task(schema, **asked)
    return Gathered(task, _stored(task, ledger) if labels is None else found, sheets)


def has_many(labels: Sequence[Label]) -> bool:
    """Whether texts with several records are too common to be slips."""
    return sum(len(label.records) > 1 for label in labels) > _MOST_WITH_SEVERAL * len(labels)


def describe_suspect(suspect: Mapping[str, Any]) -> str:
    """Why a label looks wrong."""
    if suspect["field"] is None and suspect["label"]:
        return tr("the text looks as if it held no record")
    if suspect["field"] is None:
        return tr("the text seems to hold a record")
    label, draft = (as_text(suspect[name]) or "-" for name in ("label", "draft"))
    message = tr("{field} is {label}, but the text reads like {draft}")
    return message.format(field=suspect["field"], label=label, draft=draft)


def learn_from(
    labels: Sequence[Label],
    task: Task,
    max_error_rate: float | None,
    reference_date: date | None,
    warn: Warn,
    on_step: OnStep = lambda done, total: None,
    **teaching: Any,
) -> Reader:
    if max_error_rate is not None:
        check_error_rate(max_error_rate)
    dated = [replace(label, reference_date=label.reference_date or reference_date) for label in labels]
    return teach(task, [*usable(dated, task, warn)], max_error_rate=max_error_rate, on_step=on_step, **teaching)


def usable(labels: Sequence[Label], task: Task, warn: Warn) -> Iterator[Label]:
    """Each without what breaks the schema: one bad cell shouldn't stop a thousand good rows."""
    numbered = [(label.number or at, label) for at, label in enumerate(labels, 1)]
    several = [number for number, label in numbered if len(label.records) > 1 and not task.many]
    if several and has_many(labels):
        message = tr("Label {number} holds several records. Add --many, or give each text one answer.")
        raise InputError(message.format(number=several[0]))
    broken: dict[str, list[str]] = {}
    for number, label in numbered:
        records = [tidy(record, task.schema)[0] for record in label.records]
        faulty = {
            str(one.path[0]): record.get(str(one.path[0]))
            for record in records
            for one in task.schema.problems(record)
            if one.path and one.keyword not in ("null", "required")
        }
        for name, value in faulty.items():
            broken.setdefault(name, []).append(f"{number} ({listing([as_text(value)])})")
        is_several = len(records) > 1 and not task.many
        fields = () if is_several else tuple(name for name in label.fields if name not in faulty)
        kept = [{name: record.get(name) for name in fields} for record in records]
        yield replace(label, records=tuple(kept[:1] if is_several else kept), fields=fields)
    place = tr("rows {numbers}") if all(label.number for label in labels) else tr("labels {numbers}")
    for name, found in broken.items():
        message = tr("{field}: values that break the schema were left out, in {places}.")
        warn(message.format(field=name, places=place.format(numbers=first_names(found))))
    if several:
        message = tr("Texts with several answers were left out, in {places}. Several records take --many.")
        warn(message.format(places=place.format(numbers=first_names(several))))


def _stored(task: Task, ledger: FilePath | None) -> list[Label]:
    labels = []
    if (path := ledger_path(ledger)).exists():
        with closing(Database(path)) as database:
            answers = Answers(database, task, "learn")
            answers.store.note_use("learn", labels := answers.all())
    if not labels:
        named = tr("The task {name!r} has no stored labels. ", name=task.task)
        advice = tr("Name a file of labels, or add some with 'cotejar labels add'.")
        raise InputError((named if task.task else tr("These fields have no stored labels. ")) + advice)
    return labels
