"""Short ways to put numbered questions to a run."""

import asyncio

from cotejar import CotejarError
from cotejar.model import Message, Request
from cotejar.run import open_run


def question(text, cap=100, **fields):
    return Request((Message("user", str(text)),), cap, **fields)


def echo(request):
    return f"re {request.last}"


async def answer_or_error(run, text, cap=100):
    try:
        return await run.model.on_reachable(lambda model: model.ask(question(text, cap), step="test"))
    except CotejarError as error:
        return error


def ask_all(texts, *, cap=100, **options):
    """Ask everything at once in one run. Returns the answers or errors, and the finished run."""

    async def job():
        async with open_run("test", options) as run:
            return await asyncio.gather(*(answer_or_error(run, text, cap) for text in texts)), run

    return asyncio.run(job())


def said(results):
    """Each reply's text, or the name of the error."""
    return [type(each).__name__ if isinstance(each, Exception) else each.reply.text for each in results]
