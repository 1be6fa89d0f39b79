"""An operator's way to add, bind and delete credentials. Nothing here gives out their fields."""

import msgspec

from ...engine.errors import Refusal
from ...engine.workflow import CredentialRef, Node, Workflow
from ...nodes.program import Program
from ...nodes.sdk.context import Context
from ...nodes.sdk.node_type import Need
from ...store.rows import Write
from ..plans import Plan
from ..services import Services
from ..triggers.context import TriggerContext
from .credentials import BINDINGS, CREDENTIALS, Label, binding_name, labels, wanted_by


class Keyring:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self.put, self.update = services.vault.put, services.vault.update

    def bindings(self) -> dict[Label, list[Label]]:
        """Every credential, with the others in whose place nodes get it."""
        bound: dict[str, list[Label]] = {}
        for wanted, given in BINDINGS.all(self._store).items():
            bound.setdefault(given, []).append(msgspec.json.decode(wanted, type=Label))
        return {label: bound.get(label.id, []) for label in labels(self._store)}

    def named(self, name: str) -> Label:
        """Takes an id or a name."""
        known = labels(self._store)
        by_id = [each for each in known if each.id == name]
        if found := _only(by_id or [each for each in known if each.name == name], name):
            return found
        raise Refusal(f"there is no credential {name!r}. See `stepfold credentials list`")

    def to_change(self, name: str, kind: str | None, chosen_id: str | None) -> Label | None:
        """The credential that these describe, or None if they describe a new one."""
        known = labels(self._store)
        fitting = [e for e in known if name in (e.name, e.id) and kind in (None, e.type)]
        if not chosen_id:
            return _only(fitting, name)
        holder = next((each for each in known if each.id == chosen_id), None)
        if holder and holder not in fitting:
            raise Refusal(f"that id belongs to the {holder}")
        return holder

    async def delete(self, name: str) -> Label:
        """Its bindings go with it."""
        label = self.named(name)
        bound = [each for each, given in BINDINGS.all(self._store).items() if given == label.id]
        changes = [*map(BINDINGS.delete, bound), CREDENTIALS.delete(label.id)]
        await self._services.writer.write(Write(changes=changes))
        return label

    async def bind(self, wanted: Label, given: Label, *, undo: bool = False) -> None:
        """From now on, nodes that ask for the one get the other."""
        name = binding_name(wanted)
        if undo and BINDINGS.get(self._store, name) != given.id:
            raise Refusal(f"the {given} is not bound to the {wanted}")
        change = BINDINGS.put(name, None if undo else given.id)
        await self._services.writer.write(Write(changes=[change]))

    @staticmethod
    def asked_for(programs: list[Program], kind: str, node_name: str | None) -> Label:
        """The one credential of that type that these workflows, or that node of theirs, ask for."""
        wanted = {
            wanted_by(node, kind): node.name
            for program in programs
            for node in program.workflow.nodes.values()
            if node_name in (None, node.name)
            if kind in node.credentials or (node, Need("credential", kind)) in program.needs([node])
        }
        if not wanted:
            called = f" named {node_name!r}" if node_name else ""
            raise Refusal(f"it has no node{called} that uses a credential of the type {kind}")
        if len(wanted) > 1:
            names = ", ".join(map(repr, wanted.values()))
            raise Refusal(
                f"its nodes ask for different credentials. Choose one with --node: {names}"
            )
        return next(iter(wanted))

    def context_with(self, label: Label) -> Context:
        """That of a node which asks for the credential, in order to try it or to sign in."""
        asked = {label.type: CredentialRef(label.id, label.name)}
        node = Node(label.name, "n8n-nodes-base.httpRequest", credentials=asked)
        plan = Plan(Program(Workflow("", "", {node.name: node}, ())), node.name, "UTC")
        return TriggerContext.of(self._services, plan, "cli").context(node.name)


def _only(found: list[Label], name: str) -> Label | None:
    if len(found) > 1:
        ids = ", ".join(each.id for each in found)
        raise Refusal(f"{len(found)} credentials are named {name!r}. Use an id: {ids}")
    return found[0] if found else None
