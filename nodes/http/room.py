"""The sockets and the memory that requests may take, and how workflows share them.

Each is a `Budget` of the whole process. No workflow gets more of one than it leaves to the others,
so however many slow calls it makes, another workflow's call begins at once.
"""

import asyncio
import resource
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, nullcontext
from itertools import islice
from typing import Any, ParamSpec, TypeVar

from msgspec import Struct, structs

from ..sdk.budget import Budget, Claim
from ..sdk.host import Host
from ..sdk.threads import MANY_BYTES, in_thread
from ..sdk.values import is_array, is_object
from .dialing import MAX_DIALING, Dial, is_nearby
from .messages import Request

MAX_CONNECTIONS = 4096
FILES_PER_CONNECTION = 4
"""Its socket and the temporary file of a large reply, and as many again for all else."""

UPLOADING_BYTES = 128 * 2**20
"""Of the pieces of files that are on their way out."""

READING_BYTES = 32 * 2**20
"""Of replies that are being parsed, searched or stored in threads."""
FEW_BYTES = 32 * 2**10
"""Work on no more than these stays on the event loop, where hundreds may arrive in one turn."""

_BYTES_PER_VALUE = 16

P = ParamSpec("P")
T = TypeVar("T")


def rough_size(value: object) -> int:
    """Of JSON, or of a struct that holds some. It stops counting once that is not a few bytes."""
    size, unseen = 0, [value]
    while unseen and size <= FEW_BYTES:
        each: Any = unseen.pop()
        if isinstance(each, Struct):
            each = [*structs.astuple(each)]
        if isinstance(each, str | bytes):
            size += len(each)
        elif is_object(each) or is_array(each):
            size += _BYTES_PER_VALUE * len(each)
            unseen += islice(each.values() if is_object(each) else each, FEW_BYTES)
    return size


class _Budgets:
    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        fitting = MAX_CONNECTIONS if files < 0 else files // FILES_PER_CONNECTION
        self.connections = Budget(min(fitting, MAX_CONNECTIONS))
        self.uploads = Budget(UPLOADING_BYTES)
        self.reading = Budget(READING_BYTES)

    async def close(self) -> None:
        pass


class Room:
    """One attempt's way to the budgets, and to the place where its large bodies are kept."""

    def __init__(self, host: Host) -> None:
        self.payloads = host.run.payloads
        self._budgets = host.resources.get(_Budgets)
        self._workflow, self._run = host.run.workflow.id, host.run.id
        self._dialing = asyncio.Semaphore(MAX_DIALING)

    @asynccontextmanager
    async def for_call(self, request: Request) -> AsyncGenerator[None]:
        """Log the call only inside it, so that a crash leaves none in doubt that only waited."""
        budgets, claimant = self._budgets, (self._workflow, self._run)
        # An upload holds one piece, and the socket's copy of it.
        held_bytes = 2 * min(request.file_bytes, MANY_BYTES)
        upload = Claim(budgets.uploads, *claimant, held_bytes) if held_bytes else nullcontext()
        dial = Dial(self._dialing) if is_nearby(request.url) else nullcontext()
        async with upload, dial, Claim(budgets.connections, *claimant):
            yield

    def inner_connection(self) -> Claim:
        """For a request within a recorded call, such as a login. It has a share of its own, since
        the calls that hold all of the workflow's may be waiting for it."""
        return Claim(self._budgets.connections, (self._workflow, "inner"), self._run)

    async def work_on(
        self, size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Does work that grows with that many bytes, in a thread unless they are few."""
        if size <= FEW_BYTES:
            return work(*args, **kwargs)
        # More than a few threads would only keep the event loop from the interpreter. And a claim
        # must fit beside others, or it could wait for ever.
        amount = min(4 * MANY_BYTES + size, READING_BYTES // 4)
        async with Claim(self._budgets.reading, self._workflow, self._run, amount):
            return await in_thread(work, *args, **kwargs)
