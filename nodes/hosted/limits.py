"""How many hosts there may be, and how long one may be silent."""

from ..sandbox.limits import setting

START_SECONDS = 120

MAX_SHARED_HOSTS = 4
"""A second one starts only when the first is too busy to take a job."""

SHARED_PLACES = 2000
"""How many jobs the shared hosts may hold in all. Workflows share that as a `Budget`."""

MAX_STUCK_S = 5
"""A shared host may use so much CPU time without attending to its messages."""

MAX_BLOCKED_S = 2
"""A shared host may stand still so long for the value of one job's expression."""

MAX_LOADED_BYTES = 400_000_000
"""Of a file that a node wants whole. As base64, it just fits in the longest string of Node.js."""

MAX_SHARED_FILE_BYTES = 16_000_000
"""A job that loads a larger file beside other jobs is moved to a host of its own."""


def silence_seconds() -> int:
    """Time spent waiting for a reply to an HTTP request does not count."""
    return setting("STEPFOLD_NODE_TIMEOUT", 300)


def most_hosts() -> int:
    """Those that a job has to itself."""
    return setting("STEPFOLD_NODE_HOSTS", 8)


def check() -> None:
    silence_seconds()
    most_hosts()
