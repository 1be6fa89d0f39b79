"""An operator's way to show and set the static data of workflows."""

from ...engine.workflow import NodeName
from ...nodes.sdk.values import JsonObject, Value
from ...store.rows import Write
from ..conflicts import retry_conflicts
from ..services import Services
from ..shared import static_data
from ..shared.state import SharedState
from .workflows import Workflows


class StaticData:
    def __init__(self, services: Services) -> None:
        self._services = services

    def workflow_id(self, workflow: str) -> str:
        """Takes an id or a name. Static data outlasts a workflow's deployment and its runs."""
        return workflow if self._parts(workflow) else Workflows(self._services).known_id(workflow)

    def get(self, workflow_id: str, node: NodeName | None) -> Value:
        """That node's own, or else all of it in the shape of a file's `staticData`."""
        parts = self._parts(workflow_id)
        return parts if node is None else parts.get(self.part_name(workflow_id, node), {})

    def part_name(self, workflow_id: str, node: NodeName | None) -> str:
        """A misspelt node is refused. One that has gone, and left its data, is not."""
        if node is None:
            return static_data.GLOBAL
        part, program = static_data.node_part(node), self._services.deployments.program(workflow_id)
        if program and part not in self._parts(workflow_id):
            program.workflow.node_named(node)
        return part

    async def replace(
        self, workflow_id: str, parts: JsonObject, *, is_from_file: bool = False
    ) -> None:
        """In one commit. A node that is changing one of the parts meanwhile finds the new value."""

        async def attempt() -> None:
            shared = SharedState(self._services.store, workflow_id)
            static_data.replace(shared, parts, is_from_file=is_from_file)
            await self._services.writer.write(Write(changes=shared.changes()))

        await retry_conflicts("the static data", attempt)

    def _parts(self, workflow_id: str) -> JsonObject:
        return static_data.stored(SharedState(self._services.store, workflow_id))
