"""`signal`."""

import click

from ...audit.listing import listed_run
from ...audit.open_requests import open_requests
from ...audit.phrases import listed
from ...engine.errors import Refusal
from ...runs.run import StoredRun, find_run
from ...scheduler import Runtime, Settings
from ...store.rows import RunRow
from ..inputs import given_json
from ..options import command_line, common, operator, run_argument
from ..settings import in_runtime
from ..terminal import note, print_outcome


@click.command()
@run_argument
@click.argument("name")
@click.option("--data", metavar="JSON|@FILE", help="What the wait gives. The default is null.")
@click.option("--key", help="A repeat with the same key does nothing.")
@click.option("--request", metavar="ID", help="Answer only this wait. `show` lists the ids.")
@common
def signal(
    run_name: str,
    name: str,
    data: str | None,
    key: str | None,
    request: str | None,
    db: str,
    as_json: bool,
) -> None:
    """Send a signal to a run of a Python workflow.

    It ends the oldest `wait_for` of that name, or is kept until the run comes to one. With
    --request, it is refused if that wait has ended. The run goes on under a worker or `resume`.
    """
    value = None if data is None else given_json("--data", data, lambda each: each)
    if "" in (name, key):
        raise Refusal("--key is empty" if name else "a signal needs a name")

    async def send(runtime: Runtime) -> RunRow:
        run = StoredRun(runtime.store, find_run(runtime.store, run_name).identity).glance()
        awaited = dict.fromkeys(each.name for each in open_requests(run) if each.kind == "signal")
        await runtime.callbacks.signal(run, name, value, key, request, operator())
        if awaited and name not in awaited:
            note(
                f"Note: the run waits for {listed([*map(repr, awaited)])}, and not for {name!r}. "
                "A signal is kept until the run waits for it.",
                "yellow",
            )
        return runtime.row(run.id)

    row = in_runtime(Settings(db, role="receiver"), "write", send)
    resume = command_line(db, "resume", row.identity.id, needs_app=True)
    words = f"Run {row.identity.id} has the signal. A worker takes it up, or: {resume}"
    print_outcome(as_json, listed_run(row), words)
