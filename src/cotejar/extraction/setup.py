"""A task's options, listed once for Python, the command, the service and MCP, and the files that they name."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from cotejar.checks.catalogue.table import CatalogueSource, load_catalogue
from cotejar.errors import InputError
from cotejar.inputs.objects import Case
from cotejar.inputs.table import ReadOptions
from cotejar.labels.sheets import as_cases, is_table, load_labels
from cotejar.messages import tr
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.schema.rules import Additions
from cotejar.schema.schema import Schema
from cotejar.task import CaseSource, Task, load_cases, make_task
from cotejar.text.message import DateOrder, DecimalMark

if TYPE_CHECKING:
    from cotejar.task import Learnt

log = logging.getLogger(__name__)


Catalogues: TypeAlias = "str | Sequence[str] | Mapping[str, CatalogueSource] | None"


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
    send_labels: bool
    reader: "Learnt | str | os.PathLike[str] | None"
    keep_doubtful: bool
    date_order: DateOrder | None
    decimal_mark: DecimalMark | None
    # Each may be given once or many times, as the command takes it, and under either name.
    rule: str | Sequence[str] | None
    rules: str | Sequence[str] | None
    compute: str | Sequence[str] | Mapping[str, str] | None
    catalogue: "Catalogues"
    catalogues: "Catalogues"


def prepare_task(schema: SchemaSource, **options: Unpack[TaskOptions]) -> Task:
    described = load_record_schema(schema)
    found = loaded(described, options)
    rules = [rule for name in ("rule", "rules") for rule in _listed(found.pop(name, None))]
    computed = _by_name(found.pop("compute", None), "--compute NAME=EXPRESSION")
    if rules or computed or found["catalogues"]:
        described = described.extended(Additions(rules, computed, found["catalogues"]))
    return make_task(described, **found)


def take_task(schema: SchemaSource, options: dict[str, Any]) -> Task:
    """The task, whose options are taken out of `options`."""
    return prepare_task(schema, **{name: options.pop(name) for name in TaskOptions.__annotations__ if name in options})


def loaded(schema: Schema, options: TaskOptions) -> dict[str, Any]:
    """The options with what their files hold in place of the names, so that they can go to another machine."""
    found: dict[str, Any] = dict(options)
    if (examples := options.get("examples")) is not None:
        found["examples"] = cases_in(examples, schema)
    named = (_by_name(found.pop(name, None), "--catalogue FIELD=FILE") for name in ("catalogue", "catalogues"))
    found["catalogues"] = {field: load_catalogue(source, _warn) for given in named for field, source in given.items()}
    if isinstance(reader := options.get("reader"), str | os.PathLike):
        from cotejar.readers.learnt.reader import Reader

        found["reader"] = Reader.load(reader)
    elif reader is not None and not hasattr(reader, "bound"):
        raise InputError(tr("reader must be what cotejar.learn gave, or the path of a file that it was saved in."))
    return found


def cases_in(source: CaseSource, schema: Schema) -> list[Case]:
    """Examples or labelled cases, which may also be a table with a column for each field."""
    if isinstance(source, str | os.PathLike) and is_table(path := Path(source)):
        return as_cases(load_labels(path, schema, ReadOptions(), _warn), path.name)
    return load_cases(source)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) else list(given or ())


def _by_name(given: Any, form: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [str(one).partition("=") for one in _listed(given)]
    if not all(name.strip() and value.strip() and not value.startswith("=") for name, _, value in pairs):
        raise InputError(tr("Write {form}, with one equals sign.", form=form))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _warn(message: str) -> None:
    log.warning("%s", message)
