"""Commits what a trigger has done, together with the run that it starts or its error workflow's."""

import logging
from collections.abc import Sequence

from ...audit.error_fields import error_fields
from ...engine.errors import Refusal
from ...engine.events import Tick
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers import ERROR_TRIGGER
from ...nodes.program import Program
from ...nodes.sdk.errors import Failure
from ...nodes.sdk.items import Item
from ...store.rows import Change, Write
from ..drive.children import deployed_plan
from ..drive.on_finish import error_workflow_of
from ..drive.open_run import OpenRun
from ..drive.ownership import Ownership
from ..drive.starting import begin_run, draft_run

logger = logging.getLogger("stepfold")


async def commit(
    ownership: Ownership,
    changes: Sequence[Change],
    draft: OpenRun | None = None,
    items: Sequence[Item] = (),
    tick: Tick | None = None,
) -> None:
    """Makes the changes, and starts the draft's run if there are items. Raises `Conflict`.

    It is one commit, so the run starts exactly once, wherever the process dies.
    """
    if draft and items:
        await ownership.launch(begin_run(draft, items, tick=tick, changes=changes))
    else:
        await ownership.services.writer.write(Write(changes=[*changes]))


async def report_failure(
    ownership: Ownership,
    program: Program,
    node: NodeName,
    masked: Failure,
    changes: Sequence[Change],
) -> None:
    """Commits the changes that record the failure, with a run of the error workflow if any."""
    services, workflow = ownership.services, program.workflow
    handler = error_workflow_of(program)
    try:
        plan = handler and deployed_plan(
            services.deployments, handler, workflow.id, [ERROR_TRIGGER]
        )
    except Refusal as refusal:
        where = f"{node!r} in {workflow.id}"
        logger.warning("%s failed, and its error workflow cannot start: %s", where, refusal)
        plan = None
    if not plan:
        await commit(ownership, changes)
        return

    error = error_fields(masked, workflow, workflow.nodes[node], services.clock.now())
    error["cause"] = {"message": error["message"], "stack": error["stack"]}
    trigger = {"error": error, "mode": "trigger"}
    item = Item({"trigger": trigger, "workflow": {"id": workflow.id, "name": workflow.name}})
    await commit(ownership, changes, draft_run(services, plan, "error"), [item])
