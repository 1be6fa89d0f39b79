"""Plays a scenario on a real database and a real service, and tells what came of it."""

import asyncio
import re
import threading
from contextlib import AsyncExitStack

from stepfold.audit.steps import history
from stepfold.audit.trace import trace
from stepfold.audit.verify import verify
from stepfold.engine.events import UNFINISHED, Callback, RunForked
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.sdk.json_input import items_from
from stepfold.runs.payloads import Payloads
from stepfold.runs.run import StoredRun
from stepfold.scheduler.repair import repairs
from stepfold.scheduler.shared.state import VARIABLES
from stepfold.store.rows import RunFilter, Write

from .deployed import DAY_MS, deploy, runs_of, work_off
from .graphs import ITEMS
from .http import HANG_UP, Answer, Server
from .running import FrozenClock, VirtualClock, plan_of, running
from .scenarios import read_scenario

ROUTINE = ("NodePopped", "AttemptStarted", "TaskRecorded", "RunStarted")


async def transcript(text, folder):
    with Server() as server:
        async with AsyncExitStack() as process:
            return await _Play(read_scenario(text, server.url), server, folder, process).told()


class _Play:
    """The verbs of a scenario are the methods under "What may happen"."""

    def __init__(self, scenario, server, folder, process):
        self._scenario, self._server, self._folder, self._process = (
            scenario,
            server,
            folder,
            process,
        )
        self._replies = iter(scenario.replies)
        self._stalled = threading.Event()
        is_parallel = "maxParallel" in scenario.document["settings"]
        self._clock = FrozenClock() if is_parallel else VirtualClock()
        self._crashes, self._answered = 0, []
        server.script = self._answer

    async def told(self):
        scenario = self._scenario
        items = ITEMS[: scenario.options.pop("items", None)]
        plan = plan_of(scenario.document, until=scenario.options.pop("until", None))
        await self._start_process()
        if scenario.child:
            await deploy(self._runtime, scenario.child)
        self._run, _ = await self._runtime.start(plan, items_from(items))
        for verb, *arguments in scenario.deeds:
            await self._go_on()
            await getattr(self, verb)(*arguments)
        await self._go_on()
        return self._story()

    # What may happen

    async def crash(self):
        """The next process finds the database as it is at this instant, and its owner gone."""
        self._crashes += 1
        self._runtime.store.copy_to(self._db)
        await self._process.aclose()
        self._stalled.clear()
        self._clock.ms += 1000
        await self._start_process()

    async def callback(self, words, key=None):
        """A request to the resume URL that the run had at its start."""
        store, workflow = self._runtime.store, self._scenario.document
        waits = tuple(n["name"] for n in workflow["nodes"] if "resume" in n.get("parameters", ()))
        payloads = Payloads(store, store.run(self._run).identity)
        items = payloads.write_items([Item({"said": words})])
        name = str(store.run(self._run).summary.seq)
        callback = Callback(name, 0, key or words, waits, items, None, bool(key), waits)
        await self._runtime.ownership.post(self._run, Deliver(callback), payloads.unsaved)

    async def after(self, days, _unit):
        self._clock.ms += int(days) * DAY_MS

    async def fork(self, step):
        self._run = await self._runtime.repairs.fork(self._run, int(step), "Ops")

    async def retry(self):
        self._clock.ms += 1000
        self._run = await self._runtime.repairs.retry(self._run, "Ops")

    async def release(self, arrived=None):
        await self._runtime.repairs.release(self._run, "Ops", arrived and repairs.Arrived())

    async def set(self, name, value):
        await self._runtime.services.writer.write(Write(changes=[VARIABLES.put(name, value)]))

    # The stage

    @property
    def _db(self):
        return self._folder / f"{self._crashes}.db"

    async def _start_process(self):
        process = running(self._db, self._clock, **self._scenario.options)
        self._runtime = await self._process.enter_async_context(process)

    async def _go_on(self):
        """Until every run is at rest, or waits for a reply that will not come."""
        working = asyncio.create_task(work_off(self._runtime))
        while not (working.done() or self._stalled.is_set()):
            await asyncio.wait([working], timeout=0.005)
        if not working.cancel():
            working.result()

    def _answer(self, request):
        reply = next(self._replies, "200")
        self._answered.append((request, reply))
        if reply == "stall":
            self._stalled.set()
            self._server.closing.wait()
        return Answer({}, int(reply)) if reply.isdigit() else HANG_UP

    # What is told

    def _story(self):
        store = self._runtime.store
        runs = runs_of(self._runtime)
        first = StoredRun(store, store.run(runs[0].id).identity)
        lines = [str(line) for line in trace(first, None)]
        for number, run in enumerate(runs):
            assert verify(store, run.id).faults == []
            lines += ["", *([f"{run.id}:"] if number else []), *_history(store, run)]
        lines += ["", *self._requests()] if self._answered else []
        assert not store.runs(RunFilter(UNFINISHED[:2])), "a run has not come to rest"

        story = "\n".join([*lines, ""]).replace(self._server.url, "")
        for number, run in enumerate(runs, 1):
            story = re.sub(f"(run )?{run.id}", f"run {number}", story)
        return re.sub(r"\S+-\d+-[0-9a-f]{8}", "a process", story)

    def _requests(self):
        """Keys and bodies are numbered, so that a repeat shows."""
        keys, bodies = {}, {}
        for request, reply in self._answered:
            line = f"{request.method} {request.path}"
            if key := request.headers["idempotency-key"]:
                line += f", key {keys.setdefault(key, len(keys) + 1)}"
            if request.body:
                line += f", body {bodies.setdefault(request.body, len(bodies) + 1)}"
            yield f"{line}: {reply}"


def _history(store, run):
    """Without the routine events, and without those that a fork has copied."""
    entries = history(StoredRun(store, store.run(run.id).identity))
    told = list(zip(entries, run.history, strict=True))
    forks = [at for at, (entry, _) in enumerate(told) if isinstance(entry.event, RunForked)]
    return [
        f"step {entry.step:<2} {text}"
        for entry, text in told[max(forks, default=0) :]
        if type(entry.event).__name__ not in ROUTINE or getattr(entry.event, "error", None)
    ]
