import asyncio

import pytest

from cotejar.jsoncut.continuation import Assessed, refine
from cotejar.run import open_run
from tests.run.asking import question


def refined(server, retries):
    def check(answer):
        text = answer.reply.text
        return Assessed(text, None if text.isdigit() else f"{text!r} is no number")

    async def job():
        async with open_run("test", server.options) as run:
            return await refine(
                question("q"), lambda request: run.model.ask(request, step="test"), check, retries=retries
            )

    return asyncio.run(job())


@pytest.mark.parametrize(("retries", "result", "calls"), [(0, "tres", 1), (1, "", 2), (5, "3", 3)])
def test_it_ends_at_the_first_pass_or_the_last_retry(server, retries, result, calls):
    server.script("tres", "", "3", "4")
    assert refined(server, retries) == result
    assert len(server.requests) == calls


def test_each_retry_carries_the_bad_replies_and_their_feedback(server):
    server.script("tres", "", "3")
    refined(server, 2)
    assert server.requests[-1].messages == [
        ("user", "q"),
        ("assistant", "tres"),
        ("user", "'tres' is no number"),
        ("assistant", "(no reply)"),
        ("user", "'' is no number"),
    ]
