"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from cotejar.cli.output import set_json_mode

Command = Callable[..., None]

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


def option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def with_options(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Put the parameters of each group, which is a function, in place of the command's parameter of that name.

    The command is called with what the group returns. Groups may share an option.
    """

    def decorate(command: Command) -> Command:
        own = _parameters(command)
        grouped = {name: _parameters(group) for name, group in groups.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            made = {name: groups[name](**{key: given[key] for key in keys}) for name, keys in grouped.items()}
            command(**{name: made[name] if name in made else given[name] for name in own})

        flat = {key: one for name in own for key, one in grouped.get(name, {name: own[name]}).items()}
        # Typer reads both.
        wrapper.__signature__ = inspect.Signature(list(flat.values()))  # type: ignore[attr-defined]
        wrapper.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
        return wrapper

    return decorate


def _parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    given = inspect.signature(function).parameters
    return {name: parameter.replace(kind=parameter.KEYWORD_ONLY) for name, parameter in given.items()}
