"""`make bench`: stepfold against n8n and DBOS, and against itself at scale. Linux only.

`WORKLOADS` names the folder with the workflows and the script that starts n8n.
"""

import argparse
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import everyday
import features
import growth
import hosted
import interfaces
import peers
import python_steps
import queue_mode
import rehearsing
import scale
import steady
from engines import N8n, Stepfold
from figures import FAILURES, compare, describe, warm_up
from servers import mock_service, n8n_server, stepfold_server
from table import Row, print_table

BESIDE_N8N = {
    "n8n": peers.FIGURES,
    "everyday": everyday.FIGURES,
    "features": [*features.FIGURES, *interfaces.FIGURES],
}

Workloads = dict[str, Callable[[Path], Iterator[Row]]]

ALONE: dict[str, Workloads] = {
    "steady": steady.WORKLOADS,
    "dbos": {"dbos": python_steps.against_dbos},
    "growth": {"growth": growth.tenfold},
    "long-run": {"long-run": growth.long_run},
    "hosted": {"hosted": hosted.cost_of_a_step},
    "rehearse": {"rehearse": rehearsing.a_thousand_runs},
    "timers": {"timers": scale.timers},
    "waiting": {"waiting": scale.many_waiting},
    "workers": {"workers": queue_mode.more_workers},
    "dbos-postgres": {"dbos-postgres": queue_mode.against_dbos},
    "postgres-cost": {"postgres-cost": queue_mode.cost_of_a_run},
}

NAMES = {part: [figure.name for figure in figures] for part, figures in BESIDE_N8N.items()} | {
    part: list(workloads) for part, workloads in ALONE.items()
}
"""The workloads of each part."""


def beside_n8n(chosen: set[str]) -> Iterator[tuple[str, Iterator[Row]]]:
    """One n8n serves all these parts, since it takes most of a minute to set up."""
    parts = [part for part in BESIDE_N8N if chosen & set(NAMES[part])]
    if not parts:
        return
    with _folder() as home, n8n_server(home) as server:
        n8n = N8n(server, home)
        for part in parts:
            figures = [figure for figure in BESIDE_N8N[part] if figure.name in chosen]
            with _folder() as folder, stepfold_server(folder) as ours:
                engines = n8n, Stepfold(ours, folder)
                if part != "n8n":  # That part begins with the memory of an engine that has not run.
                    for engine in engines:
                        warm_up(engine)
                yield part, compare(figures, *engines)


def alone(workloads: Workloads, chosen: set[str]) -> Iterator[Row]:
    for name, workload in workloads.items():
        if name in chosen:
            try:
                with _folder() as folder:
                    yield from workload(folder)
            except FAILURES as error:
                yield {"Failed": f"`{name}`: {describe(error)}"}


def main() -> None:
    listing = "\n".join(f"{part}: {' '.join(dict.fromkeys(each))}" for part, each in NAMES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a part, or one of its workloads")
    chosen: set[str] = set()
    for name in parser.parse_args().names or NAMES:
        if not any(name in (part, *each) for part, each in NAMES.items()):
            parser.error(f"there is no part or workload {name!r}. These exist:\n{listing}")
        chosen.update(NAMES.get(name, [name]))

    with _folder() as folder, mock_service(folder):
        rows = [row for part, found in beside_n8n(chosen) for row in print_table(part, found)]
        for part, workloads in ALONE.items():
            rows += print_table(part, alone(workloads, chosen))
    sys.exit(any("Failed" in row for row in rows))


@contextmanager
def _folder() -> Generator[Path]:
    with TemporaryDirectory() as name:
        yield Path(name)


if __name__ == "__main__":
    main()
