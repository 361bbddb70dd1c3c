"""Faults in labelled cases that would make their scores mislead."""

from collections.abc import Sequence

from cotejar.core.errors import InputError
from cotejar.files.cases import Case
from cotejar.records.task import Task
from cotejar.schemas.problems import json_problem

_IDS_SHOWN = 3


def check_labels(cases: Sequence[Case], task: Task) -> list[str]:
    """Refuse labels that can't be scored, and return warnings about those that can."""
    if not cases:
        raise InputError("There are no labelled cases.")
    partial, invalid = [], []
    for case in cases:
        labels = case.records
        for label in labels:
            _refuse_unscorable(case, label, task)
        if any(task.schema.fields.keys() - label.keys() for label in labels):
            partial.append(case)
        problems = (problem for label in labels for problem in task.schema.problems(task.schema.normalise(label)))
        if any(problem.keyword != "required" for problem in problems):
            invalid.append(case)
    examples = {_folded(example.text) for example in task.examples}
    faults = {
        "are also examples, which flatters the result": [case for case in cases if _folded(case.text) in examples],
        "the reader was taught from, which flatters the result": [case for case in cases if _was_taught(case, task)],
        "repeat an earlier text, which makes the intervals too narrow": _repeats(cases),
        "leave out fields, which are then not scored (label them null if the text lacks them)": partial,
        "break the schema, so no saved record may match them": invalid,
        "hold several records, which takes --many": [case for case in cases if len(case.records) > 1 and not task.many],
    }
    return [f"Cases that {fault}: {_listed(found)}." for fault, found in faults.items() if found]


def independent(cases: Sequence[Case], task: Task) -> list[int]:
    """The positions of the cases that are fresh evidence: not an example, a text that was taught, or a repeat."""
    seen = {_folded(example.text) for example in task.examples}
    positions = []
    for position, case in enumerate(cases):
        if _folded(case.text) not in seen and not _was_taught(case, task):
            seen.add(_folded(case.text))
            positions.append(position)
    return positions


def _refuse_unscorable(case: Case, label: object, task: Task) -> None:
    # An empty label would match any record.
    if not isinstance(label, dict) or not label or json_problem(label):
        raise InputError(f"Case {case.id} must expect a record, a list of records, or null if the text holds none.")
    if unknown := [name for name in label if name not in task.schema.columns]:
        fields = ", ".join(task.schema.fields)
        raise InputError(f"Case {case.id} labels the field {unknown[0][:40]!r}, but the schema's fields are {fields}.")


def _was_taught(case: Case, task: Task) -> bool:
    return task.reader is not None and task.reader.was_taught(case.text)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _repeats(cases: Sequence[Case]) -> list[Case]:
    first: dict[str, int] = {}
    return [case for position, case in enumerate(cases) if first.setdefault(_folded(case.text), position) != position]


def _listed(cases: Sequence[Case]) -> str:
    more = f" and {len(cases) - _IDS_SHOWN:,} more" if len(cases) > _IDS_SHOWN else ""
    return ", ".join(case.id for case in cases[:_IDS_SHOWN]) + more
