"""The code agent's attempts as they happen, on standard error, and its answer on standard output."""

import textwrap

from cotejar.agent.loop import Observers
from cotejar.agent.prompt import without_noise
from cotejar.agent.replies import TAGS
from cotejar.agent.results import Attempt, CodeResult
from cotejar.cli.output import console, counted, describe_origin, describe_usage, note, one_line, printable, say, warn

_SHOWN_LINES = 8


def live_display(attempts: int, *, quiet: bool) -> Observers:
    """`quiet` tells how each attempt went, without a word of the program's."""
    return Observers(
        before_asking=lambda number, answers: note(
            f"Attempt {number} of {attempts}: the model is writing a{' further' * bool(answers)} program…"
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
    note(f"Attempt {attempt.attempt} {'failed' if attempt.error else 'succeeded'}{time * attempt.executed}.")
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
        f"{counted(len(result.iteration_history), 'attempt')} in {result.sandbox}. "
        f"Model: {result.model}{describe_origin(result.fallback, result.recorded)}. "
        f"{describe_usage(result.usage, result.seconds)}."
    )
