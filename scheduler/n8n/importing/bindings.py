"""Gives nodes the credentials that have been renamed in n8n since their workflow was saved.

n8n finds a credential by its id and type. stepfold wants its name too, since a file may come from a
stranger. What n8n itself has stored can be trusted, so the older name is bound to the credential.
"""

from collections.abc import Iterable

from ....engine.workflow import Workflow
from ....store.interface import Store
from ....store.rows import Change
from ...vault.credentials import BINDINGS, CREDENTIALS, Label, binding_name, wanted_by
from ..source.storage import N8nSource


class Bindings:
    def __init__(self, store: Store, source: N8nSource) -> None:
        self._store = store
        self._in_n8n = {
            each.id: Label(each.id, each.name, each.type) for each in source.credentials()
        }

    def changes(self, workflows: Iterable[Workflow]) -> list[Change]:
        nodes = (node for each in workflows for node in each.nodes.values())
        wanted = {wanted_by(node, kind) for node in nodes for kind in node.credentials}
        return [BINDINGS.put(binding_name(each), each.id) for each in wanted if self._is_old(each)]

    def _is_old(self, wanted: Label) -> bool:
        label = self._in_n8n.get(wanted.id)
        if label is None or label == wanted or label.type != wanted.type:
            return False
        here = CREDENTIALS.get(self._store, wanted.id)
        is_bound = BINDINGS.get(self._store, binding_name(wanted)) is not None
        return here is not None and here.label == label and not is_bound
