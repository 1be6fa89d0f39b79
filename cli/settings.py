"""Opens a runtime for a command, with the settings that its options give."""

import asyncio
import resource
import signal
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import click
import uvloop
from msgspec import structs

from ..nodes.hosted import limits as hosted_limits
from ..nodes.sandbox import limits
from ..nodes.sdk.permissions import Permissions
from ..scheduler import (
    DEFAULT_BASE_URL,
    DEFAULT_MAX_STEPS,
    Runtime,
    Settings,
)
from ..store import Access
from . import apps
from .options import Command, common, option_group, store_if_any
from .terminal import note, show_warnings

OPEN_FILES = 65_536

T = TypeVar("T")

GRACE_S = 30


def setting(name: str, **details: Any) -> Callable[[Command], Command]:
    """An option that can also be given as STEPFOLD_ and its name."""
    variable = f"STEPFOLD_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, envvar=variable, show_envvar=True, show_default=True, **details)


key_file_option = setting(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The key for credentials and resume URLs. By default, the database's path with .key, "
    "or for a URL, ~/.config/stepfold/key.",
)

token_option = setting(
    "--token", help="The server's own token. By default, it comes from the key file."
)


def _settings(
    db: str,
    app: tuple[str, ...],
    allow_python: bool,
    allow_commands: bool,
    allow_env: bool,
    allow_files: tuple[Path, ...],
    max_steps: int,
    base_url: str,
    key_file: Path | None,
) -> Settings:
    limits.check()
    hosted_limits.check()
    permissions = apps.load(app, Permissions(allow_python, allow_commands, allow_env, allow_files))
    return Settings(db, key_file, permissions, max_steps, base_url.rstrip("/"))


with_settings = option_group(
    "settings",
    _settings,
    common,
    setting(
        "--app",
        multiple=True,
        metavar="MODULE",
        help="A Python module or file with steps, and with workflows whose names can stand for "
        "FILE. Can be repeated.",
    ),
    setting("--allow-python", is_flag=True, help="Let Code nodes run Python."),
    setting("--allow-commands", is_flag=True, help="Let Execute Command run."),
    setting("--allow-env", is_flag=True, help="Let workflows read $env."),
    setting(
        "--allow-files",
        multiple=True,
        metavar="FOLDER",
        type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
        help="Let workflows read and write in this folder. Can be repeated.",
    ),
    setting(
        "--max-steps",
        type=click.IntRange(1, 10**9),
        metavar="N",
        default=DEFAULT_MAX_STEPS,
        help="End a new run as an error after so many steps.",
    ),
    setting(
        "--base-url",
        metavar="URL",
        default=DEFAULT_BASE_URL,
        help="The public address of `serve`, for resume URLs.",
    ),
    key_file_option,
)
"""Adds `as_json` and `settings`."""


def _key_settings(db: str, key_file: Path | None) -> Settings:
    return Settings(db, key_file)


with_key_file = option_group("settings", _key_settings, key_file_option, common)
"""As `with_settings`, for a command that runs no workflow."""


class Stopped(click.exceptions.Exit):
    """Ctrl-C or SIGTERM ended the work, and its runs were left resumable."""


def read_from(settings: Settings, read: Callable[[Runtime], T], otherwise: T) -> T:
    """For commands that start no process, and have an answer where there is no database yet."""
    with store_if_any(settings.db) as store:
        return read(Runtime(settings, store)) if store else otherwise


@contextmanager
def leaving_no_database(settings: Settings) -> Generator[Settings]:
    """For a dry run, or a check that may refuse. If there is no database yet, an empty one stands
    in for it until the block ends."""
    with store_if_any(settings.db) as store:
        exists = store is not None
    if exists:
        yield settings
        return
    with TemporaryDirectory() as folder:
        yield structs.replace(settings, db=f"{folder}/empty.db", key_file=None)


def only_reading(settings: Settings, work: Callable[[Runtime], Awaitable[T]]) -> T:
    """For rehearsals. They need no database, and change nothing in one."""

    async def main(there: Settings) -> T:
        access = "read" if there == settings else "create"
        async with Runtime.open(there, access, uses_key=False).reading() as runtime:
            return await work(runtime)

    show_warnings()
    with leaving_no_database(settings) as there:
        return uvloop.run(main(there))


def _allow_more_open_files() -> None:
    """The usual limit of 1,024 is for programs that use `select`. Each connection takes a file."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def in_runtime(
    settings: Settings,
    access: Access,
    work: Callable[[Runtime], Awaitable[T]],
    *,
    uses_key: bool = True,
) -> T:
    """On a signal, calls in flight get time to finish; a second signal does not wait for them."""
    show_warnings()
    _allow_more_open_files()

    async def main() -> T:
        signals: asyncio.Queue[int] = asyncio.Queue()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)

        async with Runtime.open(settings, access, uses_key=uses_key) as runtime:
            working = asyncio.ensure_future(work(runtime))
            signaled = asyncio.create_task(signals.get())
            await asyncio.wait([working, signaled], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                click.get_current_context().with_resource(runtime.keeping_results())
                return working.result()

            if runtime.calls_in_flight:
                note("Waiting for the calls in flight. Press Ctrl-C again to stop at once.")
            stops = [asyncio.create_task(each) for each in (runtime.drain(GRACE_S), signals.get())]
            await asyncio.wait(stops, return_when=asyncio.FIRST_COMPLETED)
            working.cancel()
            await asyncio.wait([working])
            raise Stopped(128 + signaled.result())

    return uvloop.run(main())


def operate(
    settings: Settings, deed: Callable[[Runtime], Awaitable[T]], access: Access = "write"
) -> T:
    """For a deed that runs no node and opens no credential, and so can do without the key file."""
    return in_runtime(settings, access, deed, uses_key=False)
