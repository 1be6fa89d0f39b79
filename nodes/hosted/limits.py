"""How many hosts there may be, and how long one may be silent."""

from ..sandbox.limits import setting

START_SECONDS = 120


def silence_seconds() -> int:
    """Time spent waiting for a reply to an HTTP request does not count."""
    return setting("STEPFOLD_NODE_TIMEOUT", 300)


def most_hosts() -> int:
    return setting("STEPFOLD_NODE_HOSTS", 8)


def check() -> None:
    silence_seconds()
    most_hosts()
