"""Leaves out of a comparison with a step that n8n ran what says nothing about the node's work."""

from itertools import zip_longest

from ...engine.workflow import Node
from ...nodes.sdk.values import JsonObject, Value, is_object


def as_n8n_keeps_it(node: Node, then: JsonObject, now: JsonObject) -> JsonObject:
    """`now`, with n8n's words for each error that both have. n8n does not keep which step saved
    the Execution Data. Both are as `plain_result` gives them."""
    outputs: list[list[Value]] = now["outputs"]
    if node.continues_on_error:
        olds = (*then["outputs"], *[()] * len(outputs))
        outputs = [
            [_reworded(old, new) for old, new in zip_longest(items[: len(news)], news)]
            for items, news in zip(olds, outputs, strict=False)
        ]
    error = now["error"] and (then["error"] or now["error"])
    return {"error": error, "outputs": outputs, "labels": then["labels"]}


def _reworded(old: JsonObject | None, new: JsonObject) -> JsonObject:
    pair = old and old["json"], new["json"]
    if old is None or not all(is_object(each) and each.get("error") for each in pair):
        return new
    return new | {"json": new["json"] | {"error": old["json"]["error"]}}
