"""Starts the error workflow of a deployed trigger that has failed, and so has no run of its own."""

import logging
from collections.abc import Sequence

from ...engine.errors import Refusal
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers import ERROR_TRIGGER
from ...nodes.program import Program
from ...nodes.sdk.errors import Failure
from ...nodes.sdk.items import Item
from ...store.rows import Change, Write
from ..drive.children import deployed_plan
from ..drive.error_fields import error_fields
from ..drive.on_finish import error_workflow_of
from ..drive.ownership import Ownership
from ..drive.starting import RunDraft

logger = logging.getLogger("stepfold")


async def report_failure(
    ownership: Ownership,
    program: Program,
    node: NodeName,
    masked: Failure,
    changes: Sequence[Change],
) -> None:
    """`changes` record the failure. The error run is in their commit, so it starts exactly once.

    Raises `Conflict` if they cannot be made.
    """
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
        await services.writer.write(Write(changes=[*changes]))
        return

    error = error_fields(masked, workflow, workflow.nodes[node], services.clock.now())
    error["cause"] = {"message": error["message"], "stack": error["stack"]}
    trigger = {"error": error, "mode": "trigger"}
    item = Item({"trigger": trigger, "workflow": {"id": workflow.id, "name": workflow.name}})
    run = RunDraft.of(services, plan, "error").begin([item], changes=changes)
    await ownership.launch(run)
