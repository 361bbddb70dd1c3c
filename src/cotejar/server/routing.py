"""What the routes share: how a body is read and a reply sent, and the parameters that many of them take."""

import asyncio
import inspect
import io
import json
import math
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic.alias_generators import to_camel
from starlette.datastructures import UploadFile

from cotejar.inputs.tables.json import json_values
from cotejar.messages import tr
from cotejar.server.jobs import Extraction, Job
from cotejar.server.replies import THE_BODY, Failure, Refusal, reply
from cotejar.server.requests import MAX_FILES, MAX_NUMBER
from cotejar.server.service import Service
from cotejar.server.settings import MAX_JSON_BYTES
from cotejar.util.files import decode

A_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"application/octet-stream": {}}}}}

_FORM = "multipart/form-data"
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_FILE_FIELDS = ("files", "checks")
_JSON_FIELDS = ("schema", "outputSchema", "constraints", "perFile", "renamed", "columns")
_REPEATED_FIELDS = ("texts", "keepColumns", "expectFiles", "rule", "compute", "unique")


def routes(tag: str, prefix: str = "") -> APIRouter:
    refused: Any = {"4XX": {"model": Failure, "description": "Refused, with the reason"}}
    return APIRouter(prefix=f"/api{prefix}", tags=[tag], responses=refused, route_class=Route)


class Route(APIRoute):
    """Its `body` may come as JSON or as a form with files. An endpoint that is not async runs in a thread."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def answer(**given: Any) -> Response:
            is_quick = inspect.iscoroutinefunction(endpoint)
            result = await (endpoint(**given) if is_quick else asyncio.to_thread(endpoint, **given))
            if result is None:
                return Response(status_code=204)
            # FastAPI's own JSON can't hold half a surrogate pair, as a model's reply may.
            return result if isinstance(result, Response) else reply(result)

        shape: Any = endpoint.__annotations__.get("body")
        if "files" in getattr(shape, "model_fields", ()):
            in_json = f"#/components/schemas/{shape.__name__}/properties/"
            names = (field.alias for field in shape.model_fields.values())
            form = {name: _FILES if name in _FILE_FIELDS else {"$ref": in_json + name} for name in names}
            content = {_FORM: {"schema": {"type": "object", "properties": form}}}
            options["openapi_extra"] = {"requestBody": {"content": content}}
        super().__init__(path, answer, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {to_camel(field.alias) for field in get_flat_params(self.dependant)} - self.param_convertors.keys()

        async def checked(request: Request) -> Response:
            # A misspelt filter or option in the query would otherwise be ignored.
            for name in request.query_params if self.path.startswith("/api") else ():
                if to_camel(name) not in known:
                    raise Refusal(422, tr("{name}: there is no such parameter.", name=name[:40]))
            if self.body_field:
                is_form = request.headers.get("content-type", "").lower().startswith(_FORM)
                request = _Parsed(request, await _form(request) if is_form else _parse(await request.body()))
            return await handle(request)

        return checked


class _Parsed(Request):
    """Shows FastAPI a body that is read already as if it had come as JSON."""

    def __init__(self, request: Request, content: Any) -> None:
        super().__init__({**request.scope, "headers": [(b"content-type", b"application/json")]}, request.receive)
        self._content = content

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Any:
        return self._content


def _parse(body: bytes | str, subject: str = THE_BODY) -> Any:
    try:
        return json.loads(body, parse_constant=_finite, parse_float=_finite)
    except json.JSONDecodeError as error:
        message = tr("{subject} is not JSON, or nests too deep: {fault}, character {place}.")
        raise Refusal(400, message.format(subject=subject, fault=error.msg, place=error.pos)) from None
    except (ValueError, RecursionError):
        raise Refusal(400, tr("{subject} is not JSON, or nests too deep.", subject=subject)) from None


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError
    return number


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
                lines = [value for _, value in json_values(io.StringIO(text, newline=None), name)]
                values[name] = lines[0] if len(lines) == 1 and isinstance(lines[0], list) else lines
            else:
                values[name] = _parse(text, name) if name in _JSON_FIELDS else text
    return values


async def _service(request: Request) -> Any:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]


async def _job(service: TheService, id: str) -> Job:
    return service.job(id)


async def _extraction(service: TheService, id: str) -> Extraction:
    if isinstance(job := service.job(id), Extraction):
        return job
    raise Refusal(404, tr("Only a job of the kind {kind} has that.", kind=Extraction.kind))


# The job that the path names; and one that must be an extraction.
AnyJob = Annotated[Job, Depends(_job)]
AnExtraction = Annotated[Extraction, Depends(_extraction)]


async def _loaded(service: TheService, job: AnExtraction) -> Extraction:
    return await asyncio.to_thread(service.loaded, job.id)


# An extraction whose `task` is at hand, so that an async endpoint may use it.
WithTask = Annotated[Extraction, Depends(_loaded)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=MAX_NUMBER)]
Position = Annotated[int, Path(ge=0, le=MAX_NUMBER)]
