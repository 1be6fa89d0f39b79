"""What every node type provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Literal

from msgspec import Struct

from ...engine.errors import Refusal
from ...engine.workflow import Node, NodeName, Ports, Workflow
from .context import Context
from .items import Outputs
from .unfilled import unfilled

EXECUTION_DATA = "execution data"
DATA_TABLES = "data tables"
FILES = "files on disk"
REPLY = "the reply to the caller"
"""Names for `NodeType.reads_state` and `changes_state` that several node types use."""


class Need(Struct, frozen=True, order=True):
    """Something that the operator must supply before a node can run."""

    kind: Literal[
        "credential", "variable", "permission", "module", "workflow", "function", "table", "field"
    ]
    name: str
    """A credential's type, a variable's name, a field of `Permissions`, and so on."""
    blocks_start: bool = False
    """For a field: the node cannot be built without it."""


class NodeType(ABC):
    """The behaviour of one node. The class's docstring is its entry in the node reference.

    An instance serves every run of its workflow, so it keeps no state of a run. Building it is
    the check before the run: `__init__` raises `UnsupportedError` for what it cannot do.
    """

    title: ClassVar[str]
    versions: ClassVar[tuple[float, ...]]
    is_hosted = False
    """Its work is done by one of n8n's own nodes, in `nodes.hosted`."""
    credential_type: str | None = None
    """That of the credential that it needs, unless `needs` says more."""
    required_fields: tuple[str, ...] = ()
    """The parameters that it is of no use without. One that is empty is a need, and fails it."""

    only_computes = False
    """It needs nothing but its items, the run's data and the sandbox. If its input is large, it is
    then run in a thread, where it may compute for as long as it takes."""
    needs_items = True
    """It reads `context.items`. If they are many, they are decoded in a thread beforehand."""

    # These keep a node in n8n's order where branches run in parallel.
    reads_state: tuple[str, ...] = ()
    """The names of any state that it shares with other nodes, and only reads."""
    changes_state: tuple[str, ...] = ()
    may_end_branch = False
    """`run` may return None."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @classmethod
    def ports(cls, node: Node) -> Ports:
        """Also asked of disabled and pinned nodes, so it accepts any parameters."""
        return Ports()

    def needs(self) -> Iterable[Need]:
        """What the node needs, besides what its expressions read."""
        if self.credential_type:
            yield Need("credential", self.credential_type)
        for field in unfilled(self.node.parameters, self.required_fields):
            yield Need("field", field)

    def nodes_read(self, workflow: Workflow) -> Iterable[NodeName]:
        """The other nodes whose results it looks up, besides those that its expressions name."""
        return ()

    async def take_over(self, context: Context) -> object:
        """The `details` of a wait that the node began in n8n. It does nothing but work them out.

        A node that has this must not, when it is entered after its wait, do again what it did
        before that, though its journal has no record of it.
        """
        raise Refusal("stepfold cannot take over a wait of such a node")

    @abstractmethod
    async def run(self, context: Context) -> Outputs | None:
        """The items of each output, or None to end the branch without recording a task."""
