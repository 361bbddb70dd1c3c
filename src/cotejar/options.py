"""Every option, once: its type, default, limits and help."""

import difflib
import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypedDict, cast

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS

# JOINED: What the user adds to a hosted model's calls. It may hold secrets, so no message quotes it.

_OWN_FIELDS = {
    "model": "use --model",
    **dict.fromkeys(("messages", "system", "stream", "n"), "Cotejar could not read the reply"),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "num_predict"), "use --max-output-tokens"),
}
# These say who asks, and change no reply.
_BOOKKEEPING = re.compile(r"user|metadata|keep_alive|token|.*(api.?key|secret|password|(access|auth).?token)", re.I)
_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:[ \t]*([\t -~]*?)\s*", re.ASCII)
_OWN_HEADERS = ("Content-Length", "Content-Type", "Transfer-Encoding", "Proxy-Authorization")


@dataclass(frozen=True, slots=True)
class Tuning:
    reasoning_effort: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    price: tuple[float, float] | None = None  # US dollars for a million tokens, in and out

    @property
    def fingerprint(self) -> str:
        """Of what changes the replies. Empty where nothing does, which keeps the ledger's keys as they were."""
        body = {name: value for name, value in self.extra_body.items() if not _BOOKKEEPING.fullmatch(name)}
        if not body and self.reasoning_effort is None:
            return ""
        return hashlib.sha256(json.dumps([self.reasoning_effort, body], sort_keys=True).encode()).hexdigest()[:16]


def read_effort(given: object) -> str | None:
    if given is None:
        return None
    level = given.strip().lower() if isinstance(given, str) else None
    level = "none" if level == "off" else level
    if level not in EFFORTS:
        raise InputError(tr("--reasoning-effort must be one of {efforts}.", efforts=", ".join(EFFORTS)))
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
            raise InputError(
                tr("--extra-body can't set {name}: {own_fields}.", name=name, own_fields=_OWN_FIELDS[name])
            )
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


# JOINED: The options that every job with a model takes, their defaults and their limits.

PROVIDERS_OWN = "default"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", PROVIDERS_OWN)
DEFAULT_MODEL = "local"
DEFAULT_TIMEOUT = 120.0
MAX_CONCURRENCY = 1024


class RunOptions(TypedDict, total=False):
    """None means the same as leaving an option out."""

    model: str | None
    base_url: str | None
    concurrency: int | None
    timeout: float | None
    max_output_tokens: int | None
    max_calls: int | None
    max_tokens: int | None
    max_cost: float | None
    deadline: float | None
    ledger: str | os.PathLike[str] | None
    fresh: bool | None
    record: str | os.PathLike[str] | None
    fallback: str | None
    rpm: int | None
    tpm: int | None
    reasoning_effort: str | None
    extra_body: Mapping[str, Any] | str | None
    http_header: Mapping[str, str] | Sequence[str] | str | None
    price: tuple[float, float] | str | None


@dataclass(frozen=True, slots=True)
class Settings:
    """`RunOptions` once checked, with the environment and the defaults filled in."""

    model: str
    base_url: str | None
    concurrency: int
    timeout: float
    max_output_tokens: int
    max_calls: int | None
    max_tokens: int | None
    max_cost: float | None
    deadline: float | None
    ledger: Path
    fresh: bool
    record: Path | None
    fallback: str | None
    rpm: int | None
    tpm: int | None
    reasoning_effort: str | None
    extra_body: Mapping[str, Any] = field(repr=False)
    http_header: tuple[tuple[str, str], ...] = field(repr=False)
    price: tuple[float, float] | None

    @classmethod
    def of(cls, options: RunOptions) -> "Settings":
        _refuse_unknown(options)
        if not isinstance(options.get("fresh"), bool | None):
            raise InputError(tr("fresh must be True or False."))
        return cls(
            model=_name(options, "model") or os.environ.get("COTEJAR_MODEL", "").strip() or DEFAULT_MODEL,
            base_url=_name(options, "base_url"),
            concurrency=_count(options, "concurrency", least=1, most=MAX_CONCURRENCY) or DEFAULT_CONCURRENCY,
            timeout=_amount(options, "timeout", "seconds", zero=False) or DEFAULT_TIMEOUT,
            max_output_tokens=_count(options, "max_output_tokens", least=1) or DEFAULT_MAX_OUTPUT_TOKENS,
            max_calls=_count(options, "max_calls", least=0),
            max_tokens=_count(options, "max_tokens", least=0),
            max_cost=_amount(options, "max_cost", "US dollars", zero=True),
            deadline=_amount(options, "deadline", "seconds", zero=True),
            ledger=ledger_path(options.get("ledger")),
            fresh=bool(options.get("fresh")),
            record=_path(options.get("record"), "record"),
            fallback=_name(options, "fallback"),
            rpm=_count(options, "rpm", least=1),
            tpm=_count(options, "tpm", least=1),
            reasoning_effort=read_effort(options.get("reasoning_effort")),
            extra_body=read_extra_body(options.get("extra_body")),
            http_header=read_headers(options.get("http_header")),
            price=read_price(options.get("price")),
        )


def run_options_in(options: Mapping[str, object], kind: type) -> RunOptions:
    """Those of a job's options that `kind` doesn't add to `RunOptions`, checked."""
    own = kind.__annotations__.keys() - RunOptions.__annotations__.keys()
    rest = cast(RunOptions, {name: value for name, value in options.items() if name not in own})
    Settings.of(rest)
    return rest


def ledger_path(given: str | os.PathLike[str] | None = None) -> Path:
    """The ledger named by the caller, else by COTEJAR_LEDGER, else the one in the user's data folder."""
    if path := _path(given, "ledger") or _path(os.environ.get("COTEJAR_LEDGER") or None, "ledger"):
        return path
    import platformdirs

    return platformdirs.user_data_path("cotejar", appauthor=False) / "ledger.sqlite"


def _refuse_unknown(options: RunOptions) -> None:
    known = [each.name for each in fields(Settings)]
    for name in options:
        if name not in known:
            similar = difflib.get_close_matches(name, known, n=1)
            raise InputError(f"There is no option {name!r}." + (f" Did you mean {similar[0]!r}?" if similar else ""))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _name(options: RunOptions, name: str) -> str | None:
    value: object = options.get(name)
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip():
        raise InputError(tr("{name} must be text, and not empty.", name=_flag(name)))
    return value.strip()


def _path(value: object, name: str) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or not (text := os.fsdecode(value)) or "\0" in text:
        raise InputError(tr("{name} must be the path of a file.", name=_flag(name)))
    # Unlike Path.expanduser, this leaves a name such as "~notes.db" alone instead of failing.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _count(options: RunOptions, name: str, *, least: int, most: int = 10**15) -> int | None:
    value: Any = options.get(name)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(tr("{name} must be a whole number, {least} or more.", name=_flag(name), least=least))
    if value > most:
        raise InputError(tr("{name} can be at most {most}.", name=_flag(name), most=most))
    return value


def _amount(options: RunOptions, name: str, unit: str, *, zero: bool) -> float | None:
    value: Any = options.get(name)
    if value is None:
        return None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not 0 <= value < math.inf or (value == 0 and not zero):
        raise InputError(
            tr(
                "{name} must be a number of {unit}, {value}.",
                name=_flag(name),
                unit=unit,
                value="0 or more" if zero else "above 0",
            )
        )
    return float(value)
