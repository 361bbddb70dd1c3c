"""The call that every job makes for JSON: a reply that was cut is continued, and never merely closed."""

from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from cotejar.errors import PromptTooLong
from cotejar.jsoncut.scanner import scan
from cotejar.jsoncut.unwrap import Found, Standing, after_reasoning, locate
from cotejar.ledger.crashes import marked
from cotejar.messages import tr
from cotejar.model import Answer, JsonSchema, Message, Model, Reply, Request, Stop, Usage

NOT_CUT: dict[Stop, str] = {
    Stop.REFUSAL: tr("the model refused"),
    Stop.FILTER: tr("the provider's filter stopped the reply"),
    Stop.REASONING: tr("the model spent its output tokens before answering; raise --max-output-tokens").on_page(
        tr("the model spent its output tokens before answering")
    ),
}


async def ask_json(model: Model, request: Request, *, step: str, most_tokens: int | None = None) -> Answer:
    """`model.ask`, continued where it was cut. `reply.stop` is END only if no cut is left, and LENGTH if one is.

    A reply is given up once it has about `most_tokens`.
    """
    max_rounds = None
    if most_tokens:
        request = replace(request, max_output_tokens=min(request.max_output_tokens, most_tokens))
        max_rounds = (most_tokens - 1) // request.max_output_tokens
    first = await model.ask(request, step=step)
    if first.reply.stop is Stop.END and scan(request.prefill + first.reply.text).is_whole:
        return first  # bare and whole, as nearly every reply is
    if not request.prefill:
        first = replace(first, reply=_without_reasoning(first.reply))
    text = request.prefill + written(first.reply)
    found = marked(locate)(text)
    if max_rounds == 0 or not is_cut(text, found, first.reply.stop):
        return replace(first, reply=replace(first.reply, stop=final_stop(found, first.reply.stop)))

    from cotejar.jsoncut.joins import Finisher  # few replies need it

    finisher, finished = Finisher(found.scan, step), False
    # Only this request is too long; an outage or a spent budget is the caller's to handle.
    with suppress(PromptTooLong):
        finished = await finisher.finish(model, request, first.reply.stop, max_rounds) is None
    answers = [first, *finisher.answers]
    # Where nothing shows that a limit cut it, it goes back as the faulty reply it is, to be repaired.
    reply = replace(first.reply, usage=sum((answer.reply.usage for answer in answers), Usage()))
    if finished or reply.stop is Stop.LENGTH:
        joined, last_stop = (text[: found.start] + finisher.json.text)[len(request.prefill) :], answers[-1].reply.stop
        stop = Stop.END if finished else last_stop if last_stop in (Stop.REFUSAL, Stop.FILTER) else Stop.LENGTH
        logprobs = tuple(piece for answer in answers for piece in answer.reply.logprobs)
        is_spelt = "".join(piece for piece, _ in logprobs).strip() == joined.strip()
        reply = Reply(joined, stop, reply.usage, logprobs if is_spelt else ())
    return replace(first, reply=reply, from_ledger=all(answer.from_ledger for answer in answers))


def object_schema(**fields: JsonSchema) -> JsonSchema:
    """For a reply that has these fields and no other."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def is_cut(text: str, found: Found, stop: Stop) -> bool:
    """Whether a reply stops in the middle of its JSON for a reason that lets it be continued."""
    if found.scan.is_whole:
        return found.end == len(text) and stops_in_number(text, stop)
    # Some gateways report a cut reply as finished, with no token count to give it away.
    mislabelled = stop is Stop.END and found.end == len(text) and found.scan.text.lstrip().startswith(("{", "["))
    return found.scan.is_cut and (stop is Stop.LENGTH or mislabelled)


def sent_back(request: Request, reply: Reply, feedback: str) -> Request:
    """The request that follows a faulty reply."""
    said = (request.prefill + reply.text).strip() or "(no reply)"  # some providers refuse an empty turn
    return replace(request, messages=(*request.messages, Message("assistant", said), Message("user", feedback)))


def final_stop(found: Found, stop: Stop) -> Stop:
    """A limit that fell after the JSON cut nothing. But JSON in mid-sentence may be a draft of an answer to come."""
    is_answer = found.scan.is_whole and (found.standing is Standing.BLOCK or found.start == 0)
    return Stop.END if stop is Stop.LENGTH and is_answer else stop


def written(reply: Reply) -> str:
    """A limit can fall inside a character, which then arrives as U+FFFD: that is not the model's text."""
    return reply.text.rstrip("\ufffd") if reply.stop is Stop.LENGTH else reply.text


def stops_in_number(text: str, stop: Stop) -> bool:
    """A bare number is whole JSON at any length, so only the stop reason tells that it was cut."""
    return stop is Stop.LENGTH and text[-1:].isdigit()


def _without_reasoning(reply: Reply) -> Reply:
    if not (start := after_reasoning(reply.text)):
        return reply
    ends = accumulate(len(piece) for piece, _ in reply.logprobs)
    kept = ((piece[start - end :], p) for (piece, p), end in zip(reply.logprobs, ends, strict=True) if end > start)
    text = reply.text[start:]
    stop = Stop.REASONING if reply.stop is Stop.LENGTH and not text.strip() else reply.stop
    return replace(reply, text=text, stop=stop, logprobs=tuple(kept))
