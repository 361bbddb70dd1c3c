"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from cotejar.cli.output import set_json_mode
from cotejar.core.errors import InputError
from cotejar.engine.options import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS, DEFAULT_TIMEOUT

JsonFlag = Annotated[
    bool,
    typer.Option("--json", help="Print one JSON object on standard output, also on failure.", callback=set_json_mode),
]
LedgerOption = Annotated[
    Path | None,
    typer.Option(
        "--ledger",
        metavar="FILE",
        help="The SQLite file that keeps every reply. Default: COTEJAR_LEDGER, else one in your data folder.",
    ),
]


def _option(name: str, kind: Any, metavar: str | None, help: str, default: object = None) -> inspect.Parameter:
    option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=help)
    return _keyword(name, Annotated[kind, option], default)


def _keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


_RUN_OPTIONS = (
    _option(
        "model",
        str | None,
        "MODEL",
        "local, local:ORG/REPO[:FILE.gguf], local:PATH, openai:NAME, anthropic:NAME, ollama:NAME, gemini:NAME, "
        "openrouter:NAME or replay:FILE. Default: COTEJAR_MODEL, else local, the embedded model.",
    ),
    _option("base_url", str | None, "URL", "The address of an OpenAI-compatible server, with openai:NAME."),
    _option("fallback", str | None, "MODEL", "Use this model when the first can't be reached."),
    _option("concurrency", int, "N", "Calls in flight at most.", DEFAULT_CONCURRENCY),
    _option("rpm", int | None, "N", "Requests a minute at most."),
    _option("tpm", int | None, "N", "Input and output tokens a minute at most."),
    _option("timeout", float, "SECONDS", "Time for one call to a hosted model.", DEFAULT_TIMEOUT),
    _option("max_output_tokens", int, "N", "The cap on one reply, reasoning included.", DEFAULT_MAX_OUTPUT_TOKENS),
    _option("max_calls", int | None, "N", "Budget: calls in the whole run, failed ones included."),
    _option("max_tokens", int | None, "N", "Budget: input and output tokens in the whole run."),
    _option("max_cost", float | None, "DOLLARS", "Budget: the cost of the whole run, in US dollars."),
    _option("deadline", float | None, "SECONDS", "Budget: time for the whole run."),
    _keyword("ledger", LedgerOption, None),
    _option("fresh", bool, None, "Ask again although the ledger holds a reply.", False),
    _option("record", Path | None, "FILE", "Write the replies to this file, for --model replay:FILE."),
)


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f"This needs the {extra} extra: pip install 'cotejar[{extra}]'")


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a run in place of its `options: RunOptions` parameter."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = {option.name: arguments.pop(option.name) for option in _RUN_OPTIONS}
        command(**arguments, options=options)

    hints = get_type_hints(command, include_extras=True)
    own = [
        _keyword(name, hints[name], parameter.default)
        for name, parameter in inspect.signature(command).parameters.items()
        if name != "options"
    ]
    # Typer reads both.
    parameters = [*own, *_RUN_OPTIONS]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
