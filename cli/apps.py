"""What `--app` has loaded. Without it, none of the library is imported."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click
from msgspec import structs

from ..engine.errors import errors_about
from ..nodes.sdk.permissions import Permissions
from ..nodes.sdk.values import JsonObject
from .options import APPS

if TYPE_CHECKING:
    from ..library.app import App
    from ..library.definition import Definition

_APP = "stepfold.app"


def load(modules: Sequence[str], permissions: Permissions) -> Permissions:
    """Those permissions, with the functions and workflows of the modules."""
    if not modules:
        return permissions
    from ..library.app import load_app

    with errors_about("--app"):
        app = load_app(modules)
    click.get_current_context().meta.update({APPS: modules, _APP: app})
    return structs.replace(permissions, functions=app.functions, workflows=app.documents)


def app_workflows() -> Mapping[str, "Definition"]:
    return app.workflows if (app := _app()) else {}


def listed_workflows() -> list[JsonObject]:
    """As files, without those that are known only as the children of others."""
    return [*app.scheduled.values()] if (app := _app()) else []


def _app() -> "App | None":
    context = click.get_current_context(silent=True)
    return context.meta.get(_APP) if context else None
