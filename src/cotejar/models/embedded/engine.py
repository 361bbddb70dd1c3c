"""What is asked of llama.cpp. `Library` does it through the C interface, and `Server` where that can't be used."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import Message

CONTEXT_TOKENS = 8192
# An interruption waits for one batch.
BATCH_TOKENS = 64

# For weights that have no template of their own.
_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


class Token(NamedTuple):
    id: int
    piece: bytes  # empty for a control token, such as the one that ends a reply
    chance: float


class Engine(ABC):
    """It holds what the model has made of a few sequences of tokens, which are numbered from 0."""

    sequences = 1
    context_tokens = CONTEXT_TOKENS
    # The weights' chat template, and how they spell the start and the end of a text.
    template = bos_token = eos_token = ""

    @abstractmethod
    async def tokens(self, text: str, *, control: bool = False, opening: bool = False) -> list[int]:
        """`control` lets the text spell control tokens, and `opening` adds those that the model starts with."""

    @abstractmethod
    async def last_piece(self, text: str) -> bytes:
        """What the text's last token spells."""

    @abstractmethod
    async def read(self, prompts: Mapping[int, list[int]], count: int) -> list[list[Token]]:
        """Extend each sequence to its prompt, and give the `count` likeliest tokens to follow it."""

    @abstractmethod
    def cut(self, sequence: int, length: int, shared: int = 0) -> None:
        """Keep only so many tokens of a sequence, and then give it the first `shared` of sequence 0."""

    @abstractmethod
    async def save(self) -> bytes:
        """The state of sequence 0."""

    @abstractmethod
    async def restore(self, state: bytes) -> bool: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def chat_tokens(self, messages: Sequence[Message]) -> list[int]:
        """The conversation, up to the start of the reply. Only the chat template can write a control token."""
        mark = secrets.token_hex(8)
        marked = [{"role": message.role, "content": f"{mark}{index}."} for index, message in enumerate(messages)]
        first, *parts = re.split(rf"{mark}(\d+)\.", self._rendered(marked))
        has_start = self.bos_token and first.startswith(self.bos_token)
        tokens = await self.tokens(first, control=True, opening=not has_start)
        for index, markup in zip(parts[::2], parts[1::2], strict=True):
            tokens += await self.tokens(messages[int(index)].content) + await self.tokens(markup, control=True)
        return tokens

    def _rendered(self, messages: list[dict[str, str]]) -> str:
        from jinja2 import TemplateError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        def refuse(reason: str) -> None:
            raise TemplateError(reason)

        # As Transformers renders it, for which such templates are written.
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        jinja.add_extension("jinja2.ext.loopcontrols")
        jinja.globals |= {"raise_exception": refuse, "strftime_now": datetime.now().astimezone().strftime}
        jinja.globals |= {"bos_token": self.bos_token, "eos_token": self.eos_token}
        source = re.sub(r"{%-?\s*(?:end)?generation\s*-?%}", "", self.template or _CHATML)  # marks for training
        try:
            template = jinja.from_string(source)
            text = template.render(messages=messages, add_generation_prompt=True, enable_thinking=False)
        except (TemplateError, TypeError) as error:
            raise InputError(tr("The model's chat template can't be used: {error}", error=error)) from None
        # Some templates open a thought whatever they are told.
        return re.sub(r"<think>\s*\Z", "<think>\n\n</think>\n\n", text)
