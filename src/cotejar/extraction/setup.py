"""Makes a task from its options, reading the files that they name."""

import logging
import os
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from cotejar.checks.catalogue import load_catalogue
from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.objects import given_day
from cotejar.inputs.table import ReadOptions
from cotejar.label import load_labels
from cotejar.messages import tr
from cotejar.options import InputOptions, SchemaOptions, TaskOptions, taken
from cotejar.schema.loading import SchemaSource, load_record_schema, parse_fields
from cotejar.schema.rules import Additions
from cotejar.schema.schema import Schema
from cotejar.task import Task, make_task
from cotejar.text.message import DateOrder

if TYPE_CHECKING:
    from cotejar.task import Learnt

log = logging.getLogger(__name__)


def prepare_task(schema: SchemaSource, **options: Unpack[TaskOptions]) -> Task:
    return take_task(schema, dict(options))


def take_task(schema: "SchemaSource | None", options: dict[str, Any]) -> Task:
    """The task, whose options are taken out of `options`. With no schema, it is the one that the reader was taught."""
    if schema is None:
        reader: Any = _reader_in(options.get("reader"))
        schema = getattr(reader, "schema", None) or schema_source({})
        options |= {"reader": reader, "many": options.get("many") or reader.many}
    described = load_record_schema(schema)
    found = loaded(described, taken(TaskOptions, options))
    rules = [rule for name in ("rule", "rules") for rule in _listed(found.pop(name, None))]
    computed = _by_name(found.pop("compute", None), "--compute NAME=EXPRESSION")
    catalogues = found.pop("catalogue")
    unique = _listed(found.pop("unique", None))
    if rules or computed or catalogues or unique:
        described = described.extended(Additions(rules, computed, catalogues, unique))
    return make_task(described, catalogues=catalogues, **found)


def schema_source(given: SchemaOptions) -> SchemaSource:
    if "schema" in given and "fields" in given:
        raise InputError(tr("Pass --schema or --fields, not both."))
    if not given:
        raise InputError(tr('Say what to extract with --schema FILE or --fields "item:str, quantity:int".'))
    return given["schema"] if "schema" in given else parse_fields(given["fields"])


def read_options(given: InputOptions) -> ReadOptions:
    kept = given.get("keep_columns", ())
    options: Any = {**given, "keep_columns": (kept,) if isinstance(kept, str) else tuple(kept)}
    return ReadOptions(**options)


def reference_day(given: date | str | None, order: DateOrder | None) -> date | None:
    flag = "--reference-date"
    return parse_date(given, order, flag) if given and isinstance(given, str) else given_day(given or None, flag)


def loaded(schema: Schema, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with what their files hold in place of the names, so that they can go to another machine."""
    found = dict(options)
    for name in ("examples", "cases"):
        if options.get(name) is not None:
            found[name] = load_labels(options[name], schema, exact=True)
    tables = _by_name(options.get("catalogue"), "--catalogue FIELD=FILE")
    found["catalogue"] = {field: load_catalogue(source, log.warning) for field, source in tables.items()}
    return found | {"reader": _reader_in(options.get("reader"))}


def _reader_in(given: Any) -> "Learnt | None":
    if isinstance(given, str | os.PathLike):
        from cotejar.readers.learnt.reader import Reader

        return Reader.load(given)
    if given is not None and not hasattr(given, "bound"):
        raise InputError(tr("reader must be what cotejar.learn gave, or the path of a file that it was saved in."))
    return cast("Learnt | None", given)


def files_named(schema: object, options: Mapping[str, Any]) -> list[Path]:
    """Those that a job reads besides its texts, which no output may replace."""
    models = [spec for name in ("model", "fallback", "escalate") if isinstance(spec := options.get(name), str)]
    names = [
        schema,
        *(options.get(name) for name in ("examples", "reader", "cases")),
        *_by_name(options.get("catalogue"), "--catalogue FIELD=FILE").values(),
        *(spec.partition(":")[2] for spec in models if spec.lower().startswith("replay:")),
    ]
    # Unlike Path.is_file, this takes a schema that is too long to be a path.
    return [Path(name) for name in names if isinstance(name, str | os.PathLike) and os.path.isfile(name)]  # noqa: PTH113


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) else list(given or ())


def _by_name(given: Any, form: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [str(one).partition("=") for one in _listed(given)]
    if not all(name.strip() and value.strip() and not value.startswith("=") for name, _, value in pairs):
        raise InputError(tr("Write {form}, with one equals sign.", form=form))
    return {name.strip(): value.strip() for name, _, value in pairs}
