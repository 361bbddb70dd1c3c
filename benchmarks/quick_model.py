"""A scripted model that costs next to no CPU, and the pile of orders that it reads, for the benchmarks of scale."""

import asyncio
import json
import multiprocessing
import re
import socket
from contextlib import contextmanager

FIELDS = "item:str, quantity:int 1..20, urgent:bool"
_ITEMS = ("lápices", "gomas", "tizas", "reglas", "cuadernos")
ORDER = re.compile(rf"(\d+) ({'|'.join(_ITEMS)})")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def message(number):
    """All differ. One in ten holds no order."""
    if number % 10 == 9:
        return f"Buenos días, ¿sigue en pie la reunión del expediente K{number}?"
    return f"Hola, para el expediente K{number} necesitamos {number % 20 + 1} {_ITEMS[number % 5]}, gracias."


def write_pile(path, rows):
    with path.open("w", encoding="utf-8") as file:
        file.write("id,mensaje\n")
        file.writelines(f'r{number},"{message(number)}"\n' for number in range(rows))


def _reply(request):
    found = ORDER.search(request["messages"][-1]["content"])
    record = {"item": found and found[2], "quantity": found and int(found[1]), "urgent": False}
    choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps(record)}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 200, "completion_tokens": 20, "total_tokens": 220}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "quick", "choices": [choice], "usage": usage}


class _Connection(asyncio.Protocol):
    def __init__(self, answered):
        self.answered, self.received = answered, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, whole, body = self.received.partition(b"\r\n\r\n")
        if whole and len(body) >= int(_LENGTH.search(head)[1]):
            self.received, reply = b"", json.dumps(_reply(json.loads(body))).encode()
            self.answered.value += 1
            heading = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            self.transport.write(heading % len(reply) + reply)


async def _serve(listener, answered):
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(answered), sock=listener, backlog=1024)
    await server.serve_forever()


@contextmanager
def quick_model():
    """Its address, and the count of its replies in `.value`."""
    forking = multiprocessing.get_context("fork")
    answered = forking.RawValue("q")
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = forking.Process(target=lambda: asyncio.run(_serve(listener, answered)), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1", answered
        finally:
            process.kill()
