"""Write, run, check, mend; and again from another prompt, until enough programs agree."""

import ast
import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cotejar.agent.agreement import Candidate, Gist, Vote, contents_of, gist_of
from cotejar.agent.checks import EXAMPLES_CHECK, misspelt
from cotejar.agent.execution import (
    TAGS,
    Attempt,
    CheckResult,
    Executor,
    ProgramOutput,
    SourceCode,
    fault_of,
    left_behind,
    parsed,
    program_in,
)
from cotejar.agent.profile import Profile
from cotejar.agent.prompt import Prompts
from cotejar.agent.task import CodeTask
from cotejar.errors import BudgetExceeded, DeadlinePassed
from cotejar.job import JobResult
from cotejar.jsoncut.continuation import NOT_CUT, ask_json, sent_back
from cotejar.jsoncut.unwrap import locate
from cotejar.messages import joined, tr, trn
from cotejar.model import Answer, Model, Stop
from cotejar.text.masking import Masker
from cotejar.util.values import shortened

_FINDS_FILES = re.compile(r"listdir|scandir|iterdir|glob|walk|readdir|stdin|\binput\(|readFileSync\(0")
_SMALL_MODEL = tr("The embedded model's programs can be wrong, even two that agree. Read this one, or add a check.")


@dataclass(frozen=True, slots=True)
class Observers:
    before_asking: Callable[[int, int, int], None] = lambda _attempt, _most_attempts, _answers_so_far: None
    before_running: Callable[[Attempt], None] = lambda _: None
    when_over: Callable[[Attempt], None] = lambda _: None


@dataclass(frozen=True, kw_only=True)
class CodeResult(JobResult):
    status: Literal["success", "failed", "timeout"]
    # All that is handed over passed a check of the caller's, or agreement. Never for merely running.
    verified: bool = False
    # Each part of the answer, in words, is in one of these: what was printed, and every file.
    covered: tuple[str, ...] = field(default=(), repr=False)
    unchecked: tuple[str, ...] = field(default=(), repr=False)
    response: str = field(repr=False)
    final_code: str | None = field(repr=False)
    language: str | None
    execution_output: str = field(repr=False)
    iteration_history: tuple[Attempt, ...]
    files: tuple[Path, ...]  # where they were saved; only a success has any
    checks: tuple[CheckResult, ...]  # those that ran on the answer, or else on the last attempt
    warnings: tuple[str, ...] = field(repr=False)
    sandbox: str


class Loop:
    """A *writer* starts from a prompt of its own, sees nothing of the others, and ends with one candidate.

    The attempts and the candidates stand however the run ends, and a fallback model goes on from them.
    """

    def __init__(self, task: CodeTask, executor: Executor, observers: Observers) -> None:
        self.attempts: list[Attempt] = []
        self._task, self._executor, self._observers = task, executor, observers
        self._candidates: list[Candidate] = []
        self._failed: dict[tuple[str, str], Attempt] = {}
        self._last_answer: Answer | None = None
        self._warnings: list[str] = []

    async def work(self, model: Model) -> dict[str, bytes]:
        """Gives the files of the answer, if there is one."""
        task, executor = self._task, self._executor
        self._model, self._embedded, self._masker = model, model.traits.embedded, Masker()
        # A caller's own check is worth more than a second opinion.
        usual = 2 if self._embedded and not task.checks else 1
        self._vote = vote = Vote(task.agree or usual, bool(task.agree), not self._embedded, self._candidates)
        mask = self._masker.mask if task.mask and not self._embedded else str
        self._profile = await asyncio.to_thread(Profile, executor.files, mask, "pandas" in executor.sandbox.versions)
        self._warnings = self._profile.warnings
        self._prompts = Prompts(task, self._profile, executor, model)
        try:
            while await self._write() and not vote.is_reached:
                if not (left := task.most_attempts - len(self.attempts)) or not vote.can_be_reached(left):
                    break
        except BudgetExceeded:
            if not vote.chosen:
                raise
        return vote.chosen.output.files if vote.chosen else {}

    async def _write(self) -> bool:
        """One writer's attempts. Whether they gave a candidate."""
        writer, most = len(self._candidates), self._task.most_attempts
        request = self._opening = opening = self._prompts.opening(writer)
        for tries, number in enumerate(range(len(self.attempts) + 1, most + 1), 1):
            self._observers.before_asking(number, most, writer)
            self._last_answer = answer = await self._model.ask(request, step="program")
            self.attempts.append(attempt := await self._attempt(number, answer))
            status = "failed" if attempt.error else "success"
            self._executor.run.note_outcome(f"attempt {number}", status, attempt.limit)
            self._observers.when_over(attempt)
            if not attempt.error or answer.reply.stop in NOT_CUT:
                return not attempt.error
            request = sent_back(request, answer.reply, self._prompts.feedback_on(attempt))
            if self._embedded:
                # Shown its own program, a small model mostly copies it. So it gets one try at mending, then starts
                # afresh. A wrong result for a worked example tells it too little even for that.
                is_lost = any(one.name == EXAMPLES_CHECK and not one.passed for one in attempt.checks)
                mends = tries == 1 and attempt.executed and not is_lost
                request = replace(request if mends else opening, sample=opening.sample + tries)
        return False

    async def _attempt(self, number: int, answer: Answer) -> Attempt:
        if answer.reply.stop in NOT_CUT:
            return Attempt(number, None, error=tr("There is no program: {cause}.", cause=NOT_CUT[answer.reply.stop]))
        written = program_in(self._opening.prefill + answer.reply.text, cut=answer.reply.stop is Stop.LENGTH)
        if isinstance(written, str):
            return Attempt(number, None, error=written)
        program = replace(written, code=self._masker.restore(written.code))
        attempt = Attempt(number, program.code, program.language)
        if program.language not in self._task.languages:
            error = tr("The program must be in {language}, so it was not run.", language=TAGS[self._task.languages[0]])
            return replace(attempt, error=error)
        if earlier := self._failed.get(essence := _essence(program)):
            error = tr("This is the program of attempt {n}, so it was not run again.", n=earlier.attempt)
            error += " " + (earlier.error or "")
            return replace(earlier, attempt=number, code=program.code, error=error, executed=False, seconds=0.0)
        self._observers.before_running(attempt)
        attempt = await self._run(attempt, program, written.code, answer)
        if attempt.error:
            self._failed[essence] = attempt
        return attempt

    async def _run(self, attempt: Attempt, program: SourceCode, masked: str, answer: Answer) -> Attempt:
        task, executor, writer = self._task, self._executor, len(self._candidates)
        execution, from_ledger = await executor.execute(program, writer=writer)
        fault = fault_of(execution, program.code, task.instructions, executor.limits)
        slip = misspelt(program.code, self._profile, loosely=self._embedded) if program.language == "python" else None
        output, read = ProgramOutput(execution.stdout, dict(execution.files)), set[str]()
        checks = () if slip or fault else await self._check(output, program, masked, read)
        errors = [slip or (fault and fault + f"\n{execution.stderr}".rstrip())]
        failed = tr("The check {name!r} failed: {detail}")
        errors += [failed.format(name=one.name, detail=one.detail) for one in checks if not one.passed]
        attempt = replace(
            attempt,
            output=execution.stdout,
            error=joined("\n", filter(None, errors)) or None,
            stderr=execution.stderr,
            exit_code=execution.exit_code,
            limit=execution.limit,
            executed=True,
            from_ledger=from_ledger,
            seconds=round(execution.seconds, 3),
            checks=checks,
        )
        if not attempt.error:
            gist = Gist([], [])
            if self._vote.needed > 1:
                contents = await contents_of(output, program, executor, writer)
                gist = gist_of(output, program.code, task.instructions, contents)
            doubts, prompt = self._doubts(program.code, execution.left_out), replace(self._opening, sample=0)
            self._candidates.append(Candidate(attempt, output, answer, gist, doubts, read, prompt))
        return attempt

    async def _check(
        self, output: ProgramOutput, program: SourceCode, masked: str, read: set[str]
    ) -> tuple[CheckResult, ...]:
        checks = [check async for check in self._task.check(output, self._executor, read)]
        failures = await self._task.examples.failures(program, self._executor, strictly=self._embedded)
        if failures is not None:
            checks.append(CheckResult.of(EXAMPLES_CHECK, joined("\n", failures) or None))
        if self._task.review and all(check.passed for check in checks):
            checks.append(CheckResult.of("review", await self._review(output, masked)))
        return tuple(checks)

    async def _review(self, output: ProgramOutput, code: str) -> str | None:
        """What the model itself finds wrong, if anything. No clear yes is a no."""
        reply = (await ask_json(self._model, self._prompts.review(code, output), step="review")).reply
        match locate(reply.text).scan.value if reply.stop is Stop.END else None:
            case {"ok": True}:
                return None
            case {"ok": False, "problem": problem} if problem:
                return str(self._masker.restore(problem))
            case {"ok": False}:
                return tr("The review found the result wrong.")
        return tr("The review gave no verdict.")

    def _doubts(self, code: str, left_out: tuple[str, ...]) -> list[str]:
        names, doubts = self._executor.files, list[str]()
        if self._embedded and not self._task.checks:
            doubts.append(_SMALL_MODEL)
        if names and not any(name in code for name in names) and not _FINDS_FILES.search(code):
            doubts.append(tr("The program names none of the input files, so its answer may not come from them."))
        if left_out:
            doubts.append(left_behind(left_out[:5]))
        return doubts

    def result(self, files: tuple[Path, ...], stopped_by: Exception | None = None) -> CodeResult:
        """`files` are where those of the answer were saved."""
        chosen, agreed = (None, None) if stopped_by else (self._vote.chosen, self._vote.check)
        run, answer = self._executor.run, chosen.answer if chosen else self._last_answer
        last = chosen.attempt if chosen else self.attempts[-1] if self.attempts else Attempt(0, None)
        final = next((one for one in (last, *reversed(self.attempts)) if one.code), last)
        warnings, parts = [self._executor.sandbox.lacking, *self._warnings], []
        if chosen:
            saved = tr("Files: {names}", names=", ".join(map(str, files))) if files else ""
            response: str = joined("\n\n", filter(None, [last.output.strip("\n"), saved]))
            warnings += [*chosen.doubts, agreed.detail if agreed else None]
            parts = chosen.parts(files, bool(self._task.checks), bool(agreed and agreed.passed))
        elif stopped_by:
            response = tr("The task was stopped. {cause}", cause=stopped_by)
        else:
            response = agreed.detail if agreed else _failure(self.attempts)
        is_late = isinstance(stopped_by, DeadlinePassed) if stopped_by else last.limit == "time" and not agreed
        return CodeResult(
            status="success" if chosen else "timeout" if is_late else "failed",
            verified=bool(parts) and all(is_covered for _, is_covered in parts),
            covered=tuple(part for part, is_covered in parts if is_covered),
            unchecked=tuple(part for part, is_covered in parts if not is_covered),
            response=response,
            final_code=final.code,
            language=final.language,
            execution_output=last.output,
            iteration_history=tuple(self.attempts),
            files=files,
            checks=(*last.checks, *filter(None, [agreed])),
            warnings=tuple(filter(None, warnings)),
            error=str(stopped_by) if stopped_by else None,
            sandbox=self._executor.sandbox.name,
            model=run.model.name,
        ).accounted(run, [answer] if answer else [])


def _failure(attempts: Sequence[Attempt]) -> str:
    error, count = attempts[-1].error or "", len(attempts)
    first, *rest = error.splitlines() if "\n" in error else [error]  # which keeps a message's other languages
    named = [line for line in rest if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    cause = joined(" ", (shortened(line, 300) for line in [first, *(named or rest)[-1:]]))
    return trn("No answer after {n} attempt. {cause}", "No answer after {n} attempts. {cause}", count, cause=cause)


def _essence(program: SourceCode) -> tuple[str, str]:
    """What stays the same when only comments or spacing change."""
    tree = parsed(program.code) if program.language == "python" else None
    try:
        return program.language, ast.dump(tree) if tree else program.code.strip()
    except (RecursionError, ValueError):
        return program.language, program.code
