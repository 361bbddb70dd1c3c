"""`cotejar.code`: describe a task, get a program that ran, and its result."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Unpack, cast

from cotejar.agent.checks import Check
from cotejar.agent.executing import Executor
from cotejar.agent.inputs import checked_paths, copied
from cotejar.agent.loop import Loop, Observers, Progress
from cotejar.agent.profile.told import shortened
from cotejar.agent.results import Attempt, CodeResult
from cotejar.agent.saving import check_folder, save_files
from cotejar.agent.task import (
    LanguageChoice,
    Task,
    checked_instructions,
    checked_iterations,
    initial_program,
    load_checks,
    usable_languages,
)
from cotejar.core.errors import BudgetExceeded, DeadlinePassed, ModelError, SandboxError, StorageError
from cotejar.engine.options import RunOptions, Settings
from cotejar.engine.run import open_run
from cotejar.engine.sync import run_sync
from cotejar.sandbox.contract import SandboxLimits
from cotejar.sandbox.opening import SandboxName, open_sandbox
from cotejar.schemas.loading import SchemaSource

FilePath = str | os.PathLike[str]


class CodeOptions(RunOptions, total=False):
    """The options of a code task beside those of any run; docs/code.md has their defaults."""

    files: Sequence[FilePath]
    data: str | bytes | None
    language: LanguageChoice
    initial_code: FilePath | None
    max_iterations: int
    sandbox: SandboxName
    sandbox_image: str | None
    limits: SandboxLimits
    checks: Check | Sequence[Check]
    output_schema: "SchemaSource | None"
    expect_files: Sequence[str]
    review: bool
    mask: bool
    output_dir: FilePath
    on_attempt: Callable[[Attempt], None] | None


def code(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """Have a model write a program, run it in a sandbox, and mend it until it works or the attempts are used up."""
    return run_sync(acode(instructions, **options))


async def acode(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """`code` for async code."""
    return await solve(instructions, options)


async def solve(
    instructions: str, options: CodeOptions, on_program: Callable[[Attempt], None] | None = None
) -> CodeResult:
    """`on_program` is told of each program before it runs."""
    run_options = run_options_in(options)
    instructions, iterations = checked_instructions(instructions), checked_iterations(options.get("max_iterations", 5))
    language, data = options.get("language", "auto"), options.get("data")
    paths = checked_paths(options.get("files", ()))
    initial = initial_program(options.get("initial_code"), language)
    checks = load_checks(options.get("checks", ()), options.get("expect_files", ()), options.get("output_schema"))
    folder = Path(options.get("output_dir", "output"))
    check_folder(folder)
    ready = await open_sandbox(options.get("sandbox", "auto"), options.get("sandbox_image"))
    languages, limits = usable_languages(language, checks, ready), options.get("limits", SandboxLimits())
    task = Task(
        instructions,
        languages,
        initial,
        iterations,
        limits,
        checks,
        options.get("review", False),
        options.get("mask", True),
    )
    observers = Observers(on_program or _ignore, options.get("on_attempt") or _ignore)
    progress, files, stopped_by = Progress(), tuple[Path, ...](), None
    with copied(paths, data.encode("utf-8", "replace") if isinstance(data, str) else data) as inputs:
        async with open_run("code", run_options) as run:
            executor = Executor(run, ready, limits, inputs)
            try:
                await run.on_reachable(lambda model: Loop(task, executor, model, progress, observers).work())
                files = save_files(progress.output.files, folder) if progress.output else ()
            except (ModelError, BudgetExceeded, SandboxError, StorageError) as error:
                stopped_by = error
                with suppress(StorageError):
                    run.note_outcome(f"attempt {len(progress.attempts) + 1}", "pending")
            return _result(progress, files, stopped_by, executor)


def run_options_in(options: CodeOptions) -> RunOptions:
    """Checked, along with the names of all the others."""
    own = CodeOptions.__annotations__.keys() - RunOptions.__annotations__.keys()
    rest = cast(RunOptions, {name: value for name, value in options.items() if name not in own})
    Settings.of(rest)
    return rest


def _ignore(attempt: Attempt) -> None:
    pass


def _result(
    progress: Progress, files: tuple[Path, ...], stopped_by: Exception | None, executor: Executor
) -> CodeResult:
    attempts, answer = progress.attempts, progress.last_answer
    last = attempts[-1] if attempts else Attempt(0, None)
    final = next((attempt for attempt in reversed(attempts) if attempt.code), last)
    status: Literal["success", "failed", "timeout"]
    if progress.output and not stopped_by:
        status = "success"
        response = "\n\n".join(
            filter(None, [last.output.strip("\n"), f"Files: {', '.join(map(str, files))}" * bool(files)])
        )
    else:
        is_late = isinstance(stopped_by, DeadlinePassed) if stopped_by else last.limit == "time"
        status = "timeout" if is_late else "failed"
        response = f"The task was stopped. {stopped_by}" if stopped_by else _failure(attempts)
    return CodeResult(
        status=status,
        response=response,
        final_code=final.code,
        language=final.language,
        execution_output=last.output,
        iteration_history=tuple(attempts),
        files=files,
        checks=last.checks,
        warnings=tuple(filter(None, [executor.ready.lacking, *progress.warnings])),
        error=str(stopped_by) if stopped_by else None,
        sandbox=executor.ready.sandbox.name,
        model=answer.model if answer else executor.run.model.name,
        fallback=bool(answer and answer.fallback),
        recorded=bool(answer and answer.recorded),
        usage=executor.run.usage,
        seconds=executor.run.seconds,
    )


def _failure(attempts: Sequence[Attempt]) -> str:
    first, *rest = (attempts[-1].error or "").splitlines()
    named = [line for line in rest if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    cause = " ".join(shortened(line, 300) for line in [first, *(named or rest)[-1:]])
    return f"No answer after {len(attempts)} attempt{'s' * (len(attempts) > 1)}. {cause}"
