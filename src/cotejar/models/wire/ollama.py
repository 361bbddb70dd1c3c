"""Ollama's own chat route. Its OpenAI-compatible one can't be told to leave a long prompt uncut."""

from collections.abc import Set
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from cotejar.core.model import Request, Stop
from cotejar.models.address import Address
from cotejar.models.wire.openai import Logprob, read_logprobs
from cotejar.models.wire.protocol import Completion, Option, Tokens
from cotejar.models.wire.schema_subset import subset

ROUTE = "/api/chat"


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


def write(request: Request, options: Set[Option], address: Address) -> dict[str, Any]:
    body: dict[str, Any] = {
        "messages": [{"role": message.role, "content": message.content} for message in request.messages],
        "options": {"num_predict": request.max_output_tokens},
    }
    if Option.TEMPERATURE in options:
        body["options"]["temperature"] = 0
    if Option.LOGPROBS in options:
        body["logprobs"] = True
    if Option.SCHEMA in options and request.schema and (reduced := subset(request.schema)):
        body["format"] = reduced.schema
    return body


def read(body: Any) -> Completion:
    parsed = _Body.model_validate(body)
    stop = Stop.LENGTH if parsed.done_reason == "length" else Stop.END
    return Completion(
        parsed.message.content or "",
        stop if parsed.done else None,
        Tokens(parsed.prompt_eval_count, parsed.eval_count),
        parsed.message.thinking or "",
        read_logprobs(parsed.logprobs),
    )
