"""A Python function in the place of a model, for tests."""

import asyncio
import inspect
import secrets
from collections.abc import Callable
from dataclasses import asdict

from cotejar.errors import InputError, PrefillRefused
from cotejar.messages import tr
from cotejar.model import Model, Reply, Request, Stop, Usage, estimate_input_tokens, estimate_tokens


class FunctionModel(Model):
    """It is sent what a hosted model is, masks included, since it may pass the messages on to one."""

    def __init__(self, function: Callable[[list[dict[str, str]]], object]) -> None:
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"
        # A function can change unseen, so no other run's reply answers for it.
        self.endpoint = f"#{secrets.token_hex(8)}"
        self._function = function

    async def complete(self, request: Request) -> Reply:
        if request.prefill:
            raise PrefillRefused(tr("{name} can't continue this reply from where it stops.", name=self.name))
        reply = await asyncio.to_thread(self._call, [*map(asdict, request.messages)])
        text = await reply if inspect.isawaitable(reply) else reply
        if not isinstance(text, str):
            message = tr("{name} must return the reply's text, not {type}.")
            raise InputError(message.format(name=self.name, type=type(text).__name__))
        return Reply(text, Stop.END, Usage(1, estimate_input_tokens(request), estimate_tokens(text)))

    def _call(self, messages: list[dict[str, str]]) -> object:
        try:
            return self._function(messages)
        except StopIteration:  # as from `next(replies)`; a future can't carry it, and would never end
            raise InputError(tr("{name} has no reply left.", name=self.name)) from None
