"""The modules that Code may `require`.

Some are the sandbox's own. The others are npm packages, each bundled into one script by pack.mjs.
Those that the operator adds are kept in the database, in the state that all workflows share. So
every process that runs workflows has them, without Node.js or a copy on its own disk.
"""

import re
import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..sdk.errors import NodeError
from ..sdk.values import JsonObject

HERE = Path(__file__).parent
BUILT_IN = HERE / "vendor" / "packages"
LIBRARIES = ("jmespath", "luxon")
"""Expressions use these too, and Code must get the same classes."""

HEAD = "module/"
SOURCE = "module-source/"
"""How the names of a package's two shared values begin. The script is read only to compile it."""

_PACKAGE_NAME = re.compile(r"(?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*(?=/|\Z)", re.ASCII)
_MAX_NAME_LENGTH = 214

Peek = Callable[[str], Any]
"""Reads a shared value by its name."""


class Offered(Struct):
    globals: dict[str, str]
    modules: dict[str, str]


class Package(Struct):
    name: str
    version: str
    names: list[str]
    """All that `require` may be given: the package's name and its subpaths."""
    digest: str = ""
    """Of its script. A built-in package has none."""


@cache
def offered() -> Offered:
    """The sandbox's own globals and modules, each with the file that has it."""
    listed = msgspec.json.decode((HERE / "js/modules/index.json").read_bytes(), type=Offered)
    modules = {name: f"modules/{file}" for name, file in listed.modules.items()}
    return Offered(listed.globals, modules | {name: name for name in LIBRARIES})


@cache
def built_in() -> dict[str, Package]:
    return msgspec.json.decode((BUILT_IN / "index.json").read_bytes(), type=dict[str, Package])


@cache
def node_modules() -> frozenset[str]:
    """The names of Node's own modules."""
    return msgspec.json.decode((BUILT_IN.parent / "node.json").read_bytes(), type=frozenset[str])


class Packages:
    """One that the operator has added takes the place of a built-in one of that name."""

    def __init__(self, peek: Peek) -> None:
        self._peek = peek

    def find(self, module: str) -> Package | str:
        """The package that has the module, or else a sentence on why there is none."""
        missing = f"the module {module!r} is not available"
        named = _PACKAGE_NAME.match(module)
        if not named or len(name := named[0]) > _MAX_NAME_LENGTH:
            return missing
        added = msgspec.convert(self._peek(HEAD + name), Package | None)
        package = added or built_in().get(name)
        if package and module in package.names:
            return package
        if added:
            return f"{missing}: {name} {added.version} has no such part that runs without Node.js"
        if name in node_modules():
            return f"{missing}: it is one of Node's own, and Code does not run in Node.js"
        if name in LIBRARIES:
            return f"{missing}: require {name!r} as a whole"
        return f"{missing}. Add it with `stepfold modules install {shlex.quote(name)}`"

    def questions(self) -> dict[str, Callable[..., Any]]:
        """What js/code/packages.js asks."""
        return {"package": self._described, "packageSource": self._source}

    def _described(self, module: str) -> JsonObject:
        found = self.find(module)
        if isinstance(found, str):
            return {"missing": found[0].upper() + found[1:]}
        return {"name": found.name, "digest": found.digest}

    def _source(self, name: str) -> str:
        if (source := self._peek(SOURCE + name)) is not None:
            return source
        if name not in built_in():
            raise NodeError(f"The module {name!r} was removed while the code was loading it")
        return (BUILT_IN / f"{name}.js").read_text(encoding="utf-8")
