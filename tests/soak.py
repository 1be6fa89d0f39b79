"""`make soak`: many more seeds and real kills than `make test` has time for."""

import argparse
import os
import sys
from multiprocessing import Pool
from pathlib import Path

import pytest
from simulator.seeds import SeedFailed, simulate

REAL_FAULTS = [
    "faults/test_kills.py",
    "library/flows/test_examples.py::test_the_fan_out",
    "queue_mode/test_faults.py",
    "server/test_service.py::test_accepted_webhooks_all_finish_though_the_server_is_killed_again_and_again",
]


def failure_of(seed):
    try:
        simulate(seed)
    except SeedFailed as failure:
        return str(failure)
    return None


def soak(seeds):
    failures = 0
    # A killed process's tasks are never freed, and a heap full of them makes each seed slower.
    with Pool(maxtasksperchild=5) as pool:
        for failure in filter(None, pool.imap_unordered(failure_of, seeds, chunksize=20)):
            print(failure, flush=True)
            failures += 1
    print(f"{len(seeds) - failures:,} of {len(seeds):,} seeds passed", flush=True)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="repeat this seed alone, and tell its story")
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=500)
    given = parser.parse_args()
    if given.seed is not None:
        simulate(given.seed, print)
    else:
        os.environ.update(REAL_KILLS=str(given.kills), KILLED_WEBHOOKS="1000", CLUSTER_ROUNDS="3")
        os.environ.update(FULL_FAN_OUT="1")
        tests = [f"{Path(__file__).parent}/{each}" for each in REAL_FAULTS]
        failed = [soak(range(given.seeds)), given.kills and pytest.main(["-qs", *tests])]
        sys.exit(any(failed))
