"""What a node did with its items, in the words of its canvas. Each phrase follows its name."""

from ...engine import reasons as r
from ...engine.workflow import Node
from ...nodes.builtin.functions import is_built
from ..output_names import given_names
from ..phrases import counted, counts, listed, one_line
from ..python_steps import result_text, value_text
from ..story import Story, Visit
from ..unfinished import doing, error_text

_OUTPUTS = {"if": ("true", "false"), "filter": ("kept", "discarded")}
_LOOP_OUTPUTS = {2: ("loop", "done"), 3: ("done", "loop")}
_ROUTERS = ("if", "switch")


def kind(node: Node) -> str:
    return node.type.removeprefix("n8n-nodes-base.")


def is_loop(node: Node) -> bool:
    return kind(node) == "splitInBatches" and not node.disabled


def loop_output(node: Node) -> int:
    return 1 if node.version >= 3 else 0


def is_error_output(node: Node, output: int) -> bool:
    return node.on_error == "continueErrorOutput" and output == node.ports.outputs


def name_of_output(node: Node, output: int) -> str | None:
    names = _OUTPUTS.get(kind(node), ())
    if kind(node) == "splitInBatches":
        names = _LOOP_OUTPUTS.get(int(node.version), ())
    if is_error_output(node, output):
        return "error"
    return names[output] if output < len(names) else given_names(node).get(output)


def output_named(node: Node, output: int) -> str:
    name = name_of_output(node, output)
    return f"the {name} output" if name else f"output {output + 1}"


def has_several_outputs(node: Node) -> bool:
    return node.ports.outputs > 1 or node.on_error == "continueErrorOutput"


def outlet(node: Node, output: int) -> str:
    """The node, and which of its outputs if that is not plain."""
    is_plain = not output and not has_several_outputs(node)
    return node.name if is_plain else f"{output_named(node, output)} of {node.name}"


def all_of(count: int) -> str:
    return {1: "its 1 item", 2: "both items"}.get(count, f"all {count:,} items")


def message(story: Story, error: str) -> str:
    return one_line(error_text(story.run, error))


def did(story: Story, visit: Visit, at: str = "") -> str:
    """`at` is where to say when, such as " at step 4"."""
    task = visit.task
    if visit.skipped:
        return _skipped(visit.skipped, at)
    if task is None:
        return _under_way(story, visit, at)
    if task.error:
        return f"failed{at}: {message(story, task.error)}"
    if visit.role and visit.handling == "run":
        return result_text(story.run, visit.role, task, at)
    if visit.handling == "run" and counts(visit.outputs) == "1" and is_built(story.run.graph):
        return f"gave {value_text(story.run, visit.outputs[0])}{at}"
    return _gave(visit, at)


def _skipped(reason: r.SkipReason, at: str) -> str:
    match reason:
        case r.NoInput():
            return f"was skipped{at}, since its first input was empty"
        case r.OutsideUntil():
            return f"was skipped{at}: the run was to stop at {reason.until}, and does not need it"
        case r.ReturnedNull():
            return f"returned nothing{at}, which ends its branch"
        case r.InputsNotReady():
            return (
                f"went back on the stack{at}, "
                f"with only {reason.given} of its {reason.connected} inputs"
            )


def _under_way(story: Story, visit: Visit, at: str) -> str:
    finished = story.state.finished
    if finished and finished.reason == r.EndlessLoop(visit.name):
        return f"came up again{at}, still without the inputs that it needs"
    if step := story.open_step(visit):
        return doing(story.run, step, at)
    return f"was cut short{at} by a retry or a fork" if visit.is_set_aside else f"was abandoned{at}"


def _gave(visit: Visit, at: str) -> str:
    node, given = visit.node, visit.items_in
    filled = [(index, batch.count) for index, batch in enumerate(visit.outputs) if batch.count]
    total = sum(count for _, count in filled)
    if visit.handling == "disabled":
        by = f" by {output_named(node, 0)}" if has_several_outputs(node) else " unchanged"
        return f"is disabled, and so passed on {counted(total, 'item')}{by}{at}"
    if visit.handling == "pinned":
        return f"is pinned, and so gave the {counted(total, 'item')} of its pinned data{at}"
    if is_loop(node) and (batch := visit.count(loop_output(node))):
        return f"handed out {counted(batch, 'item')}{at}"
    if kind(node) == "filter" and not has_several_outputs(node):
        if node.always_output_data and visit.count(0) == 1:  # which may stand for none
            return f"gave 1 item for the {given:,} that it got{at}"
        return f"kept {visit.count(0):,} of {counted(given, 'item')}{at}"
    if not filled:
        found = "found no output for" if kind(node) in _ROUTERS else "gave no items for"
        return f"{found} the {counted(given, 'item')} that it got{at}"
    if not has_several_outputs(node) or (node.ports.outputs == 1 and visit.count(0) == total):
        return f"gave {counted(total, 'item')}{at}"
    if len(filled) == 1 and total == given and not is_loop(node):
        return f"sent {all_of(given)} to {output_named(node, filled[0][0])}{at}"
    shares = [f"{counted(count, 'item')} to {output_named(node, index)}" for index, count in filled]
    return f"sent {listed(shares)}{at}"
