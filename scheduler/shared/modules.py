"""The npm packages that the operator has added for Code, as they are reached outside any run."""

from ...nodes.sandbox.packages import HEAD, SOURCE, Package, Packages
from ...store.interface import Store
from ...store.records import Records
from ...store.rows import Write
from ..writer import PATIENCE_S
from .state import ALL_WORKFLOWS, SharedState, shared_scope

_SCOPE = shared_scope(ALL_WORKFLOWS)
_HEADS = Records(_SCOPE, Package)
_SOURCES = Records(_SCOPE, object)
"""A script is kept as JSON, like all else in that scope, and not as plain text."""


def added_packages(store: Store) -> list[Package]:
    names = sorted(name for _, name in store.record_names(_SCOPE, _SCOPE) if name.startswith(HEAD))
    return [package for name in names if (package := _HEADS.get(store, name))]


def add_packages(store: Store, fetched: list[tuple[Package, str]]) -> None:
    """Each comes with its script, and replaces any package of its name."""
    changes = [_HEADS.put(HEAD + package.name, package) for package, _ in fetched]
    changes += [_SOURCES.put(SOURCE + package.name, source) for package, source in fetched]
    store.write([Write(changes=changes)], PATIENCE_S)


def remove_packages(store: Store, names: list[str]) -> None:
    changes = [_HEADS.delete(kind + name) for name in names for kind in (HEAD, SOURCE)]
    store.write([Write(changes=changes)], PATIENCE_S)


def missing_module(store: Store | None, module: str) -> str | None:
    """What to do about it, if Code cannot require it."""
    peek = SharedState(store, ALL_WORKFLOWS).peek if store else dict[str, None]().get
    found = Packages(peek).find(module)
    return found if isinstance(found, str) else None
