"""`make bench`: stepfold against n8n and DBOS, and against itself at scale. Linux only.

`WORKLOADS` names the folder with the workflows and the script that starts n8n.
"""

import argparse
import tempfile
from pathlib import Path

import growth
import hosted
import peers
import queue_mode
import scale
from table import print_table

PARTS = {
    "n8n": peers.against_n8n,
    "dbos": peers.against_dbos,
    "growth": growth.tenfold,
    "long-run": growth.long_run,
    "hosted": hosted.cost_of_a_step,
    "timers": scale.timers,
    "waiting": scale.many_waiting,
    "workers": queue_mode.more_workers,
    "dbos-postgres": queue_mode.against_dbos,
    "postgres-cost": queue_mode.cost_of_a_run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print_table(name, PARTS[name](Path(folder)))
