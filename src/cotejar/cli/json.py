"""`cotejar json`: check, close or continue JSON that a limit may have cut."""

import codecs
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cotejar.cli.options import JsonFlag, with_run_options
from cotejar.cli.terminal import describe_origin, describe_usage, note, one_line, report, say
from cotejar.errors import CotejarError, InputError
from cotejar.messages import tr
from cotejar.options import RunOptions

if TYPE_CHECKING:
    from cotejar.jsoncut.api import JsonResult
    from cotejar.jsoncut.closing import Closed

app = typer.Typer(help="Check, close or continue JSON that a limit may have cut.", no_args_is_help=True)

Source = Annotated[str, typer.Argument(metavar="FILE", help="The JSON, or a reply that holds it; - is standard input.")]


@app.command()
def check(source: Source, as_json: JsonFlag = False) -> None:
    """Say whether the JSON is complete, truncated or malformed, and where."""
    from cotejar.jsoncut.unwrap import check_json

    verdict = check_json(_read(source))
    report(asdict(verdict))
    place = f" at line {verdict.line}, column {verdict.column} (position {verdict.position})"
    say(
        verdict.status
        + ("" if verdict.status == "complete" else place)
        + (f": {verdict.reason}" * bool(verdict.reason))
    )


@app.command()
def close(source: Source, as_json: JsonFlag = False) -> None:
    """Keep the values that are whole and close what is open, without a model."""
    from cotejar.jsoncut.closing import close_json

    closed = close_json(_read(source))
    _show(closed, "closed" if closed.partial else "none", as_json)
    if not closed.text:
        raise CotejarError(tr("The text holds no whole value."))


@app.command("continue")
@with_run_options
def continue_(
    source: Source,
    strategy: Annotated[
        Literal["auto", "close", "continue"],
        typer.Option(help="auto closes where that loses nothing, and otherwise asks the model."),
    ] = "auto",
    schema: Annotated[str | None, typer.Option(metavar="FILE", help="A JSON Schema that the result must meet.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="The request that the JSON answered.")] = None,
    max_rounds: Annotated[
        int | None, typer.Option(metavar="N", help="Calls at most. Default: 16, or 128 on the embedded model.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    options: RunOptions,
) -> None:
    """Have a model write the missing part. The text is sent as it is: nothing in it is masked."""
    from cotejar.jsoncut.api import continue_json

    text = _read(source)
    result = continue_json(text, strategy=strategy, schema=schema, prompt=prompt, max_rounds=max_rounds, **options)
    _show(result, result.method, as_json)
    report({"error": None, "model": result.model, "fallback": result.fallback, "recorded": result.recorded})
    report({"proven": result.proven})
    if not result.proven and not as_json:
        note(
            tr("The join is not proven: the model didn't repeat the end of the text, so it may have skipped something.")
        )
    if result.model and not as_json:
        origin = describe_origin(result.fallback, result.recorded)
        note(
            tr(
                "Model: {model}{origin}. {usage}.",
                model=result.model,
                origin=origin,
                usage=describe_usage(result.usage, result.seconds),
            )
        )
    if result.error:
        raise CotejarError(result.error)


def _read(source: str) -> str:
    from cotejar.jsoncut.scanner import MAX_CHARACTERS, JsonLimitExceeded

    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(MAX_CHARACTERS + 1)
        if len(data) > MAX_CHARACTERS:
            raise JsonLimitExceeded(f"This JSON passes a limit: it is larger than {MAX_CHARACTERS:,} bytes.")
        # JSON is Unicode, and the cut may fall inside a character: an incremental decoder leaves that one out.
        return _without_added_line_break(codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data))
    except OSError as error:
        raise InputError(tr("Can't read {source}: {strerror}.", source=source, strerror=error.strerror)) from None
    except UnicodeDecodeError as error:
        raise InputError(
            tr("{source} is not UTF-8 at byte {start}. Save it as UTF-8.", source=source, start=error.start)
        ) from None


def _without_added_line_break(text: str) -> str:
    """`echo` and editors end a text with a line break, which would spoil a cut string and make a cut number whole."""
    from cotejar.jsoncut.unwrap import locate

    bare = text.rstrip("\r\n")
    if bare == text:
        return text
    return bare if re.match(r"[\w.+-]", bare[-1:]) or locate(bare).scan.in_string else text


def _show(result: "Closed | JsonResult", method: str, as_json: bool) -> None:
    from cotejar.jsoncut.closing import format_path

    dropped, containers = result.dropped, result.open
    report({"value": result.value, "text": result.text, "method": method, "partial": result.partial})
    report({"dropped": dropped and asdict(dropped), "open": [asdict(container) for container in containers]})
    if as_json:
        _refuse_infinity(result.value)
        return
    if result.text:
        _write(result.text)
    note(f"Method: {method}." + " The result is partial: there may have been more." * result.partial)
    if dropped:
        note(
            tr(
                "Dropped at {path}: {text}",
                path=one_line(format_path(dropped.path), 80),
                text=one_line(dropped.text, 80),
            )
        )
    if containers:
        note(one_line("Closed: " + ", ".join(f"{each.kind} {format_path(each.path)}" for each in containers), 240))


def _refuse_infinity(value: object) -> None:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        report({"value": None})
        raise InputError(tr("A number is too large for `value` to hold; `text` has it as it was written.")) from None


def _write(text: str) -> None:
    """A program gets the very bytes; a terminal, nothing that it would obey."""
    if sys.stdout.isatty():
        say(text.rstrip("\r\n"))
    else:
        sys.stdout.buffer.write(text.encode() + b"\n" * (not text.endswith("\n")))
