"""`serve`."""

import errno
import logging
import socket
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from functools import partial

import click
import msgspec
from click.core import ParameterSource
from msgspec import structs

from ...engine.errors import Refusal
from ...scheduler import Choices, Runtime, Settings, SourceFile
from ..apps import listed_workflows
from ..settings import setting, token_option, with_settings
from .worker import Service, until_stopped, with_service

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_PORT_IS_TAKEN = "it is already in use, perhaps by n8n or stepfold. Choose another with --port"

logger = logging.getLogger("stepfold")


@click.command()
@setting("--host", default="127.0.0.1", help="The address to listen on.")
@setting("--port", type=click.IntRange(0, 65535), default=5678, help="0 takes any free port.")
@setting("--no-worker", is_flag=True, help="Only receive, and leave the runs to `worker`.")
@setting(
    "--proxy-hops",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    help="Behind so many reverse proxies, take a caller's address from X-Forwarded-For.",
)
@setting(
    "--max-upload-mb",
    type=click.IntRange(1),
    metavar="MB",
    default=Settings().max_upload_bytes >> 20,
    help="Refuse a request to a workflow whose body, once decompressed, is larger than this.",
)
@setting(
    "--body-budget-mb",
    type=click.IntRange(16),
    metavar="MB",
    default=Settings().body_budget_bytes >> 20,
    help="The memory for the bodies of all requests in flight. Beyond it, large ones wait.",
)
@token_option
@with_service
@with_settings
def serve(
    settings: Settings,
    as_json: bool,
    host: str,
    port: int,
    no_worker: bool,
    proxy_hops: int,
    max_upload_mb: int,
    body_budget_mb: int,
    token: str | None,
    service: Service,
) -> None:
    """Answer webhooks, forms and the API, and do all that `worker` does."""
    from ...server.inspector import PATH

    with listen(host, port) as listener:
        url = url_of(listener)
        if click.get_current_context().get_parameter_source("base_url") is ParameterSource.DEFAULT:
            settings = structs.replace(settings, base_url=url)
        role = "receiver" if no_worker else "shared"
        settings = structs.replace(
            settings,
            role=role,
            token=token,
            proxy_hops=proxy_hops,
            max_upload_bytes=max_upload_mb << 20,
            body_budget_bytes=body_budget_mb << 20,
        )
        duty = partial(_serving, listener=listener)
        until_stopped(settings, service, as_json, duty, url=url, console=url + PATH)


@asynccontextmanager
async def _serving(runtime: Runtime, listener: socket.socket) -> AsyncGenerator[None]:
    from ...server.app import serving

    # So that the API and other workflows can start the app's workflows by name.
    if documents := listed_workflows():
        source = SourceFile("--app", msgspec.json.encode(documents))
        await runtime.workflows.deploy([source], Choices())
    if held := [each.name for each in runtime.tokens.all() if each.held]:
        logger.warning(
            "These tokens have come back with a backup, and are refused: %s. Use `stepfold token"
            " revoke` for any that has been revoked since, and `stepfold token release --all`",
            ", ".join(held),
        )
    async with serving(runtime, listener=listener):
        yield


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        cause = _PORT_IS_TAKEN if is_taken else str(error.strerror).partition(" (while")[0]
        raise Refusal(f"cannot listen on {host}, port {port}: {cause}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = _EVERY_ADDRESS.get(host) or str(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
