"""An operator's way to set the values that workflows read as `$vars`."""

from ...engine.errors import Refusal
from ...store.rows import Write
from ..services import Services
from .state import VARIABLES


class Variables:
    def __init__(self, services: Services) -> None:
        self._services = services

    def all(self) -> dict[str, str]:
        return VARIABLES.all(self._services.store)

    async def set(self, name: str, value: str) -> None:
        await self._services.writer.write(Write(changes=[VARIABLES.put(name, value)]))

    async def delete(self, name: str) -> None:
        if name not in self.all():
            raise Refusal(f"there is no variable {name!r}")
        await self._services.writer.write(Write(changes=[VARIABLES.delete(name)]))
