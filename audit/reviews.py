"""What has come of a step at which a person was asked to review a tool's call."""

from ..engine.events import TaskRecorded
from ..engine.workflow import Node
from ..nodes.ai.tools.verdicts import verdict_of
from ..nodes.catalog import REVIEW_SUFFIX
from ..runs.payloads import Payloads


def is_review(node: Node | None) -> bool:
    return node is not None and node.type.endswith(REVIEW_SUFFIX)


def outcome_of(payloads: Payloads, task: TaskRecorded) -> str | None:
    """It follows "the call was". None if the run's data has been erased."""
    if task.error:
        return "not reviewed, since asking failed"
    if payloads.is_erased:
        return None
    answers = [item.json for batch in task.outputs[:1] for item in payloads.items(batch)]
    return verdict_of(answers).outcome
