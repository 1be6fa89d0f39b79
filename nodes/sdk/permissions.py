"""What the operator lets workflows do. Everything is off until it is turned on."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from .errors import NodeError
from .values import JsonObject

if TYPE_CHECKING:
    from .functions import Function, Interceptor

Permission = Literal["python", "commands", "env", "files"]

SETTINGS: dict[Permission, tuple[str, str]] = {
    "python": ("Python Code", "--allow-python or STEPFOLD_ALLOW_PYTHON=1"),
    "commands": ("Execute Command", "--allow-commands or STEPFOLD_ALLOW_COMMANDS=1"),
    "env": ("Reading $env", "--allow-env or STEPFOLD_ALLOW_ENV=1"),
    "files": ("File access", "--allow-files FOLDER or STEPFOLD_ALLOW_FILES=FOLDER"),
}


def refusal(permission: Permission) -> str:
    subject, setting = SETTINGS[permission]
    return f"{subject} is off. Allow it with {setting}"


class Permissions(Struct, frozen=True):
    python: bool = False
    commands: bool = False
    env: bool = False
    files: tuple[Path, ...] = ()
    """The folders that workflows may read and write."""
    private: tuple[Path, ...] = ()
    """stepfold's own files and folders, which stay closed even inside an allowed folder."""
    functions: Mapping[str, "Function"] = {}
    """The application's functions that workflows may call, by name."""
    workflows: Mapping[str, JsonObject] = {}
    """The application's workflows that a body may start as its children, as files."""
    interceptor: "Interceptor | None" = None

    def require(self, permission: Permission) -> None:
        if not getattr(self, permission):
            raise NodeError(refusal(permission))
