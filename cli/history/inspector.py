"""`inspect`. It runs nothing and writes nothing."""

import asyncio
import secrets
import signal

import click

from ...runs.run import find_run
from ...scheduler import Runtime, Settings
from ..options import common, optional_run_argument
from ..running.serve import listen, url_of
from ..terminal import note, print_json, say, show_warnings


@click.command()
@optional_run_argument
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@common
def inspect(run_name: str | None, port: int, db: str, as_json: bool) -> None:
    """Look through runs in a browser, step by step.

    It only reads the database, so it is safe beside a server and on a backup. It listens on
    127.0.0.1, and prints a URL with a token that lasts until it stops.
    """
    from ...server.app import listening
    from ...server.inspector import PATH, inspector_app

    show_warnings()
    runtime = Runtime.open(Settings(db), "read", uses_key=False)
    with runtime, listen("127.0.0.1", port) as listener:
        store = runtime.store
        place = "/runs" if run_name is None else f"/runs/{find_run(store, run_name).identity.id}"
        token = secrets.token_hex(24)
        url = f"{url_of(listener)}{PATH}#{place}?token={token}"

        async def until_stopped() -> None:
            stopped = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            async with listening(inspector_app(runtime, token), listener):
                if as_json:
                    print_json({"url": url}, one_line=True)
                else:
                    say(url)
                note("Open that in a browser. Press Ctrl-C to stop.")
                await stopped.wait()

        asyncio.run(until_stopped())
