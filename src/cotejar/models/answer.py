"""The answer within what a server sent: its text without reasoning, why it really ended, and its probabilities."""

import codecs
import re
from dataclasses import replace

from cotejar.core.model import Reply, Request, Stop, Usage
from cotejar.models.wire.protocol import Completion
from cotejar.partial.scanning import Status, scan

_THINKING = re.compile(r"\s*<(think|thinking|thought)>.*?(</\1>\s*|\Z)", re.DOTALL)
# Some chat templates open the block themselves. The line break shows that the tag is not inside a JSON string.
_THINKING_OPENED_BY_TEMPLATE = re.compile(r"(?!\s*[{\[`]).*?</think>[ \t]*\r?\n\s*", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def with_answer_in_place(completion: Completion, request: Request) -> Completion:
    """LM Studio holds a model's thinking to the schema, so the answer comes as reasoning, with nothing else in it."""
    is_bare = completion.reasoning.lstrip().startswith(("{", "[")) and not completion.content.strip()
    if is_bare and (request.schema or request.wants_json) and not request.prefill:
        status = scan(completion.reasoning).status
        if status is Status.COMPLETE or (status is Status.TRUNCATED and completion.stop is Stop.LENGTH):
            return replace(completion, content=completion.reasoning, reasoning="", reasoning_tokens=0)
    return completion


def has_thought(completion: Completion) -> bool:
    return bool(completion.reasoning.strip() or completion.reasoning_tokens or _THINKING.match(completion.content))


def reply_from(completion: Completion, stop: Stop, request: Request, usage: Usage) -> Reply:
    # Half an emoji, which a cut can leave, can't be stored as UTF-8.
    content = _SURROGATE.sub("\ufffd", completion.content)
    thinking = None if request.prefill else _THINKING.match(content) or _THINKING_OPENED_BY_TEMPLATE.match(content)
    text = content[thinking.end() :] if thinking else content
    # Gateways have been seen to report a cut reply as finished.
    if stop is Stop.END and completion.tokens.output == request.max_output_tokens:
        stop = Stop.LENGTH
    # White space is progress in the middle of a document, but not before its start.
    starts_document = (request.schema or request.wants_json) and not request.prefill
    if stop is Stop.LENGTH and not (text.strip() if starts_document or completion.reasoning else text):
        stop = Stop.REASONING
    return Reply(text, stop, usage, _pieces(completion.logprobs, text) if request.logprobs else ())


def _pieces(tokens: tuple[tuple[bytes, float], ...], text: str) -> tuple[tuple[str, float], ...]:
    """The tokens that spell `text`, or none if they don't. Tokens that share a character become one piece."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoded, carried = [], 0.0
    for token, logprob in tokens:
        carried += logprob
        if piece := decoder.decode(token):
            decoded.append((piece, carried))
            carried = 0.0
    start = "".join(piece for piece, _ in decoded).rfind(text)
    if start < 0:
        return ()
    pieces, position = [], -start
    for piece, logprob in decoded:
        if within := text[max(position, 0) : max(position + len(piece), 0)]:
            pieces.append((within, logprob))
        position += len(piece)
    return tuple(pieces)
