"""Input tokens a text for a hosted model, alone and in packs.

    python benchmarks/packing.py DATA

DATA holds `extraction/SET/{schema.json,examples.jsonl,cases.jsonl}`. No model answers: the requests, with the schema
that is sent beside them, are counted with SmolLM2's tokenizer.
"""

import argparse
import asyncio
import json
from pathlib import Path

from cotejar import Text
from cotejar.label import load_labels
from cotejar.models.embedded import library
from cotejar.models.embedded.weights import ensure_gguf
from cotejar.readers.chat.reader import build_pack_request, build_request
from cotejar.task import make_task

CAP = 4096


async def count(engine, requests):
    total = 0
    for request in requests:
        total += len(await engine.chat_tokens(request.messages) + await engine.tokens(json.dumps(request.schema)))
    return total


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pack", type=int, default=10)
    arguments = parser.parse_args()
    engine = library.load(ensure_gguf("HuggingFaceTB/SmolLM2-135M-Instruct"), threads=1)
    for path in sorted(arguments.data.glob("extraction/*/examples.jsonl")):
        texts = [Text(case.id, case.text) for case in load_labels(path.with_name("cases.jsonl"), exact=True)]
        packs = [texts[start : start + arguments.pack] for start in range(0, len(texts), arguments.pack)]
        for label, examples in (("with examples", path), ("schema alone", None)):
            task = make_task(path.with_name("schema.json"), examples)
            alone = await count(engine, [build_request(task, text, CAP) for text in texts]) / len(texts)
            packed = await count(engine, [build_pack_request(task, pack, CAP) for pack in packs]) / len(texts)
            print(f"{path.parent.name}, {label}: {alone:.0f} alone, {packed:.0f} packed, {packed / alone:.0%}")
    await engine.close()


if __name__ == "__main__":
    asyncio.run(main())
