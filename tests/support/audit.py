"""Reads runs back as the audit commands do, and forges logs for them to find fault with."""

import re
import sqlite3
from contextlib import closing, contextmanager

from click.testing import CliRunner

from stepfold.audit.verify import verify
from stepfold.audit.why import why
from stepfold.cli.main import main
from stepfold.engine.fold import fold
from stepfold.engine.state import RunState
from stepfold.runs.run import StoredRun
from stepfold.scheduler.settings import Settings
from stepfold.scheduler.upkeep.erasing import request
from stepfold.scheduler.vault.key import Key
from stepfold.store import open_store
from stepfold.store.log_format import chain, first_link
from stepfold.store.rows import RunFilter

from .running import Finished, complete, running


@contextmanager
def unread(db, finished):
    with closing(open_store(str(db), "read")) as store:
        yield StoredRun(store, store.run(finished.id).identity)


def fold_all(entries):
    state = RunState()
    for entry in entries:
        fold(state, entry.event, entry.at)
    return state


def told(db, finished, node, **options):
    """The sentences of `why`."""
    with unread(db, finished) as run:
        return [sentence.text for sentence in why(run, node, **options).sentences]


def faults(db):
    """Of all its runs."""
    with closing(open_store(str(db), "read")) as store:
        verdicts = [verify(store, row.identity.id) for row in store.runs(RunFilter())]
    assert verdicts
    return [fault for verdict in verdicts for fault in verdict.faults]


def after(db, deed, **settings):
    """Does it in a runtime, and gives the run whose id it returns, once that is at rest."""

    async def scenario():
        async with running(db, **settings) as runtime:
            run_id = await deed(runtime)
            await runtime.settled(run_id)
            await runtime.idle()
            return Finished(runtime.store, run_id)

    return complete(scenario())


def erase(db, finished):
    with closing(open_store(str(db), "write")) as store:
        return request.erase(store, [store.run(finished.id)], "me", Key(Settings(str(db)).key_path))


def read_out(db, *words, status=0):
    """What a command that runs no node prints on a terminal, less its colours. In this process."""
    result = CliRunner().invoke(
        main, [*map(str, words), "--db", str(db)], catch_exceptions=False, color=True
    )
    assert status in (None, result.exit_code), result.output
    return re.sub(r"\x1b\[\d+m", "", result.output)


def sql(db, statement, *values):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def rehashed(run_id, events):
    """Events as (step, type, at, body), each with the hash that a forger would give it."""
    link, rows = first_link(run_id), []
    for seq, (step, kind, at, body) in enumerate(events, 1):
        link = chain(link, seq, step, kind, at, body)
        rows.append((step, kind, at, body, link))
    return rows
