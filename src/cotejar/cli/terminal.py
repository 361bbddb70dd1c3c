"""What commands print: text that stays text, and the one place where a command's end becomes its exit status."""

import functools
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from cotejar.errors import CotejarError, InputError, describe_unexpected
from cotejar.ledger.meter import Meter, watch_meters
from cotejar.messages import tr
from cotejar.model import Usage

if TYPE_CHECKING:
    from rich.console import Console

DONE, NOT_DONE, BAD_USAGE, INTERRUPTED = 0, 1, 2, 130
_WIDEST_UNFOLDED = 24

# Controls other than tab and line feed, marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(slots=True)
class _Invocation:
    as_json: bool = False
    fields: dict[str, object] = field(default_factory=dict)
    meters: list[Meter] = field(default_factory=list)


_invocation = _Invocation()


def set_json_mode(as_json: bool) -> bool:
    _invocation.as_json = as_json
    return as_json


def report(fields: Mapping[str, object]) -> None:
    """Add to the --json object. It is printed once, when the command ends, however it ends."""
    _invocation.fields.update(fields)


def printable(text: object) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(_escape, str(text).replace("\r\n", "\n"))


def one_line(text: object, width: int | None = None) -> str:
    line = printable(" ".join(str(text).split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def say(text: object = "") -> None:
    """Print a result for people. Under --json, standard output is kept for the object."""
    if not _invocation.as_json:
        _write(sys.stdout, printable(text) + "\n")


def note(text: object) -> None:
    """Print progress or advice on standard error."""
    _write(sys.stderr, printable(text) + "\n")


def warn(text: object) -> None:
    note(tr("Warning: {text}", text=text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Like `say`, for a table. None is an empty cell, and columns of numbers are aligned right."""
    if _invocation.as_json:
        return
    from rich import box
    from rich.table import Table

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        numeric = all(type(row[index]) in (int, float, type(None)) for row in body)
        # The first column names the row, and a folded name can't be copied.
        whole = index == 0 and all(len(str(row[0])) <= _WIDEST_UNFOLDED for row in body)
        table.add_column(one_line(header), justify="right" if numeric else "left", overflow="fold", no_wrap=whole)
    for row in body:
        table.add_row(*("" if cell is None else one_line(cell) for cell in row))
    if title:
        say(title)
    # Printed here, since rich would end the process by itself on a closed pipe.
    with console().capture() as rendered:
        console().print(table)
    say("\n".join(line.rstrip() for line in rendered.get().splitlines()))


@functools.cache
def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup. Pass other people's text through `printable` first."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    # A file or a pipe has no edge to wrap at.
    width = None if stream.isatty() or "COLUMNS" in os.environ else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def describe_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def describe_usage(usage: Usage, seconds: float) -> str:
    return (
        f"{counted(usage.calls, 'call')}, {usage.input_tokens:,} input and {usage.output_tokens:,} output tokens, "
        f"cost {describe_cost(usage.cost)}, {seconds:.1f} s"
    )


def describe_origin(fallback: bool, recorded: bool) -> str:
    return " (the fallback)" * fallback + " (a recorded sample, not a live model)" * recorded


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def conclude(command: Callable[[], int], *, as_json: bool) -> int:
    """Run a command, tell how it ended, and return the exit status."""
    global _invocation
    _invocation = _Invocation(as_json)
    began = time.monotonic()
    try:
        with watch_meters(_invocation.meters):
            status = command()
        _write(sys.stdout, _json_object(began))
    except BrokenPipeError:
        _discard(sys.stdout)
        return NOT_DONE
    except BaseException as error:
        status, message = _explain(error)
        report({"error": message})
        note(message if status == INTERRUPTED else f"Error: {message}")
        _write(sys.stdout, _json_object(began))
    return status


class LogToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, BaseExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        kept = " The replies so far are in the ledger, so the same command goes on from here."
        return INTERRUPTED, "Interrupted." + (kept if _invocation.meters else "")
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        return BAD_USAGE, error.format_message() + (f"\nSee '{context.command_path} --help'." if context else "")
    if isinstance(error, CotejarError):
        return BAD_USAGE if isinstance(error, InputError) else NOT_DONE, str(error)
    if isinstance(error, OSError) and error.strerror:
        return NOT_DONE, f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return NOT_DONE, describe_unexpected(error)


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        # The reader has seen enough, but the command still has its work to finish and its status to give.
        _discard(stream)


def _discard(stream: TextIO) -> None:
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _json_object(began: float) -> str:
    if not _invocation.as_json:
        return ""
    meters = _invocation.meters
    usage = sum((meter.usage for meter in meters), Usage())
    fields = {
        **_invocation.fields,
        "calls": usage.calls,
        "failed_calls": sum(meter.failed_calls for meter in meters),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost": None if usage.cost is None else round(usage.cost, 9),
        "seconds": round(time.monotonic() - began, 3),
    }
    if meters:
        fields.setdefault("run", meters[-1].run_id)
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"
    # Outside strings JSON has none of these characters, and inside them the escapes mean the same.
    return printable(json.dumps(fields, ensure_ascii=not is_utf8, default=str)) + "\n"


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
