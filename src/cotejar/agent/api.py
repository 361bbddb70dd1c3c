"""`cotejar.code`: describe a task, get a program that ran, and its result."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from cotejar.agent.checks import Check
from cotejar.agent.conclusion import conclude, report_of
from cotejar.agent.executing import Executor
from cotejar.agent.inputs import checked_paths, copied
from cotejar.agent.loop import Loop, Observers, Progress
from cotejar.agent.results import Attempt, CodeResult
from cotejar.agent.saving import check_folder, save_files
from cotejar.agent.task import (
    LanguageChoice,
    Task,
    checked_agreement,
    checked_instructions,
    checked_iterations,
    initial_program,
    load_checks,
    usable_languages,
)
from cotejar.core.errors import BudgetExceeded, ModelError, SandboxError, StorageError
from cotejar.engine.options import RunOptions, run_options_in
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
    agree: int | None
    mask: bool
    output_dir: FilePath
    on_attempt: Callable[[Attempt], None] | None


def code(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """Have a model write a program, run it in a sandbox, and mend it until it works or the attempts are used up."""
    return run_sync(acode(instructions, **options))


async def acode(instructions: str, **options: Unpack[CodeOptions]) -> CodeResult:
    """`code` for async code."""
    on_attempt = options.get("on_attempt")
    return await solve(instructions, options, Observers(when_over=on_attempt) if on_attempt else Observers())


async def solve(instructions: str, options: CodeOptions, observers: Observers) -> CodeResult:
    run_options = run_options_in(options, CodeOptions)
    instructions, iterations = checked_instructions(instructions), checked_iterations(options.get("max_iterations", 5))
    agree = checked_agreement(options.get("agree"))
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
        agree,
    )
    progress, files, stopped_by = Progress(), tuple[Path, ...](), None
    with copied(paths, data.encode("utf-8", "replace") if isinstance(data, str) else data) as inputs:
        async with open_run("code", run_options) as run:
            executor = Executor(run, ready, limits, inputs)
            try:
                await run.model.on_reachable(lambda model: Loop(task, executor, model, progress, observers).work())
                files = save_files(chosen.output.files, folder) if (chosen := progress.chosen) else ()
            except (ModelError, BudgetExceeded, SandboxError, StorageError) as error:
                stopped_by = error
                with suppress(StorageError):
                    run.note_outcome(f"attempt {len(progress.attempts) + 1}", "pending")
            result = conclude(task, progress, files, stopped_by, executor)
            run.keep_report(report_of(result, progress))
            return result
