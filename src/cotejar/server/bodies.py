"""Reads a request's body, as JSON or as a form with files, and describes it for OpenAPI."""

import io
import json
import math
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from starlette.datastructures import UploadFile
from starlette.requests import Request

from cotejar.inputs.tables.json import json_values
from cotejar.messages import joined, tr
from cotejar.server.errors import Refusal
from cotejar.server.settings import MAX_JSON_BYTES
from cotejar.util.files import decode

T = TypeVar("T", bound=BaseModel)

MAX_FILES = 1000
_THE_BODY = tr("The body")
_FILE_FIELDS = ("files", "checks")
_JSON_FIELDS = ("schema", "outputSchema", "constraints", "perFile", "renamed", "columns")
_REPEATED_FIELDS = ("texts", "keepColumns", "expectFiles", "rule", "compute", "unique")


async def read_body(request: Request, shape: type[T]) -> T:
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    return validated(await _form(request) if is_form else parse(await request.body()), shape)


def validated(body: object, shape: type[T]) -> T:
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise invalid(error.errors()) from None


def parse(body: bytes | str, subject: str = _THE_BODY) -> Any:
    try:
        return json.loads(body, parse_constant=_finite, parse_float=_finite)
    except json.JSONDecodeError as error:
        message = tr("{subject} is not JSON, or nests too deep: {fault}, character {place}.")
        raise Refusal(400, message.format(subject=subject, fault=error.msg, place=error.pos)) from None
    except (ValueError, RecursionError):
        raise Refusal(400, tr("{subject} is not JSON, or nests too deep.", subject=subject)) from None


def invalid(errors: Any) -> Refusal:
    """Names the fields, and never repeats their values."""
    faults = []
    for error in errors[:3]:
        field = ".".join(str(step)[:40] for step in error["loc"][:6]) or _THE_BODY
        fault = tr("there is no such field") if error["type"] == "extra_forbidden" else error["msg"]
        faults.append(joined(": ", [field, fault]))
    return Refusal(422, joined("; ", faults) + ".")


def documented(shape: type[BaseModel], *, as_form: bool = False) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    schema = shape.model_json_schema()
    schema = _inlined(schema, schema.pop("$defs", {}))
    content = {"application/json": {"schema": schema}}
    if as_form:
        files = {"type": "array", "items": {"type": "string", "format": "binary"}}
        uploads = {name: files for name in _FILE_FIELDS if name in schema["properties"]}
        content["multipart/form-data"] = {"schema": schema | {"properties": schema["properties"] | uploads}}
    return {"requestBody": {"required": True, "content": content}}


async def _form(request: Request) -> dict[str, Any]:
    values: dict[str, Any] = {}
    async with request.form(max_files=MAX_FILES, max_part_size=MAX_JSON_BYTES) as form:
        for given, part in form.multi_items():
            head, _, field = given.partition(".")
            name = "files" if given == "file" else to_camel(head if head == "catalogue" else given)
            if isinstance(part, UploadFile) and name in (*_FILE_FIELDS, "catalogue", "reader"):
                upload = {"name": part.filename or "", "content": await part.read()}
                if name == "catalogue":
                    values.setdefault(name, {})[field] = upload
                else:
                    values[name] = upload if name == "reader" else [*values.get(name, ()), upload]
                continue
            text = decode(await part.read(), name) if isinstance(part, UploadFile) else part
            if name in _REPEATED_FIELDS:
                values.setdefault(name, []).append(text)
            elif name in (*_FILE_FIELDS, "catalogue"):
                message = tr("{name} must be uploaded files. The service reads no path of its own machine.", name=name)
                raise Refusal(422, message)
            elif name in ("examples", "labels"):
                values[name] = _examples(text)
            else:
                values[name] = parse(text, name) if name in _JSON_FIELDS else text
    return values


def _examples(text: str) -> list[Any]:
    values = [value for _, value in json_values(io.StringIO(text, newline=None), "examples")]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
    return {key: _inlined(value, definitions) for key, value in (target | node).items() if key != "$ref"}


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError
    return number
