"""Finds runs by one text, which may be an id, a key, a workflow's name, an error or some data."""

import re

from ..engine.errors import Refusal
from ..store.interface import Store
from ..store.rows import RunFilter, RunRow
from .causes import Failure

SHORTEST_PREFIX = 4
MAX_NAMED = 20

_ID = re.compile(r"\b[0-9a-v]{16}\b")


class Clue:
    """It may have been copied from a run's heading, with the words that stand around it there."""

    def __init__(self, store: Store, text: str) -> None:
        self._store = store
        self.text = text.strip()
        if not self.text:
            raise Refusal("the text to search for is empty")
        self._folded = _folded(text)
        self._keys = {self.text, self.text.removeprefix("key ")}
        self.ids = tuple(filter(store.run, dict.fromkeys(_ID.findall(self._folded))))
        """The runs whose whole ids it holds. If there are any, it means no others."""

    def named(self) -> list[str]:
        """The runs that an index leads to, which a search may take long to come to."""
        if self.ids:
            return [*self.ids]
        filters = [RunFilter(key=key, limit=MAX_NAMED) for key in self._keys]
        if len(self._folded) >= SHORTEST_PREFIX:
            filters.append(RunFilter(id_prefix=self._folded, limit=MAX_NAMED))
        return [row.identity.id for each in filters for row in self._store.runs(each)]

    def fits(self, row: RunRow, failure: Failure | None, labels: dict[str, str]) -> bool:
        """Apart from the run's data."""
        identity, summary = row.identity, row.summary
        if len(self._folded) >= SHORTEST_PREFIX and identity.id.startswith(self._folded):
            return True
        if identity.key and any(_folded(key) in _folded(identity.key) for key in self._keys):
            return True
        if self._folded == _folded(f"{identity.workflow_name} {summary.status}"):
            return True
        texts = [identity.workflow, identity.workflow_name, *map("=".join, labels.items())]
        if failure:
            texts.append(f"{summary.node or ''}: {failure.message} {failure.description}")
        return any(self._folded in _folded(each) for each in texts)


def _folded(text: str) -> str:
    """A text field has spaces where what was pasted into it had line breaks."""
    return " ".join(text.casefold().split())
