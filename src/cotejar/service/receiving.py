"""Takes in a request's whole body before a route sees it, so that a slow sender keeps nobody else waiting."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from cotejar.core.phrases import Phrase
from cotejar.files.spool import no_room
from cotejar.sandbox.contract import MEGABYTE
from cotejar.service.refusal import Refusal, busy

SECONDS_OF_SILENCE = 30.0
# Past that first allowance, a body has to average this.
SLOWEST_BYTES_A_SECOND = 1000
_IN_MEMORY = MEGABYTE // 4


class Bodies:
    def __init__(self, room: int) -> None:
        """`room` is the bytes of the temporary folder that all bodies may fill together."""
        self._room = room

    @asynccontextmanager
    async def received(self, receive: Receive, most: int) -> AsyncIterator[Receive]:
        """Gives a `receive` that never waits for the body."""
        size = on_disk = 0
        is_replayed = False
        with SpooledTemporaryFile(_IN_MEMORY) as body:

            async def replay() -> Message:
                nonlocal is_replayed
                if is_replayed:
                    return await receive()
                piece = body.read(MEGABYTE)
                is_replayed = body.tell() == size
                return {"type": "http.request", "body": piece, "more_body": not is_replayed}

            try:
                async for piece in _pieces(receive):
                    size += len(piece)
                    if size > most:
                        raise too_large(most)
                    if size > _IN_MEMORY:
                        self._room, on_disk = self._room - (size - on_disk), size
                        if self._room < 0:
                            raise busy(_TOO_MANY)
                    try:
                        body.write(piece)
                    except OSError as error:
                        raise no_room(error.strerror) from None
                body.seek(0)
                yield replay
            finally:
                self._room += on_disk


_TOO_MANY = Phrase(
    "Too many files are being uploaded at once. Try again in a moment.",
    "Se están subiendo demasiados archivos a la vez. Inténtalo dentro de un momento.",
)


def too_large(most: int) -> Refusal:
    megabytes = most // MEGABYTE
    return Refusal(
        413,
        Phrase(
            f"The request is over this route's limit of {megabytes} MB.", f"El envío pasa del límite de {megabytes} MB."
        ),
    )


async def _pieces(receive: Receive) -> AsyncIterator[bytes]:
    now = asyncio.get_running_loop().time
    due = now() + SECONDS_OF_SILENCE
    while True:
        try:
            async with asyncio.timeout_at(min(due, now() + SECONDS_OF_SILENCE)):
                message = await receive()
        except TimeoutError:
            stalled = Phrase("The upload stalled. Send it again.", "La subida se ha detenido. Vuelve a enviarla.")
            raise Refusal(408, stalled, {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        yield (piece := message.get("body", b""))
        if not message.get("more_body"):
            return
        due += len(piece) / SLOWEST_BYTES_A_SECOND
