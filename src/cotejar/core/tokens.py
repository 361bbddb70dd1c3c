"""Token counts without a tokenizer."""

import json

from cotejar.core.model import Request

_MESSAGE_OVERHEAD = 5


def estimate_tokens(text: str) -> int:
    """A likely count for Spanish or English prose and JSON."""
    return round(len(text.encode("utf-8", "surrogatepass")) / 3.5)


def estimate_input_tokens(request: Request) -> int:
    return sum(estimate_tokens(part) + _MESSAGE_OVERHEAD for part in _parts(request))


def most_input_tokens(request: Request) -> int:
    """A count that no tokenizer passes, since a token is at least one byte."""
    return sum(len(part.encode("utf-8", "surrogatepass")) + _MESSAGE_OVERHEAD for part in _parts(request))


def _parts(request: Request) -> list[str]:
    schema = [json.dumps(request.schema)] if request.schema else []
    return [*(message.content for message in request.messages), request.prefill, *schema]
