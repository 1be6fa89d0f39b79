"""Which nodes are further pages for the person who has begun a form."""

from ....engine.workflow import Node, NodeName, Workflow
from ...values import stringify
from ..webhook import nodes_after

FORM = "n8n-nodes-base.form"
FORM_TRIGGER = "n8n-nodes-base.formTrigger"
WAIT = "n8n-nodes-base.wait"


def triggers_before(workflow: Workflow, name: NodeName) -> list[Node]:
    before = workflow.ancestors(name)
    nodes = workflow.nodes.values()
    return [node for node in nodes if node.type == FORM_TRIGGER and node.name in before]


def is_next_page(workflow: Workflow, node: Node) -> bool:
    """A Wait is not, if its link is sent to someone: who asks for approval must not give it."""
    if node.type != WAIT or node.disabled:
        return node.type == FORM and not node.disabled
    earlier = (workflow.nodes[name] for name in workflow.ancestors(node.name))
    return (
        node.parameters.get("resume") == "form"
        and bool(triggers_before(workflow, node.name))
        and not any("resumeFormUrl" in stringify(each.parameters) for each in earlier)
    )


def has_next_page(workflow: Workflow, name: NodeName) -> bool:
    return any(is_next_page(workflow, node) for node in nodes_after(workflow, name))
