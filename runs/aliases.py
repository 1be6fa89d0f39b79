"""A second name for a run, by which the browser that has sent a form's first page finds it.

Unlike a key, an alias passes to the latest run that is given it, and is deleted with that run.
"""

from collections.abc import Iterable
from hashlib import sha256

from ..store.interface import Store
from ..store.records import Records
from ..store.rows import Change

_RUNS = Records("aliases", str)
"""The run's id, by the hash of the alias. Whoever knows an alias can follow its run."""
_HASHES = Records("alias of run", str)
"""The other way round, so that deleting a run need not read every alias."""


def run_with_alias(store: Store, workflow_id: str, alias: str) -> str | None:
    return _RUNS.get(store, _hash_of(workflow_id, alias))


def give_alias(workflow_id: str, run_id: str, alias: str) -> list[Change]:
    hashed = _hash_of(workflow_id, alias)
    return [_RUNS.put(hashed, run_id), _HASHES.put(run_id, hashed)]


def without_aliases(store: Store, run_ids: Iterable[str]) -> list[Change]:
    changes: list[Change] = []
    for run_id in run_ids:
        if hashed := _HASHES.get(store, run_id):
            if _RUNS.get(store, hashed) == run_id:
                changes.append(_RUNS.delete(hashed))
            changes.append(_HASHES.delete(run_id))  # last, so that a second try finds the alias
    return changes


def _hash_of(workflow_id: str, alias: str) -> str:
    return sha256(f"{workflow_id} {alias}".encode(errors="surrogatepass")).hexdigest()
