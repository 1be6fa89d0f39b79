"""The libraries that only AI nodes need."""

import sys
from importlib import import_module
from importlib.util import find_spec

from ..sdk.errors import UnsupportedError
from ..sdk.threads import in_thread

_loaded: set[str] = set()
"""A module is in `sys.modules` already while another run's thread is still importing it."""


class MissingExtraError(UnsupportedError):
    extra = "ai"


def require_extra(*modules: str) -> None:
    """For a node's `__init__`. It imports nothing."""
    if missing := [name for name in modules if name not in sys.modules and not find_spec(name)]:
        raise MissingExtraError(
            f'it needs the package {missing[0]}. Install it with `pip install ".[ai]"` '
            "in a clone of stepfold"
        )


async def load(module: str) -> None:
    """Imports it while other runs go on: a vendor's SDK takes up to two seconds."""
    if module not in _loaded:
        await in_thread(import_module, module)
        _loaded.add(module)
