"""What is dear to open, kept for many runs on one event loop: connections, and an embedded model's weights."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast


class _Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T", bound=_Closable)


class Pool:
    def __init__(self) -> None:
        self._opened: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._opened:
            self._opened[key] = make()
        return cast(T, self._opened[key])

    async def aclose(self) -> None:
        while self._opened:
            await self._opened.popitem()[1].aclose()
