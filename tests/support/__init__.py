"""Builders and drivers that the tests share."""

from .command import Stepfold, wait_until
from .running import Finished, VirtualClock, complete, plan_of, run, run_node, running
from .workflows import chain, code, node, setter, workflow

__all__ = [
    "Finished",
    "Stepfold",
    "VirtualClock",
    "chain",
    "code",
    "complete",
    "node",
    "plan_of",
    "run",
    "run_node",
    "running",
    "setter",
    "wait_until",
    "workflow",
]
