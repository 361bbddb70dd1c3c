"""`cotejar json`: check, close or continue JSON that a limit may have cut."""

import codecs
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cotejar.cli.parser import Argument, Json
from cotejar.cli.terminal import describe_model, named, note, one_line, report, say
from cotejar.errors import CotejarError, InputError
from cotejar.messages import joined, tr
from cotejar.options import ContinueOptions, RunOptions

if TYPE_CHECKING:
    from cotejar.jsoncut.api import JsonResult
    from cotejar.jsoncut.closing import Closed

JsonFile = Annotated[str, Argument(tr("The JSON, or a reply that holds it; - is standard input."), "FILE")]


def check(source: JsonFile, as_json: Json) -> None:
    from cotejar.jsoncut.unwrap import check_json

    verdict = check_json(_read(source))
    report(asdict(verdict))
    told = named(verdict.status)
    if verdict.status != "complete":
        told += " " + tr("at line {line}, column {column} (position {position})").format(**asdict(verdict))
    say(joined(": ", filter(None, [told, verdict.reason])))


def close(source: JsonFile, as_json: Json) -> None:
    from cotejar.jsoncut.closing import close_json

    closed = close_json(_read(source))
    _show(closed, "closed" if closed.partial else "none", as_json)
    if not closed.text:
        raise CotejarError(tr("The text holds no whole value."))


def continue_(source: JsonFile, own: ContinueOptions, options: RunOptions, as_json: Json) -> None:
    from cotejar.jsoncut.api import continue_json

    result = continue_json(_read(source), **own, **options)
    _show(result, result.method, as_json)
    report({"error": None, "model": result.model, "fallback": result.fallback, "recorded": result.recorded})
    report({"proven": result.proven})
    if not result.proven and not as_json:
        note(
            tr("The join is not proven: the model didn't repeat the end of the text, so it may have skipped something.")
        )
    if result.model and not as_json:
        note(describe_model(result))
    if result.error:
        raise CotejarError(result.error)


def _read(source: str) -> str:
    from cotejar.jsoncut.scanner import MAX_CHARACTERS, JsonLimitExceeded

    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(MAX_CHARACTERS + 1)
        if len(data) > MAX_CHARACTERS:
            raise JsonLimitExceeded(
                tr("This JSON passes a limit: it is larger than {most:,} bytes.", most=MAX_CHARACTERS)
            )
        # JSON is Unicode, and the cut may fall inside a character: an incremental decoder leaves that one out.
        return _without_added_line_break(codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data))
    except OSError as error:
        raise InputError(tr("Can't read {name}: {cause}.", name=source, cause=error.strerror)) from None
    except UnicodeDecodeError as error:
        raise InputError(
            tr("{name} is not UTF-8 at byte {at}. Save it as UTF-8.", name=source, at=error.start)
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
    partial = [tr("The result is partial: there may have been more.")] * result.partial
    note(joined(" ", [tr("Method: {method}.", method=named(method)), *partial]))
    if dropped:
        path, text = one_line(format_path(dropped.path), 80), one_line(dropped.text, 80)
        note(tr("Dropped at {path}: {text}", path=path, text=text))
    if containers:
        closed = joined(", ", (named(each.kind) + f" {format_path(each.path)}" for each in containers))
        note(one_line(tr("Closed: {containers}", containers=closed), 240))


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
