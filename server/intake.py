"""Puts a request to a node, outside any step."""

import logging
from collections.abc import Generator
from contextlib import contextmanager

from ..nodes.builtin.web.listening import Rejection
from ..nodes.sdk.context import Context
from ..nodes.sdk.errors import NodeError
from ..scheduler import Runtime
from .exchange import Exchange

MAX_KEY_LENGTH = 255

logger = logging.getLogger("stepfold")


@contextmanager
def faults_hidden(context: Context) -> Generator[None]:
    """What is wrong with the node is for the operator's log, and not for a stranger."""
    try:
        yield
    except NodeError as error:
        cause = context.host.secrets.mask(error.message)
        where = context.node.name, context.run.workflow.id
        logger.warning("%r in %s cannot take a request: %s", *where, cause)
        raise Rejection(500, "The workflow cannot take the request. See the server's log") from None


def check_open(runtime: Runtime, *, needs_room: bool = False) -> None:
    if runtime.is_draining:
        raise Rejection(503, "The server is stopping")
    if runtime.is_stalled or (needs_room and not runtime.room):
        raise Rejection(503, "The server cannot take on more now")


def idempotency_key(exchange: Exchange) -> str | None:
    key = exchange.headers.get("idempotency-key", "")
    if len(key) > MAX_KEY_LENGTH:
        raise Rejection(400, f"The Idempotency-Key is longer than {MAX_KEY_LENGTH} characters")
    return key or None
