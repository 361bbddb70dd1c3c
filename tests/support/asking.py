"""Calling a model directly, without a run."""

import asyncio

from cotejar.model import Message, Request

ORDER = {
    "type": "object",
    "properties": {"item": {"type": ["string", "null"]}, "urgent": {"type": "boolean"}},
    "required": ["item", "urgent"],
    "additionalProperties": False,
}


def request(text="Necesito tizas para Remedios Olmedo.", cap=100, **fields):
    return Request((Message("system", "Answer briefly."), Message("user", text)), cap, **fields)


def ask_all(model, *requests, together=False):
    """The replies, or the errors in their place. Closes the model."""

    async def attempt(one):
        try:
            return await model.complete(one)
        except Exception as error:
            return error

    async def main():
        try:
            if together:
                return await asyncio.gather(*map(attempt, requests))
            return [await attempt(one) for one in requests]
        finally:
            await model.aclose()

    return asyncio.run(main())


def ask(model, one=None):
    [result] = ask_all(model, one or request())
    if isinstance(result, Exception):
        raise result
    return result
