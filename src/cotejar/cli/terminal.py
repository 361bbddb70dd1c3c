"""What commands print, in the user's language and safe for a terminal, and how a command's end becomes its status."""

import functools
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cotejar.errors import CotejarError, InputError, describe_unexpected
from cotejar.ledger.meter import Meter, meters_watched
from cotejar.messages import Language, joined, tr, worded
from cotejar.model import Usage
from cotejar.util.values import shortened

if TYPE_CHECKING:
    from rich.console import Console

DONE, NOT_DONE, BAD_USAGE, INTERRUPTED = 0, 1, 2, 130
_WIDEST_UNFOLDED = 24
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.02

# Controls other than tab and line feed, marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# The system gives these causes in English, and errors quote them.
_SYSTEM_ERRORS = (
    *(tr("No such file or directory"), tr("Permission denied"), tr("Is a directory"), tr("Not a directory")),
    *(tr("No space left on device"), tr("Read-only file system"), tr("Address already in use")),
)


@dataclass
class Invocation:
    as_json: bool = False
    language: Language = "en"
    fields: dict[str, object] = field(default_factory=dict)
    meters: list[Meter] = field(default_factory=list)
    cleanup: ExitStack = field(default_factory=ExitStack)  # closed when the command ends


invocation = Invocation()
# Given the arguments of a step, it says how much is done, of how much, and how it goes.
State = Callable[..., tuple[int, int | None, str]]


def report(fields: Mapping[str, object]) -> None:
    """Add to the --json object. It is printed once, when the command ends, however it ends."""
    invocation.fields.update(fields)


def printable(text: object) -> str:
    """Word a message in the user's language, and spell out whatever a terminal would obey instead of showing."""
    said = worded(str(text), invocation.language).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", said)


def one_line(text: object, width: int | None = None) -> str:
    line = printable(" ".join(worded(str(text), invocation.language).split()))
    return line if width is None else shortened(line, width)


def say(*lines: object) -> None:
    """Print a result for people. Under --json, standard output is kept for the object."""
    if not invocation.as_json:
        _write(sys.stdout, "".join(printable(line) + "\n" for line in lines))


def note(text: object) -> None:
    """Print progress or advice on standard error."""
    _write(sys.stderr, printable(text) + "\n")


def warn(*warnings: object) -> None:
    for warning in warnings:
        note(tr("Warning: {text}", text=warning))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", of: int = 0) -> None:
    """Like `say`, for a table that has rows, which may be the first `of` more. Numbers are aligned right."""
    if invocation.as_json or not (body := list(rows)):
        return
    from rich import box
    from rich.table import Table

    # With no style, since `say` would spell out its escapes.
    table = Table(box=box.SIMPLE_HEAD, header_style="", show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        numeric = all(type(row[index]) in (int, float, type(None)) for row in body)
        # The first column names the row, and a folded name can't be copied.
        whole = index == 0 and all(len(str(row[0])) <= _WIDEST_UNFOLDED for row in body)
        table.add_column(one_line(header), justify="right" if numeric else "left", overflow="fold", no_wrap=whole)
    for row in body:
        table.add_row(*("" if cell is None else one_line(cell) for cell in row))
    if title:
        first = tr("{title} (first {shown} of {total:,})", title=title, shown=len(body), total=of)
        say(first if len(body) < of else title)
    # Printed here, since rich would end the process by itself on a closed pipe.
    with console().capture() as rendered:
        console().print(table)
    say("\n".join(line.rstrip() for line in rendered.get().splitlines()) + "\n")


@functools.cache
def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup. Pass other people's text through `printable` first."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    # A file or a pipe has no edge to wrap at.
    width = None if stream.isatty() or "COLUMNS" in os.environ else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


@contextmanager
def progress(state: State, waiting: str = "") -> Iterator[Callable[..., None]]:
    """Gives a function to call after each step. A log gets a line now and then, and a terminal a bar.

    The bar starts with the first step, since a download may first draw its own.
    """
    bar = None
    if sys.stderr.isatty():
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn()
        bar = Progress(*columns, console=console(stderr=True), transient=True)
        task = bar.add_task("", total=None)
        if waiting:
            note(waiting)
    due = time.monotonic() + (0 if bar else _SECONDS_BETWEEN_LINES)

    def step(*arguments: object) -> None:
        nonlocal due
        # Drawing takes longer than a text that the ledger has settled.
        if time.monotonic() < due:
            return
        done, total, description = state(*arguments)
        if bar:
            bar.update(task, completed=done, total=total, description=printable(description))
            bar.start()
        else:
            count = tr("{done:,} of {total:,}") if total else tr("{done:,} done")
            note(joined(": ", [count.format(done=done, total=total), description]))
        due = time.monotonic() + (_SECONDS_BETWEEN_DRAWINGS if bar else _SECONDS_BETWEEN_LINES)

    try:
        yield step
    finally:
        if bar and bar.live.is_started:
            bar.stop()


def conclude(command: Callable[[], int], *, as_json: bool) -> int:
    """Run a command, tell how it ended, and return the exit status."""
    vars(invocation).update(vars(Invocation(as_json)))
    invocation.cleanup.callback(meters_watched.reset, meters_watched.set(invocation.meters))
    began = time.monotonic()
    try:
        with invocation.cleanup:
            status = command()
        _write(sys.stdout, _json_object(began))
    except BrokenPipeError:
        _discard(sys.stdout)
        return NOT_DONE
    except BaseException as error:
        status, message = _explain(error)
        message = worded(message, invocation.language)
        for cause in _SYSTEM_ERRORS:
            message = message.replace(cause, worded(cause, invocation.language))
        report({"error": message})
        note(message if status == INTERRUPTED else tr("Error: {message}", message=message))
        _write(sys.stdout, _json_object(began))
    return status


class LogToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # `getMessage` would fill in the English of each part.
        parts = record.args if isinstance(record.args, tuple) else ()
        filled = tuple(printable(one) if isinstance(one, str | Exception) else one for one in parts)
        note(str(record.msg) % filled if filled else record.getMessage())


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, BaseExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, KeyboardInterrupt):
        kept = tr("Interrupted. The replies so far are in the ledger, so the same command goes on from here.")
        return INTERRUPTED, kept if invocation.meters else tr("Interrupted.")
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
    if not invocation.as_json:
        return ""
    meters = invocation.meters
    usage = sum((meter.usage for meter in meters), Usage())
    fields = {
        **invocation.fields,
        "calls": usage.calls,
        "failed_calls": sum(meter.failed_calls for meter in meters),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost": None if usage.cost is None else round(usage.cost, 9),
        "seconds": round(time.monotonic() - began, 3),
    }
    if meters:
        fields.setdefault("run", meters[-1].id)
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"
    # Outside strings JSON has none of these characters, and inside them the escapes mean the same.
    return printable(json.dumps(fields, ensure_ascii=not is_utf8, default=str)) + "\n"
