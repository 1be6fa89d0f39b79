"""Items that carry files, and the file nodes that most tests need."""

import base64

from .running import run
from .workflows import chain, node


def carrying(data, name="file.txt", mime_type="text/plain", **json):
    """A pinned item whose field `data` holds the bytes or text."""
    file = {
        "data": base64.b64encode(data.encode() if isinstance(data, str) else data).decode(),
        "mimeType": mime_type,
        "fileName": name,
        "fileExtension": name.rpartition(".")[2],
    }
    return {"json": json, "binary": {"data": file}}


def run_on(item, *nodes, **options):
    """The nodes in turn, after a start that gives the item or the list of items."""
    items = item if isinstance(item, list) else [item]
    return run(chain(*nodes, pinData={"Start": items}), **options)


def bytes_of(item, field="data"):
    return base64.b64decode(item["binary"][field]["data"])


def extract(operation, **options):
    return node("Extract", "extractFromFile", 1.1, {"operation": operation, "options": options})


def convert(operation, fields=None, **options):
    parameters = {"operation": operation, "options": options, **(fields or {})}
    return node("Convert", "convertToFile", 1.1, parameters)
