"""Anthropic's messages."""

import re
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from cotejar.model import Request, Stop
from cotejar.models.hosted.protocol import CallPlan, Feature, Tokens, WireReply, subset
from cotejar.models.hosted.providers import Address

ROUTE = "/v1/messages"

_STOPS = {
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.LENGTH,
    "pause_turn": Stop.LENGTH,
    "refusal": Stop.REFUSAL,
}
_UP_TO_4_5 = re.compile(r"claude-(3-.+|(haiku|sonnet|opus)-4([-.][0-5])?(-\d{8}|-latest)?)")
# Models up to 4.5 take no level, but a number of tokens within the cap.
_SHARE_OF_CAP = {"minimal": 0.1, "low": 0.25, "medium": 0.5, "high": 0.75, "xhigh": 0.8, "max": 0.9}
_LEAST_BUDGET = 1024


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


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def is_up_to_4_5(model: str) -> bool:
    return bool(_UP_TO_4_5.fullmatch(model))


def cached(text: str) -> list[dict[str, Any]]:
    """As the end of the prefix that the prompt cache keeps."""
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def write(request: Request, plan: CallPlan, address: Address) -> dict[str, Any]:
    last_shared = request.messages[plan.shared_turns - 1] if Feature.CACHE in plan.options else None
    turns: list[dict[str, Any]] = []
    for place, message in enumerate(request.messages, 1):
        if message.role != "system":
            # A blank turn is refused, and a repair has to quote a blank reply.
            text = message.content if message.content.strip() else "(empty)"
            is_marked = last_shared and place == plan.shared_turns
            turns.append({"role": message.role, "content": cached(text) if is_marked else text})
    if request.prefill:
        turns.append({"role": "assistant", "content": request.prefill})
    body: dict[str, Any] = {"messages": turns, "max_tokens": request.max_output_tokens}
    if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
        body["system"] = cached(system) if last_shared and last_shared.role == "system" else system
    # A reply that is already begun has no place for thinking.
    if Feature.REASONING in plan.options and not request.prefill:
        body |= _thinking(plan, request.max_output_tokens)
    if Feature.SCHEMA in plan.options and request.schema and (reduced := subset(request.schema, for_anthropic=True)):
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": reduced.schema}
    return body


def _thinking(plan: CallPlan, cap: int) -> dict[str, Any]:
    if plan.effort == "none":
        return {"thinking": {"type": "disabled"}}
    if is_up_to_4_5(plan.model):
        budget = max(_LEAST_BUDGET, int(cap * _SHARE_OF_CAP[plan.effort]))
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    if plan.effort == "minimal":
        return {"thinking": {"type": "between_tools"}}  # and there are no tools
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": plan.effort}}


def read(body: Any) -> WireReply:
    parsed = _Body.model_validate(body)
    blocks, usage = parsed.content or [], parsed.usage or _Usage()
    cache_read, cache_write = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    # Anthropic says to discard such a reply. As an empty one it is still counted, and the caller asks again.
    discarded = parsed.stop_reason == "schema_enforcement_failed"
    return WireReply(
        "" if discarded else "".join(block.text for block in blocks if block.type == "text"),
        _STOPS.get(parsed.stop_reason or "", Stop.END),
        Tokens((usage.input_tokens or 0) + cache_read + cache_write, usage.output_tokens or 0, cache_read, cache_write),
        "".join(block.thinking for block in blocks),
    )
