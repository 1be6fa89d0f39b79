"""A second name for a run, by which the browser that has sent a form's first page finds it.

Unlike a key, an alias passes to the latest run that is given it. Like a key, it outlasts the run,
or a visitor would be told to send again what has arrived. It holds nothing that they have entered.
"""

from hashlib import sha256

from ..store.interface import Store
from ..store.records import Records
from ..store.rows import Change

_RUNS = Records("aliases", str)
"""The run's id, by the hash of the alias. Whoever knows an alias can follow its run."""


def run_with_alias(store: Store, workflow_id: str, alias: str) -> str | None:
    return _RUNS.get(store, _hash_of(workflow_id, alias))


def give_alias(workflow_id: str, run_id: str, alias: str) -> Change:
    return _RUNS.put(_hash_of(workflow_id, alias), run_id)


def _hash_of(workflow_id: str, alias: str) -> str:
    return sha256(f"{workflow_id} {alias}".encode(errors="surrogatepass")).hexdigest()
