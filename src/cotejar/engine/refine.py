"""Generate, check, feed back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from cotejar.core.model import Answer, Message, Request

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Checked(Generic[T]):
    """What a check made of a reply. `result` stands unless there is `feedback` and a retry is left."""

    result: T
    feedback: str | None = None


async def refine(
    request: Request,
    ask: Callable[[Request], Awaitable[Answer]],
    check: Callable[[Answer], Checked[T] | Awaitable[Checked[T]]],
    *,
    retries: int,
) -> T:
    """Ask and check, sending each faulty reply back with its feedback, at most `retries` times."""
    while True:
        answer = await ask(request)
        verdict = check(answer)
        checked = verdict if isinstance(verdict, Checked) else await verdict
        if checked.feedback is None or retries <= 0:
            return checked.result
        retries -= 1
        # Some providers refuse a turn with nothing in it.
        said = (request.prefill + answer.reply.text).strip() or "(no reply)"
        turns = (Message("assistant", said), Message("user", checked.feedback))
        request = replace(request, messages=request.messages + turns)
