"""Builds workflows, in the form that both n8n and stepfold read."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from service import URL

Json = dict[str, Any]

CREDENTIALS: list[Json] = [
    {"name": "githubApi", "type": "githubApi", "data": {"server": URL, "accessToken": "a" * 40}},
    {"name": "openAiApi", "type": "openAiApi", "data": {"url": f"{URL}/v1", "apiKey": "b" * 40}},
]
"""For the mock service. Each is named after its type."""


def node(name: str, kind: str, version: float = 1, /, **parameters: Any) -> Json:
    kind = kind if "." in kind else f"n8n-nodes-base.{kind}"
    about = {"name": name, "type": kind, "typeVersion": version, "position": [0, 0]}
    return about | {"parameters": parameters}


def signed_in(user: Json, credential: str) -> Json:
    """n8n chooses its own id for a credential, and then finds it by its name."""
    return user | {"credentials": {credential: {"id": credential, "name": credential}}}


def assign(name: str, /, keep: bool = False, **fields: tuple[str, Any]) -> Json:
    """A Set node. Each field is a type and a value."""
    listed = [{"name": key, "type": kind, "value": value} for key, (kind, value) in fields.items()]
    return node(name, "set", 3.4, assignments={"assignments": listed}, includeOtherFields=keep)


def code(name: str, source: str, **parameters: Any) -> Json:
    return node(name, "code", 2, jsCode=source, **parameters)


def code_for_each(name: str, source: str) -> Json:
    return code(name, source, mode="runOnceForEachItem")


def http(name: str, path: str, **parameters: Any) -> Json:
    """A call to the mock service. The path may hold expressions."""
    return node(name, "httpRequest", 4.2, url=f"={URL}{path}", **parameters)


def download(name: str, path: str) -> Json:
    return http(name, path, options={"response": {"response": {"responseFormat": "file"}}})


def upload(name: str) -> Json:
    body = {"sendBody": True, "contentType": "binaryData", "inputDataFieldName": "data"}
    return http(name, "/files", method="POST", **body)


def github(name: str, **parameters: Any) -> Json:
    place = {"__rl": True, "mode": "name", "value": "engine"}
    hosted = node(name, "github", 1.1, owner=place, repository=place, **parameters)
    return signed_in(hosted, "githubApi")


def condition(left: str, operation: str, right: float | str) -> Json:
    """The `conditions` of If, Filter and Switch."""
    operator = {"type": "string" if isinstance(right, str) else "number", "operation": operation}
    return {
        "options": {"caseSensitive": True, "typeValidation": "strict", "version": 2},
        "combinator": "and",
        "conditions": [{"leftValue": left, "rightValue": right, "operator": operator}],
    }


def split(field: str, name: str = "Rows") -> Json:
    return node(name, "splitOut", fieldToSplitOut=field)


def copy_n(name: str) -> Json:
    """It adds its name, since items that a run has stored before would cost nothing."""
    return assign(name, n=("number", "={{ $json.n }}"), by=("string", name))


def workflow(name: str, *nodes: Json) -> Json:
    """Each node leads to the next."""
    document = {
        "id": name,
        "name": name,
        "nodes": list(nodes),
        "connections": {},
        "settings": {"executionOrder": "v1", "timezone": "UTC"},
    }
    for source, target in pairwise(nodes):
        link(document, source, target)
    return document


def chain(*nodes: Json) -> Json:
    return workflow("chain-of-nodes", node("Start", "manualTrigger"), *nodes)


def hooked(path: str, *nodes: Json) -> Json:
    """A webhook and those nodes. The reply is the last node's items, unless a node responds."""
    responds = any(each["type"].endswith(".respondToWebhook") for each in nodes)
    last_node = {"responseMode": "lastNode", "responseData": "allEntries"}
    reply = {"responseMode": "responseNode"} if responds else last_node
    hook = node("Hook", "webhook", 2.1, httpMethod="POST", path=path, **reply)
    return workflow(path, hook | {"webhookId": path}, *nodes)


def link(
    document: Json, source: Json, target: Json, output: int = 0, index: int = 0, kind: str = "main"
) -> Json:
    """Adds a connection, and whichever of its nodes is new."""
    document["nodes"] += [each for each in (source, target) if each not in document["nodes"]]
    outputs = document["connections"].setdefault(source["name"], {}).setdefault(kind, [])
    outputs += [[] for _ in range(output + 1 - len(outputs))]
    outputs[output].append({"node": target["name"], "type": kind, "index": index})
    return document


def go_round(document: Json, each: Json, *body: Json) -> Json:
    """Gives a Loop Over Items its body."""
    for source, target in pairwise([each, *body, each]):
        link(document, source, target, output=int(source is each))
    return document


def loop(*after: Json, body: int = 1) -> Json:
    """So many Sets for each item, and then those nodes."""
    each = node("Loop", "splitInBatches", 3, batchSize=1)
    sets = [copy_n(f"Set {number}") for number in range(body)]
    return go_round(chain(each, node("First", "limit"), *after), each, *sets)


def run_words(folder: Path, document: Json, items: int) -> list[str]:
    """The command that runs it on so many items."""
    (folder / "workflow.json").write_text(json.dumps(document))
    (folder / "items.json").write_text(json.dumps([{"n": n} for n in range(items)]))
    return ["run", "workflow.json", "--input", "@items.json"]
