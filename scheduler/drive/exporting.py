"""Hands the application's functions to a child process, which has to import them."""

import ast
import logging
import pickle
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import spawn
from pathlib import Path
from pkgutil import resolve_name
from traceback import walk_stack
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    from ...nodes.sdk.functions import Function

_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")

logger = logging.getLogger("stepfold")


class ExportedFunctions(NamedTuple):
    path: list[str]
    script: dict[str, Any]
    """For `multiprocessing`, which imports it under another name than `__main__`."""
    pickles: dict[str, bytes]

    @classmethod
    def of(cls, functions: Mapping[str, "Function"]) -> Self:
        """Leaves out those that cannot be imported."""
        modules = {name: getattr(each.call, "__module__", "") for name, each in functions.items()}
        script = _guarded_script() if "__main__" in modules.values() else {}
        pickles: dict[str, bytes] = {}
        for name, function in functions.items():
            with suppress(AttributeError, ImportError, ValueError):
                found = resolve_name(f"{modules[name]}:{function.call.__qualname__}")
                if found is function.exported and (script or modules[name] != "__main__"):
                    pickles[name] = pickle.dumps(function)
        return cls(sys.path, script, pickles)

    def imported(self) -> dict[str, "Function"]:
        """In the child. A run that needs one which is missing is held, and says so."""
        sys.path[:] = self.path
        try:
            spawn.prepare(self.script)
        except (Exception, SystemExit):
            logger.exception("The main script could not be imported")
        functions: dict[str, Function] = {}
        for name, pickled in self.pickles.items():
            with suppress(AttributeError):  # the script may define it under its guard
                functions[name] = pickle.loads(pickled)
        return functions


def _guarded_script() -> dict[str, Any]:
    """Empty unless the script is now under `if __name__ == "__main__"`. Otherwise importing it
    would do its work again."""
    script = sys.modules["__main__"]
    newest = sys._current_frames().get(threading.main_thread().ident or 0)  # pyright: ignore[reportPrivateUsage]
    lines = [line for frame, line in walk_stack(newest) if frame.f_globals is vars(script)]
    try:
        statements = ast.parse(Path(script.__file__ or "").read_bytes()).body
    except (AttributeError, OSError, SyntaxError, ValueError):  # as in a notebook
        return {}
    guards = (
        each
        for each in statements
        if isinstance(each, ast.If) and ast.unparse(each.test) in _GUARDS
    )
    if not (lines and any(each.lineno <= lines[-1] <= (each.end_lineno or 0) for each in guards)):
        return {}
    if script.__spec__:
        return {"sys_argv": sys.argv, "init_main_from_name": script.__spec__.name}
    return {"sys_argv": sys.argv, "init_main_from_path": script.__file__}
