"""Does one thing to the run that is named, or to all runs that match."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable

import click
from msgspec import Struct

from ...audit.phrases import counted, listed
from ...audit.search import Search
from ...engine.errors import Refusal
from ...engine.events import Status
from ...runs.run import find_run
from ...scheduler import BULK_RULES, BulkAction, Runtime, Settings
from ...store.rows import RunRow
from ..options import option_group, optional_run_argument, store_if_any
from ..search_options import runs_found, with_search
from ..settings import Stopped, in_runtime
from ..terminal import EXIT_FAILED, note, print_json, say

RUNS_AT_ONCE = 16

RunAction = Callable[[Runtime, str], Awaitable[tuple[str, bool]]]
"""Says what came of it for one run, and whether that is good."""

Exclusion = Callable[[Runtime, RunRow], str | None]
"""Why --all leaves out a run that matches, in words that follow a number."""


all_option = click.option(
    "--all", "is_all", is_flag=True, help="Every run that the next options match."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only say which runs it would be.")


class _Result(Struct):
    id: str
    status: Status
    ok: bool
    result: str


class Selection(Struct, frozen=True):
    run_name: str | None
    search: Search
    is_dry: bool

    def apply(
        self,
        settings: Settings,
        kind: BulkAction,
        action: RunAction,
        as_json: bool,
        exclusion: Exclusion = lambda runtime, row: None,
        dry_action: RunAction | None = None,
    ) -> None:
        """`exclusion` comes on top of the rule for that kind. `dry_action` is for --dry-run."""
        rule = BULK_RULES[kind]
        chosen = (dry_action or describe_match) if self.is_dry else action
        left_out: Counter[str] = Counter()

        found = self.matches(settings.db, rule.statuses)  # before the loop, so Ctrl-C stops it

        async def work(runtime: Runtime) -> list[_Result]:
            if self.run_name is not None:
                rows = [find_run(runtime.store, self.run_name)]
            else:
                judged = [
                    (row, exclusion(runtime, row) or rule.why_left_out(runtime.store, row))
                    for row in found
                ]
                left_out.update(why for _, why in judged if why)
                rows = [row for row, why in reversed(judged) if why is None]
            results: list[_Result] = []
            remaining = iter(rows)

            async def work_through() -> None:
                for row in remaining:
                    results.append(await self._one(runtime, row.identity.id, chosen))
                    if not as_json:
                        say(f"{results[-1].id}  {results[-1].result}")

            await asyncio.gather(*(work_through() for _ in range(RUNS_AT_ONCE)))
            await runtime.idle()
            return results

        try:
            results = in_runtime(settings, "write", work, uses_key=settings.role != "receiver")
        except Stopped:
            note("Stopped. The same command goes on with the rest.", "yellow")
            raise
        if as_json:
            print_json(results if self.run_name is None else results[0])
        elif self.run_name is None:
            note(f"{counted(len(results), 'run')} matched{', and nothing was done' * self.is_dry}.")
        if left_out:
            note(f"Left out: {listed([f'{count:,} {why}' for why, count in left_out.items()])}.")
        if not all(result.ok for result in results):
            sys.exit(EXIT_FAILED)

    def matches(self, db: str, statuses: tuple[Status, ...]) -> list[RunRow]:
        """Those of --all, newest first."""
        if self.run_name is not None:
            return []
        with store_if_any(db) as store:
            return [*runs_found(store, self.search.by_default(statuses))] if store else []

    async def _one(self, runtime: Runtime, run_id: str, action: RunAction) -> _Result:
        try:
            text, is_good = await action(runtime, run_id)
        except Refusal as refusal:
            if self.run_name is not None:
                raise
            text, is_good = str(refusal), False
        return _Result(run_id, runtime.row(run_id).summary.status, is_good, text)


async def describe_match(runtime: Runtime, run_id: str) -> tuple[str, bool]:
    row = runtime.row(run_id)
    where = f" at {row.summary.node}" if row.summary.node else ""
    return f"{row.identity.workflow_name}, {row.summary.status}{where}", True


def _selection(run_name: str | None, is_all: bool, search: Search, dry_run: bool) -> Selection:
    if is_all == (run_name is not None) or (search != Search() and not is_all):
        raise click.UsageError("Give either RUN, or --all with the options that narrow it.")
    return Selection(run_name, search, dry_run)


with_selection = option_group(
    "selection", _selection, optional_run_argument, all_option, with_search, dry_run_option
)
"""From RUN, or from --all and the options that narrow it."""
