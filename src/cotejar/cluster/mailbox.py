"""Messages between the driver and the workers. A driver can't be called, so both collect theirs from one actor."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

DRIVER = "driver"
HEARTBEAT_SECONDS = 1.0


class _Mailbox:
    def __init__(self) -> None:
        self._letters: defaultdict[str, list[bytes]] = defaultdict(list)
        self._arrived: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def put(self, letters: list[tuple[str, bytes]]) -> None:
        for address, letter in letters:
            self._letters[address].append(letter)
            self._arrived[address].set()

    async def take(self, address: str) -> list[bytes]:
        await self._arrived[address].wait()
        self._arrived[address].clear()
        return self._letters.pop(address, [])


def open_mailbox() -> Any:
    """Beside the driver, so that losing a worker's node doesn't lose it. It ends with the driver."""
    # Asked softly, Ray moves it off a head node that has no CPUs.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(_Mailbox).options(num_cpus=0, scheduling_strategy=here, max_concurrency=100_000).remote()


def sealed(*message: object) -> bytes:
    return bytes(cloudpickle.dumps(message))


class Line:
    """One end. Its messages arrive in order, and those of one moment travel together."""

    def __init__(self, mailbox: Any, address: str, receive: Callable[..., None]) -> None:
        self._mailbox = mailbox
        self._address = address
        self._receive = receive
        self._outgoing: list[tuple[str, bytes]] = []
        self._has_outgoing = asyncio.Event()

    def send(self, address: str, *message: object) -> None:
        self._outgoing.append((address, sealed(*message)))
        self._has_outgoing.set()

    async def work(self) -> None:
        """Ends only with an error, such as the loss of the mailbox."""
        async with asyncio.TaskGroup() as both:
            both.create_task(self._keep_sending())
            while True:
                for letter in await self._mailbox.take.remote(self._address):
                    self._receive(*cloudpickle.loads(letter))

    async def _keep_sending(self) -> None:
        while True:
            await self._has_outgoing.wait()
            self._has_outgoing.clear()
            letters, self._outgoing = self._outgoing, []
            await self._mailbox.put.remote(letters)
