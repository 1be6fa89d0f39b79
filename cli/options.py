"""Options and arguments that several commands share."""

import getpass
import inspect
import os
import shlex
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager
from functools import wraps
from typing import Any, TypeVar

import click

from ..engine.workflow import MAX_PARALLEL
from ..store import open_store
from ..store.interface import NoDatabase, Store
from ..store.location import shown

DEFAULT_DB = "stepfold.db"
APPS = "stepfold.apps"
"""Where the command's context keeps the modules that `--app` named."""
_RUNNING_NODES = ("resume", "retry", "serve", "worker")

Command = TypeVar("Command", bound=Callable[..., Any])
Action = Callable[..., None]
Decorator = Callable[[Action], Action]


def common(command: Command) -> Command:
    """Adds `db` and `as_json`."""
    command = click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)
    return click.option(
        "--db",
        default=DEFAULT_DB,
        envvar="STEPFOLD_DB",
        metavar="PATH|URL",
        show_default=True,
        show_envvar=True,
        help="The database: a SQLite file, or a postgresql:// URL.",
    )(command)


def option_group(name: str, make: Callable[..., object], *options: Decorator) -> Decorator:
    """A decorator that adds those options, and gives the command one argument for them, `name`.

    Its value is what `make` returns. `make` gets the values that its parameters are named after,
    and the command gets the rest.
    """
    taken = inspect.signature(make).parameters

    def decorate(command: Action) -> Action:
        @wraps(command)
        def gather(**given: Any) -> None:
            given[name] = make(**{each: given.pop(each) for each in taken})
            command(**given)

        decorated: Action = gather
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def formerly(**names: str) -> dict[str, Any]:
    """The `context_settings` by which a command still takes the old names of its options.

    An option means one thing in every command, so those that did not have been renamed.
    """

    def current(name: str) -> str:
        return names.get(name, name)

    return {"token_normalize_func": current}


run_argument = click.argument("run_name", metavar="RUN")
optional_run_argument = click.argument("run_name", metavar="[RUN]", required=False)

choose_option = click.option(
    "--choose", "name", metavar="ID|NAME", help="Which workflow, if FILE holds several."
)

max_parallel_option = click.option(
    "--max-parallel",
    type=click.IntRange(1, MAX_PARALLEL),
    metavar="N",
    help="Let up to N steps be open at once, whatever the workflow's maxParallel says.",
)


@contextmanager
def store_if_any(db: str) -> Generator[Store | None]:
    """For commands that have an answer even where there is no database yet."""
    try:
        store = open_store(db, "read")
    except NoDatabase:
        yield None
    else:
        with closing(store):
            yield store


def command_line(db: str, *words: str, needs_app: bool = False) -> str:
    """A command for the user to copy. It holds no password."""
    is_implied = db == (os.environ.get("STEPFOLD_DB") or DEFAULT_DB)
    options = [] if is_implied else ["--db", shown(db)]
    context = click.get_current_context(silent=True)
    if context and words[0] in _RUNNING_NODES:
        modules = context.meta.get(APPS, ["MODULE"] * needs_app)
        options += [word for module in modules for word in ("--app", module)]
    return shlex.join(["stepfold", *words, *options])


def operator() -> str:
    """Who is giving the command, for the log."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "the operator"
