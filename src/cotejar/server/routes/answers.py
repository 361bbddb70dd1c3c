"""The routes that answer at once: cut JSON, conversations, segments, sheets, and what the service offers."""

import asyncio
import re
from contextlib import closing
from importlib.metadata import version
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import Query

import cotejar
from cotejar import AuthenticationFailed, BudgetExceeded, InputError, ModelError, Reason, ReplayMiss, RunOptions, Status
from cotejar.extraction.fill import fill_file
from cotejar.extraction.preview import make_preview
from cotejar.inputs.documents.plain import html_text
from cotejar.jsoncut.continuation import NOT_CUT
from cotejar.jsoncut.unwrap import Standing, check_json, locate
from cotejar.messages import tr
from cotejar.model import Message, Model, Request
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.models.registry import open_model
from cotejar.run import open_run
from cotejar.schema.loading import load_schema, parse_fields
from cotejar.server import replies, requests
from cotejar.server.replies import MOST_WARNINGS, localized, page_language
from cotejar.server.requests import by_name, on_disk
from cotejar.server.routes.chat import complete_json
from cotejar.server.routing import TheService, routes

router = routes("Answered at once")

_MOST_SAMPLED = 2000
# A site's audience segments are records like any other.
_WORDS = {"type": "string", "minLength": 1, "x-derived": True}
_SEGMENT = {
    "description": "An audience segment: a group of people that the site is meant for.",
    "type": "object",
    "properties": {
        "name": _WORDS,
        "description": _WORDS,
        "needs": {"type": "array", "items": _WORDS, "x-derived": True},
        "quote": {"type": "string", "description": "A few words of the site, copied exactly, that show this group"},
    },
    "required": ["name", "description", "needs", "quote"],
}
_TAG = re.compile(r"<(?:!doctype html|/[a-z][a-z0-9]{0,20}\s{0,9}>|(?:html|body|p|br|div|h[1-6])[\s/>])", re.IGNORECASE)


@router.get("/service")
async def offer(service: TheService) -> replies.Offer:
    """Say what this service allows."""
    settings = service.settings
    asked = settings.models[0], settings.run.fallback or ""
    embedded = not any(spec.partition(":")[0].strip().lower() in PROVIDERS for spec in asked)
    return replies.Offer.of(settings, version=version("cotejar"), embedded=embedded, code=settings.enable_code)


@router.get("/continuation")
async def check(text: Annotated[str, Query(alias="json")]) -> replies.Check:
    """Say whether a text is whole JSON, cut JSON or neither. It calls no model."""
    verdict = check_json(text)
    return replies.Check.of(verdict, is_incomplete=verdict.status == "truncated")


@router.post("/continuation")
async def complete(service: TheService, body: requests.ContinuationRequest) -> replies.Completion:
    """Complete cut JSON, by closing it or by having a model continue it."""
    site = body.site_url and f"Write a JSON document about the site {body.site_url}."
    prompt, options = "\n\n".join(filter(None, [body.prompt, site])), service.settings.options_for(body)
    schema = None if body.json_schema is None else await asyncio.to_thread(load_schema, body.json_schema)
    with service.hosting():
        done = await cotejar.acontinue_json(
            body.incomplete_json, strategy=body.strategy, schema=schema, prompt=prompt, **options
        )
    value, text = (None, None) if done.error else (done.value, done.text)
    return replies.Completion.of(done, done.usage, success=not done.error, complete_json=value, complete_text=text)


@router.post("/conversation")
async def converse(service: TheService, body: requests.ConversationRequest) -> replies.Conversation:
    """Ask a model, and get JSON replies complete. It asks afresh every time, and keeps nothing."""
    options = service.settings.options_for(body)
    if body.messages[-1].role != "user":
        raise InputError(tr("The last message must be the user's."))
    with service.hosting(uses_ledger=False):
        if body.response_format != "json":
            return await _chat(tuple(Message(turn.role, turn.content) for turn in body.messages), options)
        done = await cotejar.achat_json([turn.model_dump() for turn in body.messages], **options)
    content, value = ("", None) if done.error else (done.text, done.value)
    return replies.Conversation.of(done, done.usage, success=not done.error, content=content, value=value)


async def _chat(messages: tuple[Message, ...], options: RunOptions) -> replies.Conversation:
    async with open_run("chat", options) as run:
        request, told = Request(messages, run.model.max_output_tokens), dict[str, Any](content="", value=None)

        async def work(model: Model) -> str | None:
            answer = await model.ask(request, step="chat")
            done = await complete_json(model, request, answer.reply)
            told.update(content=done.text, proven=done.proven)
            told.update(model=answer.model, fallback=answer.fallback, recorded=answer.recorded)
            if answer.reply.stop in NOT_CUT:
                return tr("There is no answer: {cause}.", cause=NOT_CUT[answer.reply.stop])
            if done.is_cut:
                return done.error or tr("The reply was cut off at its limit of tokens.")
            found = locate(done.text)
            if found.scan.status is Status.COMPLETE and found.standing >= Standing.INLINE_OBJECT:
                told["value"] = found.scan.value
            return None if done.text.strip() else tr("The reply was empty.")

        try:
            error = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as stop:
            error = str(stop)
        return replies.Conversation.of(run.usage, success=not error, error=error, **told)


@router.post("/segments")
async def segments(service: TheService, body: requests.SegmentsRequest) -> replies.Segments:
    """Find a site's audience segments, each with a quote that stands in its content."""
    options, text = service.settings.options_for(body), body.content
    if _TAG.search(text):
        text = await asyncio.to_thread(html_text, text, tr("The content"))
    if not text.strip():
        raise InputError(tr("The content has no text."))
    site = f"The message is the text of {body.site_url or 'a web site'}. Its records are its audience segments."
    with service.hosting():
        try:
            done = await cotejar.aextract([text], _SEGMENT, many=True, instructions=site, **options)
        except (AuthenticationFailed, ReplayMiss) as refusal:
            done = getattr(refusal, "result")  # noqa: B009
    outcome, error = done.outcomes[0], done.outcomes[0].pending
    rejected = [one for one in outcome.rejections if one.reason is not Reason.NO_RECORD]
    if rejected and not outcome.records:
        fault = tr("No segment passed the checks ({reason}: {detail}).")
        error = fault.format(reason=rejected[0].reason, detail=localized(rejected[0].detail))
    # A match allows for case and accents, so the quote is taken from the site and not from the model.
    found = [one.data | {"quote": one.evidence["spans"]["quote"]["text"]} for one in outcome.records]
    usage = done.summary.usage
    return replies.Segments.of(outcome, usage, success=error is None, error=error, segments=found, rejected=rejected)


@router.post("/preview")
def preview(service: TheService, body: requests.ExtractRequest) -> dict[str, Any]:
    """Show how `files` are read, as `cotejar preview --json` does. It calls no model and keeps nothing."""
    if not body.files:
        raise InputError(tr("Send the files to look at in `files`."))
    options, warnings = service.settings.options_for(body), list[str]()
    model = open_model(options["model"] or "", base_url=options.get("base_url"))
    task = body.as_task() if body.fields or body.json_schema else None
    with on_disk(by_name(body.files)) as files:
        paths, (reading, *others) = [*map(str, files)], (body.reading(body.per_file.get(one.name)) for one in files)
        if any(other != reading for other in others):
            raise InputError(tr("Preview one at a time the files that `perFile` reads in different ways."))
        found = make_preview(paths, reading, task, model, mask=body.mask, every_row=False, warn=warnings.append)
    shown = found.as_json()
    for described, file in zip(shown["files"], found.files, strict=True):
        described |= {name: getattr(file.table, name) for name in ("has_header", "sheet", "sheets")}
        described |= {"read_as": localized(file.table.how), "is_mail": bool(file.table.aliases)}
    return shown | {"warnings": localized(warnings[:MOST_WARNINGS])}


@router.post("/fill")
def fill(service: TheService, body: requests.FillRequest) -> replies.Filled:
    """Finish a sheet of which some rows are filled in, as `cotejar fill` does with no language model."""
    if not body.files:
        raise InputError(tr("Send the sheet to finish in `files`."))
    schema, warnings = body.as_schema() if body.has_schema else None, list[str]()
    options = body.model_dump(exclude_defaults=True, exclude={"files", "fields", "json_schema"})
    options |= {"ledger": service.database.path, "language": page_language()}
    with on_disk(by_name(body.files)) as (sheet, *_):
        done = fill_file(sheet, schema, options, warnings.append)
        assert done.output
        file = requests.Upload(name=done.output.name, content=done.output.read_bytes(), base64=None)
    result = done.as_json() | {"output": file.name, "warnings": warnings}
    return replies.Filled(file=file.model_dump(), result=result, lines=done.lines())


@router.post("/suggest")
async def suggest(service: TheService, body: requests.SuggestRequest) -> replies.Suggested:
    """Suggest fields for a sample of the texts. With `modelType` none, it goes by patterns alone."""

    def sample() -> list[str]:
        with closing(body.texts_in_files(lambda _: None)) as texts:
            return [*body.texts, *(one.text for one in islice(texts, _MOST_SAMPLED))]

    with service.hosting():
        fields = await cotejar.asuggest(await asyncio.to_thread(sample), **service.settings.options_for(body))
    return replies.Suggested(fields=fields, schema=dict(parse_fields(fields)))


@router.get("/schemas/{name}")
async def schema(name: Literal["invoice"]) -> Any:
    """Get a built-in schema, to send as `schema`."""
    return load_schema(name).json
