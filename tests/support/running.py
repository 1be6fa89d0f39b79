"""Runs workflows in this process, on a real database and a virtual clock."""

import asyncio
import atexit
import tempfile
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

import msgspec
import uvloop

from stepfold.audit.execution import execution_in_pieces
from stepfold.audit.words import describe
from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.sdk.json_input import items_from
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.nodes.sdk.resources import Resources
from stepfold.runs.run import StoredRun
from stepfold.scheduler.plans import make_plan
from stepfold.scheduler.runtime import Runtime
from stepfold.scheduler.settings import Settings
from stepfold.store import open_store
from stepfold.store.location import is_url

from .workflows import chain

NOON = 1_893_499_200_000  # 2030-01-01 12:00 UTC


class FrozenClock:
    """Only a test moves it, and no alarm rings. So parallel branches keep one order."""

    def __init__(self):
        self.ms = NOON

    def now(self):
        return self.ms

    def alarm(self, at, ring):
        return asyncio.get_running_loop().call_later(3600, ring)


class VirtualClock:
    """Stands still, and jumps to each alarm as soon as it is set."""

    def __init__(self, now=NOON):
        self.ms = now

    def now(self):
        return self.ms

    def alarm(self, at, ring):
        def jump():
            self.ms = max(self.ms, at)
            ring()

        return asyncio.get_running_loop().call_soon(jump)


class Finished:
    """A run at rest, read back from its log."""

    def __init__(self, store, run_id):
        run = StoredRun(store, store.run(run_id).identity)
        self.entries = list(run.unfold())
        self.events = [entry.event for entry in self.entries]
        self.history = [describe(run, entry) for entry in self.entries]
        self.id, self.state, self.status = run_id, run.state, run.state.status
        self.order = [task.node for task in run.all_tasks()]
        self.execution = msgspec.json.decode(b"".join(execution_in_pieces(run)))
        result = self.execution["data"]["resultData"]
        self.tasks = result["runData"]
        self.error = result["error"] and result["error"]["message"]

    def items(self, node=None, output=0, run_index=-1):
        """In n8n's shape, with `pairedItem` and `binary`. The default node is the last."""
        assert node or self.status == "success", self.error
        outputs = self.tasks[node or self.order[-1]][run_index]["data"]["main"]
        return outputs[output] if output < len(outputs) else []

    def json(self, node=None, output=0, run_index=-1):
        return [item["json"] for item in self.items(node, output, run_index)]


class _Lent(Resources):
    """Outlives its runtime, so that V8 starts once for all tests."""

    async def close(self):
        pass


@cache
def _loop_and_resources():
    """The loop is the command's. The library's tests have asyncio's own."""
    runner, resources = asyncio.Runner(loop_factory=uvloop.new_event_loop), _Lent()
    atexit.register(runner.close)
    atexit.register(lambda: runner.run(Resources.close(resources)))
    return runner, resources


def complete(coroutine):
    """Runs it on the event loop that the shared sandbox belongs to."""
    return _loop_and_resources()[0].run(coroutine)


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder:
        open_store(str(path := Path(folder, "empty.db")), "create").close()
        return path.read_bytes()


def created(db):
    """Its store. A missing file is copied, since making tables takes longer than most runs."""
    if not is_url(str(db)) and not (path := Path(db)).exists():
        path.touch(mode=0o600)
        path.write_bytes(_empty_database())
    return open_store(str(db), "create")


@asynccontextmanager
async def running(db, clock=None, store=None, **settings):
    """A runtime. Use it inside `complete`."""
    store = store or created(db)
    runtime = Runtime(Settings(str(db), **settings), store, clock or VirtualClock())
    runtime.services.resources = _loop_and_resources()[1]
    async with runtime:
        yield runtime


def plan_of(document, start=None, until=None):
    return make_plan(read_workflow(document, "test"), start, until, use_pinned=True)


def run(document, items=None, *, db=None, clock=None, start=None, until=None, **settings):
    """To its end or to a long Wait. `items` are the trigger's objects; pinned data is used."""
    plan = plan_of(document, start, until)

    async def go(path):
        async with running(path, clock, **settings) as runtime:
            run_id, _ = await runtime.start(plan, None if items is None else items_from(items))
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    with tempfile.TemporaryDirectory() as folder:
        return complete(go(db or Path(folder) / "test.db"))


def run_node(tested, items=None, allow=None, **options):
    """One node after the start. `allow` holds the fields of `Permissions`."""
    return run(chain(tested), items, permissions=Permissions(**(allow or {})), **options)
