"""Which nodes are further pages for the person who has begun a form.

A Form node always is. A Wait's form is too, unless the workflow hands out a link to it: then it is
meant for someone else, and the person who asks for approval must not be the one to give it.
"""

import re
from collections.abc import Iterable

from .....engine.workflow import Node, NodeName, Workflow, reachable
from ....sdk.host import RunView
from ....sdk.values import stringify
from ..webhook import WAIT, nodes_after

FORM = "n8n-nodes-base.form"
FORM_TRIGGER = "n8n-nodes-base.formTrigger"

_FORM_LINK = re.compile(
    r"resumeFormUrl|form-waiting"
    # Whatever takes `$execution` whole, or by a computed name, has the link too.
    r"|(\$|\b_)execution\b(?!\??\.|\[\\?['\"]\w+\\?['\"]\])"
)
_PICKS_BY_NAME = re.compile(r"(\{[\w\s,:\\]*\})\s*=\s*\$execution\b")
"""As in `const {id} = $execution`, which takes only what it names."""
_WEBHOOK_LINK = re.compile(r"resumeUrl|resumeWebhookUrl")


def triggers_before(workflow: Workflow, name: NodeName) -> list[Node]:
    before = workflow.ancestors(name)
    nodes = workflow.nodes.values()
    return [node for node in nodes if node.type == FORM_TRIGGER and node.name in before]


def is_further_page(workflow: Workflow, node: Node) -> bool:
    """As far as the workflow tells, before it runs."""
    return bool(_pages_among(workflow, [node]))


def is_next_page(run: RunView, node: Node) -> bool:
    """A link that has been read already may be in anyone's hands, whichever Wait it was for."""
    workflow = run.workflow
    return is_further_page(workflow, node) and (
        node.type == FORM or not any(run.tasks(name) for name in _link_readers(workflow))
    )


def has_next_page(workflow: Workflow, name: NodeName) -> bool:
    return bool(_pages_among(workflow, nodes_after(workflow, name)))


def _pages_among(workflow: Workflow, nodes: list[Node]) -> set[NodeName]:
    waits = {
        node.name
        for node in nodes
        if _waits_for(node, "form") and triggers_before(workflow, node.name)
    }
    for reader in _link_readers(workflow) if waits else ():
        waits -= _forms_linked_by(workflow, reader)
    return waits | {node.name for node in nodes if node.type == FORM and not node.disabled}


def _link_readers(workflow: Workflow) -> set[NodeName]:
    """The nodes that read the link to a form, themselves or through a tool or other sub-node."""
    nodes = [node for node in workflow.nodes.values() if not node.disabled]
    patterns = [_FORM_LINK]
    if not any(_waits_for(node, "webhook") for node in nodes):
        patterns.append(_WEBHOOK_LINK)  # It has the same signature, and can be for nothing else.
    texts = ((node.name, _PICKS_BY_NAME.sub(r"\1", stringify(node.parameters))) for node in nodes)
    readers = (name for name, text in texts if any(each.search(text) for each in patterns))
    return reachable(readers, workflow.roots)


def _forms_linked_by(workflow: Workflow, reader: NodeName) -> set[NodeName]:
    """The Waits after it. On a side branch with none, it is those of the nearest other branch."""
    path, seen = [reader], {reader}
    while path:
        feeds = [each for name in path for feeds in workflow.incoming[name] for each in feeds]
        beside = [
            other.target
            for feed in feeds
            for other in workflow.outgoing[feed.source]
            if other.output == feed.output
        ]
        if forms := _forms_from(workflow, path) or _forms_from(workflow, beside):
            return forms
        sources = {feed.source for feed in feeds} - seen
        seen |= sources
        # A Wait that has ended before the link is read cannot be what the link is for.
        path = [name for name in sources if not _waits_for(workflow.nodes[name], "form")]
    return set()


def _forms_from(workflow: Workflow, first: Iterable[NodeName]) -> set[NodeName]:
    ahead = reachable(first, workflow.children)
    return {name for name in ahead if _waits_for(workflow.nodes[name], "form")}


def _waits_for(node: Node, kind: str) -> bool:
    return node.type == WAIT and not node.disabled and node.parameters.get("resume") == kind
