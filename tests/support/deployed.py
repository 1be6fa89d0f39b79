"""Deploys workflows in this process, and works off their runs."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from stepfold.scheduler.deploy.plan import Choices, SourceFile
from stepfold.scheduler.triggers.schedules import Schedule
from stepfold.scheduler.triggers.supervisor import Supervisor
from stepfold.scheduler.worker import Worker
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

from .http import request_node
from .running import Finished, VirtualClock, running
from .workflows import chain, node

DAY_MS = 86_400_000

REPORTING = {"settings": {"executionOrder": "v1", "errorWorkflow": "alarm"}}


def ms(text, zone="UTC"):
    return round(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000)


def schedule(*intervals, name="Clock", **parameters):
    return node(name, "scheduleTrigger", 1.4, {"rule": {"interval": list(intervals)}} | parameters)


def callee(workflow_id, *nodes, trigger=None, version=1.1, **keys):
    """A sub-workflow. `trigger` holds the parameters of its trigger."""
    parameters = {"inputSource": "passthrough"} if trigger is None else trigger
    start = node("Called", "executeWorkflowTrigger", version, parameters)
    return chain(*nodes, start=start, id=workflow_id, name=workflow_id, **keys)


def call(workflow_id, name="Call", mode="once", wait=True, inputs=None, **settings):
    parameters = {
        "workflowId": {"__rl": True, "mode": "id", "value": workflow_id},
        "mode": mode,
        "options": {"waitForSubWorkflow": wait},
        "workflowInputs": inputs or {"mappingMode": "defineBelow", "value": None},
    }
    return node(name, "executeWorkflow", 1.3, parameters, **settings)


def alarm(server=None):
    """The error workflow that `REPORTING` names. It posts its item to the server, if given one."""
    body = {"sendBody": True, "specifyBody": "json", "jsonBody": "={{ $json }}"}
    nodes = [request_node(server.url, method="POST", **body)] if server else []
    return chain(*nodes, start=node("On error", "errorTrigger"), id="alarm")


async def deploy(runtime, *documents, **choices):
    sources = [
        SourceFile(f"{n}.json", json.dumps(each).encode()) for n, each in enumerate(documents)
    ]
    return await runtime.workflows.deploy(sources, Choices(**choices))


def schedules_of(runtime):
    """A supervisor whose `catch_up` fires the ticks that are due."""
    return Supervisor(runtime.ownership, Schedule)


async def work_off(runtime):
    """Does what a worker would, until no run can go on at this time."""
    worker, commits = Worker(runtime.ownership), [None]
    schedules = schedules_of(runtime)
    runtime.listeners.append(listener := lambda run, _: commits.append(run.id))
    while commits:
        commits.clear()
        await worker.sweep()
        await schedules.catch_up()
        await runtime.idle()
    runtime.listeners.remove(listener)


def runs_of(runtime, workflow=None):
    """Oldest first."""
    rows = runtime.store.runs(RunFilter(workflow=workflow))
    return [Finished(runtime.store, row.identity.id) for row in reversed(rows)]


async def after_every_commit(folder, begin):
    """Has `begin` start some runs, and works them off. Then, for each commit since `begin`, yields
    a runtime that has taken over from a process that died right after that commit."""
    store, commits = open_store(str(folder / "whole.db"), "create"), []
    write = store.write

    def noting(writes, patience_s):
        conflicts = write(writes, patience_s)
        commits.append([w for w, conflict in zip(writes, conflicts, strict=True) if not conflict])
        return conflicts

    store.write = noting
    async with running(folder / "whole.db", store=store) as runtime:
        await begin(runtime)
        first = len(commits)
        await work_off(runtime)
        now = runtime.services.clock.now()

    for cut in range(first, len(commits) + 1):
        async with running(folder / f"{cut}.db", VirtualClock(now)) as runtime:
            made = runtime.store.write([each for commit in commits[:cut] for each in commit], 1)
            assert not any(made)
            await work_off(runtime)
            yield runtime
