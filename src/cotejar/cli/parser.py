"""Makes a command's arguments and help from the annotations of its function.

A parameter is either one `Option` or `Argument`, or a TypedDict of options, which the function gets as a dict.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_args, get_origin, is_typeddict

import click

from cotejar import options
from cotejar.cli.terminal import DONE, invocation, printable, say
from cotejar.errors import InputError
from cotejar.messages import Language, joined, tr
from cotejar.options import JsonObject, Option, declared, suggestion

_WIDEST_HELP = 110
# In a long help, an option that is not common stands under the first of these groups that has it.
_HEADINGS = {
    options.InputOptions: tr("Reading the input"),
    options.TaskOptions: tr("Extracting and checking"),
    options.OutputOptions: tr("The output"),
    options.SandboxOptions: tr("The sandbox"),
    options.ModelOptions: tr("The model"),
    options.RunOptions: tr("Budgets and the ledger"),
    options.EngineOptions: tr("Large piles"),
    options.ExtractOptions: tr("Error rates and learning"),
}
_LONG_HELP = 16
_LANGUAGE = tr("Of all that is printed, and of the rejects. Default: COTEJAR_LANGUAGE, else en.")
_EXAMPLES = {
    "cotejar fill": {"orders.xlsx": tr("Finish a workbook, as orders.filled.xlsx:")},
    "cotejar extract": {
        'orders.xlsx --fields "item:str, quantity:int" -o records.xlsx': tr(
            "Read a sheet of messages with the embedded model:"
        ),
        "mail/ --schema order.json -o orders.csv --append --model openai:NAME --max-cost 1": tr(
            "Add new mail to a table with a hosted model, for a dollar at most:"
        ),
    },
}

Entry = tuple[str, str]  # of a list in the help: a term, and what it is


class UsageError(InputError):
    """The arguments can't be parsed, so the help is worth a look."""


class Argument(Option):
    """A positional one, which may be left out if its metavar is in brackets."""


class _JsonOption(TypedDict):
    as_json: Annotated[bool, Option(tr("Print one JSON object on standard output, also on failure."), flags="--json")]


class _Everywhere(TypedDict):
    # `main` acts on it, since it also words the errors of parsing. `code` has another option of this name.
    wording: Annotated[Language, Option(_LANGUAGE, flags="--language")]
    help: Annotated[bool, Option(tr("Show this message and exit."), flags="-h --help")]


class Parser:
    def __init__(self, path: str, summary: str, function: Callable[..., int | None], *, has_json: bool) -> None:
        """`path` is such as "cotejar runs list"."""
        self.path, self.summary, self.function = path, summary, function
        self._options: dict[str, Option] = {}
        for name, annotation in function.__annotations__.items():
            if name != "return":
                self._options |= declared(annotation) if is_typeddict(annotation) else {name: declared(function)[name]}
        self._options |= (declared(_JsonOption) if has_json else {}) | declared(_Everywhere)

    def run(self, arguments: Sequence[str]) -> int:
        """Call the function, or print the help. Returns the exit status."""
        given = self._parse(arguments)
        invocation.as_json = bool(given.get("as_json")) and not given["help"]
        if given["help"]:
            say(self.help())
            return DONE
        values = {name: _value(option, given[name]) for name, option in self._options.items() if name in given}
        own = {name: values[name] for name in declared(self.function)}
        for name, group in self.function.__annotations__.items():
            if is_typeddict(group):
                own[name] = {key: values[key] for key in declared(group) if values[key] is not None}
        return self.function(**own) or DONE

    def help(self, width: int | None = None) -> str:
        arguments = [one for one in self._options.values() if isinstance(one, Argument)]
        named = [one for one in self._options.values() if not isinstance(one, Argument)]
        is_long = len(named) > _LONG_HELP
        first = tr("Common options") if is_long else tr("Options")
        sections: dict[str, list[Entry]] = {
            tr("Arguments"): [(one.metavar, one.help) for one in arguments],
            **{heading: [] for heading in (first, *_HEADINGS.values())},
        }
        for option in named:
            sections[(is_long and _heading(option)) or first].append(_entry(option))
        usage = " ".join([printable(tr("[OPTIONS]")), *(one.metavar for one in arguments)])
        return _page(self.path, usage, self.summary, sections, width)

    def _parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Click only splits the arguments. Its messages are in English, so the values are checked here."""
        # Where two have one flag, the command's own comes first.
        by_flag = {option.flags: option for option in reversed(self._options.values())}
        parameters = [_parameter(option) for option in self._options.values() if by_flag[option.flags] is option]
        command = click.Command(self.path, params=parameters, add_help_option=False)
        try:
            context = command.make_context(self.path, list(arguments), allow_extra_args=True)
        except click.NoSuchOption as error:
            flags = [flag for one in parameters if isinstance(one, click.Option) for flag in one.opts]
            fault = tr("There is no option {name!r}.", name=error.option_name)
            raise UsageError(fault + suggestion(error.option_name, flags)) from None
        except click.BadOptionUsage as error:
            is_switch = any(one.startswith(f"{error.option_name}=") for one in arguments)
            fault = tr("{flag} takes no value.") if is_switch else tr("{flag} needs a value.")
            raise UsageError(fault.format(flag=error.option_name)) from None
        if context.args and not context.params["help"]:
            raise UsageError(tr("There is an argument too many: {argument}.", argument=context.args[0]))
        return context.params


def group_help(path: str, summary: str, commands: Mapping[str, str], width: int | None = None) -> str:
    """Of a command that has others under it."""
    entries = [_entry(option) for option in declared(_Everywhere).values()]
    if " " not in path:
        entries.insert(0, ("--version", tr("Print the version and exit.")))
    sections: dict[str, list[Entry]] = {tr("Commands"): list(commands.items()), tr("Options"): entries}
    return _page(path, printable(tr("COMMAND [OPTIONS]")), summary, sections, width)


def _is_repeatable(option: Option) -> bool:
    return get_origin(option.kind) in (list, dict) and option.kind != JsonObject


def _parameter(option: Option) -> click.Parameter:
    if isinstance(option, Argument):
        return click.Argument([option.name], required=False, nargs=-1 if _is_repeatable(option) else 1)
    names = [*option.flags.split(), option.name]
    if option.kind is bool:
        return click.Option(names, is_flag=True, default=None)
    return click.Option(names, multiple=_is_repeatable(option))


def _value(option: Option, given: Any) -> Any:
    if given is None or given == ():
        if isinstance(option, Argument) and not option.metavar.startswith("["):
            raise UsageError(tr("Missing argument {name}.", name=option.metavar))
        return option.default
    if option.kind is bool:
        return not given if option.default else given
    if option.metavar.endswith(",..."):
        names = (name.strip() for group in given for name in group.split(","))
        return tuple(dict.fromkeys(filter(None, names)))
    if _is_repeatable(option):
        return list(map(get_args(option.kind)[0], given))
    if option.kind in (int, float):
        with suppress(ValueError):
            given = option.kind(given)
    if option.kind in (int, float) or option.choices:
        return option.checked(given)
    return Path(given) if option.kind is Path else given


def _heading(option: Option) -> str | None:
    for group, heading in () if option.common else _HEADINGS.items():
        if (other := declared(group).get(option.name)) and other.help == option.help:
            return heading
    return None


def _entry(option: Option) -> Entry:
    flags = option.flags.replace(" ", ", ").replace("/", " / ")
    term = f"{flags} {option.metavar or '|'.join(option.choices)}".rstrip()
    if option.default is None or option.kind is bool:
        return term, option.help
    default = f"{option.default:g}" if option.kind is float else option.default
    return term, joined(" ", [option.help, tr("Default: {default}.", default=default)])


def _page(path: str, usage: str, summary: str, sections: Mapping[str, Sequence[Entry]], width: int | None) -> str:
    page = click.HelpFormatter(width=width or max(50, min(shutil.get_terminal_size().columns - 2, _WIDEST_HELP)))
    page.write(printable(tr("Usage: {usage}", usage=f"{path} {usage}")) + "\n\n")
    with page.indentation():
        page.write_text(printable(summary))
    if path in _EXAMPLES:
        with page.section(printable(tr("Examples"))):
            for arguments, what in _EXAMPLES[path].items():
                page.write_text(printable(what))
                page.write(f"    {path} {arguments}\n")
    for heading, entries in sections.items():
        if entries:
            with page.section(printable(heading)):
                page.write_dl([(term, printable(text)) for term, text in entries])
    return page.getvalue().rstrip("\n")
