"""`cotejar code`. The attempts go to standard error as they happen, and the answer to standard output."""

import os
import select
import stat
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar.cli.parser import Argument, Json
from cotejar.cli.terminal import DONE, NOT_DONE, console, describe_model, note, one_line, printable, report, say, warn
from cotejar.messages import joined, listed, tr, trn
from cotejar.options import AgentOptions, Option, RunOptions, SandboxOptions

if TYPE_CHECKING:
    from cotejar import Attempt, CodeResult

_PIPE_PATIENCE_SECONDS = 3
_SHOWN_LINES = 8
_FILE = tr("An input file; - waits for piped data. Repeatable.")
_CHECK = tr(
    "A .py, .js or .sh script that must exit with 0. It gets the output on standard input and the files in /output. "
    "Repeatable."
)


def code(
    instructions: Annotated[str, Argument(tr("The task, in plain words."), "INSTRUCTIONS")],
    files: Annotated[list[str] | None, Option(_FILE, "FILE", flags="-f --file")],
    initial_code: Annotated[Path | None, Option(tr("Code for the model to start from."), "FILE")],
    checks: Annotated[list[Path] | None, Option(_CHECK, "FILE", flags="--check")],
    output_schema: Annotated[str | None, Option(tr("The output must be JSON of this schema."), "FILE")],
    agent: AgentOptions,
    sandbox: SandboxOptions,
    sandbox_disk: Annotated[int, Option(tr("Room in /output, and as much in /tmp."), "MB", 100)],
    options: RunOptions,
    as_json: Json,
) -> int:
    from cotejar.agent.api import solve
    from cotejar.agent.loop import Observers
    from cotejar.sandbox.base import SandboxLimits
    from cotejar.util.loops import run_sync

    report({"status": "failed", "verified": False})
    named = [file for file in files or () if file != "-"]
    seconds, memory = sandbox["sandbox_timeout"], sandbox["sandbox_memory"]
    settings: Any = {
        **options,
        **agent,
        "sandbox": sandbox["sandbox"],
        "limits": SandboxLimits(seconds=seconds, memory_mb=memory, disk_mb=sandbox_disk),
        "files": named,
        "data": _piped_data(asked="-" in (files or ()), has_files=bool(named)),
        "initial_code": initial_code,
        "checks": checks or (),
        "output_schema": output_schema,
    }
    # Under --json it tells how each attempt went, without a word of the program's.
    observers = Observers(
        before_asking=_show_turn,
        before_running=lambda attempt: None if as_json else _show_program(attempt),
        when_over=lambda attempt: _show_attempt(attempt, quiet=as_json),
    )
    result = run_sync(solve(instructions, settings, observers))
    report(result.to_json())
    _show_result(result, quiet=as_json)
    return DONE if result.status == "success" else NOT_DONE


def _piped_data(*, asked: bool, has_files: bool) -> bytes | None:
    from cotejar.agent.task import MAX_INPUT_BYTES

    mode = os.fstat(sys.stdin.fileno()).st_mode if sys.stdin else 0
    if not mode or not (asked or stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return None
    # A program that starts this one may leave it a pipe that is never written to or closed.
    if not asked and os.name == "posix" and not select.select([sys.stdin], [], [], _PIPE_PATIENCE_SECONDS)[0]:
        if has_files:
            warn(tr("Nothing came on standard input, so it is left unread. To wait for it, add --file -."))
            return None
        note(tr("Waiting for piped data. If there is none, add </dev/null."))
    data = bytearray()
    while len(data) <= MAX_INPUT_BYTES and (chunk := sys.stdin.buffer.read(1 << 20)):
        data += chunk
    return bytes(data)


def _show_turn(number: int, most: int, answers: object) -> None:
    first = tr("Attempt {number} of {most}: the model is writing a program…")
    further = tr("Attempt {number} of {most}: the model is writing a further program…")
    note((further if answers else first).format(number=number, most=most))


def _show_program(attempt: "Attempt") -> None:
    code = textwrap.indent(printable(attempt.code), "    ")
    if console(stderr=True).is_terminal:
        from rich.syntax import Syntax

        lexer = "python" if attempt.language == "python" else "javascript"
        coloured = Syntax("", lexer, theme="ansi_dark", background_color="default").highlight(code)
        console(stderr=True).print(coloured, soft_wrap=True, end="")
    else:
        note(code)


def _show_attempt(attempt: "Attempt", *, quiet: bool) -> None:
    from cotejar.agent.prompt import without_noise

    told = tr("Attempt {number} failed") if attempt.error else tr("Attempt {number} succeeded")
    earlier, timed = tr("(an earlier execution, from the ledger)"), tr("in {seconds:.1f} s", seconds=attempt.seconds)
    when = [earlier if attempt.from_ledger else timed] * attempt.executed
    note(joined(" ", [told.format(number=attempt.attempt), *when]) + ".")
    if quiet:
        return
    if attempt.error:
        reason, *details = without_noise(printable(attempt.error)).splitlines()
        printed = [tr("printed: {line}", line=line) for line in attempt.output.strip().splitlines()[-3:]]
        for line in (reason, *details[-_SHOWN_LINES:], *printed):
            if line.strip():
                note(f"    {one_line(line, 200)}")
    note("")


def _show_result(result: "CodeResult", *, quiet: bool) -> None:
    if result.status == "success":
        final = next(one for one in result.iteration_history if one.code == result.final_code and not one.error)
        if final.code != result.iteration_history[-1].code and not quiet:
            note(tr("The answer and any files are those of attempt {number}:", number=final.attempt))
            _show_program(final)
        say(result.response)
        verdict: str = tr("It ran, not verified: nothing checked that its answer is right.")
        if result.verified:
            verdict = tr("Verified: {parts}.", parts=listed(result.covered))
        elif result.covered:
            verdict = tr(
                "It ran, not verified: nothing checked {unchecked}, only {covered}.",
                unchecked=listed(result.unchecked, "or"),
                covered=listed(result.covered),
            )
        if passed := [check.name for check in result.checks if check.passed]:
            verdict += " " + tr("Passed: {checks}.", checks=joined(", ", passed))
        note("\n" + verdict)
    else:
        told = tr("Timeout: {cause}") if result.status == "timeout" else tr("Failed: {cause}")
        say(told.format(cause=result.response))
    for warning in result.warnings:
        warn(warning)
    count = len(result.iteration_history)
    attempts = trn("{n:,} attempt in {sandbox}.", "{n:,} attempts in {sandbox}.", count, sandbox=result.sandbox)
    note(attempts + " " + describe_model(result))
