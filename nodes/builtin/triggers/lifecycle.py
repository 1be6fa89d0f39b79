"""The triggers that fire when their workflow is deployed, or when stepfold starts."""

from collections.abc import Mapping
from typing import ClassVar

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.moments import iso
from ...sdk.parameters import Fields, Parameters
from .connected import Connected, Occasion, Outlet


class _Parameters(Fields, frozen=True):
    events: list[Occasion] = []


class N8nTrigger(Connected):
    """Starts a run when its workflow is turned on or changed, or when stepfold starts."""

    title = "n8n Trigger"
    versions = (1,)
    outlasts_updates = False
    _events: ClassVar[Mapping[Occasion, str]] = {
        "activate": "Workflow published",
        "update": "Workflow updated",
        "init": "Instance started",
    }
    """Workflows test for these texts."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._chosen = self._events.keys() & Parameters(_Parameters, node.parameters).fixed().events

    async def listen(self, context: Context, outlet: Outlet) -> None:
        if events := [self._events[each] for each in outlet.occasions if each in self._chosen]:
            said = {
                "event": events[0],
                "timestamp": iso(context.host.now()),
                "workflow_id": context.run.workflow.id,
            }
            await outlet.start_run(lambda _: [Item(said)])
        await outlet.opened()
        await outlet.closing.wait()


class WorkflowTrigger(N8nTrigger):
    """Starts a run when its workflow is turned on or changed."""

    title = "Workflow Trigger"
    _events: ClassVar[Mapping[Occasion, str]] = {
        "activate": "Workflow activated",
        "update": "Workflow updated",
    }
