"""Runs one node on given inputs, which may have files."""

from base64 import b64encode

from .running import run
from .workflows import node, workflow


def with_files(data, /, **files):
    """An item for `run_on`. Each file is given as its text."""
    binary = {
        name: {"data": b64encode(text.encode()).decode(), "mimeType": "text/plain"}
        for name, text in files.items()
    }
    return {"json": data, "binary": binary}


def run_on(tested, *inputs):
    """Each input is a list of objects, or of items from `with_files`. It may be empty."""
    nodes, links, pinned = [tested], [], {}
    for index, items in enumerate(inputs):
        name = f"Input {index + 1}"
        nodes.append(node(name, "limit", 1, {"maxItems": 0}, position=[0, index]))
        links += [f"Start > {name}", f"{name} > {tested['name']}:{index}"]
        if items:
            pinned[name] = [each if "binary" in each else {"json": each} for each in items]
    return run(workflow(nodes, links, pinData=pinned))


def lineage(item):
    """The input and the position of each item that it was made from."""
    links = item.get("pairedItem") or []
    links = links if isinstance(links, list) else [links]
    return sorted((link.get("input", 0), link["item"]) for link in links)
