"""One job for a host, and the answers to what it asks meanwhile."""

import asyncio
import logging
from collections.abc import Iterable
from typing import TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct

from ..builtin.code.static_data import static_name
from ..builtin.files.disk import allowed_path
from ..expressions import Template, evaluate
from ..processes.pool import Demand
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.values import JsonObject, to_text
from .index import options_of, packages
from .installation import folder_of
from .keyring import Keyring
from .look_ups import LookUps
from .marshalling import Evaluation, cell, items_for_host, node_for_host, source_for_host
from .one_item import OneItem
from .process import Confinement, HostPool, HostProcess, Questions
from .requests import Requests

T = TypeVar("T")

_BRIEF_TASKS = ("receive", "sign")

logger = logging.getLogger("stepfold")


class _Outcome(Struct, rename="camel"):
    value: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(b"null"))
    error: Failure | None = None
    static_data: dict[str, JsonObject] = {}


class HostJob:
    """The host sees the node, its items and its credentials, and nothing else of the run."""

    def __init__(
        self,
        context: Context,
        credential_types: Iterable[str] = (),
        more: Questions | None = None,
        look_ups: LookUps | None = None,
    ) -> None:
        self._context = context
        self._host = context.host
        self._node = node_for_host(context.node, credential_types)
        self._pool = context.host.resources.get(HostPool)
        self._keyring = Keyring(context)
        self._one_item = context if isinstance(context, OneItem) else None
        first_item = self._one_item.index if self._one_item else 0
        self._requests = Requests(
            context, self._keyring, look_ups or LookUps(context.host.history, ()), first_item
        )
        self._questions: Questions = {
            "allowPath": (str, self._allow_path),
            "evaluate": (Evaluation, self._evaluate),
            "packages": (None, self._packages),
            "payload": (str, self._payload),
            "resumeUrl": (JsonObject, self._resume_url),
            "seed": (None, self._seed),
            "staticData": (str, self._static_data),
            "warn": (str, self._warn),
            **self._keyring.questions,
            **self._requests.questions,
            **(more or {}),
        }
        for kind in self._node["credentials"]:
            context.host.secrets.spare(options_of(kind))

    async def run(
        self,
        task: str,
        result: type[T],
        given: object = None,
        *,
        base_url: str = "",
        host: HostProcess | None = None,
    ) -> T | None:
        """`task` is one of those in js/main.js. Raises `NodeError` if the node fails.

        Without a `host` of its own, it waits for one of the pool's.
        """
        order = self._order(task, given, base_url)
        try:
            try:
                data = await (self._perform(host, order) if host else self._perform_in_pool(order))
            except NodeError:
                await self._requests.finish()
                raise
        finally:
            self._requests.abandon()
            await self._keyring.close()
        try:
            outcome = msgspec.json.decode(data, type=_Outcome)
            value = msgspec.json.decode(outcome.value, type=cast(type[T], result | None))
        except msgspec.DecodeError as error:
            raise NodeError(f"What the node returned cannot be used: {error}") from None
        if outcome.error:
            raise NodeError.of(outcome.error)
        for kind, state in outcome.static_data.items():
            if state != await self._static_data(kind):
                self._host.shared.set(static_name(self._context, kind), state)
                self._context.shares_between_tries = True
        return value

    async def _perform_in_pool(self, order: JsonObject) -> bytes:
        is_long = order["task"] not in _BRIEF_TASKS
        confinement = Confinement.of(self._host.permissions)
        host = await self._pool.acquire(Demand(self._context.run.workflow.id, is_long, confinement))
        try:
            return await self._perform(host, order)
        finally:
            self._pool.release(host)

    async def _perform(self, process: HostProcess, order: JsonObject) -> bytes:
        """A cancel lets a renewal end first, or the server's new refresh token would be lost."""
        performing = asyncio.create_task(process.perform(order, self._answer))
        try:
            return await asyncio.shield(performing)
        except asyncio.CancelledError:
            self._requests.abandon()  # or one would be sent again with the new token
            await self._keyring.until_renewed()
            raise
        finally:
            performing.cancel()
            await asyncio.gather(performing, return_exceptions=True)

    def _order(self, task: str, given: object, base_url: str) -> JsonObject:
        context, run = self._context, self._context.run
        workflow, inputs = run.workflow, range(max(len(context.fed), 1))
        return {
            "task": task,
            "given": given,
            "node": self._node,
            "workflow": {
                "id": workflow.id,
                "name": workflow.name,
                "active": workflow.active,
                "settings": {"timezone": run.timezone, "executionOrder": workflow.order},
            },
            "runId": run.id,
            "runIndex": context.run_index,
            "mode": run.mode,
            "baseUrl": base_url,
            "inputs": [
                items_for_host(context.input(i) if task == "execute" else ()) for i in inputs
            ],
            "sources": [source_for_host(context.source(index)) for index in inputs],
        }

    async def _answer(self, name: str, argument: msgspec.Raw) -> object:
        shape, answer = self._questions[name]
        try:
            decoded = msgspec.json.decode(argument, type=shape)
        except msgspec.DecodeError as error:
            raise NodeError(f"The node's {name} is not valid: {error}") from None
        return await answer(decoded)

    # The answers

    async def _packages(self, _: None) -> dict[str, str]:
        return {
            each.name: str((folder_of(each.name) / "node_modules" / each.name).resolve())
            for each in packages()
        }

    async def _evaluate(self, asked: Evaluation) -> list[JsonObject]:
        if self._one_item:
            return await self._one_item.evaluate(asked)
        rows = await evaluate(self._context, [Template(asked.source)], asked.indexes)
        return [cell(value) for (value,) in rows]

    async def _payload(self, digest: str) -> bytes:
        return self._context.run.payloads.read(digest)

    async def _seed(self, _: None) -> str:
        """An item that is the first of its own job must not draw what the others do."""
        return self._host.seed + (f"{self._one_item.index:x}" if self._one_item else "")

    async def _static_data(self, kind: str) -> JsonObject:
        return self._host.shared.get(static_name(self._context, kind)) or {}

    async def _allow_path(self, path: str) -> str:
        return str(await asyncio.to_thread(allowed_path, self._host.permissions, path))

    async def _warn(self, text: str) -> None:
        where = self._context.node.name, self._context.run.workflow.id
        logger.warning("%r in %s: %s", *where, self._host.secrets.mask(text))

    async def _resume_url(self, query: JsonObject) -> str:
        address, _, signature = self._context.host.resume_url("webhook").partition("?")
        self._host.secrets.add(signature.partition("=")[2])
        suffix = f"/{quote(self._context.node.id or '', safe='')}" if query else ""
        fields = urlencode({name: to_text(value) for name, value in query.items()})
        return f"{address}{suffix}?{fields}{'&' if fields else ''}{signature}"
