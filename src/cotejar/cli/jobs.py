"""The other three jobs: `code`, `plan` and `json`. Progress goes to standard error, the answer to standard output."""

import codecs
import json
import os
import re
import select
import stat
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import cotejar
from cotejar.cli import describe, terminal
from cotejar.cli.main import Argument
from cotejar.cli.terminal import console, invocation, note, one_line, print_table, printable, report, say, warn
from cotejar.errors import CotejarError, InputError
from cotejar.messages import joined, listed, tr, trn
from cotejar.options import AgentOptions, ContinueOptions, Option, PlannerOptions, RunOptions, SandboxOptions

if TYPE_CHECKING:
    from cotejar import Attempt, Closed, CodeResult, JsonResult, PlanResult, TraceEntry

_PIPE_PATIENCE_SECONDS = 3
_SHOWN_LINES = 8
_FILE = tr("An input file; - waits for piped data. Repeatable.")
_CHECK = tr(
    "A .py, .js or .sh script that must exit with 0. It gets the output on standard input and the files in /output. "
    "Repeatable."
)
_PHASES = {
    "steps": tr("Split the mission into steps"),
    "analysis": tr("Analysed step {number}"),
    "constraints": tr("Read the mission"),
    "synthesis": tr("Wrote the plan"),
    "one_shot": tr("Wrote the direct answer"),
}
_NOT_PROVEN = tr(
    "The join is not proven: the model didn't repeat the end of the text, so it may have skipped something."
)

JsonFile = Annotated[str, Argument(tr("The JSON, or a reply that holds it; - is standard input."), "FILE")]


def code(
    instructions: Annotated[str, Argument(tr("The task, in plain words."), "INSTRUCTIONS")],
    files: Annotated[list[str] | None, Option(_FILE, "FILE", flags="-f --file")],
    initial_code: Annotated[Path | None, Option(tr("Code for the model to start from."))],
    checks: Annotated[list[Path] | None, Option(_CHECK, "FILE", flags="--check")],
    output_schema: Annotated[str | None, Option(tr("The output must be JSON of this schema."), "FILE")],
    agent: AgentOptions,
    sandbox: SandboxOptions,
    sandbox_disk: Annotated[int, Option(tr("Room in /output, and as much in /tmp."), "MB", 100)],
    options: RunOptions,
) -> int:
    from cotejar.agent.api import solve
    from cotejar.agent.loop import Observers
    from cotejar.util.loops import run_sync

    report({"status": "failed", "verified": False})
    named = [file for file in files or () if file != "-"]
    seconds, memory = sandbox["sandbox_timeout"], sandbox["sandbox_memory"]
    settings: Any = {
        **options,
        **agent,
        "sandbox": sandbox["sandbox"],
        "limits": cotejar.SandboxLimits(seconds=seconds, memory_mb=memory, disk_mb=sandbox_disk),
        "files": named,
        "data": _piped_data(asked="-" in (files or ()), has_files=bool(named)),
        "initial_code": initial_code,
        "checks": checks or (),
        "output_schema": output_schema,
    }
    observers = Observers(before_asking=_show_turn, before_running=_show_program, when_over=_show_attempt)
    result = run_sync(solve(instructions, settings, observers))
    report(result.to_json())
    _show_result(result)
    return terminal.DONE if result.status == "success" else terminal.NOT_DONE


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
    """Under --json it tells how each attempt went, without a word of the program's."""
    if invocation.as_json:
        return
    code = textwrap.indent(printable(attempt.code), "    ")
    if console(stderr=True).is_terminal:
        from rich.syntax import Syntax

        lexer = "python" if attempt.language == "python" else "javascript"
        coloured = Syntax("", lexer, theme="ansi_dark", background_color="default").highlight(code)
        console(stderr=True).print(coloured, soft_wrap=True, end="")
    else:
        note(code)


def _show_attempt(attempt: "Attempt") -> None:
    from cotejar.agent.prompt import without_noise

    told = tr("Attempt {number} failed") if attempt.error else tr("Attempt {number} succeeded")
    earlier, timed = tr("(an earlier execution, from the ledger)"), tr("in {seconds:.1f} s", seconds=attempt.seconds)
    when = [earlier if attempt.from_ledger else timed] * attempt.executed
    note(joined(" ", [told.format(number=attempt.attempt), *when]) + ".")
    if invocation.as_json:
        return
    if attempt.error:
        reason, *details = without_noise(printable(attempt.error)).splitlines()
        printed = [tr("printed: {line}", line=line) for line in attempt.output.strip().splitlines()[-3:]]
        for line in (reason, *details[-_SHOWN_LINES:], *printed):
            if line.strip():
                note(f"    {one_line(line, 200)}")
    note("")


def _show_result(result: "CodeResult") -> None:
    if result.status == "success":
        final = next(one for one in result.iteration_history if one.code == result.final_code and not one.error)
        if final.code != result.iteration_history[-1].code and not invocation.as_json:
            note(tr("The answer and any files are those of attempt {number}:", number=final.attempt))
            _show_program(final)
        say(result.response)
        verdict: str = tr("It ran, not verified: nothing checked that its answer is right.")
        if result.verified:
            verdict = tr("Verified: {parts}.", parts=listed(result.covered))
        elif result.covered:
            partly = tr("It ran, not verified: nothing checked {unchecked}, only {covered}.")
            verdict = partly.format(unchecked=listed(result.unchecked, "or"), covered=listed(result.covered))
        if passed := [check.name for check in result.checks if check.passed]:
            verdict += " " + tr("Passed: {checks}.", checks=joined(", ", passed))
        note("\n" + verdict)
    else:
        told = tr("Timeout: {cause}") if result.status == "timeout" else tr("Failed: {cause}")
        say(told.format(cause=result.response))
    warn(*result.warnings)
    count = len(result.iteration_history)
    attempts = trn("{n:,} attempt in {sandbox}.", "{n:,} attempts in {sandbox}.", count, sandbox=result.sandbox)
    note(attempts + " " + describe.model(result))


def plan(
    mission: Annotated[str, Argument(tr("The mission, as text; - is standard input."), "MISSION_FILE")],
    planner: PlannerOptions,
    output: Annotated[Path | None, Option(tr("Save it as Markdown."), flags="-o --output")],
    save_constraints: Annotated[Path | None, Option(tr("Save the constraints used, to edit and pass back."))],
    options: RunOptions,
) -> None:
    from cotejar.outputs.tables.formats import check_document, write_document
    from cotejar.planner.api import MAX_MISSION_CHARACTERS
    from cotejar.util.files import decode

    report({"verdict": "unchecked"})
    data = _read(mission, 4 * MAX_MISSION_CHARACTERS)
    if len(data) > 4 * MAX_MISSION_CHARACTERS or data.startswith((b"PK\x03\x04", b"%PDF-")):
        fault = tr("The mission must be plain text, of {most:,} characters at most.", most=MAX_MISSION_CHARACTERS)
        raise InputError(fault)
    taken: list[str | Path] = [mission]
    if "constraints" in planner:
        planner["constraints"] = constraints = Path(str(planner["constraints"]))
        taken.append(constraints)
    for path in filter(None, [output, save_constraints]):
        check_document(path, taken)
        taken.append(path)
    note(tr("Planning…"))
    result = cotejar.plan(decode(data, tr("The mission")) if data else "", on_call=_show_call, **planner, **options)
    report(result.to_json())
    _show_plan(result)
    if output:
        write_document(output, result.to_markdown())
    if save_constraints and result.constraints:
        write_document(save_constraints, json.dumps(result.constraints, ensure_ascii=False, indent=2) + "\n")
    elif save_constraints:
        note(tr("There are no constraints to save in {file}.", file=save_constraints))
    if result.error:
        raise CotejarError(result.error)


def _read(source: str, most: int) -> bytes:
    """A byte more than `most`, if there is one."""
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise InputError(tr("Can't read {name}: {cause}.", name=source, cause=error.strerror)) from None


def _show_call(entry: "TraceEntry") -> None:
    phase = _PHASES[entry.phase].format(number=entry.step)
    told = tr("{phase}, from the ledger.") if entry.from_ledger else tr("{phase} in {seconds:.1f} s.")
    note(told.format(phase=phase, seconds=entry.seconds))


def _show_plan(result: "PlanResult") -> None:
    from cotejar.planner.report import blocks_of

    before = None
    for block in blocks_of(result):
        # A table ends in a blank line.
        if block.kind in ("heading", "table", "drawing") and before != "table":
            say("")
        before = block.kind
        if block.kind == "table":
            print_table(block.lines, block.rows)
        elif block.kind == "heading":
            heading = one_line(block.lines[0])
            say(f"{heading}\n{'─' * min(len(heading), 80)}")
        else:
            say(joined("\n", ({"list": "- ", "prose": "│ "}.get(block.kind, "") + line for line in block.lines)))
    replies = trn(
        "{n:,} reply for the flow, and {others} for the constraints.",
        "{n:,} replies for the flow, and {others} for the constraints.",
        result.flow.calls,
        others=result.extraction.calls,
    )
    note("\n" + replies + " " + describe.model(result))


def json_check(source: JsonFile) -> None:
    verdict = cotejar.check_json(_read_json(source))
    report(asdict(verdict))
    told = describe.code(verdict.status)
    if verdict.status != "complete":
        told += " " + tr("at line {line}, column {column} (position {position})").format(**asdict(verdict))
    say(joined(": ", filter(None, [told, verdict.reason])))


def json_close(source: JsonFile) -> None:
    closed = cotejar.close_json(_read_json(source))
    _show_json(closed, "closed" if closed.partial else "none")
    if not closed.text:
        raise CotejarError(tr("The text holds no whole value."))


def json_continue(source: JsonFile, own: ContinueOptions, options: RunOptions) -> None:
    result = cotejar.continue_json(_read_json(source), **own, **options)
    _show_json(result, result.method)
    report({"error": None} | {name: getattr(result, name) for name in ("model", "fallback", "recorded", "proven")})
    if not result.proven and not invocation.as_json:
        note(_NOT_PROVEN)
    if result.model and not invocation.as_json:
        note(describe.model(result))
    if result.error:
        raise CotejarError(result.error)


def _read_json(source: str) -> str:
    from cotejar.jsoncut.scanner import MAX_CHARACTERS
    from cotejar.jsoncut.unwrap import locate

    if len(data := _read(source, MAX_CHARACTERS)) > MAX_CHARACTERS:
        fault = tr("This JSON passes a limit: it is larger than {most:,} bytes.", most=MAX_CHARACTERS)
        raise cotejar.JsonLimitExceeded(fault)
    try:
        # JSON is Unicode, and the cut may fall inside a character: an incremental decoder leaves that one out.
        text = codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeDecodeError as error:
        fault = tr("{name} is not UTF-8 at byte {at}. Save it as UTF-8.", name=source, at=error.start)
        raise InputError(fault) from None
    # `echo` and editors end a text with a line break, which would spoil a cut string and make a cut number whole.
    bare = text.rstrip("\r\n")
    return bare if bare == text or re.match(r"[\w.+-]", bare[-1:]) or locate(bare).scan.in_string else text


def _show_json(result: "Closed | JsonResult", method: str) -> None:
    from cotejar.jsoncut.closing import format_path

    dropped, containers = result.dropped, result.open
    report({"value": result.value, "text": result.text, "method": method, "partial": result.partial})
    report({"dropped": dropped and asdict(dropped), "open": [asdict(container) for container in containers]})
    if invocation.as_json:
        try:
            json.dumps(result.value, allow_nan=False)
        except ValueError:
            report({"value": None})
            fault = tr("A number is too large for `value` to hold; `text` has it as it was written.")
            raise InputError(fault) from None
        return
    # A program gets the very bytes; a terminal, nothing that it would obey.
    if result.text and sys.stdout.isatty():
        say(result.text.rstrip("\r\n"))
    elif result.text:
        sys.stdout.buffer.write(result.text.encode() + b"\n" * (not result.text.endswith("\n")))
    partial = [tr("The result is partial: there may have been more.")] * result.partial
    note(joined(" ", [tr("Method: {method}.", method=describe.code(method)), *partial]))
    if dropped:
        path, text = one_line(format_path(dropped.path), 80), one_line(dropped.text, 80)
        note(tr("Dropped at {path}: {text}", path=path, text=text))
    if containers:
        closed = joined(", ", (describe.code(each.kind) + f" {format_path(each.path)}" for each in containers))
        note(one_line(tr("Closed: {containers}", containers=closed), 240))
