"""Workflows whose size the benchmarks choose."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def node(name: str, kind: str, version: float = 1, **parameters: Any) -> Json:
    kind = f"n8n-nodes-base.{kind}"
    return {"name": name, "type": kind, "typeVersion": version, "parameters": parameters}


def copy_n(name: str) -> Json:
    """It adds its name, since items that a run has stored before would cost nothing."""
    fields = [
        {"name": "n", "type": "number", "value": "={{ $json.n }}"},
        {"name": "by", "type": "string", "value": name},
    ]
    return node(name, "set", 3.4, assignments={"assignments": fields})


def chain(*nodes: Json) -> Json:
    nodes = (node("Start", "manualTrigger"), *nodes)
    return {
        "nodes": list(nodes),
        "connections": {a["name"]: {"main": [_to(b)]} for a, b in pairwise(nodes)},
        "settings": {"executionOrder": "v1"},
    }


def loop(*after: Json, body: int = 1) -> Json:
    """So many Sets for each item, and then those nodes."""
    each = node("Loop", "splitInBatches", 3, batchSize=1)
    sets = [copy_n(f"Set {number}") for number in range(body)]
    document = chain(each, node("First", "limit"), *after)
    document["nodes"] += sets
    document["connections"]["Loop"]["main"].append(_to(sets[0]))
    document["connections"] |= {a["name"]: {"main": [_to(b)]} for a, b in pairwise([*sets, each])}
    return document


def run_words(folder: Path, document: Json, items: int) -> list[str]:
    """The command that runs it on so many items."""
    (folder / "workflow.json").write_text(json.dumps(document))
    (folder / "items.json").write_text(json.dumps([{"n": n} for n in range(items)]))
    return ["run", "workflow.json", "--input", "@items.json"]


def _to(target: Json) -> list[Json]:
    return [{"node": target["name"], "type": "main", "index": 0}]
