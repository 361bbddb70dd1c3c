"""Write, run, check, mend."""

import ast
import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from cotejar.agent.checks import result
from cotejar.agent.executing import Executor
from cotejar.agent.faults import fault_of
from cotejar.agent.primer import embedded_request
from cotejar.agent.profile.files import profile_files
from cotejar.agent.prompt import describe_task, excerpt, feedback_on, opening_messages
from cotejar.agent.replies import TAGS, Written, parsed, program_in
from cotejar.agent.results import Attempt, CheckResult, ProgramOutput
from cotejar.agent.review import review
from cotejar.agent.task import Task
from cotejar.core.model import Model, Request, Stop
from cotejar.engine.finishing import NOT_CUT
from cotejar.engine.gateway import Answer
from cotejar.engine.refine import Checked, refine
from cotejar.text.masking import Masker

_FEEDBACK_CHARACTERS, _EMBEDDED_FEEDBACK_CHARACTERS = 4000, 500
_FINDS_FILES = re.compile(r"listdir|scandir|iterdir|glob|walk|readdir|stdin|\binput\(|readFileSync\(0")


@dataclass(frozen=True, slots=True)
class Observers:
    before_asking: Callable[[int], None] = lambda _: None
    before_running: Callable[[Attempt], None] = lambda _: None
    when_over: Callable[[Attempt], None] = lambda _: None


@dataclass(slots=True)
class Progress:
    """What stands however the run ends."""

    attempts: list[Attempt] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    last_answer: Answer | None = None
    output: ProgramOutput | None = None  # of the attempt that succeeded


class Loop:
    """One model's attempts at a task."""

    def __init__(self, task: Task, executor: Executor, model: Model, progress: Progress, observers: Observers) -> None:
        self._task = task
        self._executor = executor
        self._model = model
        self._progress = progress
        self._observers = observers
        self._embedded = model.traits.embedded
        self._masker = Masker() if task.mask and not self._embedded else None
        self._mask = self._masker.mask if self._masker else str
        self._described = ""
        self._tried: dict[tuple[str, str], Attempt] = {}

    async def work(self) -> None:
        task, run, inputs = self._task, self._executor.run, self._executor.inputs
        profiles = await asyncio.to_thread(profile_files, inputs.files, self._mask)
        self._progress.warnings[:] = [warning for profile in profiles for warning in profile.warnings]
        profiles = [each.masked(self._mask) for each in profiles]
        versions = self._executor.ready.versions
        if "pandas" not in versions:
            profiles = [replace(each, loading=(), amounts=()) if each.kind == "table" else each for each in profiles]
        is_begun = self._embedded and not task.initial
        self._described = describe_task(
            task, profiles, inputs.piped, self._mask, loading="python" in task.languages and not is_begun
        )
        if self._embedded:
            self._first = embedded_request(task, self._described, profiles, run.max_output_tokens)
        else:
            self._first = Request(opening_messages(task, self._described, versions), run.max_output_tokens)
        await refine(
            self._first, self._ask, self._check, retries=task.max_iterations - len(self._progress.attempts) - 1
        )

    async def _ask(self, request: Request) -> Answer:
        made = len(self._progress.attempts)
        self._observers.before_asking(made + 1)
        if self._embedded and made:
            # Shown its own program, a small model mostly copies it. So it gets one try at mending, then starts afresh.
            mends = made == 1 and self._progress.attempts[0].executed
            request = replace(request if mends else self._first, sample=made)
        answer = await self._executor.run.ask(request, step="program", model=self._model)
        self._progress.last_answer = answer
        return answer

    async def _check(self, answer: Answer) -> Checked[None]:
        attempt = await self._attempt(len(self._progress.attempts) + 1, answer)
        self._progress.attempts.append(attempt)
        self._executor.run.note_outcome(
            f"attempt {attempt.attempt}", "failed" if attempt.error else "success", attempt.limit
        )
        self._observers.when_over(attempt)
        if attempt.error is None or answer.reply.stop in NOT_CUT:
            return Checked(None)
        most = _EMBEDDED_FEEDBACK_CHARACTERS if self._embedded else _FEEDBACK_CHARACTERS
        return Checked(None, feedback_on(attempt, self._mask, most))

    async def _attempt(self, number: int, answer: Answer) -> Attempt:
        if answer.reply.stop in NOT_CUT:
            return Attempt(number, None, error=f"There is no program: {NOT_CUT[answer.reply.stop]}.")
        written = program_in(self._first.prefill + answer.reply.text, cut=answer.reply.stop is Stop.LENGTH)
        if isinstance(written, str):
            return Attempt(number, None, error=written)
        program = replace(written, code=self._masker.restore(written.code)) if self._masker else written
        attempt = Attempt(number, program.code, program.language)
        if program.language not in self._task.languages:
            return replace(attempt, error=f"The program must be in {TAGS[self._task.languages[0]]}, so it was not run.")
        essence = _essence(program)
        if earlier := self._tried.get(essence):
            error = f"This is the program of attempt {earlier.attempt}, so it was not run again. {earlier.error}"
            return replace(earlier, attempt=number, code=program.code, error=error, executed=False, seconds=0.0)
        self._observers.before_running(attempt)
        attempt = self._tried[essence] = await self._run(attempt, program, written.code)
        return attempt

    async def _run(self, attempt: Attempt, program: Written, as_written: str) -> Attempt:
        execution, from_ledger = await self._executor.execute(program.code, program.language)
        fault = fault_of(execution, program.code, self._task.instructions, self._task.limits)
        output = ProgramOutput(execution.stdout, dict(execution.files))
        checks = () if fault else await self._run_checks(output, as_written)
        if fault:
            error = f"{fault}\n{execution.stderr}".strip()
        else:
            error = "\n".join(f"The check {each.name!r} failed: {each.detail}" for each in checks if not each.passed)
        if not error:
            self._progress.output = output
            self._progress.warnings += self._doubts(program.code, execution.left_out)
        return replace(
            attempt,
            output=execution.stdout,
            error=error or None,
            stderr=execution.stderr,
            exit_code=execution.exit_code,
            limit=execution.limit,
            executed=True,
            from_ledger=from_ledger,
            seconds=round(execution.seconds, 3),
            checks=checks,
        )

    async def _run_checks(self, output: ProgramOutput, as_written: str) -> tuple[CheckResult, ...]:
        checks = [check async for check in self._task.checks.run(output, self._executor)]
        if self._task.review and all(check.passed for check in checks):
            printed, files = (
                excerpt(text, self._mask, _FEEDBACK_CHARACTERS) for text in (output.text, ", ".join(output.files))
            )
            problem = await review(self._executor.run, self._model, self._described, as_written, printed, files)
            checks.append(result("review", self._masker.restore(problem) if self._masker else problem))
        return tuple(checks)

    def _doubts(self, code: str, left_out: tuple[str, ...]) -> list[str]:
        names = self._executor.inputs.files
        doubts = []
        if self._embedded and not self._task.checks.others:
            doubts.append("The embedded model's programs often run and are wrong. Read this one, or add a check.")
        if names and not any(name in code for name in names) and not _FINDS_FILES.search(code):
            doubts.append("The program names none of the input files, so its answer may not come from them.")
        if left_out:
            doubts.append(f"Only regular files with plain names come back, not {', '.join(map(repr, left_out[:5]))}.")
        return doubts


def _essence(program: Written) -> tuple[str, str]:
    """What stays the same when only comments or spacing change."""
    tree = parsed(program.code) if program.language == "python" else None
    try:
        return program.language, ast.dump(tree) if tree else program.code.strip()
    except (RecursionError, ValueError):
        return program.language, program.code
