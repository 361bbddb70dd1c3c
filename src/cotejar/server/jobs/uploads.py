"""What a request's uploads stand for: a task, texts, and files that a job can read."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.extraction.setup import prepare_task
from cotejar.inputs.api import read_texts
from cotejar.inputs.stream import no_room
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.label import Label, load_labels
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.options import TaskOptions
from cotejar.schema.loading import parse_fields
from cotejar.schema.schema import Schema
from cotejar.server.requests import Definition, ExtractRequest, Inputs, LearnRequest, Reading, Upload
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.util.files import scratch_folder


def schema_of(fields: str | None, schema: JsonSchema | None) -> JsonSchema:
    """Never a string, which could name a file or a module."""
    if (fields is None) == (schema is None):
        raise InputError(tr("Say what to extract with either `fields` or `schema`."))
    return parse_fields(fields or "") if schema is None else schema


def task_of(request: Definition) -> Task:
    """A reader that is still to be learnt from the task's labels is left out."""
    options: Any = request.model_dump(include=TaskOptions.__annotations__.keys() - {"reader", "catalogue"})
    reader = request.reader if isinstance(request, ExtractRequest) and isinstance(request.reader, Upload) else None
    given = [*request.catalogue.values(), *filter(None, [reader])]
    with _written([(f"{at}/{one.base_name}", one.data) for at, one in enumerate(given)]) as paths:
        options["catalogue"] = dict(zip(request.catalogue, paths, strict=False))
        options["reader"] = paths[-1] if reader else None
        return prepare_task(schema_of(request.fields, request.json_schema), **options)


def reading_of(request: Reading, own: Reading | None = None) -> ReadOptions:
    given = request.model_dump(include=set(Reading.model_fields))
    given |= own.model_dump(exclude_defaults=True) if own else {}
    given["keep_columns"] = tuple(dict.fromkeys(given["keep_columns"]))
    return ReadOptions(**given)


def kept_columns(request: ExtractRequest) -> list[str]:
    return [*{name: None for one in (request, *request.per_file.values()) for name in one.keep_columns}]


def texts_in_files(request: Inputs, warn: Warn) -> Generator[Text, None, None]:
    with uploaded(request.files) as paths:
        if strays := request.per_file.keys() - {path.name for path in paths}:
            raise InputError(tr("`perFile` names {name!r}, which is not among the `files`.", name=min(strays)[:80]))
        for options, alike in groupby(paths, lambda path: reading_of(request, request.per_file.get(path.name))):
            for text in read_texts(list(alike), replace(options, among_others=len(paths) > 1), warn):
                # An upload's folder is another each time.
                yield replace(text, origin=text.origin and replace(text.origin, file=Path(text.origin.file).name))


def labels_in_files(request: LearnRequest, schema: Schema, warn: Warn) -> Iterator[Label]:
    """With `columns`, each field is read under its column's name."""
    properties, fields = schema.json.get("properties", {}), {column: name for name, column in request.columns.items()}
    if len(fields) < len(request.columns) or request.columns.keys() - properties.keys():
        raise InputError(tr("Each field needs a column of its own, and each chosen column a field."))
    if fields:
        shared = {key: value for key, value in schema.json.items() if key in ("type", "$defs", "definitions")}
        required = [column for column, name in fields.items() if schema.fields[name].required]
        renamed = {column: properties[name] for column, name in fields.items()}
        schema = Schema(shared | {"properties": renamed, "required": required})
    with uploaded(request.files) as paths:
        for path in paths:
            for label in load_labels(path, schema, reading_of(request), warn, blank_rows=request.blank_rows):
                records = tuple({fields.get(key, key): value for key, value in one.items()} for one in label.records)
                yield replace(label, records=records, fields=tuple(fields.get(key, key) for key in label.fields))


def uploaded(files: Sequence[Upload]) -> AbstractContextManager[list[Path]]:
    """Their paths, for as long as they are read."""
    return _written([*by_name(files).items()])


def by_name(uploads: Iterable[Upload]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for upload in uploads:
        if upload.base_name in files:
            raise InputError(tr("Two files are named {name}. Rename one.", name=upload.base_name))
        files[upload.base_name] = upload.data
    return files


def write_files(files: Iterable[tuple[str, bytes]], folder: Path) -> list[Path]:
    paths = []
    try:
        for name, content in files:
            paths.append(folder / name)
            paths[-1].parent.mkdir(exist_ok=True)
            paths[-1].write_bytes(content)
    except OSError as error:
        raise no_room(error.strerror) from None
    return paths


@contextmanager
def _written(files: Sequence[tuple[str, bytes]]) -> Iterator[list[Path]]:
    if not files:
        yield []
        return
    with scratch_folder() as folder:
        yield write_files(files, folder)
