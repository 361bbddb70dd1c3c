"""`cotejar code`: a task becomes a program that ran in a sandbox."""

import os
import select
import stat
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Literal

import typer

from cotejar.agent.loop import Observers
from cotejar.agent.prompt import without_noise
from cotejar.agent.replies import TAGS
from cotejar.agent.results import Attempt, CodeResult
from cotejar.cli.options import JsonFlag, with_run_options
from cotejar.cli.terminal import (
    NOT_DONE,
    console,
    counted,
    describe_origin,
    describe_usage,
    note,
    one_line,
    printable,
    report,
    say,
    warn,
)
from cotejar.messages import tr
from cotejar.options import RunOptions

# JOINED: `cotejar code`: a task becomes a program that ran in a sandbox.

_PIPE_PATIENCE_SECONDS = 3


@with_run_options
def code(
    instructions: Annotated[str, typer.Argument(metavar="INSTRUCTIONS", help="The task, in plain words.")],
    files: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="FILE", help="An input file; - waits for piped data. Repeatable."),
    ] = None,
    language: Annotated[Literal["auto", "python", "node"], typer.Option(help="auto lets the model pick.")] = "auto",
    initial_code: Annotated[Path | None, typer.Option(metavar="FILE", help="Code for the model to start from.")] = None,
    max_iterations: Annotated[int, typer.Option(metavar="N", help="Attempts at most.")] = 5,
    output_dir: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files made are saved.")] = Path(
        "output"
    ),
    checks: Annotated[
        list[Path] | None,
        typer.Option(
            "--check",
            metavar="FILE",
            help="A .py, .js or .sh script that must exit with 0. "
            "It gets the output on standard input and the files in /output. Repeatable.",
        ),
    ] = None,
    output_schema: Annotated[
        str | None, typer.Option(metavar="FILE", help="The output must be JSON of this schema.")
    ] = None,
    expect_files: Annotated[
        list[str] | None,
        typer.Option("--expect-file", metavar="NAME", help="A file that must be made, such as '*.png'. Repeatable."),
    ] = None,
    agree: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="N programs, written apart, must give the same answer. The embedded model tries for 2; 1 is for none.",
        ),
    ] = None,
    review: Annotated[bool, typer.Option("--review", help="Have the model review a result, at one more call.")] = False,
    no_mask: Annotated[bool, typer.Option("--no-mask", help="Send personal data to a hosted model as it is.")] = False,
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "docker"], typer.Option(help="auto tries bubblewrap first.")
    ] = "auto",
    sandbox_image: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="A Docker image in place of Cotejar's.")
    ] = None,
    sandbox_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Time for one execution.")] = 30,
    sandbox_memory: Annotated[int, typer.Option(metavar="MB", help="Memory for one execution.")] = 1024,
    sandbox_disk: Annotated[int, typer.Option(metavar="MB", help="Room in /output, and as much in /tmp.")] = 100,
    as_json: JsonFlag = False,
    *,
    options: RunOptions,
) -> None:
    """Have a model write a program for a task, run it in a sandbox, and mend it until it works."""
    from cotejar.agent.api import CodeOptions, solve
    from cotejar.agent.task import most_attempts
    from cotejar.sandbox.base import SandboxLimits
    from cotejar.util.loops import run_sync

    report({"status": "failed", "verified": False})
    named = [file for file in files or () if file != "-"]
    settings: CodeOptions = {
        **options,
        "limits": SandboxLimits(seconds=sandbox_timeout, memory_mb=sandbox_memory, disk_mb=sandbox_disk),
        "files": named,
        "data": _piped_data(asked="-" in (files or ()), has_files=bool(named)),
        "language": language,
        "initial_code": initial_code,
        "max_iterations": max_iterations,
        "sandbox": sandbox,
        "sandbox_image": sandbox_image,
        "checks": checks or (),
        "output_schema": output_schema,
        "expect_files": expect_files or (),
        "review": review,
        "agree": agree,
        "mask": not no_mask,
        "output_dir": output_dir,
        "on_attempt": None,
    }
    result = run_sync(solve(instructions, settings, live_display(most_attempts(max_iterations, agree), quiet=as_json)))
    report(result.to_json())
    show_result(result)
    if result.status != "success":
        raise typer.Exit(NOT_DONE)


def _piped_data(*, asked: bool, has_files: bool) -> bytes | None:
    from cotejar.agent.execution import MAX_INPUT_BYTES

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


# JOINED: The code agent's attempts as they happen, on standard error, and its answer on standard output.

_SHOWN_LINES = 8


def live_display(attempts: int, *, quiet: bool) -> Observers:
    """`quiet` tells how each attempt went, without a word of the program's."""
    return Observers(
        before_asking=lambda number, answers: note(
            tr(
                "Attempt {number} of {attempts}: the model is writing a{value} program…",
                number=number,
                attempts=attempts,
                value=" further" * bool(answers),
            )
        ),
        before_running=lambda attempt: None if quiet else _show_program(attempt),
        when_over=lambda attempt: _show_attempt(attempt, quiet),
    )


def _show_program(attempt: Attempt) -> None:
    code = textwrap.indent(printable(attempt.code), "    ")
    if console(stderr=True).is_terminal:
        from rich.syntax import Syntax

        lexer = TAGS["python" if attempt.language == "python" else "node"]
        coloured = Syntax("", lexer, theme="ansi_dark", background_color="default").highlight(code)
        console(stderr=True).print(coloured, soft_wrap=True, end="")
    else:
        note(code)


def _show_attempt(attempt: Attempt, quiet: bool) -> None:
    time = " (an earlier execution, from the ledger)" if attempt.from_ledger else f" in {attempt.seconds:.1f} s"
    note(
        tr(
            "Attempt {attempt} {value}{time}.",
            attempt=attempt.attempt,
            value="failed" if attempt.error else "succeeded",
            time=time * attempt.executed,
        )
    )
    if quiet:
        return
    if attempt.error:
        reason, *details = without_noise(attempt.error).splitlines()
        printed = [f"printed: {line}" for line in attempt.output.strip().splitlines()[-3:]]
        for line in (reason, *details[-_SHOWN_LINES:], *printed):
            if line.strip():
                note(f"    {one_line(line, 200)}")
    note("")


def show_result(result: CodeResult) -> None:
    if result.status == "success":
        say(result.response)
        checks = ", ".join(check.name for check in result.checks if check.passed)
        verdict = "Verified." if result.verified else "It ran, not verified: nothing checked that its answer is right."
        note(f"\n{verdict}" + f" Passed: {checks}." * bool(checks))
    else:
        say(f"{result.status.capitalize()}: {result.response}")
    for warning in result.warnings:
        warn(warning)
    note(
        tr(
            "{count} in {sandbox}. Model: {model}{fallback}. {usage}.",
            count=counted(len(result.iteration_history), "attempt"),
            sandbox=result.sandbox,
            model=result.model,
            fallback=describe_origin(result.fallback, result.recorded),
            usage=describe_usage(result.usage, result.seconds),
        )
    )
