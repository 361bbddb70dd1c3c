"""Words for what several commands show."""

from typing import Any

from cotejar.cli.terminal import invocation
from cotejar.lang import lexicon
from cotejar.messages import Phrase, joined, tr, trc, trn
from cotejar.model import Usage

# What the ledger and --json hold as codes, in the words of a table.
_CODES = (
    *(trc("code", "saved"), trc("code", "rejected"), trc("code", "pending"), trc("code", "unfinished")),
    *(trc("code", "stopped"), trc("code", "done"), trc("code", "failed"), trc("code", "interrupted")),
    *(trc("code", "right"), trc("code", "wrong"), trc("code", "missed")),
    *(trc("code", "feasible"), trc("code", "infeasible"), trc("code", "unchecked")),
    *(trc("code", "complete"), trc("code", "truncated"), trc("code", "malformed")),
    *(trc("code", "none"), trc("code", "closed"), trc("code", "continued")),
    *(trc("code", "object"), trc("code", "array")),
    *(trc("code", "file"), trc("code", "correction"), trc("code", "audit")),
)


def code(code: str) -> str:
    return next((word for word in _CODES if word == code), code)


def reason(code: str) -> str:
    """As the table of rejects has it."""
    return str(lexicon(invocation.language).table("outputs.reasons").get(code, code))


def figure(number: float, form: str) -> str:
    """With the decimal mark of the user's language."""
    return Phrase(f"{{number:{form}}}", {"number": number})


def cost(dollars: float | None) -> str:
    return trc("cost", "unknown") if dollars is None else tr("${cost:.4f}", cost=dollars)


def texts(count: int) -> str:
    return trn("{n:,} text", "{n:,} texts", count)


def labels(count: int) -> str:
    return trn("{n:,} label", "{n:,} labels", count)


def calls(count: int) -> str:
    return trn("{n:,} call", "{n:,} calls", count)


def usage(paid: Usage, seconds: float) -> str:
    told = tr("{calls}, {input:,} input and {output:,} output tokens, cost {cost}, {seconds:.1f} s")
    tokens = {"input": paid.input_tokens, "output": paid.output_tokens}
    return told.format(calls=calls(paid.calls), cost=cost(paid.cost), seconds=seconds, **tokens)


def model(result: Any) -> str:
    """Which model gave the result of a code task, a plan or a continuation, and what it cost."""
    origins = [tr("(the fallback)")] * result.fallback + [tr("(a recorded sample, not a live model)")] * result.recorded
    name = joined(" ", [result.model, *origins])
    return tr("Model: {model}. {usage}.", model=name, usage=usage(result.usage, result.seconds))
