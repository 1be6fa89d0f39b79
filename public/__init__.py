"""Durable workflows. These are all the public names; every module of the package is private.

Each is imported on first use, since the command line passes through here as it starts.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .engine.errors import Refusal
    from .engine.workflow import Node, Ports
    from .library.async_runtime import AsyncRuntime
    from .library.events import Event
    from .library.flow import Flow, workflow
    from .library.rehearsal import Rehearsal
    from .library.runs import Request, Run, RunFailed
    from .library.runtime import Runtime
    from .library.steps import current_step, step
    from .library.virtual_runtime import VirtualRuntime
    from .library.workflow import Workflow
    from .nodes.builtin.functions.failures import StepFailed
    from .nodes.sdk.context import Context
    from .nodes.sdk.each_item import each_item
    from .nodes.sdk.errors import NodeError, UnsupportedError
    from .nodes.sdk.items import Item
    from .nodes.sdk.node_type import NodeType
    from .nodes.sdk.parameters import Fields, Parameters
    from .nodes.sdk.values import to_json
else:
    _MODULES = {
        "Refusal": ".engine.errors",
        "AsyncRuntime": ".library.async_runtime",
        "Event": ".library.events",
        "Flow": ".library.flow",
        "workflow": ".library.flow",
        "StepFailed": ".nodes.builtin.functions.failures",
        "Rehearsal": ".library.rehearsal",
        "Request": ".library.runs",
        "Run": ".library.runs",
        "RunFailed": ".library.runs",
        "Runtime": ".library.runtime",
        "current_step": ".library.steps",
        "step": ".library.steps",
        "VirtualRuntime": ".library.virtual_runtime",
        "Workflow": ".library.workflow",
        "Context": ".nodes.sdk.context",
        "NodeError": ".nodes.sdk.errors",
        "Item": ".nodes.sdk.items",
        "NodeType": ".nodes.sdk.node_type",
        "Node": ".engine.workflow",
        "Ports": ".engine.workflow",
        "each_item": ".nodes.sdk.each_item",
        "UnsupportedError": ".nodes.sdk.errors",
        "Fields": ".nodes.sdk.parameters",
        "Parameters": ".nodes.sdk.parameters",
        "to_json": ".nodes.sdk.values",
    }

    def __getattr__(name):
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__():
        return __all__


__all__ = [
    "AsyncRuntime",
    "Context",
    "Event",
    "Fields",
    "Flow",
    "Item",
    "Node",
    "NodeError",
    "NodeType",
    "Parameters",
    "Ports",
    "Refusal",
    "Rehearsal",
    "Request",
    "Run",
    "RunFailed",
    "Runtime",
    "StepFailed",
    "UnsupportedError",
    "VirtualRuntime",
    "Workflow",
    "current_step",
    "each_item",
    "step",
    "to_json",
    "workflow",
]
