"""Makes a node fail, and gives the error that its error workflow is told of."""

import json
import sys

from stepfold.nodes.hosted.installation import home

from .deployed import REPORTING, alarm, deploy, runs_of, work_off
from .hosted import database_with
from .http import Server
from .running import complete, plan_of, running
from .workflows import chain


def error_of(folder, failing, *deployed, **credentials):
    """As a service gets it from the error workflow, since what is read from the log is masked."""

    async def go(db):
        async with running(db) as runtime:
            await deploy(runtime, alarm(chat), *deployed)
            await runtime.start(plan_of(chain(failing, id="job", name="Job") | REPORTING))
            await work_off(runtime)
            return runs_of(runtime, "job")[0].state.updated_at

    with Server() as chat:
        failed_at = complete(go(database_with(folder, **credentials)))
    error = chat.requests[0].json["execution"]["error"]
    assert error["timestamp"] == failed_at
    assert not [path for path in (sys.prefix, str(home())) if path in json.dumps(error)]
    return error
