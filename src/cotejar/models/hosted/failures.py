"""What a server's error means. Its words may quote the user's text or key, so they are searched but never shown."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from cotejar.errors import (
    AuthenticationFailed,
    ModelError,
    ModelUnavailable,
    PrefillRefused,
    PromptTooLong,
    QuotaExhausted,
)
from cotejar.messages import Phrase, tr
from cotejar.model import Request
from cotejar.models.hosted.protocols import Feature
from cotejar.models.hosted.providers import Address
from cotejar.models.hosted.transport import PROXY_LOGIN, Response
from cotejar.schema.shapes import walk

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|exceed_context|maximum model length|(prompt|input) is too long"
    r"|input token count.{0,40}exceeds|request[ _]too[ _]large|string_above_max_length"
    r"|max_model_len|max_new_tokens. must be <"
)
_CONTEXT = re.compile(
    r"(?:context length (?:is|of) (?:only )?|max_model_len=(?:max_total_tokens=)?|must be <= )(\d{1,9})"
)
_UNKNOWN_FIELD = re.compile(
    r"unrecognized|unknown (field|name|param)|unsupported.?param|extra (inputs|fields)|not support thinking"
)
_NO_MEMORY = re.compile(r"more system memory|out of memory|unable to allocate|cannot be allocated")
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance)|billing_(hard_limit|not_active|error)|credit[ _]balance"
    r"|(spend|spending|usage)[ _](limit|cap)|key limit exceeded"
    # Gemini names the quota that ran out, and words a limit per minute as others word an empty account.
    r"|requestsperday|models-per-day|\blimit: 0\b|^(?!.*(resource_exhausted|rate.limit)).*exceeded your current quota",
    re.DOTALL,
)
_WRONG_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|valid[ _]api[ _]key|authentication_error")
_FILTERED = re.compile(r"content_filter|content_policy|(input|prompt) was flagged|flagged_input|prohibited_content")
_NO_PREFILL = re.compile(r"prefill|must end with a user")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(unknown|invalid) model|model.{0,120}(not found|not exist)"
)
_CAP = re.compile(r"max_(completion_|output_)?tokens")
_RETRY_DELAY = re.compile(r"retrydelay (\d{1,9}(?:\.\d+)?)s")
_NAMES_OF = {
    Feature.TEMPERATURE: re.compile(r"temperature"),
    Feature.LOGPROBS: re.compile(r"log.?prob"),
    Feature.MAX_TOKENS: re.compile(r"max_completion_tokens"),
    Feature.SCHEMA: re.compile(r"response.format|output_config|schema|grammar|structured.output|json mode|\bformat\b"),
    Feature.REASONING: re.compile(r"effort|\breasoning (is|can)|\bthink(ing)?(?![\w-])|thinking_"),
    Feature.TEMPLATE_SWITCH: re.compile(r"chat_template_kwargs|enable_thinking"),
    Feature.CACHE: re.compile(r"cache_control"),
}
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
NO_ROUTE = tr("no such model or address. Check --model, and --base-url, which usually ends in /v1.")
_SHORTEST_ECHO = 12
_MOST_WORDS = 20_000


class Failure:
    def __init__(self, status: int, words: str, retry_after: float | None) -> None:
        self.status, self._words, self._retry_after = status, words, retry_after
        says = self._says
        # A content filter stopped this one prompt, which is an answer rather than a fault.
        self.filtered = status in (400, 403) and says(_FILTERED)
        # llama.cpp also speaks of the context, with a 500, when other calls have filled the cache that they share.
        of_this_prompt = status in (400, 422, 429) or (status == 500 and "exceeds the" in words)
        self.too_long = status == 413 or (of_this_prompt and says(_TOO_LONG))
        self.context_tokens = int(found[1]) if (found := _CONTEXT.search(words)) else None
        self.out_of_memory = says(_NO_MEMORY)
        # It is a field that is refused, whatever its value.
        self.unknown_field = says(_UNKNOWN_FIELD)
        is_explained = says(_TOO_LONG, _NO_CREDIT, _WRONG_KEY, _NO_PREFILL, _NO_MODEL, _CAP)
        self.unexplained = status in (400, 422) and not is_explained

    def blames(self, sent: Iterable[Feature]) -> set[Feature]:
        """The features that the server names as its reason. llama.cpp says so with a 500, and OpenAI with a 403."""
        if self.status not in (400, 403, 404, 422, 500, 501) or self.too_long:
            return set()
        named = {feature for feature in sent if feature in _NAMES_OF and self._says(_NAMES_OF[feature])}
        if Feature.REASONING not in named:
            return named
        # Reasoning is often the reason why another is refused. Anthropic has its level beside the schema.
        return named - {Feature.REASONING, Feature.SCHEMA} or {Feature.REASONING}

    def counts(self, cap: int) -> bool:
        """Whether the cap on the reply is among the numbers by which the request is too long."""
        return self.status in (400, 422) and str(cap) in re.findall(r"\d+", self._words)

    def error(self, model: str, address: Address, request: Request) -> ModelError:
        status, says = self.status, self._says
        wrong_key = status == 401 or (status == 400 and says(_WRONG_KEY))
        no_credit = status == 402 or (status < 500 and says(_NO_CREDIT))
        no_prefill = request.prefill and says(_NO_PREFILL)
        meanings: list[tuple[object, type[ModelError], Phrase]] = [  # the first that holds
            (wrong_key, AuthenticationFailed, tr("the key is wrong or missing. Check {variable}.")),
            (no_credit, QuotaExhausted, tr("the account has no credit left or has used up its quota.")),
            (status == 403, AuthenticationFailed, tr("the key in {variable} may not use it.")),
            (self.too_long, PromptTooLong, tr("the prompt and its reply don't fit the model's context.")),
            (status == 429, ModelUnavailable, tr("too many requests.")),
            (status in (408, 409) or status >= 500, ModelUnavailable, tr("a fault in the server.")),
            (no_prefill, PrefillRefused, tr("it doesn't continue a reply that was started for it.")),
            (says(_NO_MODEL), ModelError, tr("it has no such model. Check the name in --model.")),
            (status in (404, 405), ModelError, NO_ROUTE),
            (status == 407, ModelError, tr("a proxy is in the way, and it wants a login, as in {example}.")),
            (status < 400, ModelError, tr("a redirect, which is not followed. Give the final address in --base-url.")),
            (says(_CAP), ModelError, tr("it refused the cap on the reply. Lower --max-output-tokens.")),
            (True, ModelError, tr("it refused the request. Its words are not shown, since they may quote the text.")),
        ]
        _, kind, meaning = next(one for one in meanings if one[0])
        meaning = meaning.format(variable=address.key_source, example=PROXY_LOGIN)
        message = tr("{model} at {url} answered HTTP {status}: {meaning}")
        message = message.format(model=model, url=address.url, status=status, meaning=meaning)
        if kind is ModelUnavailable:
            return ModelUnavailable(message, retry_after=self._retry_after, rate_limited=status == 429)
        return kind(message)

    def _says(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.search(self._words) for pattern in patterns)


def failure_in(response: Response, request: Request) -> Failure | None:
    """The error that a response carries, even under HTTP 200."""
    if (error := _error_part(response.body)) is None and response.status < 300:
        return None
    status = response.status if response.status >= 300 else _inner_status(error)
    words = " ".join(_strings(response.body if error is None else error))
    for message in request.messages:
        if len(message.content) >= _SHORTEST_ECHO:
            words = words.replace(message.content, "").replace(json.dumps(message.content)[1:-1], "")
    words = words[:_MOST_WORDS].lower()
    return Failure(status, words, _retry_after(response.headers, words))


def _error_part(body: Any) -> Any:
    match body[0] if isinstance(body, list) and body else body:  # Gemini sends a list
        case {"choices": [{"error": error}, *_]} if error:  # OpenRouter
            return error
        case {"error": error} if error:
            return error
    return None


def _inner_status(error: Any) -> int:
    details = error if isinstance(error, dict) else {}
    if re.fullmatch(r"[45][0-9][0-9]", code := str(details.get("code"))):
        return int(code)
    return 429 if code == "insufficient_quota" else _STATUS_OF_TYPE.get(str(details.get("type")), 500)


def _strings(error: Any) -> Iterable[str]:
    """Each text in the error after its field's name, but for fields in which servers return the request."""
    for path, value in reversed([*walk(error)]):
        if isinstance(value, str) and {"input", "body", "request"}.isdisjoint(path):
            yield f"{next((step for step in reversed(path) if isinstance(step, str)), '')} {value}"


def _retry_after(headers: Mapping[str, str], words: str) -> float | None:
    in_body = _RETRY_DELAY.search(words)
    header = headers.get("retry-after", "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (header, 1), (in_body[1] if in_body else "", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(text) * unit):
                return max(0.0, seconds)
    date = parsedate_tz(header)
    return max(0.0, mktime_tz(date) - time.time()) if date and date[0] < 10_000 else None
