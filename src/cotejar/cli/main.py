"""The `cotejar` program: its commands, and their arguments and help, made from the annotations of their functions.

A parameter is either one `Option` or `Argument`, or a TypedDict of options, which the function gets as a dict.
"""

import atexit
import gc
import importlib
import io
import logging
import os
import re
import shutil
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypedDict, cast, get_args, get_origin, is_typeddict

import click

from cotejar import options
from cotejar.cli.terminal import BAD_USAGE, DONE, LogToStandardError, conclude, invocation, note, printable, say
from cotejar.errors import InputError
from cotejar.messages import Language, joined, tr
from cotejar.options import JsonObject, Option, declared, suggestion

# What each command does, by the module that has its function: `runs list` is `admin.runs_list`.
_COMMANDS = {
    "extraction": {
        "extract": tr("Turn messages into checked records; what fails is kept, with a reason."),
        "preview": tr("Show how files are read, what would be sent and what it would cost. Calls no model."),
        "suggest": tr("Print a --fields list for a sample of the texts."),
        "schema": tr("Print a built-in schema, such as invoice, to edit it."),
        "eval": tr("Extract from labelled cases, and count right, wrong and missed records."),
    },
    "learning": {
        "fill": tr(
            "Finish a sheet of which some rows are filled in. It uses no language model unless --model names one."
        ),
        "learn": tr("Teach a reader from labelled texts. It reads a pile in seconds, with no language model."),
        "labels add": tr(
            "Keep a file's labels. Given a schema, other columns are left out, and every label must fit it."
        ),
        "labels list": tr("Count each task's labels, or show those of one."),
        "labels export": tr("Write a task's right answers, as --examples, eval, learn and labels add read them."),
        "labels rename-field": tr("Give a field another name in a task's labels."),
        "labels forget": tr("Erase a task's labels. Readers that were learnt from them stay."),
    },
    "jobs": {
        "code": tr("Have a model write a program for a task, run it in a sandbox, and mend it until it works."),
        "plan": tr("Plan a mission step by step, and have a solver prove it feasible or name the deficit."),
        "json check": tr("Say whether the JSON is complete, truncated or malformed, and where."),
        "json close": tr("Keep the values that are whole and close what is open, without a model."),
        "json continue": tr("Have a model write the missing part. The text is sent as it is: nothing in it is masked."),
    },
    "admin": {
        "serve": tr("Serve the web page, and every job over HTTP. The --max budgets are for each job or request."),
        "mcp": tr(
            "Offer the four jobs as MCP tools on standard input and output. Budgets are for each call of a tool."
        ),
        "doctor": tr("Show the state of models and sandboxes. It calls no model, and downloads and builds nothing."),
        "runs list": tr("List runs, newest first."),
        "runs show": tr("Show what a run cost and what became of each input."),
        "runs forget": tr("Erase runs, with the replies and labels that nothing else used."),
    },
}
COMMANDS = {name: summary for commands in _COMMANDS.values() for name, summary in commands.items()}
_GROUPS = {
    "": tr("Checked results from language models: messy messages in, verified records out."),
    "json": tr("Check, close or continue JSON that a limit may have cut."),
    "runs": tr("List, show or erase the runs in the ledger."),
    "labels": tr("Add, list, export or erase the labels of a task."),
}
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
    "fill": {tr("Finish a workbook, as orders.filled.xlsx:"): "orders.xlsx"},
    "extract": {
        tr("Read a sheet of messages with the embedded model:"): (
            'orders.xlsx --fields "item:str, quantity:int" -o records.xlsx'
        ),
        tr("Add new mail to a table with a hosted model, for a dollar at most:"): (
            "mail/ --schema order.json -o orders.csv --append --model openai:NAME --max-cost 1"
        ),
    },
}


class UsageError(InputError):
    """The arguments can't be parsed, so the help is worth a look."""


class Argument(Option):
    """A positional one, which may be left out if its metavar is in brackets."""


class _General(TypedDict):
    as_json: Annotated[bool, Option(tr("Print one JSON object on standard output, also on failure."), flags="--json")]
    version: Annotated[bool, Option(tr("Print the version and exit."))]
    # It is acted on before parsing, since it words the errors of that too. `code` has another option of this name.
    wording: Annotated[Language, Option(_LANGUAGE, flags="--language")]
    help: Annotated[bool, Option(tr("Show this message and exit."), flags="-h --help")]


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    _keep_streams_clean()
    # At the usual 700, a pile spends a tenth of the interpreter's time looking for cycles.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # spares the last collection, over everything that was imported
    # A first guess, for arguments that turn out not to parse.
    sys.exit(conclude(lambda: _invoke(arguments), as_json="--json" in arguments))


def _invoke(given: Sequence[str]) -> int:
    name, arguments = "", _take_language(given)
    if os.environ.get("COTEJAR_TRACES") == "otlp":
        _export_spans()
    while arguments and arguments[0] in _subcommands(name):
        name = f"{name} {arguments.pop(0)}".strip()
    command = Command(name)
    try:
        return command.run(arguments)
    except UsageError as error:
        raise InputError(tr("{error}\nSee '{command} --help'.", error=error, command=command.path)) from None


def _take_language(given: Sequence[str]) -> list[str]:
    """`--language es` holds wherever it stands. Any other value is the command's to judge, as `code` has its own."""
    languages, arguments = get_args(Language), list[str]()
    # It may be written as a locale is, such as es_ES.UTF-8.
    chosen = re.split("[-_]", os.environ.get("COTEJAR_LANGUAGE", "").strip().lower())[0] or "en"
    for argument in given:
        flag, _, value = argument.partition("=")
        if "--" not in arguments and flag == "--language" and value in languages:
            chosen = value
        elif "--" not in arguments and arguments[-1:] == ["--language"] and argument in languages:
            chosen = argument
            arguments.pop()
        else:
            arguments.append(argument)
    if chosen not in languages:
        raise InputError(tr("{flag} must be one of {choices}.", flag="COTEJAR_LANGUAGE", choices=", ".join(languages)))
    invocation.language = cast(Language, chosen)
    return arguments


def _subcommands(group: str) -> dict[str, str]:
    """The words that may follow a group's name, each with its summary."""
    prefix = f"{group} " if group else ""
    words = [name.removeprefix(prefix).split()[0] for name in COMMANDS if name.startswith(prefix)]
    return {word: (COMMANDS | _GROUPS)[prefix + word] for word in words}


class Command:
    """Such as "runs list", or a group of them such as "runs", which has no function."""

    def __init__(self, name: str) -> None:
        self.name, self.path = name, f"cotejar {name}".strip()
        self._function: Any = None
        self._options: dict[str, Option] = {}
        # Only the command's own module is imported, so that the program starts soon.
        if module := next((module for module, names in _COMMANDS.items() if name in names), None):
            self._function = getattr(importlib.import_module(f"cotejar.cli.{module}"), re.sub("[ -]", "_", name))
            own = declared(self._function)
            for key, kind in self._function.__annotations__.items():
                self._options |= {key: own[key]} if key in own else declared(kind) if is_typeddict(kind) else {}
        lacks = {"as_json": name in (*_GROUPS, "serve", "mcp", "schema"), "version": bool(name)}
        self._options |= {key: option for key, option in declared(_General).items() if not lacks.get(key)}

    def run(self, arguments: Sequence[str]) -> int:
        """Returns the exit status."""
        given = self._parse(arguments)
        invocation.as_json = bool(given.get("as_json")) and not given["help"]
        if given["help"]:
            say(self.help())
            return DONE
        values = {name: _checked_value(option, given[name]) for name, option in self._options.items() if name in given}
        if values.get("version"):
            from importlib.metadata import version

            say(f"cotejar {version('cotejar')}")
            return DONE
        if not self._function:
            note(self.help())
            return BAD_USAGE
        own = {name: values[name] for name in declared(self._function)}
        for name, group in self._function.__annotations__.items():
            if is_typeddict(group):
                own[name] = {key: values[key] for key in declared(group) if values[key] is not None}
        return self._function(**own) or DONE

    def _parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Click only splits the arguments. Its messages are in English, so the values are checked here."""
        if not self._function and arguments and not arguments[0].startswith("-"):
            fault = tr("There is no command {name!r}.", name=arguments[0])
            raise UsageError(fault + suggestion(arguments[0], list(_subcommands(self.name))))
        # Where two have one flag, the command's own comes first.
        by_flag = {option.flags: option for option in reversed(self._options.values())}
        parameters = [_click_parameter(option) for option in self._options.values() if by_flag[option.flags] is option]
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

    def help(self, width: int | None = None) -> str:
        arguments = {one.metavar: one.help for one in self._options.values() if isinstance(one, Argument)}
        named = [one for one in self._options.values() if not isinstance(one, Argument)]
        is_long = len(named) > _LONG_HELP
        first = tr("Common options") if is_long else tr("Options")
        sections: dict[str, Any] = {tr("Commands"): _subcommands(self.name).items(), tr("Arguments"): arguments.items()}
        sections |= {heading: [] for heading in (first, *_HEADINGS.values())}
        for option in named:
            sections[(is_long and _heading(option)) or first].append(_help_entry(option))
        usage = joined(" ", [self.path, tr("[OPTIONS]") if self._function else tr("COMMAND [OPTIONS]"), *arguments])
        page = click.HelpFormatter(width=width or max(50, min(shutil.get_terminal_size().columns - 2, _WIDEST_HELP)))
        page.write(printable(tr("Usage: {usage}", usage=usage)) + "\n\n")
        with page.indentation():
            page.write_text(printable((COMMANDS | _GROUPS)[self.name]))
        if self.name in _EXAMPLES:
            with page.section(printable(tr("Examples"))):
                for what, example in _EXAMPLES[self.name].items():
                    page.write_text(printable(what))
                    page.write(f"    {self.path} {example}\n")
        for heading, entries in sections.items():
            if entries:
                with page.section(printable(heading)):
                    page.write_dl([(term, printable(text)) for term, text in entries])
        return page.getvalue().rstrip("\n")


def _is_repeatable(option: Option) -> bool:
    return get_origin(option.kind) in (list, dict) and option.kind != JsonObject


def _click_parameter(option: Option) -> click.Parameter:
    if isinstance(option, Argument):
        return click.Argument([option.name], required=False, nargs=-1 if _is_repeatable(option) else 1)
    names = [*option.flags.split(), option.name]
    if option.kind is bool:
        return click.Option(names, is_flag=True, default=None)
    return click.Option(names, multiple=_is_repeatable(option))


def _checked_value(option: Option, given: Any) -> Any:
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


def _help_entry(option: Option) -> tuple[str, str]:
    flags = option.flags.replace(" ", ", ").replace("/", " / ")
    term = f"{flags} {option.metavar or '|'.join(option.choices)}".rstrip()
    if option.default is None or option.kind is bool:
        return term, option.help
    default = f"{option.default:g}" if option.kind is float else option.default
    return term, joined(" ", [option.help, tr("Default: {default}.", default=default)])


def _export_spans() -> None:
    """To where OpenTelemetry's own variables say."""
    from cotejar.util.extras import check_extra

    check_extra("otel", tr("Tracing"), "opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter")
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_SERVICE_NAME", "cotejar")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _keep_streams_clean() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Other libraries' logs and Python's last-resort reports print tracebacks and reprs, which may hold users' text.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("cotejar").addHandler(LogToStandardError())
    sys.excepthook = lambda kind, *_: note(tr("Stopped by {name}.", name=kind.__name__))
    sys.unraisablehook = lambda _: None
    in_a_thread = tr("Unexpected {name} in a background thread.")
    threading.excepthook = lambda failure: note(in_a_thread.format(name=failure.exc_type.__name__))
