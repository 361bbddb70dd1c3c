"""The options that every job with a model takes, their defaults and their limits."""

import difflib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypedDict, cast

from cotejar.core.errors import InputError
from cotejar.core.model import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS
from cotejar.models.tuning import read_effort, read_extra_body, read_headers, read_price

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
            raise InputError("fresh must be True or False.")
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
        raise InputError(f"{_flag(name)} must be text, and not empty.")
    return value.strip()


def _path(value: object, name: str) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or not (text := os.fsdecode(value)) or "\0" in text:
        raise InputError(f"{_flag(name)} must be the path of a file.")
    # Unlike Path.expanduser, this leaves a name such as "~notes.db" alone instead of failing.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _count(options: RunOptions, name: str, *, least: int, most: int = 10**15) -> int | None:
    value: Any = options.get(name)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{_flag(name)} must be a whole number, {least} or more.")
    if value > most:
        raise InputError(f"{_flag(name)} can be at most {most}.")
    return value


def _amount(options: RunOptions, name: str, unit: str, *, zero: bool) -> float | None:
    value: Any = options.get(name)
    if value is None:
        return None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not 0 <= value < math.inf or (value == 0 and not zero):
        raise InputError(f"{_flag(name)} must be a number of {unit}, {'0 or more' if zero else 'above 0'}.")
    return float(value)
