"""`n8n compare`."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import get_args

import click
import msgspec

from ...audit.phrases import counted
from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.events import Status
from ...scheduler import ComparisonReport, Execution, ExecutionFilter, N8nSource, Runtime, Settings
from ..running.rehearse import latest_option
from ..search_options import of_option, since_option, until_option
from ..settings import only_reading, with_settings
from ..terminal import EXIT_FAILED, Pacer, print_json_pieces, say
from .source import opened, source_options


@click.command()
@source_options
@click.argument("numbers", metavar="[EXECUTION]...", nargs=-1, type=click.IntRange(1, 2**63 - 1))
@click.option(
    "--status", type=click.Choice(get_args(Status)), help="By default, success and error."
)
@of_option
@since_option
@until_option
@latest_option("executions")
@with_settings
def compare(
    source: str,
    folder: Path | None,
    numbers: tuple[int, ...],
    status: str | None,
    of: str | None,
    since: Millis | None,
    until: Millis | None,
    limit: int,
    settings: Settings,
    as_json: bool,
) -> None:
    """Check that n8n's finished executions give the same results here.

    SOURCE is n8n's data folder, or the URL of its PostgreSQL database. n8n may be running. Each
    execution is rehearsed, and the nodes that reach outside give the output that n8n stored.
    Nothing is changed, sent or stored.

    Without EXECUTION, it takes the latest ones that the options match. It exits 1 if any differs,
    or if none could be compared.
    """
    if numbers and any(each is not None for each in (status, of, since, until)):
        raise click.UsageError("Give either EXECUTION, or the options that choose executions.")
    chosen = ExecutionFilter(status, of, since, until, limit)
    report, pacer = ComparisonReport(), Pacer()

    async def work(runtime: Runtime) -> None:
        executions = _numbered(n8n, numbers) if numbers else chosen.latest(n8n)
        async for each in runtime.n8n_comparison(n8n).compare(executions):
            report.add(each)
            if as_json:
                spool.write(b",\n  " * (report.seen > 1) + msgspec.json.encode(each))
            pacer.note(lambda: f"Compared {counted(report.seen, 'execution')} so far.")

    # JSON is printed at the end, so that a failure on the way leaves no half of it.
    with opened(source, folder) as n8n, TemporaryFile() as spool:
        only_reading(settings, work)
        if not report.seen:
            raise Refusal("n8n has no finished execution that matches")
        if as_json:
            spool.seek(0)
            print_json_pieces(chain([b'{"runs": [\n  '], spool, [b"\n]}"]))
    for line in () if as_json else report.lines():
        say(line)
    if report.same < report.compared or not report.compared:
        sys.exit(EXIT_FAILED)


def _numbered(n8n: N8nSource, numbers: tuple[int, ...]) -> Iterator[Execution]:
    for number in dict.fromkeys(numbers):
        if (execution := n8n.execution(str(number))) is None:
            raise Refusal(f"n8n has no execution {number}")
        yield execution
