"""Bounds what a node prints."""

MAX_LINES = 1000
MAX_CHARACTERS = 200_000

_FULL = "(the console is full: further lines are dropped)"


def print_line(console: list[str], line: str) -> bool:
    """Whether there is room for more."""
    if console and console[-1] is _FULL:
        return False
    console.append(line[:MAX_CHARACTERS])
    if len(console) < MAX_LINES and sum(map(len, console)) < MAX_CHARACTERS:
        return True
    console.append(_FULL)
    return False
