"""What a process and its descendants use, as Linux counts it."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

QUIET_S = 0.1
QUIET_SHARE = 0.1
LONGEST_WAIT_S = 3


def cpu_seconds(pid: int) -> float:
    """With that of the descendants that have ended."""
    total = 0.0
    for each in _tree(pid):
        with suppress(OSError):
            # This is the id that `clock_getcpuclockid` gives. /proc would count in steps of 10 ms.
            total += time.clock_gettime(~each << 3 | 2)
            ended = Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[13:15]
            total += sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    return total


def wait_until_quiet(pid: int) -> None:
    """An engine may go on storing a run, or collecting garbage, after it has replied."""
    for _ in range(round(LONGEST_WAIT_S / QUIET_S)):
        before = cpu_seconds(pid)
        time.sleep(QUIET_S)
        if cpu_seconds(pid) - before < QUIET_SHARE * QUIET_S:
            return


def resident_mb(pid: int) -> float:
    return sum(_memory_mb(each, "VmRSS") for each in _tree(pid))


def peak_mb(pid: int) -> float:
    """The peaks of all the processes, added up."""
    return sum(map(own_peak_mb, _tree(pid)))


def own_peak_mb(pid: int) -> float:
    return _memory_mb(pid, "VmHWM")


def forget_peak(pid: int) -> None:
    for each in _tree(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            Path(f"/proc/{each}/clear_refs").write_text("5")


def _memory_mb(pid: int, field: str) -> float:
    """A process that has ended has none."""
    with suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def _tree(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in (thread / "children").read_text().split():
                    yield from _tree(int(child))
