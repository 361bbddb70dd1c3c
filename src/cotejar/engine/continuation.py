"""The call that every job makes for JSON: a reply that was cut is continued, and never merely closed."""

from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from cotejar.core.errors import PromptTooLong
from cotejar.core.model import Answer, Model, Reply, Request, Stop, Usage
from cotejar.engine.finishing import MAX_SETBACKS, Finisher, stops_in_number, written
from cotejar.engine.gateway import Gateway
from cotejar.partial.joining import Joined
from cotejar.partial.scanning import Status
from cotejar.partial.unwrap import Found, Standing, after_reasoning, locate


async def ask_json(
    run: Gateway | Model, request: Request, *, step: str, model: Model | None = None, most_tokens: int | None = None
) -> Answer:
    """`run.ask`, continued where it was cut. `reply.stop` is END only if no cut is left, and LENGTH if one is.

    A reply is given up once it has about `most_tokens`.
    """
    model = model or (run if isinstance(run, Model) else run.model)
    max_rounds = None
    if most_tokens:
        request = replace(request, max_output_tokens=min(request.max_output_tokens, most_tokens))
        max_rounds = (most_tokens - 1) // request.max_output_tokens
    first = await model.ask(request, step=step)
    if not request.prefill:
        first = replace(first, reply=_without_reasoning(first.reply))
    text = request.prefill + written(first.reply)
    found = locate(text)
    if max_rounds == 0 or not is_cut(text, found, first.reply.stop):
        return replace(first, reply=replace(first.reply, stop=final_stop(found, first.reply.stop)))

    finisher = Finisher(model, request, Joined(text[found.start : found.end], found.scan), step=step)
    finished = False
    # Only this request is too long; an outage or a spent budget is the caller's to handle.
    with suppress(PromptTooLong):
        finished = await finisher.finish(max_rounds=max_rounds, max_setbacks=patience(first.reply.stop)) is None
    answers = [first, *finisher.answers]
    usage = sum((answer.reply.usage for answer in answers), Usage())
    last_stop = answers[-1].reply.stop
    if finished or first.reply.stop is Stop.LENGTH:
        joined = (text[: found.start] + finisher.joined.text)[len(request.prefill) :]
        stop = Stop.END if finished else last_stop if last_stop in (Stop.REFUSAL, Stop.FILTER) else Stop.LENGTH
        reply = Reply(joined, stop, usage, _joined_logprobs(answers, joined))
    else:
        # Nothing shows that a limit cut it, so it goes back as the faulty reply it is, to be repaired.
        reply = replace(first.reply, usage=usage)
    return replace(first, reply=reply, from_ledger=all(answer.from_ledger for answer in answers))


def is_cut(text: str, found: Found, stop: Stop) -> bool:
    """Whether a reply stops in the middle of its JSON for a reason that lets it be continued."""
    if found.scan.status is Status.COMPLETE:
        return found.end == len(text) and stops_in_number(text, stop)
    if found.scan.status is Status.MALFORMED:
        return False
    # Some gateways report a cut reply as finished, with no token count to give it away.
    mislabelled = stop is Stop.END and found.end == len(text) and text[found.start :].lstrip().startswith(("{", "["))
    return stop is Stop.LENGTH or mislabelled


def final_stop(found: Found, stop: Stop) -> Stop:
    """A limit that fell after the JSON cut nothing. But JSON in mid-sentence may be a draft of an answer to come."""
    is_answer = found.scan.status is Status.COMPLETE and (found.standing is Standing.BLOCK or found.start == 0)
    return Stop.END if stop is Stop.LENGTH and is_answer else stop


def patience(stop: Stop) -> int:
    """A reply that claims to be finished gets one try."""
    return MAX_SETBACKS if stop is Stop.LENGTH else 1


def _without_reasoning(reply: Reply) -> Reply:
    if not (start := after_reasoning(reply.text)):
        return reply
    ends = accumulate(len(piece) for piece, _ in reply.logprobs)
    kept = ((piece[start - end :], p) for (piece, p), end in zip(reply.logprobs, ends, strict=True) if end > start)
    text = reply.text[start:]
    stop = Stop.REASONING if reply.stop is Stop.LENGTH and not text.strip() else reply.stop
    return replace(reply, text=text, stop=stop, logprobs=tuple(kept))


def _joined_logprobs(answers: list[Answer], text: str) -> tuple[tuple[str, float], ...]:
    pieces = tuple(piece for answer in answers for piece in answer.reply.logprobs)
    return pieces if "".join(piece for piece, _ in pieces).strip() == text.strip() else ()
