"""Knows what a run of format 1 put in shared state, which does not say who stored what.

An exchange is the run's if the run asked a model that question, and both the answer and the
session's id are somewhere in its data or its workflow. A block of vectors is the run's if the run
inserted all its documents, and knew the store's name. Of equal ones, the last are taken, and no
more than the run can have stored.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import msgspec

from ....engine import events as e
from ....engine.data import Batch
from ....nodes.ai.memory import Remembered, session_key
from ....nodes.ai.messages import MODEL_CALL, Prompt
from ....nodes.ai.retrieval import collection
from ....runs.relatives import is_imported
from ....runs.run import StoredRun
from ....store.interface import StoreError
from ...shared.state import ALL_WORKFLOWS, SharedState, shared_scope

_SIMPLE_STORE = "@n8n/n8n-nodes-langchain.vectorStoreInMemory"
_USUAL_NAMES = ("chat_history", "vector_store_key")
"""Of a session and of a store. A file leaves a parameter out if it has its default."""


class Contents:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.workflow = run.id, run.identity.workflow
        self._run = run
        self.questions = Counter[str]()
        self._documents = Counter[bytes]()
        with suppress(StoreError):  # a damaged log still tells what comes before the damage
            for entry in () if is_imported(run.store, run.id) else run.unfold():
                self._hear(entry.event)

    def its_exchanges(self, name: str, exchanges: Sequence[Remembered]) -> Iterator[int]:
        """Their positions in the session that has that name."""
        asked = self.questions.copy()
        for position, exchange in reversed([*enumerate(exchanges)]):
            question, answer = exchange.messages[0].text, exchange.messages[-1].text
            is_likely = not exchange.run and asked[question] > 0
            if is_likely and self._has_name(session_key(name)) and self._has_text(answer):
                asked[question] -= 1
                yield position

    def its_blocks(self) -> Iterator[str]:
        """Only for the stores that all runs share: a fork's own go with its private state."""
        if not self._documents or self._run.state.private_to:
            return
        store, scope = self._run.store, shared_scope(ALL_WORKFLOWS)
        shared, left = SharedState(store, ALL_WORKFLOWS), self._documents.copy()
        for _, name in store.record_names(scope, scope):
            key = name.removeprefix(collection.HEAD)
            if key == name or not self._has_name(key.removeprefix(f"{self.workflow}__")):
                continue
            for block in collection.Collection(shared, key).blocks():
                documents = Counter(
                    map(_canonical, shared.peek(collection.DOCUMENTS + block) or ())
                )
                if not collection.author_of(block) and documents <= left:
                    left -= documents
                    yield block

    def _hear(self, event: e.Event) -> None:
        match event:
            case e.RunForked():  # what came before was its origin's doing
                self.questions.clear()
                self._documents.clear()
            case e.CallStarted(again=None) if event.kind == MODEL_CALL:
                with suppress(msgspec.DecodeError):
                    self._hear_prompt(self._run.payloads.read(event.request))
            case e.TaskRecorded(error=None, outputs=[Batch() as items, *_]):
                node = self._run.workflow.nodes[event.node]
                if node.type == _SIMPLE_STORE and node.parameters.get("mode") == "insert":
                    given = self._run.payloads.items(items)
                    self._documents.update(_canonical(item.json) for item in given)
            case _:
                pass

    def _hear_prompt(self, request: bytes) -> None:
        prompt = msgspec.json.decode(request, type=Prompt)
        if prompt.after is None and prompt.messages:
            self.questions[prompt.messages[-1].text] += 1

    def _has_name(self, name: str) -> bool:
        """As a whole value, or else the session `1` would be found in any run."""
        forms = (msgspec.json.encode(name), b":%b," % name.encode(), b":%b}" % name.encode())
        return name in _USUAL_NAMES or any(form in data for data in self._data for form in forms)

    def _has_text(self, text: str) -> bool:
        """An answer in a fixed format is remembered as the JSON of its value."""
        forms = (msgspec.json.encode(text), text.encode())
        return any(form in data for data in self._data for form in forms)

    @cached_property
    def _data(self) -> list[bytes]:
        store, run = self._run.store, self._run
        payloads = [store.payload(run.id, digest) or b"" for digest in store.digests(run.id)]
        return [*payloads, store.workflow(run.workflow_hash) or b""]


def _canonical(document: object) -> bytes:
    return msgspec.json.encode(document, order="sorted")
