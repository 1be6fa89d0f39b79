"""Long work on the store, kept off the event loop so that runs go on meanwhile."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from . import Access, open_store
from .interface import Store

T = TypeVar("T")


async def in_own_thread(db: str, access: Access, work: Callable[[Store], T]) -> T:
    """In a thread, with a connection of its own."""

    def with_store() -> T:
        with closing(open_store(db, access)) as store:
            return work(store)

    return await asyncio.to_thread(with_store)
