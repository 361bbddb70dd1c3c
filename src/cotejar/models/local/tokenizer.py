"""Messages become tokens, so that only the chat template can write a control token."""

import re
import secrets
from collections.abc import Sequence

from cotejar.core.model import Message
from cotejar.models.local.server import Server


async def tokens_of(server: Server, text: str, *, control: bool = False, opening: bool = False) -> list[int]:
    answer = await server.post("/tokenize", content=_encodable(text), parse_special=control, add_special=opening)
    return list(answer["tokens"])


async def is_plain(server: Server, text: str) -> bool:
    """Whether it is well formed and spells no control token."""
    return text == _encodable(text) and await tokens_of(server, text) == await tokens_of(server, text, control=True)


async def chat_tokens(server: Server, messages: Sequence[Message]) -> list[int]:
    """The conversation, up to the start of the model's reply."""
    mark = secrets.token_hex(8)
    marked = [{"role": message.role, "content": f"{mark}{index}."} for index, message in enumerate(messages)]
    answer = await server.post("/apply-template", messages=marked, chat_template_kwargs={"enable_thinking": False})
    # Some templates open a thought whatever they are told.
    template = re.sub(r"<think>\s*\Z", "<think>\n\n</think>\n\n", answer["prompt"])
    tokens: list[int] = []
    for position, part in enumerate(re.split(rf"{mark}(\d+)\.", template)):
        if position % 2:
            tokens += await tokens_of(server, messages[int(part)].content)
        else:
            tokens += await tokens_of(server, part, control=True, opening=position == 0)
    return tokens


async def without_last_token(server: Server, text: str) -> tuple[list[int], str]:
    """The tokens of `text` but its last, and the characters that this leaves out."""
    pieces = (await server.post("/tokenize", content=_encodable(text), parse_special=False, with_pieces=True))["tokens"]
    dropped = b""
    while pieces and (not dropped or dropped[0] & 0xC0 == 0x80):  # a token may start inside a character
        piece = pieces.pop()["piece"]
        dropped = (piece.encode() if isinstance(piece, str) else bytes(piece)) + dropped
    return [piece["id"] for piece in pieces], dropped.decode()[-len(text) :]


def _encodable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
