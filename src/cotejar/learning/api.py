"""Learning from Python."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias

from cotejar.errors import InputError
from cotejar.evaluation.calibration import check_error_rate
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.label import Label, load_labels
from cotejar.labels.answers import Answers
from cotejar.learning.teach import OnStep, teach
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.options import ledger_path
from cotejar.readers.learnt.reader import Reader
from cotejar.readers.learnt.report import first_numbers
from cotejar.schema.coercion import tidy
from cotejar.schema.loading import SchemaSource
from cotejar.task import Task, make_task

log = logging.getLogger(__name__)

FilePath: TypeAlias = str | os.PathLike[str]
Labels: TypeAlias = FilePath | Iterable[FilePath | Label | Mapping[str, Any] | tuple[str, Any]]

# Without --many, a text with several answers is a slip up to this share, and past it a forgotten option.
_MOST_WITH_SEVERAL = 0.05


def learn(
    labels: Labels | None,
    schema: SchemaSource,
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
    The other options say how a table is read, as `text_column` and `sheet` do.
    """
    if unknown := reading.keys() - ReadOptions.__dataclass_fields__.keys():
        raise InputError(tr("learn has no option {name!r}.", name=min(unknown)))
    described = make_task(schema, many=many, task=task, instructions=instructions)
    day = given_day(reference_date, "reference_date")
    found = gather(labels, described, ReadOptions(**reading), ledger, log.warning)
    reader = learn_from(found, described, max_error_rate, day, log.warning)
    for warning in reader.report.warnings:
        log.warning(warning)
    return reader


def gather(labels: Labels | None, task: Task, reading: ReadOptions, ledger: FilePath | None, warn: Warn) -> list[Label]:
    if labels is None:
        return _stored(task, ledger)
    given = [labels] if isinstance(labels, str | os.PathLike) else list(labels)
    files = [one for one in given if isinstance(one, str | os.PathLike)]
    sources = *files, [one for one in given if not isinstance(one, str | os.PathLike)]
    return [label for source in sources for label in load_labels(source, task.schema, reading, warn)]


def learn_from(
    labels: Sequence[Label],
    task: Task,
    max_error_rate: float | None,
    reference_date: date | None,
    warn: Warn,
    on_step: OnStep = lambda done, total: None,
) -> Reader:
    if max_error_rate is not None:
        check_error_rate(max_error_rate)
    dated = [replace(label, reference_date=label.reference_date or reference_date) for label in labels]
    return teach(task, [*usable(dated, task, warn)], max_error_rate=max_error_rate, on_step=on_step)


def usable(labels: Sequence[Label], task: Task, warn: Warn) -> Iterator[Label]:
    """Each without what breaks the schema: one bad cell shouldn't stop a thousand good rows."""
    several = [at for at, label in enumerate(labels, 1) if len(label.records) > 1 and not task.many]
    if len(several) > _MOST_WITH_SEVERAL * len(labels):
        message = tr("Label {number} holds several records. Add --many, or give each text one answer.")
        raise InputError(message.format(number=several[0]))
    broken: dict[str, list[int]] = {}
    for number, label in enumerate(labels, 1):
        records = [tidy(record, task.schema)[0] for record in label.records]
        problems = [problem for record in records for problem in task.schema.problems(record)]
        faulty = {str(one.path[0]) for one in problems if one.path and one.keyword not in ("null", "required")}
        for name in sorted(faulty):
            broken.setdefault(name, []).append(number)
        fields = () if number in several else tuple(name for name in label.fields if name not in faulty)
        kept = [{name: record.get(name) for name in fields} for record in records]
        yield replace(label, records=tuple(kept[:1] if number in several else kept), fields=fields)
    for name, numbers in broken.items():
        message = tr("{field}: values that break the schema were left out (labels {numbers}).")
        warn(message.format(field=name, numbers=first_numbers(numbers)))
    if several:
        message = tr("Texts with several answers were left out (labels {numbers}). Several records take --many.")
        warn(message.format(numbers=first_numbers(several)))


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
