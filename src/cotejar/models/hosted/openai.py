"""OpenAI's chat completions, which Gemini, OpenRouter, vLLM and llama.cpp speak too."""

from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt

from cotejar.model import JsonSchema, Request, Stop
from cotejar.models.hosted.anthropic import cached, is_claude
from cotejar.models.hosted.protocol import CallPlan, Feature, Tokens, WireReply, subset
from cotejar.models.hosted.providers import Address

ROUTE = "/chat/completions"

_STOPS = {
    "length": Stop.LENGTH,
    "max_tokens": Stop.LENGTH,
    "model_length": Stop.LENGTH,
    "content_filter": Stop.FILTER,
    "safety": Stop.FILTER,
    "recitation": Stop.FILTER,
    "repetition": Stop.FILTER,
    "refusal": Stop.REFUSAL,
    "abort": None,
    "error": None,
    "insufficient_system_resource": None,
}


class Logprob(BaseModel):
    token: str = ""
    logprob: float | None = None
    utf8: list[int] | None = Field(None, alias="bytes")


class _Logprobs(BaseModel):
    content: list[Logprob] | None = None


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Cached(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None


class _Written(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Cached | None = None
    completion_tokens_details: _Written | None = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def write(request: Request, plan: CallPlan, address: Address) -> dict[str, Any]:
    options = plan.options
    body: dict[str, Any] = {
        "messages": [{"role": message.role, "content": message.content} for message in request.messages]
    }
    if Feature.CAP in options:
        body["max_tokens" if Feature.MAX_TOKENS in options else "max_completion_tokens"] = request.max_output_tokens
    if Feature.CACHE in options:
        last_shared = body["messages"][plan.shared_turns - 1]
        last_shared["content"] = cached(last_shared["content"])
    if Feature.TEMPERATURE in options:
        body["temperature"] = 0
    if Feature.LOGPROBS in options:
        body["logprobs"] = True
    if Feature.REASONING in options:
        body |= effort_fields(plan.effort, address)
    if Feature.TEMPLATE_SWITCH in options:
        body["chat_template_kwargs"] = {"enable_thinking": False}
    if Feature.SCHEMA in options and request.schema and (described := _json_schema(request.schema, plan, address)):
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def effort_fields(effort: str, address: Address) -> dict[str, Any]:
    return {"reasoning": {"effort": effort}} if address.provider.name == "openrouter" else {"reasoning_effort": effort}


def _json_schema(schema: JsonSchema, plan: CallPlan, address: Address) -> dict[str, Any] | None:
    reduced = subset(schema, for_anthropic=is_claude(plan.model), for_any_host=address.provider.name == "openrouter")
    if reduced is None:
        return None
    object_root = reduced.schema.get("type") == "object"
    if address.official and address.provider.name != "gemini" and not object_root:
        return None
    return {"name": "reply", "strict": object_root and reduced.all_required, "schema": reduced.schema}


def read(body: Any) -> WireReply:
    parsed = _Body.model_validate(body)
    choice = parsed.choices[0]
    message = choice.message or _Message()
    content = message.content or ""
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    # Gemini adds the cause after a colon.
    reason = (choice.finish_reason or "").partition(":")[0].lower()
    usage = parsed.usage or _Usage()
    return WireReply(
        content,
        Stop.REFUSAL if message.refusal else _STOPS.get(reason, Stop.END),
        _tokens(usage),
        str(message.reasoning or message.reasoning_content or ""),
        read_logprobs(choice.logprobs.content if choice.logprobs else None),
        (usage.completion_tokens_details or _Written()).reasoning_tokens or 0,
    )


def read_logprobs(entries: list[Logprob] | None) -> tuple[tuple[bytes, float], ...]:
    return tuple(
        (bytes(entry.utf8) if entry.utf8 else entry.token.encode(errors="replace"), entry.logprob)
        for entry in entries or ()
        if entry.logprob is not None
    )


def _tokens(usage: _Usage) -> Tokens:
    prompt, output = usage.prompt_tokens or 0, usage.completion_tokens or 0
    if prompt:
        # Gemini bills thinking as output but may count it only in the total.
        output = max(output, (usage.total_tokens or 0) - prompt)
    details = usage.prompt_tokens_details or _Cached()
    cache_read, cache_write = details.cached_tokens or 0, details.cache_write_tokens or 0
    if cache_read + cache_write > prompt:  # a gateway that passes on Anthropic's way of counting
        prompt += cache_read + cache_write
    return Tokens(prompt, output, cache_read, cache_write)
