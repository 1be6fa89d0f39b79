"""Reads the test data that n8n's editor pins to nodes."""

import msgspec
from msgspec import Struct

from ...engine.errors import errors_about
from ...engine.workflow import NodeName, Workflow
from ..builtin.functions import BODIES
from ..sdk.host import Payloads
from ..sdk.items import File, Item, Link
from ..sdk.values import JsonObject, Value, is_array, is_object


class InlineFile(Struct, rename="camel"):
    """A file as n8n writes it, with its bytes in base64."""

    data: bytes
    mime_type: str = "application/octet-stream"
    file_name: str | None = None
    file_extension: str | None = None
    file_type: str | None = None
    directory: str | None = None
    file_size: Value = None

    def stored(self, payloads: Payloads) -> File:
        _, *labels, file_size = msgspec.structs.astuple(self)
        return File(payloads.write(self.data), len(self.data), *labels, bare=file_size is None)


class _PinnedLink(Struct):
    item: int
    input: int | None = None


class PinnedItem(Struct, rename="camel"):
    json: JsonObject
    binary: dict[str, InlineFile] | None = None
    paired_item: int | _PinnedLink | list[_PinnedLink] | None = None

    def to_item(self, payloads: Payloads) -> Item:
        files = {name: file.stored(payloads) for name, file in (self.binary or {}).items()}
        paired = self.paired_item
        if paired is not None and not isinstance(paired, int):
            links = paired if isinstance(paired, list) else [paired]
            paired = [Link(link.item, link.input or 0) for link in links]
        return Item(self.json, paired, files or None)


def read_pinned(workflow: Workflow, pin_data: JsonObject) -> dict[NodeName, list[PinnedItem]]:
    return {
        node: pinned_items(node, given)
        for node, given in pin_data.items()
        if node in workflow.nodes
    }


def pin_in(workflow: Workflow, node: NodeName, given: Value) -> list[PinnedItem]:
    """A node is given items, but a step that a body requests is given its result as it is."""
    if node not in workflow.nodes and any(each.type in BODIES for each in workflow.nodes.values()):
        return [PinnedItem(given)]
    return pinned_items(workflow.node_named(node).name, given)


def pinned_items(node: NodeName, given: Value) -> list[PinnedItem]:
    """Older files hold the bare objects, and newer ones wrap each in `json`."""
    listed = given if is_array(given) else [given]
    is_wrapped = all(is_object(each) and is_object(each.get("json")) for each in listed)
    with errors_about(f"the pinned data of node {node!r} is malformed", msgspec.ValidationError):
        wrapped = listed if is_wrapped else [{"json": each} for each in listed]
        return msgspec.convert(wrapped, list[PinnedItem])
