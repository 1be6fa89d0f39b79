"""The sentences in which a rehearsal tells its differences."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, zip_longest

import msgspec
from msgspec import UNSET

from ...audit.changes import ValueChange, changes_in, first_changes
from ...audit.phrases import clipped, counted, duration, listed, one_line
from ...audit.requests import request_named
from ...audit.why.outputs import has_several_outputs, output_named
from ...engine.workflow import NodeName, Workflow
from ...nodes.ai.messages import MODEL_CALL
from ...nodes.builtin.functions import BODIES, is_built
from ...nodes.sdk.values import JsonObject, Value, is_object
from ...runs.payloads import Payloads
from ..drive.children import KIND as CHILD
from .differences import Difference
from .exchanges import HTTP, REPLY, Exchange, comparable

MAX_QUOTED = 200


# Requests


def new_requests(
    payloads: Payloads,
    node: NodeName,
    asked: Sequence[Exchange],
    left: Sequence[Exchange],
    unanswered: Sequence[Exchange],
) -> Iterator[Difference]:
    """`left` are the recorded ones that it has not repeated, of which one may be its old form."""
    olds = {_place(each): each for each in reversed(left)}
    without_answer = {*unanswered}
    for each in asked:
        old, request = olds.get(_place(each)), _shown(payloads, each)
        changes = _changes(_shown(payloads, old), request) if old else []
        text = f"{node} would {deed(payloads, each)}"
        if each in without_answer:
            yield Difference(
                "request", node, f"{text}, which the log cannot answer", changes, request
            )
        else:
            yield Difference("request", node, text, changes)


def request_changed(
    payloads: Payloads, node: NodeName, recorded: Exchange, asked: Exchange, steadied: Value
) -> Difference:
    text = f"{node} would {deed(payloads, asked)}"
    if asked.is_wait and steadied["until"] != recorded.request["until"]:
        recorded = msgspec.structs.replace(recorded, at=asked.at)
        return Difference("request", node, f"{text}, and not {_span(recorded)}")
    is_outlined = _shown(payloads, asked) != payloads.secrets.mask(asked.request)
    new = _shown(payloads, asked) if is_outlined else steadied
    return Difference("request", node, text, _changes(_shown(payloads, recorded), new))


def requests_dropped(payloads: Payloads, node: NodeName, left: Sequence[Exchange]) -> Difference:
    return Difference("dropped request", node, f"{node} would no longer {deeds(payloads, left)}")


def requests_reordered(
    payloads: Payloads, node: NodeName, recorded: Sequence[Exchange], places: Sequence[int]
) -> Difference:
    first, second = next(pair for pair in pairwise(places) if pair[0] > pair[1])
    now_first, now_second = (deed(payloads, recorded[at]) for at in (first, second))
    return Difference("order", node, f"{node} would now {now_first}, and only then {now_second}")


def deeds(payloads: Payloads, exchanges: Sequence[Exchange]) -> str:
    more = f", and make {len(exchanges) - 1:,} more requests" if len(exchanges) > 2 else ""
    return " and ".join(deed(payloads, each) for each in exchanges[: 1 if more else 2]) + more


def deed(payloads: Payloads, exchange: Exchange) -> str:
    """It follows "would"."""
    request = _shown(payloads, exchange)
    match exchange.kind:
        case kind if kind == HTTP and exchange.stored:
            return request_named(payloads, exchange.stored)
        case kind if kind == REPLY:
            body = f" with {_quoted(request['body'])}" if "body" in request else ""
            return f"reply {request.get('status', 200)}{body}"
        case kind if kind == CHILD:
            callee = request["callee"].get("id") or "that it is given"
            return f"start the workflow {callee} with {counted(len(request['items']), 'item')}"
        case kind if kind == MODEL_CALL:
            said = request["messages"][-1].get("text", "") if request["messages"] else ""
            return f"send {_quoted(said)} to the model {request['model']}"
        case "function":
            return f"call {request['function']} with {_quoted(request['value'])}"
        case "step" | "child" as kind:
            verb = "call" if kind == "step" else "start the child"
            return f"{verb} {request['name']} with {_quoted(request['value'])}"
        case "sleep":
            return f"sleep for {duration(round(request['value']['seconds'] * 1000))}"
        case "signal":
            return f"wait for the signal {request['name']}"
        case kind if exchange.is_wait:
            return f"{kind.replace('for', 'for a')} {_span(exchange)}"
        case kind:
            return f"make the {kind} request {_quoted(request)}"


def _span(wait: Exchange) -> str:
    until = wait.request["until"]
    return "without a limit" if until is None else f"for {duration(max(0, until - wait.at))}"


def _place(exchange: Exchange) -> object:
    name = exchange.request.get("name") if is_object(exchange.request) else None
    return exchange.kind, exchange.item, name if exchange.stored is None else None


def _shown(payloads: Payloads, exchange: Exchange) -> Value:
    request = exchange.request
    if exchange.stored:
        shown = msgspec.json.decode(payloads.shown(exchange.stored))
        request = comparable(payloads, exchange.kind, shown)
    return payloads.secrets.mask(request)


def _quoted(value: Value) -> str:
    return clipped(msgspec.json.encode(value).decode(), MAX_QUOTED)


def _changes(old: Value, new: Value) -> list[ValueChange]:
    found = first_changes(changes_in("", old, new))
    return [ValueChange(each.path.removeprefix("."), each.a, each.b) for each in found]


# Results


def result_changed(
    workflow: Workflow, node: NodeName, then: JsonObject, now: JsonObject, *, is_origin: bool
) -> Iterator[Difference]:
    """Both are as `plain_result` gives them, with their secrets masked."""
    if now["error"] != then["error"]:
        yield Difference("error", node, f"{node} {_failing(then['error'], now['error'])}")
        if not (then["outputs"] and now["outputs"]):
            return
    outputs = [*zip_longest(then["outputs"], now["outputs"], fillvalue=list[Value]())]
    counts = [(len(old), len(new)) for old, new in outputs]
    has_turned = any(bool(old) != bool(new) for old, new in counts)
    if any(old != new for old, new in counts) and (is_origin or has_turned):
        yield Difference("route", node, f"{node} now {_sending(workflow, node, counts)}")
    elif is_origin and (changes := first_changes(_in_items(workflow, node, outputs))):
        yield Difference("data", node, f"{node} gives other data", changes)
    if is_origin and (changes := _changes(then["labels"] or {}, now["labels"] or {})):
        yield Difference("state", node, f"{node} saves other Execution Data", changes)


def _failing(old: str | None, new: str | None) -> str:
    if new is None:
        return f"no longer fails with {_quoted(one_line(old or ''))}"
    return f"now fails with {_quoted(one_line(new))}" + (f", and not {_quoted(old)}" if old else "")


def _sending(workflow: Workflow, node: NodeName, counts: list[tuple[int, int]]) -> str:
    if not has_several_outputs(workflow.nodes[node]):
        old, new = map(sum, zip(*counts, strict=True))
        return f"gives {counted(new, 'item')} instead of {old:,}"

    def where(output: int) -> str:
        targets = [each.target for each in workflow.outgoing[node] if each.output == output]
        return listed(targets) if targets else output_named(workflow.nodes[node], output)

    gains = {output: new - old for output, (old, new) in enumerate(counts) if old != new}
    if len(gains) == 2 and not sum(gains.values()):
        loser, winner = sorted(gains, key=gains.__getitem__)
        return (
            f"sends {counted(gains[winner], 'item')} to {where(winner)} instead of {where(loser)}"
        )
    parts = [
        f"{counted(counts[output][1], 'item')} instead of {counts[output][0]:,} to {where(output)}"
        for output in gains
    ]
    return f"sends {listed(parts)}"


def _in_items(
    workflow: Workflow, node: NodeName, outputs: list[tuple[list[Value], list[Value]]]
) -> Iterator[ValueChange]:
    described = workflow.nodes[node]
    is_one_value = is_built(workflow) or described.type in BODIES
    for index, (olds, news) in enumerate(outputs):
        where = f"{output_named(described, index)}, " if has_several_outputs(described) else ""
        for position, (old, new) in enumerate(zip(olds, news, strict=True)):
            path = f"{where}{'result' if is_one_value else f'item {position}'}"
            files = (each.get("binary", UNSET) for each in (old, new))
            yield from chain(
                changes_in(path, old["json"], new["json"]), changes_in(f"{path}, files", *files)
            )


# The rest


def state_changed(node: NodeName, name: str, old: Value, new: Value) -> Difference:
    what = "static data" if name.startswith("static/") else "values for later runs"
    return Difference("state", node, f"{node} stores other {what}", _changes(old or {}, new or {}))


def not_rehearsed(node: NodeName, obstacle: str, *, is_new: bool) -> Difference:
    cause = "did not run there" if is_new else "has changed, or gets other data"
    return Difference("not rehearsed", node, f"{node} {cause}, and cannot be tried: it {obstacle}")
