"""A chat: the little that the service must understand of OpenAI's request, and how a cut reply is finished."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from cotejar.errors import BudgetExceeded, ModelError, SchemaError
from cotejar.jsoncut.api import with_model
from cotejar.jsoncut.continuation import Finisher, is_cut, patience, written
from cotejar.jsoncut.joins import Joined
from cotejar.jsoncut.scanner import Status
from cotejar.jsoncut.unwrap import Standing, locate
from cotejar.model import Message, Model, Reply, Request, Stop
from cotejar.schema.schema import Schema

# A gateway would obey fields such as api_base or models, so only those of OpenAI and some of sampling are passed on.
PASSED_FIELDS = frozenset(
    """audio frequency_penalty function_call functions logit_bias logprobs metadata modalities moderation
    parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention
    reasoning_effort safety_identifier seed service_tier stop store stream_options temperature tool_choice tools
    top_logprobs top_p user verbosity web_search_options top_k min_p repetition_penalty""".split()  # noqa: SIM905
)
_NEED_A_PROVIDER = ("tools", "functions", "audio", "logprobs", "stop", "web_search_options")

_Count = Annotated[StrictInt, Field(ge=1, le=10**9)]


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def is_text(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        return all(part.get("type") == "text" and isinstance(part.get("text"), str) for part in parts)

    def as_message(self) -> Message:
        content = self.content or ""
        text = content if isinstance(content, str) else "\n".join(str(part.get("text", "")) for part in content)
        if calls := (self.model_extra or {}).get("tool_calls"):
            text += f"\nTool calls: {calls}"
        if self.role in ("system", "developer"):
            return Message("system", text)
        if self.role == "assistant":
            return Message("assistant", text)
        return Message("user", text if self.role == "user" else f"Result of a tool: {text}")


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str | None = Field(None, max_length=250)
    messages: list[ChatMessage] = Field(
        min_length=1, examples=[[{"role": "user", "content": "Three colours, as JSON."}]]
    )
    stream: StrictBool | None = None
    n: Annotated[StrictInt, Field(ge=1, le=128)] | None = None
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    response_format: dict[str, Any] | None = None

    @property
    def cap(self) -> int | None:
        return max(self.max_completion_tokens or 0, self.max_tokens or 0) or None

    @property
    def is_text(self) -> bool:
        return all(message.is_text for message in self.messages)

    @property
    def is_plain(self) -> bool:
        """Whether any model can answer it."""
        return self.is_text and (self.n or 1) == 1 and not any(map((self.model_extra or {}).get, _NEED_A_PROVIDER))

    def schema_of_reply(self) -> Schema | None:
        match self.response_format:
            case {"type": "json_schema", "json_schema": {"schema": dict(document)}}:
                with suppress(SchemaError):  # the provider is the judge of that
                    return Schema(document)
        return None

    def as_request(self, default_cap: int, schema: Schema | None) -> Request:
        return Request(
            tuple(message.as_message() for message in self.messages),
            self.cap or default_cap,
            schema=schema.json if schema else None,
            wants_json=(self.response_format or {}).get("type") in ("json_object", "json_schema"),
        )


@dataclass(frozen=True, slots=True)
class Completed:
    text: str = field(repr=False)
    is_cut: bool
    continued: bool = False
    # Why JSON that was cut is cut still.
    error: str | None = None
    proven: bool = True


async def complete_json(model: Model, request: Request, reply: Reply, schema: Schema | None = None) -> Completed:
    """Finishes a reply if it is JSON that was cut, and leaves any other as it is."""
    text = written(reply)
    found = locate(text)
    before, given, after = text[: found.start], text[found.start : found.end], text[found.end :]
    # Brackets in a sentence are prose.
    is_json = given.lstrip().startswith(("{", "[")) and found.standing >= Standing.INLINE_OBJECT
    if not is_json or not is_cut(text, found, reply.stop):
        is_whole = is_json and found.scan.status is Status.COMPLETE and not (before + after).strip()
        return Completed(reply.text, reply.stop in (Stop.LENGTH, Stop.REASONING) and not is_whole)
    finisher = Finisher(model, request, Joined(given, found.scan), step="chat")
    try:
        result = await with_model(finisher, schema, max_rounds=None, max_setbacks=patience(reply.stop))
    except (ModelError, BudgetExceeded) as error:
        return Completed(reply.text, True, error=str(error))
    if result.error:
        return Completed(reply.text, True, error=result.error)
    return Completed(
        before + result.text + "\n```" * (before.count("```") % 2), False, continued=True, proven=result.proven
    )
