"""From a run's attempts to its result."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cotejar.agent.executing import Executor
from cotejar.agent.loop import Progress
from cotejar.agent.profile.told import shortened
from cotejar.agent.results import Attempt, CodeResult
from cotejar.agent.task import Task
from cotejar.core.errors import DeadlinePassed
from cotejar.core.phrases import Phrase

_REPORTED = ("attempt", "code", "output", "error")


def conclude(
    task: Task, progress: Progress, files: tuple[Path, ...], stopped_by: Exception | None, executor: Executor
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
        response = "\n\n".join(
            filter(None, [last.output.strip("\n"), f"Files: {', '.join(map(str, files))}" * bool(files)])
        )
        warnings += [*chosen.doubts, agreed.detail if agreed else None]
    elif agreed:
        response = agreed.detail
    else:
        if isinstance(stopped_by, DeadlinePassed) if stopped_by else last.limit == "time":
            status = "timeout"
        stopped = Phrase("The task was stopped. ", "La tarea se detuvo. ")
        response = stopped + str(stopped_by) if stopped_by else _failure(attempts)
    return CodeResult(
        status=status,
        verified=bool(chosen and (task.checks.others or (agreed and agreed.passed))),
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


def report_of(result: CodeResult, progress: Progress) -> dict[str, object]:
    """The files are in the ledger already, so their hashes stand for them."""
    made = progress.chosen.output.files if progress.chosen and result.status == "success" else {}
    attempts = [{name: getattr(one, name) for name in _REPORTED} for one in result.iteration_history]
    files = {name: hashlib.sha256(content).hexdigest() for name, content in made.items()}
    return {
        "status": result.status,
        "verified": result.verified,
        "response": result.response,
        "attempts": attempts,
        "files": files,
        "warnings": result.warnings,
    }


def _failure(attempts: Sequence[Attempt]) -> str:
    first, *rest = (attempts[-1].error or "").splitlines()
    named = [line for line in rest if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    cause = " ".join(shortened(line, 300) for line in [first, *(named or rest)[-1:]])
    count, s = len(attempts), "s" * (len(attempts) > 1)
    return Phrase(f"No answer after {count} attempt{s}. {cause}", f"Sin respuesta tras {count} intento{s}.")
