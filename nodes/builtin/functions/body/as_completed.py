"""`asyncio.as_completed` puts its coroutines in a set before it makes their tasks.

They would thus start in an order that depends on addresses in memory. If they shared a semaphore
or drew random numbers, the body would take another course each time that it is run. asyncio has no
hook for this, so the loop looks at who is asking it for a task.
"""

import asyncio
from collections.abc import Coroutine, Iterator, Set
from types import FrameType
from typing import Any

from .....engine.errors import Refusal

Code = Coroutine[Any, Any, Any]


def given_together(code: Code, caller: FrameType | None) -> list[Code]:
    """If `as_completed` is making a task of that coroutine, all of its coroutines in order."""
    while caller and caller.f_globals.get("__name__") == asyncio.tasks.__name__:
        if caller.f_code is asyncio.as_completed.__code__:
            return _in_order(code, caller.f_locals["fs"])
        caller = caller.f_back
    return []


def _in_order(code: Code, given: Any) -> list[Code]:
    if not isinstance(given, Iterator | Set):
        return [each for each in dict.fromkeys(given) if asyncio.iscoroutine(each)]
    frame: FrameType | None = getattr(code, "cr_frame", None)
    if frame and frame.f_globals.get("__name__", "").startswith("stepfold."):
        return []  # a method of the Flow makes one request, which is found in any order
    raise Refusal(
        "in the body of a workflow, give asyncio.as_completed a list, so that its coroutines "
        "start in the same order after a restart"
    )
