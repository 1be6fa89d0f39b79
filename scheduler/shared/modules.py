"""The npm packages that the operator has added for Code, as they are reached outside any run."""

import msgspec

from ...nodes.sandbox.packages import HEAD, SOURCE, Package, Packages
from ...store.interface import Store
from ...store.rows import Change, Write
from ..writer import PATIENCE_S
from .state import ALL_WORKFLOWS, SharedState, shared_scope

_SCOPE = shared_scope(ALL_WORKFLOWS)


def added_packages(store: Store) -> list[Package]:
    names = sorted(name for _, name in store.record_names(_SCOPE, _SCOPE) if name.startswith(HEAD))
    records = filter(None, (store.record(_SCOPE, name) for name in names))
    return [msgspec.json.decode(record.value, type=Package) for record in records]


def add_packages(store: Store, fetched: list[tuple[Package, str]]) -> None:
    """Each comes with its script, and replaces any package of its name."""
    changes = [
        Change(_SCOPE, kind + package.name, msgspec.json.encode(value))
        for package, source in fetched
        for kind, value in ((HEAD, package), (SOURCE, source))
    ]
    store.write([Write(changes=changes)], PATIENCE_S)


def remove_packages(store: Store, names: list[str]) -> None:
    changes = [Change(_SCOPE, kind + name, None) for name in names for kind in (HEAD, SOURCE)]
    store.write([Write(changes=changes)], PATIENCE_S)


def missing_module(store: Store | None, module: str) -> str | None:
    """What to do about it, if Code cannot require it."""
    peek = SharedState(store, ALL_WORKFLOWS).peek if store else dict[str, None]().get
    found = Packages(peek).find(module)
    return found if isinstance(found, str) else None
