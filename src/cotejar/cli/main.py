"""The `cotejar` program."""

import gc
import importlib
import io
import logging
import os
import sys
import threading
from typing import Annotated

import typer

from cotejar.cli.terminal import BAD_USAGE, DONE, LogToStandardError, conclude, note, set_json_mode
from cotejar.messages import tr

# Each command's module in this package, and its function or group there.
_COMMANDS = {
    "extract": ("extract", "extract"),
    "preview": ("preview", "preview"),
    "eval": ("evaluate", "evaluate"),
    "learn": ("learn", "learn"),
    "code": ("code", "code"),
    "plan": ("plan", "plan"),
    "serve": ("serve", "serve"),
    "mcp": ("serve", "mcp"),
    "doctor": ("doctor", "doctor"),
    "json": ("json", "app"),
    "runs": ("runs", "app"),
    "labels": ("labels", "app"),
}


def build_app(only: str | None = None) -> typer.Typer:
    """The whole program, or, since that starts sooner, the program with just the command named."""
    app = typer.Typer(
        help="Checked results from language models: messy messages in, verified records out.",
        callback=_root,
        rich_markup_mode=None,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [only] if only in _COMMANDS else _COMMANDS:
        module, entry = _COMMANDS[name]
        command = getattr(importlib.import_module(f"cotejar.cli.{module}"), entry)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cotejar {version('cotejar')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    _keep_streams_clean()
    # At the usual 700, a pile spends a tenth of the interpreter's time looking for cycles.
    gc.set_threshold(20_000)
    # A first guess, for arguments that turn out not to parse.
    sys.exit(conclude(lambda: _invoke(arguments), as_json="--json" in arguments))


def _invoke(arguments: list[str]) -> int:
    if os.environ.get("COTEJAR_TRACES") == "otlp":
        _export_spans()
    # Not app(): it would turn Ctrl-C and usage errors into exits of its own, without the --json object.
    command = typer.main.get_command(build_app(only=arguments[0]))
    try:
        with command.make_context("cotejar", list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as stop:
        if "--help" in arguments or "-h" in arguments:
            set_json_mode(False)
        return stop.exit_code
    except typer.TyperException as error:
        # A group that was given no command raises its help as an error.
        if not error.message.startswith("Usage:"):
            raise
        note(error.message)
        return BAD_USAGE
    return DONE


def _export_spans() -> None:
    """To where OpenTelemetry's own variables say."""
    from cotejar.util.extras import check_extra

    check_extra("otel", "Tracing", "opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter")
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
