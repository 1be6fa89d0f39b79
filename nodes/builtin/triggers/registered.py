"""Triggers that must tell an app where to call them."""

from abc import abstractmethod

from ...sdk.context import Context
from .trigger import Trigger


class Registered(Trigger):
    """A server calls these once it listens. Changes to `context.host.shared` are kept.

    Both raise `NodeError`, and may be called again after a crash or a failure.
    """

    @abstractmethod
    async def register(self, context: Context, base_url: str) -> None: ...

    @abstractmethod
    async def unregister(self, context: Context, base_url: str) -> None: ...
