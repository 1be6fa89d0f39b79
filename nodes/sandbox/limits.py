"""How much time and memory JavaScript may use."""

import os

from ...engine.errors import Refusal
from ..sdk.errors import NodeError
from ..sdk.threads import MANY_BYTES

EXPRESSION_SECONDS = 5.0
SECONDS_PER_EVALUATION = 0.005
"""Added for each expression and item, so that a large batch is not taken for an endless loop."""

MAX_SLEEP_SECONDS = 600
"""For all of a node's timers together. Longer pauses belong in a Wait node, which holds nothing."""

MAX_SETTING = 1_000_000


def code_seconds() -> int:
    """Of CPU time, as all limits on computing are."""
    return setting("STEPFOLD_CODE_TIMEOUT", 30)


def memory_mb() -> int:
    return setting("STEPFOLD_CODE_MEMORY_MB", 1024)


def max_result_bytes() -> int:
    """Of the JSON that a node's expressions or its code give. Decoded, it takes far more."""
    return memory_mb() * 2**20 // 2


def check_result(size: int) -> None:
    if size > MANY_BYTES and size > (most := max_result_bytes()):
        raise NodeError(
            f"The result of the node's JavaScript is over the limit of {most / 2**20:g} MB",
            description="The limit is half of STEPFOLD_CODE_MEMORY_MB",
        )


def check() -> None:
    """Before a process takes up runs, or a slip of the operator's would fail them all."""
    code_seconds()
    memory_mb()


def setting(name: str, default: int) -> int:
    text = os.environ.get(name)
    if not text:
        return default
    if not text.isdecimal() or not 1 <= float(text) <= MAX_SETTING:
        raise Refusal(f"{name} must be a whole number from 1 to {MAX_SETTING:,}, not {text!r}")
    return int(text)
