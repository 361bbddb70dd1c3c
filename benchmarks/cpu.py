"""CPU for a record, with a scripted model: Cotejar with its ledger and checks, instructor, and pydantic-ai.

    python benchmarks/cpu.py PEERS_PYTHON

PEERS_PYTHON is of an environment with instructor and pydantic-ai-slim[openai]. Each library runs in a new process,
warms up, and then takes the same texts eight at a time. The figure is the median of three turns.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from tempfile import TemporaryDirectory

from pydantic import BaseModel, Field
from quick_model import message, quick_model

TEXTS, TURNS, MODEL = 1000, 3, "gpt-4o-mini"
QUIET = {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1", "LOGFIRE_SEND_TO_LOGFIRE": "false", "OPENAI_API_KEY": "none"}


class Order(BaseModel):
    item: str
    quantity: int = Field(ge=1, le=20)
    urgent: bool


def eight_at_a_time(ask):
    async def extract(texts):
        slots = asyncio.Semaphore(8)

        async def one(text):
            async with slots:
                return await ask(text)

        return await asyncio.gather(*map(one, texts))

    return extract


def with_cotejar(url, folder):
    import cotejar

    async def extract(texts):
        options = {"model": f"openai:{MODEL}", "base_url": url, "ledger": f"{folder}/ledger"}
        return (await cotejar.aextract(texts, Order, **options)).records

    return extract


def with_instructor(url, _):
    import instructor
    import openai

    client = instructor.from_openai(openai.AsyncOpenAI(base_url=url), mode=instructor.Mode.JSON_SCHEMA)
    return eight_at_a_time(
        lambda text: client.create(model=MODEL, messages=[{"role": "user", "content": text}], response_model=Order)
    )


def with_pydantic_ai(url, _):
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url)), output_type=NativeOutput(Order))

    async def ask(text):
        return (await agent.run(text)).output

    return eight_at_a_time(ask)


LIBRARIES = {"cotejar": with_cotejar, "instructor": with_instructor, "pydantic-ai-slim": with_pydantic_ai}


async def measure(name, url, folder):
    extract = LIBRARIES[name](url, folder)
    texts = [message(number) for number in range(2 * TEXTS) if number % 10 != 9]
    await extract(texts[-50:])
    began = time.process_time()
    records = await extract(texts[:TEXTS])
    used = time.process_time() - began
    assert sum(isinstance(record, Order) for record in records) == TEXTS
    print(version(name), 1000 * used / TEXTS)


def main(peers_python):
    taken, versions = {name: [] for name in LIBRARIES}, {}
    with quick_model() as (url, _):
        for _ in range(TURNS):
            for name, turns in taken.items():
                with TemporaryDirectory() as folder:
                    command = [sys.executable if name == "cotejar" else peers_python, __file__, name, url, folder]
                    versions[name], cpu = subprocess.check_output(command, env=os.environ | QUIET, text=True).split()[
                        -2:
                    ]
                turns.append(round(float(cpu), 2))
    for name, turns in taken.items():
        ratio = statistics.median(turns) / statistics.median(taken["instructor"])
        print(f"{name} {versions[name]}: {statistics.median(turns)} ms, {ratio:.2f} of instructor's; turns {turns}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else asyncio.run(measure(*sys.argv[1:]))
