"""Write, run, check, mend; and again from another prompt, until enough programs agree."""

import ast
import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cotejar.agent import examples
from cotejar.agent.agreement import Candidate, Gist, Vote, contents_of, gist_of
from cotejar.agent.cells import misspelt
from cotejar.agent.execution import Executor, fault_of, left_behind
from cotejar.agent.profile import FileProfile, profile_files
from cotejar.agent.prompt import (
    describe_task,
    embedded_request,
    excerpt,
    feedback_on,
    opening_messages,
    review_request,
)
from cotejar.agent.replies import TAGS, SourceCode, parsed, program_in
from cotejar.agent.results import Attempt, CheckResult, ProgramOutput
from cotejar.agent.task import MAX_AGREE, MAX_ITERATIONS, CodeTask
from cotejar.errors import BudgetExceeded
from cotejar.jsoncut.continuation import NOT_CUT, Assessed, ask_json, refine
from cotejar.jsoncut.unwrap import json_in
from cotejar.messages import joined, tr
from cotejar.model import Answer, Model, Request, Stop
from cotejar.text.masking import Masker

_FEEDBACK_CHARACTERS, _EMBEDDED_FEEDBACK_CHARACTERS = 4000, 500
_FINDS_FILES = re.compile(r"listdir|scandir|iterdir|glob|walk|readdir|stdin|\binput\(|readFileSync\(0")


@dataclass(frozen=True, slots=True)
class Observers:
    before_asking: Callable[[int, int], None] = lambda _attempt, _answers_so_far: None
    before_running: Callable[[Attempt], None] = lambda _: None
    when_over: Callable[[Attempt], None] = lambda _: None


@dataclass(slots=True)
class CodeProgress:
    """What stands however the run ends."""

    attempts: list[Attempt] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    last_answer: Answer | None = None
    candidates: list[Candidate] = field(default_factory=list)
    agreement: Vote | None = None

    @property
    def chosen(self) -> Candidate | None:
        return self.agreement.chosen if self.agreement else None


class Loop:
    """One model's attempts at a task."""

    def __init__(
        self, task: CodeTask, executor: Executor, model: Model, progress: CodeProgress, observers: Observers
    ) -> None:
        self._task = task
        self._executor = executor
        self._model = model
        self._progress = progress
        self._observers = observers
        self._embedded = model.traits.embedded
        self._masker = Masker() if task.mask and not self._embedded else None
        self._mask = self._masker.mask if self._masker else str
        self._described = ""
        self._profiles: list[FileProfile] = []
        self._examples = examples.examples_in(task.instructions)
        self._failed: dict[tuple[str, str], Attempt] = {}
        # A caller's own check is worth more than a second opinion.
        usual = 2 if self._embedded and not task.checks.others else 1
        self._agreement = Vote(task.agree or usual, bool(task.agree), not self._embedded, progress.candidates)

    @property
    def _writer(self) -> int:
        """Each writer starts from a prompt of its own, sees nothing of the others, and ends with one candidate."""
        return len(self._progress.candidates)

    async def work(self) -> None:
        progress, agreement = self._progress, self._agreement
        progress.agreement = agreement
        await self._describe()
        try:
            while True:
                writer, self._first = self._writer, self._opening()
                await refine(self._first, self._ask, self._check, retries=self._attempts_left() - 1)
                left = self._attempts_left()
                if self._writer == writer or agreement.is_reached or left <= 0 or not agreement.can_be_reached(left):
                    return
        except BudgetExceeded:
            if not agreement.chosen:
                raise

    def _attempts_left(self) -> int:
        return self._task.most_attempts - len(self._progress.attempts)

    async def _describe(self) -> None:
        task, inputs = self._task, self._executor.inputs
        profiles = await asyncio.to_thread(profile_files, inputs.files, self._mask)
        self._progress.warnings[:] = [warning for profile in profiles for warning in profile.warnings]
        profiles = [each.masked(self._mask) for each in profiles]
        if "pandas" not in self._executor.ready.versions:
            profiles = [replace(each, loading=()) if each.kind == "table" else each for each in profiles]
        loading = "python" in task.languages and not (self._embedded and not task.initial)
        self._profiles = profiles
        self._described = describe_task(task, profiles, inputs.piped, self._mask, loading=loading, cells=self._embedded)

    def _opening(self) -> Request:
        task, writer, cap = self._task, self._writer, self._model.max_output_tokens
        if self._embedded:
            request = embedded_request(task, self._described, self._profiles, cap, writer)
            # Past its two manners it has to differ by chance, and from every sample of an earlier writer.
            return replace(request, sample=writer // 2 * (MAX_ITERATIONS + MAX_AGREE))
        return Request(
            opening_messages(task, self._described, self._executor.ready.versions, writer), cap, sample=writer
        )

    async def _ask(self, request: Request) -> Answer:
        attempts, candidates = self._progress.attempts, self._progress.candidates
        self._observers.before_asking(len(attempts) + 1, self._writer)
        own = attempts[candidates[-1].attempt.attempt if candidates else 0 :]
        if self._embedded and own:
            # Shown its own program, a small model mostly copies it. So it gets one try at mending, then starts afresh.
            # A wrong result for a worked example tells it too little even for that.
            is_lost = any(one.name == examples.CHECK and not one.passed for one in own[0].checks)
            mends = len(own) == 1 and own[0].executed and not is_lost
            request = replace(request if mends else self._first, sample=self._first.sample + len(own))
        answer = await self._model.ask(request, step="program")
        self._progress.last_answer = answer
        return answer

    async def _check(self, answer: Answer) -> Assessed[None]:
        attempt = await self._attempt(len(self._progress.attempts) + 1, answer)
        self._progress.attempts.append(attempt)
        self._executor.run.note_outcome(
            f"attempt {attempt.attempt}", "failed" if attempt.error else "success", attempt.limit
        )
        self._observers.when_over(attempt)
        if attempt.error is None or answer.reply.stop in NOT_CUT:
            return Assessed(None)
        most = _EMBEDDED_FEEDBACK_CHARACTERS if self._embedded else _FEEDBACK_CHARACTERS
        return Assessed(None, feedback_on(attempt, self._mask, most))

    async def _attempt(self, number: int, answer: Answer) -> Attempt:
        if answer.reply.stop in NOT_CUT:
            return Attempt(number, None, error=tr("There is no program: {cause}.", cause=NOT_CUT[answer.reply.stop]))
        written = program_in(self._first.prefill + answer.reply.text, cut=answer.reply.stop is Stop.LENGTH)
        if isinstance(written, str):
            return Attempt(number, None, error=written)
        program = replace(written, code=self._masker.restore(written.code)) if self._masker else written
        attempt = Attempt(number, program.code, program.language)
        if program.language not in self._task.languages:
            error = tr("The program must be in {language}, so it was not run.", language=TAGS[self._task.languages[0]])
            return replace(attempt, error=error)
        essence = _essence(program)
        if earlier := self._failed.get(essence):
            error = tr("This is the program of attempt {n}, so it was not run again.", n=earlier.attempt)
            error += " " + (earlier.error or "")
            return replace(earlier, attempt=number, code=program.code, error=error, executed=False, seconds=0.0)
        self._observers.before_running(attempt)
        attempt = await self._run(attempt, program, written.code, answer)
        if attempt.error:
            self._failed[essence] = attempt
        return attempt

    async def _run(self, attempt: Attempt, program: SourceCode, as_written: str, answer: Answer) -> Attempt:
        execution, from_ledger = await self._executor.execute(program.code, program.language, writer=self._writer)
        fault = fault_of(execution, program.code, self._task.instructions, self._task.limits)
        slip = misspelt(program.code, self._profiles, loosely=self._embedded) if program.language == "python" else None
        output = ProgramOutput(execution.stdout, dict(execution.files))
        read: set[str] = set()
        checks = () if slip or fault else await self._run_checks(output, program, as_written, read)
        errors = [slip or (fault and fault + f"\n{execution.stderr}".rstrip())]
        failed = tr("The check {name!r} failed: {detail}")
        errors += [failed.format(name=one.name, detail=one.detail) for one in checks if not one.passed]
        error = joined("\n", filter(None, errors))
        attempt = replace(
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
        if not error:
            gist = Gist([], [])
            if self._agreement.needed > 1:
                contents = await contents_of(output, program, self._executor, self._writer)
                gist = gist_of(output, program.code, self._task.instructions, contents)
            doubts = self._doubts(program.code, execution.left_out)
            prompt = replace(self._first, sample=0)
            self._progress.candidates.append(Candidate(attempt, output, answer, gist, doubts, frozenset(read), prompt))
        return attempt

    async def _run_checks(
        self, output: ProgramOutput, program: SourceCode, as_written: str, read: set[str]
    ) -> tuple[CheckResult, ...]:
        checks = [check async for check in self._task.checks.run(output, self._executor, read)]
        lacking = examples.lacking(self._examples, self._task.instructions, program) if self._embedded else []
        if (failures := lacking or await examples.failures(self._examples, program, self._executor)) is not None:
            checks.append(CheckResult.of(examples.CHECK, joined("\n", failures) or None))
        if self._task.review and all(check.passed for check in checks):
            problem = await self._review(output, as_written)
            checks.append(CheckResult.of("review", self._masker.restore(problem) if self._masker else problem))
        return tuple(checks)

    async def _review(self, output: ProgramOutput, code: str) -> str | None:
        """What the model itself finds wrong, if anything. No clear yes is a no."""
        shown = (excerpt(text, self._mask, _FEEDBACK_CHARACTERS) for text in (output.text, ", ".join(output.files)))
        request = review_request(self._model.max_output_tokens, self._described, code, *shown)
        reply = (await ask_json(self._model, request, step="review")).reply
        with suppress(ValueError):
            match json.loads(json_in(reply.text) or "") if reply.stop is Stop.END else None:
                case {"ok": True}:
                    return None
                case {"ok": False, **rest}:
                    return str(rest.get("problem") or tr("The review found the result wrong."))
        return tr("The review gave no verdict.")

    def _doubts(self, code: str, left_out: tuple[str, ...]) -> list[str]:
        names = self._executor.inputs.files
        doubts: list[str] = []
        if self._embedded and not self._task.checks.others:
            doubts.append(
                tr("The embedded model's programs can be wrong, even two that agree. Read this one, or add a check.")
            )
        if names and not any(name in code for name in names) and not _FINDS_FILES.search(code):
            doubts.append(tr("The program names none of the input files, so its answer may not come from them."))
        if left_out:
            doubts.append(left_behind(left_out[:5]))
        return doubts


def _essence(program: SourceCode) -> tuple[str, str]:
    """What stays the same when only comments or spacing change."""
    tree = parsed(program.code) if program.language == "python" else None
    try:
        return program.language, ast.dump(tree) if tree else program.code.strip()
    except (RecursionError, ValueError):
        return program.language, program.code
