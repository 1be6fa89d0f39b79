"""Bounds what a node prints."""

from ..sdk.context import Context
from ..secrets.cutting import cut

MAX_LINES = 1000
MAX_CHARACTERS = 200_000
MAX_JAVASCRIPT_LINE_LENGTH = 10_000

_FULL = "(the console is full: further lines are dropped)"


def print_line(context: Context, line: str, max_length: int = MAX_CHARACTERS) -> bool:
    """Whether there is room for more."""
    console = context.console
    if console and console[-1] is _FULL:
        return False
    console.append(cut(line, max_length, context.host.secrets))
    if len(console) < MAX_LINES and sum(map(len, console)) < MAX_CHARACTERS:
        return True
    console.append(_FULL)
    return False
