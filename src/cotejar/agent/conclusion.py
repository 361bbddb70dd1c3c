"""From a run's attempts to its result."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cotejar.agent.executing import Executor
from cotejar.agent.loop import Progress
from cotejar.agent.profile.told import shortened
from cotejar.agent.results import Attempt, CodeResult, ProgramOutput
from cotejar.core.errors import DeadlinePassed

_REPORTED = ("attempt", "code", "output", "error")


def conclude(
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


def report_of(result: CodeResult, output: ProgramOutput | None) -> dict[str, object]:
    """The files are in the ledger already, so their hashes stand for them."""
    made = output.files if output and result.status == "success" else {}
    attempts = [{name: getattr(one, name) for name in _REPORTED} for one in result.iteration_history]
    files = {name: hashlib.sha256(content).hexdigest() for name, content in made.items()}
    return {"status": result.status, "attempts": attempts, "files": files, "warnings": result.warnings}


def _failure(attempts: Sequence[Attempt]) -> str:
    first, *rest = (attempts[-1].error or "").splitlines()
    named = [line for line in rest if re.match(r"[\w.]*(?:Error|Exception)\b", line)]
    cause = " ".join(shortened(line, 300) for line in [first, *(named or rest)[-1:]])
    return f"No answer after {len(attempts)} attempt{'s' * (len(attempts) > 1)}. {cause}"
