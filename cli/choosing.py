"""The options by which runs are found, for listing them or for repairing them."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, get_args

import click

from ..audit.search import Search
from ..engine.data import Millis
from ..engine.events import Status
from ..store.rows import RunFilter

_AGO = re.compile(r"(\d{1,5}) ?([smhd])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

Action = Callable[..., None]


class Moment(click.ParamType[Millis]):
    name = "WHEN"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            if ago := _AGO.fullmatch(value):
                moment = datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
            else:
                moment = datetime.fromisoformat(value)
            return round(moment.timestamp() * 1000)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is neither an age (30m, 12h, 7d) nor a date (2030-01-31)")


class Pair(click.ParamType[tuple[str, str]]):
    def __init__(self, name: str) -> None:
        self.name = name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        left, sign, right = str(value).partition("=")
        if not sign:
            self.fail(f"{value!r} is not {self.name}")
        return left, right


def with_search(*workflow_flags: str) -> Callable[[Action], Action]:
    """Adds `search`. The flags are those that name the workflow."""
    statuses = click.Choice(get_args(Status))
    options = (
        click.option("--status", "statuses", multiple=True, type=statuses, help="Repeatable."),
        click.option(*workflow_flags, "of", metavar="ID|NAME", help="Runs of this workflow."),
        click.option("--since", type=Moment(), help="Started since: 30m, 12h, 7d or a date."),
        click.option("--key", help="Started with this key."),
        click.option("--node", metavar="NODE", help="Waiting, failed or ended at this node."),
        click.option("--error", metavar="TEXT", help="With this text in their error."),
        click.option(
            "--label", "labels", multiple=True, type=Pair("KEY=VALUE"), help="Execution Data."
        ),
        click.option("--parent", metavar="ID", help="Started by this run."),
        click.option("--held", is_flag=True, help="Held, for whatever reason."),
    )

    def decorate(command: Action) -> Action:
        @wraps(command)
        def gather(
            statuses: tuple[Status, ...],
            of: str | None,
            since: Millis | None,
            key: str | None,
            node: str | None,
            error: str | None,
            labels: tuple[tuple[str, str], ...],
            parent: str | None,
            held: bool,
            **others: Any,
        ) -> None:
            rows = RunFilter(statuses, of, since, key=key, node=node, parent=parent)
            command(search=Search(rows, error, dict(labels), held), **others)

        for option in reversed(options):
            gather = option(gather)
        return gather

    return decorate
