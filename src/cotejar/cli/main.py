"""The `cotejar` program: its commands, and the choice of one."""

import atexit
import gc
import importlib
import io
import logging
import os
import re
import sys
import threading
from collections.abc import Sequence
from typing import cast, get_args

from cotejar.cli.parser import Parser, UsageError, group_help
from cotejar.cli.terminal import BAD_USAGE, DONE, LogToStandardError, conclude, invocation, note, say
from cotejar.errors import InputError
from cotejar.messages import Language, tr
from cotejar.options import suggestion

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


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    _keep_streams_clean()
    # At the usual 700, a pile spends a tenth of the interpreter's time looking for cycles.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # spares the last collection, over everything that was imported
    # A first guess, for arguments that turn out not to parse.
    sys.exit(conclude(lambda: _invoke(arguments), as_json="--json" in arguments))


def help_of(name: str, width: int | None = None) -> str:
    return (
        _parser(name).help(width) if name in COMMANDS else group_help(_path(name), _GROUPS[name], _under(name), width)
    )


def _invoke(given: Sequence[str]) -> int:
    name, arguments = "", _without_language(given)
    if os.environ.get("COTEJAR_TRACES") == "otlp":
        _export_spans()
    while arguments and arguments[0] in _under(name):
        name = f"{name} {arguments.pop(0)}".strip()
    try:
        return _parser(name).run(arguments) if name in COMMANDS else _without_command(name, arguments)
    except UsageError as error:
        raise InputError(tr("{error}\nSee '{command} --help'.", error=error, command=_path(name))) from None


def _without_language(given: Sequence[str]) -> list[str]:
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


def _without_command(name: str, arguments: Sequence[str]) -> int:
    match arguments:
        case []:
            note(help_of(name))
            return BAD_USAGE
        case ["-h" | "--help", *_]:
            invocation.as_json = False
            say(help_of(name))
        case ["--version", *_] if not name:
            from importlib.metadata import version

            print(f"cotejar {version('cotejar')}")
        case ["--language", *_]:
            choices = ", ".join(get_args(Language))
            raise UsageError(tr("{flag} must be one of {choices}.", flag="--language", choices=choices))
        case [word, *_]:
            raise UsageError(tr("There is no command {name!r}.", name=word) + suggestion(word, list(_under(name))))
    return DONE


def _parser(name: str) -> Parser:
    """Only the command's own module is imported, so that the program starts soon."""
    module = importlib.import_module(next(f"cotejar.cli.{one}" for one, names in _COMMANDS.items() if name in names))
    function = getattr(module, name.replace(" ", "_").replace("-", "_"))
    return Parser(_path(name), COMMANDS[name], function, has_json=name not in ("serve", "mcp", "schema"))


def _under(group: str) -> dict[str, str]:
    """The words that may follow a group's name, each with its summary."""
    prefix = f"{group} " if group else ""
    words = [name.removeprefix(prefix).split()[0] for name in COMMANDS if name.startswith(prefix)]
    return {word: (COMMANDS | _GROUPS)[prefix + word] for word in words}


def _path(name: str) -> str:
    return f"cotejar {name}".strip()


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
