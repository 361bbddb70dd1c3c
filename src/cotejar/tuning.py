"""What the user adds to a hosted model's calls, and how each such option is read. No message quotes their values."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from cotejar.errors import InputError
from cotejar.messages import tr

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"]
PROVIDERS_OWN = "default"

# These fields of a request say who asks, and change no reply.
_BOOKKEEPING = re.compile(r"user|metadata|keep_alive|token|.*(api.?key|secret|password|(access|auth).?token)", re.I)
_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:[ \t]*([\t -~]*?)\s*", re.ASCII)
_OWN_HEADERS = ("Content-Length", "Content-Type", "Transfer-Encoding", "Proxy-Authorization")
_UNREADABLE = ("messages", "system", "stream", "n")
_CAPS = ("max_tokens", "max_completion_tokens", "num_predict")
_OWN_FIELDS = {
    "model": tr("--extra-body can't set {name}: use --model."),
    **dict.fromkeys(_UNREADABLE, tr("--extra-body can't set {name}: Cotejar could not read the reply.")),
    **dict.fromkeys(_CAPS, tr("--extra-body can't set {name}: use --max-output-tokens.")),
}


@dataclass(frozen=True, slots=True)
class Tuning:
    reasoning_effort: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    price: tuple[float, float] | None = None  # US dollars for a million tokens, in and out
    api_key: str | None = field(default=None, repr=False)

    @property
    def fingerprint(self) -> str:
        """Of what changes the replies. Empty where nothing does, which keeps the ledger's keys as they were."""
        body = {name: value for name, value in self.extra_body.items() if not _BOOKKEEPING.fullmatch(name)}
        if not body and self.reasoning_effort is None:
            return ""
        return hashlib.sha256(json.dumps([self.reasoning_effort, body], sort_keys=True).encode()).hexdigest()[:16]


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are merged, and a null takes a field away."""
    whole = dict(body)
    for name, value in extra.items():
        if value is None:
            whole.pop(name, None)
        elif isinstance(value, dict) and isinstance(whole.get(name), dict):
            whole[name] = merged(whole[name], value)
        else:
            whole[name] = value
    return whole


def read_api_key(given: Any) -> str | None:
    """An empty one is refused, or the calls would be charged to the key in the environment."""
    key = given.get_secret_value() if hasattr(given, "get_secret_value") else given
    if key is None or (isinstance(key, str) and (key := key.strip()) and key.isascii() and key.isprintable()):
        return key
    raise InputError(tr("api_key must be text on one line, without accents, and not empty."))


def read_effort(given: object) -> str | None:
    if given is None:
        return None
    level = given.strip().lower() if isinstance(given, str) else None
    level = "none" if level == "off" else level
    if level not in get_args(Effort):
        raise InputError(tr("--reasoning-effort must be one of {efforts}.", efforts=", ".join(get_args(Effort))))
    return level


def read_extra_body(given: object) -> dict[str, Any]:
    body: dict[str, Any] | None = {} if given is None else None
    with suppress(TypeError, ValueError, RecursionError):
        parsed = json.loads(given) if isinstance(given, str) else given
        body = json.loads(json.dumps(dict(parsed), allow_nan=False)) if isinstance(parsed, Mapping) else body
    if body is None:
        raise InputError(tr("--extra-body must be a JSON object, such as '{\"seed\": 7}'. Mind the shell's quotes."))
    for name in [*body, *(body["options"] if isinstance(body.get("options"), dict) else ())]:
        if name in _OWN_FIELDS:
            raise InputError(_OWN_FIELDS[name].format(name=name))
    return body


def read_headers(given: object) -> tuple[tuple[str, str], ...]:
    if isinstance(given, Mapping):
        given = [f"{name}:{value}" if isinstance(value, str) else None for name, value in given.items()]
    headers = []
    for line in () if given is None else given if isinstance(given, list | tuple) else [given]:
        if not (isinstance(line, str) and (match := _HEADER.fullmatch(line))):
            raise InputError(tr("--http-header must be NAME:VALUE, on one line and without accents."))
        if (name := match[1].title()) in _OWN_HEADERS:
            raise InputError(tr("--http-header can't set {name}.", name=name))
        headers.append((name, match[2]))
    return tuple(headers)


def read_price(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    with suppress(TypeError, ValueError):
        read, written = map(float, given.replace("$", "").split(",") if isinstance(given, str) else given)
        if 0 <= read < math.inf and 0 <= written < math.inf:
            return read, written
    raise InputError(tr("--price must be the US dollars for a million tokens in, then out, such as 0.25,2."))
