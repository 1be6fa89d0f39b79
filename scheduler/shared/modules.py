"""The npm packages that the operator has added for Code, as they are reached outside any run."""

from collections.abc import Sequence

from ...engine.errors import Refusal
from ...nodes.sandbox.packages import HEAD, SOURCE, Package, Packages
from ...store.interface import Store, write_now
from ...store.records import Records
from ...store.rows import Write
from .state import ALL_WORKFLOWS, SharedState, shared_scope

_SCOPE = shared_scope(ALL_WORKFLOWS)
_HEADS = Records(_SCOPE, Package)
_SOURCES = Records(_SCOPE, object)
"""A script is kept as JSON, like all else in that scope, and not as plain text."""


class Modules:
    def __init__(self, store: Store) -> None:
        self._store = store

    def added(self) -> list[Package]:
        stored = self._store.record_names(_SCOPE, _SCOPE)
        names = sorted(name for _, name in stored if name.startswith(HEAD))
        return [package for name in names if (package := _HEADS.get(self._store, name))]

    def add(self, fetched: list[tuple[Package, str]]) -> None:
        """Each comes with its script, and replaces any package of its name."""
        changes = [_HEADS.put(HEAD + package.name, package) for package, _ in fetched]
        changes += [_SOURCES.put(SOURCE + package.name, source) for package, source in fetched]
        write_now(self._store, Write(changes=changes))

    def remove(self, names: Sequence[str]) -> None:
        added = {each.name for each in self.added()}
        if unknown := [name for name in names if name not in added]:
            raise Refusal(f"no package {unknown[0]!r} has been added")
        changes = [_HEADS.delete(kind + name) for name in set(names) for kind in (HEAD, SOURCE)]
        write_now(self._store, Write(changes=changes))


def missing_module(store: Store | None, module: str) -> str | None:
    """What to do about it, if Code cannot require it."""
    peek = SharedState(store, ALL_WORKFLOWS).peek if store else dict[str, None]().get
    found = Packages(peek).find(module)
    return found if isinstance(found, str) else None
