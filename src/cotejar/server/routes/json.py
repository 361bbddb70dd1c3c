"""Cut JSON, conversations and segments: the routes that answer at once."""

import asyncio
import re
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from cotejar import model as core
from cotejar.errors import AuthenticationFailed, BudgetExceeded, InputError, ModelError, ReplayMiss
from cotejar.extraction.api import aextract
from cotejar.inputs.documents.plain import html_text
from cotejar.jsoncut.api import JsonResult, achat_json, acontinue_json
from cotejar.jsoncut.continuation import NOT_CUT
from cotejar.jsoncut.scanner import Status
from cotejar.jsoncut.unwrap import Standing, check_json, locate
from cotejar.messages import tr
from cotejar.options import RunOptions
from cotejar.outcome import Outcome, Reason
from cotejar.run import open_run
from cotejar.schema.loading import load_schema
from cotejar.server import replies
from cotejar.server.bodies import documented, read_body
from cotejar.server.chat import complete_json
from cotejar.server.replies import reply
from cotejar.server.requests import ContinuationRequest, ConversationRequest, SegmentsRequest
from cotejar.server.state import service_of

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


router = APIRouter(prefix="/api", tags=["JSON"])


@router.get("/continuation", response_model=replies.Check)
async def check(text: Annotated[str, Query(alias="json")]) -> Response:
    """Say whether a text is whole JSON, cut JSON or neither. It calls no model."""
    verdict = check_json(text)
    status: Any = verdict.status.value
    return reply(
        replies.Check(
            is_incomplete=status == "truncated", status=status, position=verdict.position, reason=verdict.reason
        )
    )


@router.post("/continuation", response_model=replies.Completion, openapi_extra=documented(ContinuationRequest))
async def complete(request: Request) -> Response:
    """Complete cut JSON, by closing it or by having a model continue it."""
    service, body = service_of(request), await read_body(request, ContinuationRequest)
    site = body.site_url and f"Write a JSON document about the site {body.site_url}."
    schema = None if body.json_schema is None else await asyncio.to_thread(load_schema, body.json_schema)
    with service.hosting(uses_ledger=True):
        result = await acontinue_json(
            body.incomplete_json,
            strategy=body.strategy,
            schema=schema,
            prompt="\n\n".join(filter(None, [body.prompt, site])),
            **service.options_for(body),
        )
    method: Any = result.method.value
    return reply(
        replies.Completion(
            complete_json=None if result.error else result.value,
            complete_text=None if result.error else result.text,
            method=method,
            dropped=asdict(result.dropped) if result.dropped else None,
            open=[asdict(container) for container in result.open],
            partial=result.partial,
            proven=result.proven,
            **_answered(result, result.error, result.usage),
        )
    )


@router.post("/conversation", response_model=replies.Conversation, openapi_extra=documented(ConversationRequest))
async def converse(request: Request) -> Response:
    """Ask a model, and get JSON replies complete. It asks afresh every time, and keeps nothing."""
    service, body = service_of(request), await read_body(request, ConversationRequest)
    options = service.options_for(body)
    if body.messages[-1].role != "user":
        raise InputError(tr("The last message must be the user's."))
    with service.hosting(uses_ledger=False):
        if body.response_format != "json":
            return reply(await _chat(tuple(core.Message(turn.role, turn.content) for turn in body.messages), options))
        result = await achat_json([turn.model_dump() for turn in body.messages], **options)
    content, value = ("", None) if result.error else (result.text, result.value)
    answered = _answered(result, result.error, result.usage)
    return reply(replies.Conversation(content=content, json=value, proven=result.proven, **answered))


@router.post("/segments", response_model=replies.Segments, openapi_extra=documented(SegmentsRequest))
async def segments(request: Request) -> Response:
    """Find a site's audience segments, each with a quote that stands in its content."""
    service, body = service_of(request), await read_body(request, SegmentsRequest)
    options, text = service.options_for(body), body.content
    if _TAG.search(text):
        text = await asyncio.to_thread(html_text, text, tr("The content"))
    if not text.strip():
        raise InputError(tr("The content has no text."))
    site = f"The message is the text of {body.site_url or 'a web site'}. Its records are its audience segments."
    with service.hosting(uses_ledger=True):
        try:
            done = await aextract([text], _SEGMENT, many=True, instructions=site, **options)
        except (AuthenticationFailed, ReplayMiss) as refusal:
            done = getattr(refusal, "result")  # noqa: B009
    outcome, error = done.outcomes[0], done.outcomes[0].pending
    rejected = [replies.Reject.of(one) for one in outcome.rejections if one.reason is not Reason.NO_RECORD]
    if rejected and not outcome.records:
        error = tr("No segment passed the checks ({reason}: {detail}).").format(**dict(rejected[0]))
    # A match allows for case and accents, so the quote is taken from the site and not from the model.
    found = [replies.Segment(**one.data | {"quote": one.evidence["spans"]["quote"]["text"]}) for one in outcome.records]
    return reply(replies.Segments(segments=found, rejected=rejected, **_answered(outcome, error, done.summary.usage)))


async def _chat(messages: tuple[core.Message, ...], options: RunOptions) -> replies.Conversation:
    async with open_run("chat", options) as run:
        request = core.Request(messages, run.model.max_output_tokens)
        said: dict[str, Any] = {"content": "", "json": None, "model": None, "fallback": False, "recorded": False}

        async def work(model: core.Model) -> str | None:
            answer = await model.ask(request, step="chat")
            done = await complete_json(model, request, answer.reply)
            said.update(content=done.text, model=answer.model, fallback=answer.fallback, recorded=answer.recorded)
            said["proven"] = done.proven
            if answer.reply.stop in NOT_CUT:
                return tr("There is no answer: {cause}.", cause=NOT_CUT[answer.reply.stop])
            if done.is_cut:
                return done.error or tr("The reply was cut off at its limit of tokens.")
            found = locate(done.text)
            if found.scan.status is Status.COMPLETE and found.standing >= Standing.INLINE_OBJECT:
                said["json"] = found.scan.value
            return None if done.text.strip() else tr("The reply was empty.")

        try:
            error = await run.model.on_reachable(work)
        except (ModelError, BudgetExceeded) as stop:
            error = str(stop)
        return replies.Conversation(success=error is None, error=error, **said, **asdict(run.usage))


def _answered(by: JsonResult | Outcome[Any], error: str | None, usage: core.Usage) -> dict[str, Any]:
    origin = {"model": by.model, "fallback": by.fallback, "recorded": by.recorded}
    return {"success": error is None, "error": error, **origin, **asdict(usage)}
