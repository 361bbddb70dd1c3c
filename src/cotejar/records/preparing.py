"""A task's options, listed once for Python, the command, the service and MCP, and the files that they name."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from cotejar.core.errors import InputError
from cotejar.files.cases import Case
from cotejar.files.table import ReadOptions
from cotejar.records.labels.files import as_cases, is_table, load_labels
from cotejar.records.task import CaseSource, Task, load_cases, make_task
from cotejar.schemas.loading import SchemaSource, load_record_schema
from cotejar.schemas.schema import Schema

if TYPE_CHECKING:
    from cotejar.records.task import Learnt

log = logging.getLogger(__name__)


class TaskOptions(TypedDict, total=False):
    examples: "CaseSource | None"
    instructions: str | None
    repairs: int
    many: bool
    mask: bool
    pack: int
    escalate: str | None
    min_confidence: float | None
    task: str | None
    reader: "Learnt | str | os.PathLike[str] | None"


def prepare_task(schema: SchemaSource, **options: Unpack[TaskOptions]) -> Task:
    described = load_record_schema(schema)
    return make_task(described, **loaded(described, options))


def take_task(schema: SchemaSource, options: dict[str, Any]) -> Task:
    """The task, whose options are taken out of `options`."""
    return prepare_task(schema, **{name: options.pop(name) for name in TaskOptions.__annotations__ if name in options})


def loaded(schema: Schema, options: TaskOptions) -> dict[str, Any]:
    """The options with what their files hold in place of the names, so that they can go to another machine."""
    found: dict[str, Any] = dict(options)
    if (examples := options.get("examples")) is not None:
        found["examples"] = cases_in(examples, schema)
    if isinstance(reader := options.get("reader"), str | os.PathLike):
        from cotejar.records.readers.learnt.reader import Reader

        found["reader"] = Reader.load(reader)
    elif reader is not None and not hasattr(reader, "bound"):
        raise InputError("reader must be what cotejar.learn gave, or the path of a file that it was saved in.")
    return found


def cases_in(source: CaseSource, schema: Schema) -> list[Case]:
    """Examples or labelled cases, which may also be a table with a column for each field."""
    if isinstance(source, str | os.PathLike) and is_table(path := Path(source)):
        return as_cases(load_labels(path, schema, ReadOptions(), lambda message: log.warning("%s", message)), path.name)
    return load_cases(source)
