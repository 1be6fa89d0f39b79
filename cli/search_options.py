"""The options by which runs are found, for listing, repairing or pruning them."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any, get_args

import click

from ..audit.search import Search
from ..engine.data import Millis
from ..engine.events import Status
from ..store.rows import RunFilter
from .options import Action

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}

COUNT = click.IntRange(0, 10**9)


def _age_ms(text: str) -> int | None:
    age = re.fullmatch(r"(\d{1,5}) ?([smhd])", text)
    return age and int(age[1]) * _UNIT_MS[age[2]]


class Age(click.ParamType[int]):
    name = "AGE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (age_ms := _age_ms(value)) is None:
            self.fail(f"{value!r} is not an age such as 30m, 12h or 7d")
        return age_ms


class Moment(click.ParamType[Millis]):
    name = "WHEN"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (age_ms := _age_ms(value)) is not None:
            return round(time.time() * 1000) - age_ms
        try:
            return round(datetime.fromisoformat(value).timestamp() * 1000)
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
