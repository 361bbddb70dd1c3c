"""What commands print, in the user's language and safe for a terminal, and how a command's end becomes its status."""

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
from typing import TYPE_CHECKING, Any, TextIO

from cotejar.errors import CotejarError, InputError, describe_unexpected
from cotejar.ledger.meter import Meter, watch_meters
from cotejar.messages import Language, Phrase, joined, tr, trc, trn, worded
from cotejar.model import Usage
from cotejar.util.values import shortened

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

DONE, NOT_DONE, BAD_USAGE, INTERRUPTED = 0, 1, 2, 130
_WIDEST_UNFOLDED = 24

# Controls other than tab and line feed, marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# What the ledger and --json hold as codes, in the words of a table.
_CODES = (
    *(trc("code", "saved"), trc("code", "rejected"), trc("code", "pending")),
    *(
        trc("code", "unfinished"),
        trc("code", "stopped"),
        trc("code", "done"),
        trc("code", "failed"),
        trc("code", "interrupted"),
    ),
    *(trc("code", "right"), trc("code", "wrong"), trc("code", "missed")),
    *(trc("code", "feasible"), trc("code", "infeasible"), trc("code", "unchecked")),
    *(trc("code", "complete"), trc("code", "truncated"), trc("code", "malformed")),
    *(
        trc("code", "none"),
        trc("code", "closed"),
        trc("code", "continued"),
        trc("code", "object"),
        trc("code", "array"),
    ),
    *(trc("code", "file"), trc("code", "correction"), trc("code", "audit")),
)
# The system gives these causes in English, and errors quote them.
_SYSTEM_ERRORS = (
    *(tr("No such file or directory"), tr("Permission denied"), tr("Is a directory"), tr("Not a directory")),
    *(tr("No space left on device"), tr("Read-only file system"), tr("Address already in use")),
)


@dataclass(slots=True)
class _Invocation:
    as_json: bool = False
    language: Language = "en"
    fields: dict[str, object] = field(default_factory=dict)
    meters: list[Meter] = field(default_factory=list)


_invocation = _Invocation()


def set_json_mode(as_json: bool) -> None:
    _invocation.as_json = as_json


def set_language(chosen: Language) -> None:
    _invocation.language = chosen


def language() -> Language:
    return _invocation.language


def report(fields: Mapping[str, object]) -> None:
    """Add to the --json object. It is printed once, when the command ends, however it ends."""
    _invocation.fields.update(fields)


def printable(text: object) -> str:
    """Word a message in the user's language, and spell out whatever a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(_escape, worded(str(text), language()).replace("\r\n", "\n"))


def one_line(text: object, width: int | None = None) -> str:
    line = printable(" ".join(worded(str(text), language()).split()))
    return line if width is None else shortened(line, width)


def say(text: object = "") -> None:
    """Print a result for people. Under --json, standard output is kept for the object."""
    if not _invocation.as_json:
        _write(sys.stdout, printable(text) + "\n")


def note(text: object) -> None:
    """Print progress or advice on standard error."""
    _write(sys.stderr, printable(text) + "\n")


def warn(text: object) -> None:
    note(tr("Warning: {text}", text=text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", end: str = "\n") -> None:
    """Like `say`, for a table that has rows. None is an empty cell, and columns of numbers are aligned right."""
    if _invocation.as_json or not (body := list(rows)):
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
        say(title)
    # Printed here, since rich would end the process by itself on a closed pipe.
    with console().capture() as rendered:
        console().print(table)
    say("\n".join(line.rstrip() for line in rendered.get().splitlines()) + end)


@functools.cache
def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup. Pass other people's text through `printable` first."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    # A file or a pipe has no edge to wrap at.
    width = None if stream.isatty() or "COLUMNS" in os.environ else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def progress_bar(*, counts: bool) -> "Progress":
    """On standard error, if that is a terminal. Give it descriptions that are `printable`."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = [BarColumn(), *[MofNCompleteColumn()] * counts, TextColumn("{task.description}"), TimeElapsedColumn()]
    terminal = console(stderr=True)
    return Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)


def named(code: str) -> str:
    return next((word for word in _CODES if word == code), code)


def named_reason(code: str) -> str:
    """As the table of rejects has it."""
    from cotejar.lang import lexicon

    return str(lexicon(language()).table("outputs.reasons").get(code, code))


def figure(number: float, form: str) -> str:
    """With the decimal mark of the user's language."""
    return Phrase(f"{{number:{form}}}", {"number": number})


def first_of(title: str, shown: int, total: int) -> str:
    """The title of a table that may leave rows out."""
    return tr("{title} (first {shown} of {total:,})", title=title, shown=shown, total=total) if shown < total else title


def describe_cost(cost: float | None) -> str:
    return trc("cost", "unknown") if cost is None else tr("${cost:.4f}", cost=cost)


def describe_texts(count: int) -> str:
    return trn("{n:,} text", "{n:,} texts", count)


def describe_labels(count: int) -> str:
    return trn("{n:,} label", "{n:,} labels", count)


def describe_calls(calls: int) -> str:
    return trn("{n:,} call", "{n:,} calls", calls)


def describe_usage(usage: Usage, seconds: float) -> str:
    return tr(
        "{calls}, {input:,} input and {output:,} output tokens, cost {cost}, {seconds:.1f} s",
        calls=describe_calls(usage.calls),
        input=usage.input_tokens,
        output=usage.output_tokens,
        cost=describe_cost(usage.cost),
        seconds=seconds,
    )


def describe_model(result: Any) -> str:
    """Which model gave the result of a code task, a plan or a continuation, and what it cost."""
    origins = [tr("(the fallback)")] * result.fallback + [tr("(a recorded sample, not a live model)")] * result.recorded
    model, usage = joined(" ", [result.model, *origins]), describe_usage(result.usage, result.seconds)
    return tr("Model: {model}. {usage}.", model=model, usage=usage)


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
        message = worded(message, language())
        for cause in _SYSTEM_ERRORS:
            message = message.replace(cause, worded(cause, language()))
        report({"error": message})
        note(message if status == INTERRUPTED else tr("Error: {message}", message=message))
        _write(sys.stdout, _json_object(began))
    return status


class LogToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # `getMessage` would fill in the English of each part.
        parts = record.args if isinstance(record.args, tuple) else ()
        filled = tuple(worded(str(one), language()) if isinstance(one, str | Exception) else one for one in parts)
        note(str(record.msg) % filled if filled else record.getMessage())


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, BaseExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, KeyboardInterrupt):
        kept = tr("Interrupted. The replies so far are in the ledger, so the same command goes on from here.")
        return INTERRUPTED, kept if _invocation.meters else tr("Interrupted.")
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
