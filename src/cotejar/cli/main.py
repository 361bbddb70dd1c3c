"""The `cotejar` program: its commands, and the choice of one."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
import threading
from collections.abc import Sequence
from typing import cast, get_args

from cotejar.cli.parser import Parser, UsageError, group_help
from cotejar.cli.terminal import BAD_USAGE, DONE, LogToStandardError, conclude, note, say, set_json_mode, set_language
from cotejar.errors import InputError
from cotejar.messages import Language, tr
from cotejar.options import suggestion

# Each command's function in this package, and what it does. One with no function has others under it.
COMMANDS = {
    "": ("", tr("Checked results from language models: messy messages in, verified records out.")),
    "extract": ("extract:extract", tr("Turn messages into checked records; what fails is kept, with a reason.")),
    "fill": (
        "fill:fill",
        tr("Finish a sheet of which some rows are filled in. It uses no language model unless --model names one."),
    ),
    "suggest": ("fill:suggest", tr("Print a --fields list for a sample of the texts.")),
    "schema": ("schema:schema", tr("Print a built-in schema, such as invoice, to edit it.")),
    "preview": (
        "preview:preview",
        tr("Show how files are read, what would be sent and what it would cost. Calls no model."),
    ),
    "eval": ("evaluate:evaluate", tr("Extract from labelled cases, and count right, wrong and missed records.")),
    "learn": (
        "learn:learn",
        tr("Teach a reader from labelled texts. It reads a pile in seconds, with no language model."),
    ),
    "code": (
        "code:code",
        tr("Have a model write a program for a task, run it in a sandbox, and mend it until it works."),
    ),
    "plan": ("plan:plan", tr("Plan a mission step by step, and have a solver prove it feasible or name the deficit.")),
    "serve": (
        "serve:serve",
        tr("Serve the web page, and every job over HTTP. The --max budgets are for each job or request."),
    ),
    "mcp": (
        "serve:mcp",
        tr("Offer the four jobs as MCP tools on standard input and output. Budgets are for each call of a tool."),
    ),
    "doctor": (
        "doctor:doctor",
        tr("Show the state of models and sandboxes. It calls no model, and downloads and builds nothing."),
    ),
    "json": ("", tr("Check, close or continue JSON that a limit may have cut.")),
    "json check": ("json:check", tr("Say whether the JSON is complete, truncated or malformed, and where.")),
    "json close": ("json:close", tr("Keep the values that are whole and close what is open, without a model.")),
    "json continue": (
        "json:continue_",
        tr("Have a model write the missing part. The text is sent as it is: nothing in it is masked."),
    ),
    "runs": ("", tr("List, show or erase the runs in the ledger.")),
    "runs list": ("runs:list_runs", tr("List runs, newest first.")),
    "runs show": ("runs:show", tr("Show what a run cost and what became of each input.")),
    "runs forget": ("runs:forget", tr("Erase runs, with the replies and labels that nothing else used.")),
    "labels": ("", tr("Add, list, export or erase the labels of a task.")),
    "labels add": (
        "labels:add",
        tr("Keep a file's labels. Given a schema, other columns are left out, and every label must fit it."),
    ),
    "labels list": ("labels:list_labels", tr("Count each task's labels, or show those of one.")),
    "labels export": (
        "labels:export",
        tr("Write a task's right answers, as --examples, eval, learn and labels add read them."),
    ),
    "labels rename-field": ("labels:rename_field", tr("Give a field another name in a task's labels.")),
    "labels forget": ("labels:forget", tr("Erase a task's labels. Readers that were learnt from them stay.")),
}
_EXAMPLES = {
    "fill": [(tr("Finish a workbook, as orders.filled.xlsx:"), "orders.xlsx")],
    "extract": [
        (
            tr("Read a sheet of messages with the embedded model:"),
            'orders.xlsx --fields "item:str, quantity:int" -o records.xlsx',
        ),
        (
            tr("Add new mail to a table with a hosted model, for a dollar at most:"),
            "mail/ --schema order.json -o orders.csv --append --model openai:NAME --max-cost 1",
        ),
    ],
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
    target, summary = COMMANDS[name]
    return _parser(name).help(width) if target else group_help(_path(name), summary, _under(name), width)


def _invoke(given: Sequence[str]) -> int:
    name, arguments = "", _without_language(given)
    if os.environ.get("COTEJAR_TRACES") == "otlp":
        _export_spans()
    while arguments and arguments[0] in _under(name):
        name = f"{name} {arguments.pop(0)}".strip()
    try:
        return _parser(name).run(arguments) if COMMANDS[name][0] else _without_command(name, arguments)
    except UsageError as error:
        raise InputError(tr("{error}\nSee '{command} --help'.", error=error, command=_path(name))) from None


def _without_language(given: Sequence[str]) -> list[str]:
    """`--language es` holds wherever it stands. Any other value is the command's to judge, as `code` has its own."""
    languages, arguments = get_args(Language), list[str]()
    chosen = None
    for argument in given:
        flag, _, value = argument.partition("=")
        if "--" not in arguments and flag == "--language" and value in languages:
            chosen = value
        elif "--" not in arguments and arguments[-1:] == ["--language"] and argument in languages:
            chosen = argument
            arguments.pop()
        else:
            arguments.append(argument)
    # It may be written as a locale is, such as es_ES.UTF-8.
    chosen = (
        chosen or os.environ.get("COTEJAR_LANGUAGE", "").strip().lower().replace("-", "_").partition("_")[0] or "en"
    )
    if chosen not in languages:
        raise InputError(tr("{flag} must be one of {choices}.", flag="COTEJAR_LANGUAGE", choices=", ".join(languages)))
    set_language(cast(Language, chosen))
    return arguments


def _without_command(name: str, arguments: Sequence[str]) -> int:
    match arguments:
        case []:
            note(help_of(name))
            return BAD_USAGE
        case ["-h" | "--help", *_]:
            set_json_mode(False)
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
    target, summary = COMMANDS[name]
    module, _, function = target.partition(":")
    found = getattr(importlib.import_module(f"cotejar.cli.{module}"), function)
    return Parser(_path(name), summary, found, _EXAMPLES.get(name, ()))


def _under(name: str) -> dict[str, str]:
    parts = ((one.rpartition(" "), summary) for one, (_, summary) in COMMANDS.items() if one)
    return {word: summary for (parent, _, word), summary in parts if parent == name}


def _path(name: str) -> str:
    return f"cotejar {name}".strip()


def _export_spans() -> None:
    """To where OpenTelemetry's own variables say."""
    from cotejar.util.extras import check_extra

    check_extra("otel", tr("Tracing"), "opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter")
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(
        resource=Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "cotejar")})
    )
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
    threading.excepthook = lambda failure: note(
        tr("Unexpected {name} in a background thread.", name=failure.exc_type.__name__)
    )
