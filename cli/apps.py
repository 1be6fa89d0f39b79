"""What `--app` has loaded. Without it, none of the library is imported."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import click
import msgspec

from .options import APPS, about

if TYPE_CHECKING:
    from ..library.definition import Definition
    from ..nodes.sdk.functions import Function
    from ..scheduler.runtime import Runtime

_WORKFLOWS = "stepfold.workflows"


def load(modules: Sequence[str]) -> Mapping[str, "Function"]:
    if not modules:
        return {}
    from ..library.app import load_app

    with about("--app"):
        app = load_app(modules)
    click.get_current_context().meta.update({APPS: modules, _WORKFLOWS: app.workflows})
    return app.functions


def app_workflows() -> Mapping[str, "Definition"]:
    context = click.get_current_context(silent=True)
    return context.meta.get(_WORKFLOWS, {}) if context else {}


@asynccontextmanager
async def deployed_app(runtime: "Runtime") -> AsyncGenerator[None]:
    """So that the API and other workflows can start the app's workflows by name."""
    from ..scheduler.deploy.apply import deploy
    from ..scheduler.deploy.plan import Choices, SourceFile

    documents = [each.document for each in app_workflows().values()]
    if documents:
        await deploy(
            runtime.services, [SourceFile("--app", msgspec.json.encode(documents))], Choices()
        )
    yield
