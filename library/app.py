"""The workflows and functions that an application has registered."""

import sys
import traceback
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from ..engine.errors import Refusal
from ..nodes.sdk.functions import Function, function_of
from ..nodes.sdk.values import JsonObject
from .canvas import register
from .definition import Definition
from .steps import is_step
from .workflow import Workflow, definition_of

Member = Workflow[Any, Any] | Callable[..., Any]


class App:
    def __init__(self, members: Iterable[Member] = ()) -> None:
        self.workflows: dict[str, Definition] = {}
        self.documents: dict[str, JsonObject] = {}
        self.functions: dict[str, Function] = {}
        self.scheduled: dict[str, JsonObject] = {}
        """The workflows whose schedules it is to keep, or to end if they no longer have one."""
        for member in members:
            self.add(member)

    def add(self, member: Member) -> None:
        if not isinstance(member, Workflow):
            register(self.functions, function_of(member))
            return
        definition = definition_of(cast(Workflow[Any, Any], member))
        self._add_with_children(definition)
        if definition.name:
            self.scheduled[definition.name] = definition.document

    def _add_with_children(self, definition: Definition) -> None:
        """A child's run may have to go on while its parent is not in memory."""
        name, functions = definition.name, definition.canvas.functions.values()
        if name and self.workflows.get(name) is definition:
            return
        for function in functions:
            register(self.functions, function)
        if name:
            if self.documents.setdefault(name, definition.document) != definition.document:
                raise Refusal(f"two workflows are named {name!r}")
            if self.workflows.setdefault(name, definition) is not definition:
                return
        mentioned: list[Any] = [value for function in functions for value in function.mentions()]
        for child in (
            definition_of(cast(Any, each)) for each in mentioned if type(each) is Workflow
        ):
            if child.name:
                self._add_with_children(child)


def load_app(modules: Iterable[str]) -> App:
    """The workflows and `@step` functions at the top level of those modules."""
    app = App()
    for name in modules:
        values = vars(_imported(name)).values()
        members: list[Any] = [each for each in values if type(each) is Workflow or is_step(each)]
        if not members:
            raise Refusal(f"{name} has no workflow and no @step function at its top level")
        for member in members:
            app.add(member)
    return app


def _imported(given: str) -> ModuleType:
    """A module in the current folder or an installed one, or a file."""
    path = Path(given)
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), given)
    if path.suffix == ".py" and not path.is_file():
        raise Refusal(f"there is no file {given}")
    sys.path.insert(0, str(folder.resolve()))
    try:
        return import_module(name)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if each.name == "<module>"]
        where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise Refusal(f"cannot import {given}: {type(error).__name__}: {error}{where}") from None
