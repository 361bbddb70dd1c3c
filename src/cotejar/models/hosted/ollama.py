"""Ollama's own chat route. Its OpenAI-compatible one can't be told to leave a long prompt uncut."""

from typing import Any

from pydantic import BaseModel, NonNegativeInt

from cotejar.model import Request, Stop
from cotejar.models.hosted.openai import Logprob, read_logprobs
from cotejar.models.hosted.protocol import CallPlan, Feature, Tokens, WireReply, subset
from cotejar.models.hosted.providers import Address

ROUTE = "/api/chat"

_THINK = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class _Message(BaseModel):
    content: str | None = None
    thinking: str | None = None


class _Body(BaseModel):
    message: _Message
    done: bool = True
    done_reason: str | None = None
    prompt_eval_count: NonNegativeInt = 0
    eval_count: NonNegativeInt = 0
    logprobs: list[Logprob] | None = None


def write(request: Request, plan: CallPlan, address: Address) -> dict[str, Any]:
    body: dict[str, Any] = {
        "messages": [{"role": message.role, "content": message.content} for message in request.messages],
        "options": {"num_predict": request.max_output_tokens, "num_ctx": plan.context},
    }
    if Feature.REASONING in plan.options:
        body["think"] = _THINK.get(plan.effort, plan.effort)
    if Feature.TEMPERATURE in plan.options:
        body["options"]["temperature"] = 0
    if Feature.LOGPROBS in plan.options:
        body["logprobs"] = True
    if Feature.SCHEMA in plan.options and request.schema and (reduced := subset(request.schema)):
        body["format"] = reduced.schema
    return body


def read(body: Any) -> WireReply:
    parsed = _Body.model_validate(body)
    stop = Stop.LENGTH if parsed.done_reason == "length" else Stop.END
    return WireReply(
        parsed.message.content or "",
        stop if parsed.done else None,
        Tokens(parsed.prompt_eval_count, parsed.eval_count),
        parsed.message.thinking or "",
        read_logprobs(parsed.logprobs),
    )
