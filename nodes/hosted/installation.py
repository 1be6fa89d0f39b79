"""Where the packages are kept."""

import os
from pathlib import Path

from ..processes.nodejs import INSTALL_EXTRA, node_program

BASE = "n8n-nodes-base"

PINNED = {BASE: "2.41.1", "n8n-core": "2.41.1", "n8n-workflow": "2.41.0", "zod": "3.25.76"}
"""Those of n8n 2.41.1."""

EARLIER_PINS = ("2.40.2",)
"""The versions of `BASE` that released stepfolds installed and that still work, newest first."""

SCRIPTS = Path(__file__).resolve().with_name("js")
EXACT_JSON = SCRIPTS.parents[1] / "sandbox/js/values/exact-json.js"
"""The host shares this script with the sandbox."""


def home() -> Path:
    """The folder in use. After an upgrade of stepfold, that is the earlier one until the pinned
    packages are installed, so that deployed workflows and waiting runs go on."""
    pinned = pinned_home()
    folders = (pinned, *map(pinned.with_name, EARLIER_PINS))
    return next((each for each in folders if (each / "node_modules").exists()), pinned)


def is_outdated() -> bool:
    return home() != pinned_home()


def pinned_home() -> Path:
    """Each pinned version has a folder of its own, so that two stepfolds can share a machine."""
    from platformdirs import user_data_path

    chosen = os.environ.get("STEPFOLD_NODES_DIR")
    return (Path(chosen) if chosen else user_data_path("stepfold") / "nodes") / PINNED[BASE]


def folder_of(package: str) -> Path:
    """Other packages lie inside n8n's folder, where they find its `n8n-workflow`."""
    return home() if package == BASE else home() / "community" / package.replace("/", "+")


def install_command(package: str) -> str:
    command = "stepfold nodes install" + ("" if package == BASE else f" {package}")
    return command if node_program() else f"{INSTALL_EXTRA} && {command}"
