"""Anthropic's messages."""

import re
from collections.abc import Set
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from cotejar.core.model import Request, Stop
from cotejar.models.address import Address
from cotejar.models.wire.protocol import Completion, Option, Tokens
from cotejar.models.wire.schema_subset import subset

ROUTE = "/v1/messages"

_STOPS = {
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.LENGTH,
    "pause_turn": Stop.LENGTH,
    "refusal": Stop.REFUSAL,
}
_UP_TO_4_5 = re.compile(r"claude-(3-.+|(haiku|sonnet|opus)-4([-.][0-5])?(-\d{8}|-latest)?)")


class _Block(BaseModel):
    type: str
    text: str = ""
    thinking: str = ""


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None


class _Body(BaseModel):
    content: list[_Block] | None
    stop_reason: str | None = None
    usage: _Usage | None = None


def takes_prefill(model: str) -> bool:
    return bool(_UP_TO_4_5.fullmatch(model))


def write(request: Request, options: Set[Option], address: Address) -> dict[str, Any]:
    # A blank turn is refused, and a repair has to quote a blank reply.
    turns = [
        {"role": message.role, "content": message.content if message.content.strip() else "(empty)"}
        for message in request.messages
        if message.role != "system"
    ]
    if request.prefill:
        turns.append({"role": "assistant", "content": request.prefill})
    body: dict[str, Any] = {"messages": turns, "max_tokens": request.max_output_tokens}
    if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
        body["system"] = system
    if Option.SCHEMA in options and request.schema and (reduced := subset(request.schema, for_anthropic=True)):
        body["output_config"] = {"format": {"type": "json_schema", "schema": reduced.schema}}
    return body


def read(body: Any) -> Completion:
    parsed = _Body.model_validate(body)
    blocks, usage = parsed.content or [], parsed.usage or _Usage()
    cache_read, cache_write = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    # Anthropic says to discard such a reply. As an empty one it is still counted, and the caller asks again.
    discarded = parsed.stop_reason == "schema_enforcement_failed"
    return Completion(
        "" if discarded else "".join(block.text for block in blocks if block.type == "text"),
        _STOPS.get(parsed.stop_reason or "", Stop.END),
        Tokens((usage.input_tokens or 0) + cache_read + cache_write, usage.output_tokens or 0, cache_read, cache_write),
        "".join(block.thinking for block in blocks),
    )
