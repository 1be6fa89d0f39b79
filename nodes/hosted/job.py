"""One job for a host, and the answers to what it asks meanwhile."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct, structs

from ..builtin.code.static_data import read_static, static_name
from ..builtin.files.disk import allowed_path
from ..expressions import Template, evaluate
from ..http.addresses import refuse_link_local
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.items import described_source
from ..sdk.tasks import cancel_and_wait
from ..sdk.threads import in_thread
from ..sdk.values import JsonObject, to_text
from . import buttons
from .confinement import Confinement
from .index import options_of, packages
from .installation import folder_of
from .keyring import Keyring
from .look_ups import LookUps
from .lull import Lull
from .marshalling import (
    Evaluation,
    HostItem,
    HostOutputs,
    cell,
    decoded,
    items_for_host,
    node_for_host,
)
from .one_item import OneItem
from .pool import HostPool
from .process import Displaced, HostProcess, Questions
from .requests import Requests
from .transfers import Transfers

T = TypeVar("T")
_Place = AbstractAsyncContextManager[HostProcess]

MAX_DISPLACEMENTS = 3

_TASKS_WITH_ITEMS = ("execute", "supply")

_is_for_a_job = ContextVar("is_for_a_job", default=False)
"""Set while a job's question is answered, which may take the job of a sub-node."""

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
        lull: Lull | None = None,
    ) -> None:
        self._context = context
        self._host = context.host
        self._node = node_for_host(context.node, credential_types)
        self._pool = context.host.resources.get(HostPool)
        self._one_item = context if isinstance(context, OneItem) else None
        self._look_ups = look_ups or LookUps(context.host.history, ())
        self._lull = lull or Lull()
        self._sent_ahead: Mapping[int, list[HostItem]] = {}
        self._questions: Questions = {
            "allowAddress": (str, self._allow_address),
            "allowPath": (str, self._allow_path),
            "evaluate": (Evaluation, self._evaluate),
            "packages": (None, self._packages),
            "resumeUrl": (JsonObject, self._resume_url),
            "seed": (None, self._seed),
            "staticData": (str, self._static_data),
            "warn": (str, self._warn),
            **buttons.questions(context),
            **(more or {}),
        }
        for kind in self._node["credentials"]:
            context.host.secrets.spare(options_of(kind))

    async def run(
        self,
        task: str,
        result: type[T] | Any,
        given: object = None,
        *,
        base_url: str = "",
        host: HostProcess | None = None,
        is_alone: bool = False,
    ) -> T:
        """`task` is one of those in js/main.js. Raises `NodeError` if the node fails.

        Without a `host` of its own, it waits for one of the pool's. It shares that with other jobs
        unless it `is_alone`.
        """
        order = self._order(task, given, base_url)
        if host:
            data = await self._try(order, nullcontext(host))
        else:
            data = await self._try_in_pool(order, is_alone)
        outcome = decoded(data, _Outcome, "What the node returned")
        if outcome.error:
            raise NodeError.of(outcome.error)
        value: T = decoded(outcome.value, result, "What the node returned")
        for kind, state in outcome.static_data.items():
            if state != await self._static_data(kind):
                self._host.shared.set(static_name(self._context, kind), state)
                self._context.shares_between_tries = True
        return _joined(self._sent_ahead, value) if self._sent_ahead else value

    async def _try_in_pool(self, order: JsonObject, is_alone: bool) -> bytes:
        """A job that may be to blame for the loss of a shared host gets one to itself."""
        asking = self._context.run, Confinement.of(self._host.permissions)
        for _ in range(0 if is_alone else MAX_DISPLACEMENTS):
            try:
                return await self._try(order, self._pool.shared(*asking, _is_for_a_job.get()))
            except Displaced as displaced:
                if displaced.is_suspect:
                    break
        return await self._try(order, self._pool.alone(*asking))

    async def _try(self, order: JsonObject, place: _Place) -> bytes:
        keyring = Keyring(self._context)
        first_item = self._one_item.index if self._one_item else 0
        requests = Requests(self._context, keyring, self._look_ups, first_item, self._lull)
        try:
            async with place as host:
                transfers = Transfers(self._context, host.is_crowded)
                questions = keyring.questions | requests.questions | transfers.questions
                answer = partial(self._answer, questions | self._questions)
                data = await _seen_through(host.perform(order, answer), keyring, requests)
            self._sent_ahead = transfers.outputs
            await requests.finish()
            return data
        except NodeError as error:
            await keyring.close()  # the replies may be slow, and others wait to renew the token
            await (requests.start_over() if isinstance(error, Displaced) else requests.finish())
            raise
        finally:
            requests.abandon()
            await keyring.close()

    async def _answer(self, questions: Questions, name: str, argument: msgspec.Raw) -> object:
        self._lull.end()
        _is_for_a_job.set(True)
        shape, answer = questions[name]
        return await answer(decoded(argument, shape, f"The node's {name}"))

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
            "clock": (pace := self._host.clock_pace) and {"from": self._host.now(), "pace": pace},
            "inputs": [self._input(at) if task in _TASKS_WITH_ITEMS else [] for at in inputs],
            "sources": [described_source(context.source(index)) for index in inputs],
        }

    def _input(self, index: int) -> list[JsonObject] | None:
        """The host asks for a large one in pieces."""
        context = self._context
        return None if context.is_large else items_for_host(context.input(index))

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

    async def _seed(self, _: None) -> str:
        """An item that is the first of its own job must not draw what the others do."""
        return self._host.seed + (f"{self._one_item.index:x}" if self._one_item else "")

    async def _static_data(self, kind: str) -> JsonObject:
        return read_static(self._context, kind)

    async def _allow_address(self, address: str) -> None:
        refuse_link_local(address)

    async def _allow_path(self, path: str) -> str:
        return str(await in_thread(allowed_path, self._host.permissions, path))

    async def _warn(self, text: str) -> None:
        where = self._context.node.name, self._context.run.workflow.id
        logger.warning("%r in %s: %s", *where, self._host.secrets.mask(text))

    async def _resume_url(self, query: JsonObject) -> str:
        address, _, signature = self._context.host.resume_url("webhook").partition("?")
        self._host.secrets.add(signature.partition("=")[2])
        suffix = f"/{quote(self._context.node.id or '', safe='')}" if query else ""
        fields = urlencode({name: to_text(value) for name, value in query.items()})
        return f"{address}{suffix}?{fields}{'&' if fields else ''}{signature}"


def _joined(ahead: Mapping[int, list[HostItem]], rest: T) -> T:
    assert isinstance(rest, HostOutputs)
    outputs = [ahead.get(index, []) + items for index, items in enumerate(rest.outputs or ())]
    return structs.replace(rest, outputs=outputs, is_large=True)


async def _seen_through(
    job: Coroutine[Any, Any, bytes], keyring: Keyring, requests: Requests
) -> bytes:
    """A cancel lets a renewal end first, or the server's new refresh token would be lost."""
    performing = asyncio.create_task(job)
    try:
        return await asyncio.shield(performing)
    except asyncio.CancelledError:
        requests.abandon()  # or one would be sent again with the new token
        await keyring.until_renewed()
        raise
    finally:
        await cancel_and_wait(performing)
