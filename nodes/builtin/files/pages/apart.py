"""Gives a very large page a process of its own. This module is also what that process runs.

turbohtml keeps other threads waiting while it parses, for about 15 ms a megabyte.
"""

import pickle
import resource
import subprocess
import sys
from collections.abc import Sequence

from ....processes.child import inherited
from ....sandbox import limits
from ....sdk.errors import NodeError
from ....sdk.threads import in_thread, in_thread_if
from ....sdk.values import JsonObject
from .extraction import Rule, Style, extract

LARGE_PAGE = 10_000
HUGE_PAGE = 4_000_000
"""In characters. A large page is read in a thread, and a huge one in a process."""


async def extract_from(page: str, rules: Sequence[Rule], style: Style) -> JsonObject:
    if len(page) > HUGE_PAGE:
        return await in_thread(_extract_in_child, page, rules, style)
    return await in_thread_if(len(page) > LARGE_PAGE, extract, page, rules, style)


def _extract_in_child(page: str, rules: Sequence[Rule], style: Style) -> JsonObject:
    seconds, memory_mb = limits.code_seconds(), limits.memory_mb()
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, str(seconds), str(memory_mb)],
        input=pickle.dumps((page, rules, style)),
        capture_output=True,
        env=inherited("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE"),
        check=False,
    )
    if child.returncode:
        raise NodeError(
            f"The page is too large to be read in {seconds} s with {memory_mb} MB of memory",
            description="STEPFOLD_CODE_TIMEOUT and STEPFOLD_CODE_MEMORY_MB set those limits",
        )
    if isinstance(found := pickle.loads(child.stdout), str):
        raise NodeError(found)
    return found


def _main() -> None:
    seconds, memory_mb = map(int, sys.argv[1:])
    wanted = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        wanted[resource.RLIMIT_DATA] = memory_mb << 20
    for kind, limit in wanted.items():
        ceiling = resource.getrlimit(kind)[1]  # which a process may not raise
        allowed = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        resource.setrlimit(kind, (allowed, allowed))
    try:
        found = extract(*pickle.load(sys.stdin.buffer))
    except NodeError as error:
        found = error.message
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
