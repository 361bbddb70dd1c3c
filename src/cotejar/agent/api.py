"""`cotejar.code`: describe a task, get a program that ran, and its result."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal, Unpack

from cotejar.agent.agreement import CHARTS, Candidate
from cotejar.agent.checks import Check
from cotejar.agent.execution import Executor, checked_paths, copied
from cotejar.agent.loop import CodeProgress, Loop, Observers
from cotejar.agent.results import Attempt, CodeResult
from cotejar.agent.task import (
    CodeTask,
    check_counts,
    checked_instructions,
    initial_program,
    load_checks,
    usable_languages,
)
from cotejar.errors import BudgetExceeded, DeadlinePassed, InputError, ModelError, SandboxError, StorageError
from cotejar.messages import joined, tr, trn
from cotejar.options import AgentOptions, FilePath, RunOptions, run_options_in
from cotejar.run import open_run
from cotejar.sandbox.base import SandboxLimits
from cotejar.sandbox.registry import SandboxName, open_sandbox
from cotejar.schema.loading import SchemaSource
from cotejar.schema.schema import Schema
from cotejar.util.files import replacing
from cotejar.util.loops import run_sync
from cotejar.util.values import shortened

_REPORTED = ("attempt", "code", "output", "error")
_LONGEST_RESPONSE = 20_000


class CodeOptions(AgentOptions, RunOptions, total=False):
    """The options of a code task beside those of any run; docs/code.md has their defaults."""

    files: Sequence[FilePath]
    data: str | bytes | None
    initial_code: FilePath | None
    sandbox: SandboxName
    limits: SandboxLimits
    checks: Check | Sequence[Check]
    output_schema: "SchemaSource | None"
    on_attempt: Callable[[Attempt], None] | None


def code(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """Have a model write a program, run it in a sandbox, and mend it until it works or the attempts are used up."""
    return run_sync(acode(instructions, **options))


async def acode(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """`code` for async code."""
    on_attempt = options.get("on_attempt")
    return await solve(instructions, options, Observers(when_over=on_attempt) if on_attempt else Observers())


class CodeAgent:
    """`code` as another agent's tool. Whoever calls it gives a task and data, but no path, limit or model."""

    def __init__(
        self, *, name: str = "run_code", description: str | None = None, **options: Unpack[CodeOptions]
    ) -> None:
        run_options_in(options, CodeOptions)
        self._options = options
        files = ", ".join(checked_paths(options.get("files", ())))
        readable = f" It can read: {files}." if files else ""
        self.name = name
        self.description = description or (
            "Does a task by writing a program and running it in a sandbox with no network. Use it to calculate, to "
            "analyse data, and to make charts or files. Only a status of success comes with an answer, and "
            "unless it is verified that answer is only what a program printed." + readable
        )
        self.input_schema: dict[str, Any] = {
            "type": "object",
            "properties": {
                "instructions": {"type": "string", "description": "The task, in plain words."},
                "data": {"type": "string", "description": "Text for the program to read, such as CSV or JSON."},
            },
            "required": ["instructions"],
            "additionalProperties": False,
        }

    def run(self, instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
        """The whole result, for your own code. These options replace the agent's."""
        return run_sync(self.arun(instructions, **options))

    async def arun(self, instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
        return await acode(instructions, **(self._options | options))

    def __call__(self, instructions: str | Mapping[str, Any] | None = None, **arguments: Any) -> dict[str, Any]:
        """A tool call, with its arguments by name or as one mapping. The result is short, and is JSON."""
        return run_sync(self.acall(instructions, **arguments))

    async def acall(self, instructions: str | Mapping[str, Any] | None = None, **arguments: Any) -> dict[str, Any]:
        given = {**(instructions if isinstance(instructions, Mapping) else {"instructions": instructions}), **arguments}
        given = {name: value for name, value in given.items() if value is not None}
        try:
            if problems := Schema(self.input_schema).problems(given):
                raise InputError(tr("The arguments are wrong: {message}", message=problems[0].message))
            result = await self.arun(**given)
        except InputError as error:
            # The calling model can mend its call if it is told.
            return {
                "status": "failed",
                "verified": False,
                "response": str(error),
                "final_code": None,
                "files": [],
                "warnings": [],
            }
        whole = result.to_json() | {"response": shortened(result.response, _LONGEST_RESPONSE)}
        brief = {name: whole[name] for name in ("status", "verified", "response", "final_code", "files", "warnings")}
        return brief | {name: True for name in ("recorded", "fallback") if whole[name]}


async def solve(instructions: str, options: CodeOptions, observers: Observers) -> CodeResult:
    run_options = run_options_in(options, CodeOptions)
    instructions, agree = checked_instructions(instructions), options.get("agree")
    check_counts(iterations := options.get("max_iterations", 5), agree)
    language, data = options.get("language", "auto"), options.get("data")
    paths = checked_paths(options.get("files", ()))
    initial = initial_program(options.get("initial_code"), language)
    checks = load_checks(options.get("checks", ()), options.get("expect_files", ()), options.get("output_schema"))
    folder = Path(options.get("output_dir", "output"))
    _check_folder(folder)
    ready = await open_sandbox(options.get("sandbox", "auto"), options.get("sandbox_image"))
    languages, limits = usable_languages(language, checks, ready), options.get("limits", SandboxLimits())
    review, mask = options.get("review", False), options.get("mask", True)
    task = CodeTask(instructions, languages, initial, iterations, limits, checks, review, mask, agree)
    progress, files, stopped_by = CodeProgress(), tuple[Path, ...](), None
    with copied(paths, data.encode("utf-8", "replace") if isinstance(data, str) else data) as inputs:
        async with open_run("code", run_options) as run:
            executor = Executor(run, ready, limits, inputs)
            try:
                await run.model.on_reachable(lambda model: Loop(task, executor, model, progress, observers).work())
                files = _save_files(chosen.output.files, folder) if (chosen := progress.chosen) else ()
            except (ModelError, BudgetExceeded, SandboxError, StorageError) as error:
                stopped_by = error
                with suppress(StorageError):
                    run.note_outcome(f"attempt {len(progress.attempts) + 1}", "pending")
            result = _conclude(task, progress, files, stopped_by, executor)
            run.keep_report(_report_of(result, progress))
            return result


def _conclude(
    task: CodeTask, progress: CodeProgress, files: tuple[Path, ...], stopped_by: Exception | None, executor: Executor
) -> CodeResult:
    attempts, chosen = progress.attempts, None if stopped_by else progress.chosen
    answer = chosen.answer if chosen else progress.last_answer
    last = chosen.attempt if chosen else attempts[-1] if attempts else Attempt(0, None)
    final = last if last.code else next((attempt for attempt in reversed(attempts) if attempt.code), last)
    agreed = progress.agreement.check if progress.agreement and not stopped_by else None
    warnings = [executor.ready.lacking, *progress.warnings]
    status: Literal["success", "failed", "timeout"] = "failed"
    if chosen:
        status = "success"
        saved = tr("Files: {names}", names=", ".join(map(str, files))) if files else ""
        response: str = joined("\n\n", filter(None, [last.output.strip("\n"), saved]))
        warnings += [*chosen.doubts, agreed.detail if agreed else None]
    elif agreed:
        response = agreed.detail
    else:
        if isinstance(stopped_by, DeadlinePassed) if stopped_by else last.limit == "time":
            status = "timeout"
        response = tr("The task was stopped. {cause}", cause=stopped_by) if stopped_by else _failure(attempts)
    is_agreed = bool(agreed and agreed.passed)
    covered, unchecked = _coverage(chosen, files, bool(task.checks.others), is_agreed) if chosen else ((), ())
    return CodeResult(
        status=status,
        verified=bool(covered) and not unchecked,
        covered=covered,
        unchecked=unchecked,
        response=response,
        final_code=final.code,
        language=final.language,
        execution_output=last.output,
        iteration_history=tuple(attempts),
        files=files,
        checks=(*last.checks, *filter(None, [agreed])),
        warnings=tuple(filter(None, warnings)),
        error=str(stopped_by) if stopped_by else None,
        sandbox=executor.ready.sandbox.name,
        model=answer.model if answer else executor.run.model.name,
        fallback=bool(answer and answer.fallback),
        recorded=bool(answer and answer.recorded),
        usage=executor.run.usage,
        seconds=executor.run.seconds,
    )


def _coverage(
    chosen: Candidate, saved: Sequence[Path], is_checked: bool, is_agreed: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parts of the answer that were checked or compared, and those that were not."""
    parts = [(tr("what was printed"), is_checked or is_agreed)] if chosen.output.text.strip() else []
    for name, path in zip(chosen.output.files, saved, strict=True):
        is_compared = is_agreed and name not in chosen.gist.unread
        words = tr("the data of {file}") if is_compared and name.lower().endswith(CHARTS) else tr("the file {file}")
        parts.append((words.format(file=path.name), is_compared or name in chosen.checked))
    return tuple(part for part, passed in parts if passed), tuple(part for part, passed in parts if not passed)


def _report_of(result: CodeResult, progress: CodeProgress) -> dict[str, object]:
    """The files are in the ledger already, so their hashes stand for them."""
    made = progress.chosen.output.files if progress.chosen and result.status == "success" else {}
    attempts = [{name: getattr(one, name) for name in _REPORTED} for one in result.iteration_history]
    files = {name: hashlib.sha256(content).hexdigest() for name, content in made.items()}
    return {
        "status": result.status,
        "verified": result.verified,
        "covered": result.covered,
        "unchecked": result.unchecked,
        "final_code": result.final_code,
        "response": result.response,
        "attempts": attempts,
        "files": files,
        "warnings": result.warnings,
    }


def _failure(attempts: Sequence[Attempt]) -> str:
    error = attempts[-1].error or ""
    first, *rest = error.splitlines() if "\n" in error else [error]  # which keeps a message's other languages
    named = [line for line in rest if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    cause = joined(" ", (shortened(line, 300) for line in [first, *(named or rest)[-1:]]))
    return trn(
        "No answer after {n} attempt. {cause}", "No answer after {n} attempts. {cause}", len(attempts), cause=cause
    )


def _check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        message = tr("Files can't be saved in {folder}: {nearest} is not a folder that can be written.")
        raise InputError(message.format(folder=folder, nearest=nearest))


def _save_files(files: Mapping[str, bytes], folder: Path) -> tuple[Path, ...]:
    try:
        return tuple(_save(folder, name, content) for name, content in files.items())
    except OSError as error:
        message = tr(
            "The files can't be saved in {folder}: {cause}. They are in the ledger, so the same "
            "command with another --output-dir gives them at no cost."
        )
        raise StorageError(message.format(folder=folder, cause=error.strerror)) from None


def _save(folder: Path, name: str, content: bytes) -> Path:
    wanted = folder / name
    if not wanted.parent.resolve().is_relative_to(folder.resolve()):  # through a link that the folder holds
        wanted = folder / name.replace("/", "_")
    wanted.parent.mkdir(parents=True, exist_ok=True)
    paths = (wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted for number in count(1))
    path = next(path for path in paths if not os.path.lexists(path) or _holds(path, content))
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def _holds(path: Path, content: bytes) -> bool:
    is_alike = path.is_file() and not path.is_symlink() and path.stat().st_size == len(content)
    return is_alike and path.read_bytes() == content
