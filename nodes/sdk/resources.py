"""Things that all runs in a process share, such as the JavaScript sandbox."""

from typing import Protocol, TypeVar, cast


class Resource(Protocol):
    async def close(self) -> None: ...


R = TypeVar("R", bound=Resource)


class Resources:
    """Makes each resource on first need, so that a process pays only for what it uses."""

    def __init__(self) -> None:
        self._made: dict[type[Resource], Resource] = {}

    def get(self, kind: type[R]) -> R:
        if kind not in self._made:
            self._made[kind] = kind()
        return cast(R, self._made[kind])

    async def close(self) -> None:
        while self._made:
            _, resource = self._made.popitem()
            await resource.close()
