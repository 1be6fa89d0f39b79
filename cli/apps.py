"""What `--app` has loaded. Without it, none of the library is imported."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from .options import APPS, errors_about

if TYPE_CHECKING:
    from ..library.definition import Definition
    from ..nodes.sdk.functions import Function

_WORKFLOWS = "stepfold.workflows"


def load(modules: Sequence[str]) -> Mapping[str, "Function"]:
    if not modules:
        return {}
    from ..library.app import load_app

    with errors_about("--app"):
        app = load_app(modules)
    click.get_current_context().meta.update({APPS: modules, _WORKFLOWS: app.workflows})
    return app.functions


def app_workflows() -> Mapping[str, "Definition"]:
    context = click.get_current_context(silent=True)
    return context.meta.get(_WORKFLOWS, {}) if context else {}
