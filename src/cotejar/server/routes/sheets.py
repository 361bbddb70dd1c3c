"""Finishing a half-filled sheet, and fields to start from."""

import asyncio
from contextlib import closing
from itertools import islice
from typing import Literal

from fastapi import APIRouter, Request, Response

from cotejar.errors import InputError
from cotejar.extraction.fill import fill_file
from cotejar.extraction.suggest import asuggest
from cotejar.messages import tr
from cotejar.schema.loading import load_schema, parse_fields
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.errors import page_language
from cotejar.server.jobs.uploads import schema_of, texts_in_files, uploaded
from cotejar.server.replies import reply
from cotejar.server.requests import FillRequest, SuggestRequest, Upload
from cotejar.server.state import service_of

router = APIRouter(prefix="/api", tags=["Sheets and fields"])

_MOST_SAMPLED = 2000


@router.post("/fill", response_model=replies.Filled, openapi_extra=documented(FillRequest, as_form=True))
async def fill(request: Request) -> Response:
    """Finish a sheet of which some rows are filled in, as `cotejar fill` does with no language model."""
    service = service_of(request)

    def work(body: FillRequest) -> replies.Filled:
        if not body.files:
            raise InputError(tr("Send the sheet to finish in `files`."))
        schema = None if body.fields is None and body.json_schema is None else schema_of(body.fields, body.json_schema)
        options = body.model_dump(exclude_defaults=True, exclude={"files", "fields", "json_schema"})
        options |= {"ledger": service.database.path, "language": page_language()}
        warnings: list[str] = []
        with uploaded(body.files) as (sheet, *_):
            done = fill_file(sheet, schema, options, warnings.append)
            assert done.output
            file = Upload(name=done.output.name, content=done.output.read_bytes(), base64=None)
        result = done.as_json() | {"output": file.name, "warnings": warnings}
        return replies.Filled(file=file.model_dump(), result=result, lines=done.lines())

    async with service.uploads:
        return reply(await asyncio.to_thread(work, await read_body(request, FillRequest)))


@router.post("/suggest", response_model=replies.Suggested, openapi_extra=documented(SuggestRequest, as_form=True))
async def suggest(request: Request) -> Response:
    """Suggest fields for a sample of the texts. With `modelType` none, it goes by patterns alone."""
    service = service_of(request)

    def sample(body: SuggestRequest) -> list[str]:
        with closing(texts_in_files(body, lambda _: None)) as texts:
            return [*body.texts, *(one.text for one in islice(texts, _MOST_SAMPLED))]

    async with service.uploads:
        body = await read_body(request, SuggestRequest)
        texts = await asyncio.to_thread(sample, body)
    with service.hosting(uses_ledger=True):
        fields = await asuggest(texts, **service.options_for(body))
    return reply(replies.Suggested(fields=fields, schema=dict(parse_fields(fields))))


@router.get("/schemas/{name}")
async def schema(name: Literal["invoice"]) -> Response:
    """Get a built-in schema, to send as `schema`."""
    return reply(load_schema(name).json)
