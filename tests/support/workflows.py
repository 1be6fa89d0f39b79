"""Writes workflows in n8n's file format."""

from itertools import pairwise

START = {"name": "Start", "type": "n8n-nodes-base.manualTrigger", "typeVersion": 1}


def node(name, kind="noOp", version=1, parameters=None, **settings):
    """`settings` are the node's own keys, such as `onError`, `position` or `credentials`."""
    return {
        "name": name,
        "type": kind if "." in kind else f"n8n-nodes-base.{kind}",
        "typeVersion": version,
        "parameters": parameters or {},
        **settings,
    }


def code(name, source, each_item=False, **settings):
    mode = "runOnceForEachItem" if each_item else "runOnceForAllItems"
    return node(name, "code", 2, {"mode": mode, "jsCode": source}, **settings)


def setter(name, fields, kind="string", **settings):
    """A Set node that keeps the other fields."""
    assignments = [{"name": key, "type": kind, "value": value} for key, value in fields.items()]
    parameters = {"assignments": {"assignments": assignments}, "includeOtherFields": True}
    return node(name, "set", 3.4, parameters, **settings)


def workflow(nodes, links, order="v1", settings=None, **keys):
    """`links` are like "If:1 > Merge:1", from an output to an input. `Start` is added if used."""
    connections = {}
    for link in links:
        (source, output), (target, index) = (_port(end) for end in link.split(" > "))
        outputs = connections.setdefault(source, {"main": []})["main"]
        outputs.extend([] for _ in range(len(outputs), output + 1))
        outputs[output].append({"node": target, "type": "main", "index": index})
    needs_start = "Start" in connections and all(each["name"] != "Start" for each in nodes)
    return {
        "name": "test",
        "nodes": [START, *nodes] if needs_start else nodes,
        "connections": connections,
        "settings": {"executionOrder": order, "timezone": "UTC", **(settings or {})},
        **keys,
    }


def chain(*nodes, start=START, **keys):
    """The start, then each node in turn."""
    nodes = [start, *nodes]
    links = [f"{a['name']}:0 > {b['name']}:0" for a, b in pairwise(nodes)]
    return workflow(nodes, links, **keys)


def _port(end):
    name, colon, index = end.rpartition(":")
    return (name, int(index)) if colon else (end, 0)
