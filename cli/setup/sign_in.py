"""`credentials test` and `credentials login`."""

import asyncio
import socket
import sys
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import parse_qsl, urlsplit

import click

from ...engine.errors import Refusal
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import NodeError, UnsupportedError
from ...scheduler import Label, Runtime, Settings
from ..settings import in_runtime, with_key_file
from ..terminal import EXIT_FAILED, note, print_json, print_outcome

if TYPE_CHECKING:
    from ...nodes.hosted.credentials import SignIn

T = TypeVar("T")

REDIRECT_URL = "http://localhost:5678/rest/oauth2-credential/callback"
"""n8n's, so that a client that was set up for it needs no change."""

PATIENCE_S = 600


@click.command("test")
@click.argument("credential")
@with_key_file
def test_credential(credential: str, settings: Settings, as_json: bool) -> None:
    """Try a credential against its service. Exits 1 if it does not work."""
    from ...nodes.hosted.credentials import try_credential

    label, was_tried = _with_credential(settings, credential, as_json, try_credential)
    if not was_tried:
        raise Refusal(f"the type {label.type} has no test. Try it in a workflow")
    print_outcome(as_json, {"credential": label, "ok": True}, f"✓ The {label} works")


@click.command()
@click.argument("credential")
@click.option(
    "--redirect-url",
    metavar="URL",
    default=REDIRECT_URL,
    show_default=True,
    help="As it is registered with the service. stepfold listens on its port, on loopback.",
)
@click.option("--paste", is_flag=True, help="Do not listen: ask where the browser has ended up.")
@with_key_file
def login(
    credential: str, redirect_url: str, paste: bool, settings: Settings, as_json: bool
) -> None:
    """Sign in with OAuth2 in a browser, and store the token.

    The credential must have its clientId and clientSecret already.
    """
    from ...nodes.hosted.credentials import SignIn

    async def sign_in(context: Context, kind: str) -> None:
        flow = await SignIn.begin(context, kind, redirect_url)
        await flow.finish(await (_pasted(flow) if paste else _redirected(flow, redirect_url)))

    label, _ = _with_credential(settings, credential, as_json, sign_in)
    print_outcome(as_json, {"credential": label, "ok": True}, f"✓ The {label} is signed in")


def _with_credential(
    settings: Settings, name: str, as_json: bool, act: Callable[[Context, str], Awaitable[T]]
) -> tuple[Label, T]:
    """Acts as a node that asks for the credential."""

    async def work(runtime: Runtime) -> tuple[Label, T]:
        label = runtime.credentials.named(name)
        context = runtime.credentials.context_with(label)
        try:
            return label, await act(context, label.type)
        except UnsupportedError as error:
            raise Refusal(str(error)) from None
        except NodeError as error:
            cause = ": ".join(filter(None, [error.message, error.description]))
            cause = context.host.secrets.mask(cause)
            if as_json:
                print_json({"credential": label, "ok": False, "error": cause})
            else:
                note(f"✗ The {label}: {cause}", "red")
            raise click.exceptions.Exit(EXIT_FAILED) from None

    return in_runtime(settings, "write", work)


async def _pasted(flow: "SignIn") -> dict[str, str]:
    note(f"Open {flow.url}")
    note("Agree there, and paste the address at which the browser ends up:")
    with suppress(PermissionError):  # a plain file cannot be watched, and needs no waiting for
        loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, is_readable.set)
        try:
            await is_readable.wait()
        finally:
            loop.remove_reader(sys.stdin)
    return dict(parse_qsl(urlsplit(sys.stdin.readline().strip()).query))


async def _redirected(flow: "SignIn", redirect_url: str) -> dict[str, str]:
    from aiohttp import web

    from ...server.app import listening

    answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def take(request: web.Request) -> web.Response:
        if not flow.is_answer(query := dict(request.query)):
            return web.Response(status=400, text="This is not the sign-in that stepfold began.")
        answers.put_nowait(query)
        return web.Response(text="You can close this page, and go back to the terminal.")

    app = web.Application()
    app.router.add_get("/{path:.*}", take)
    with _listener(redirect_url) as listener:
        async with listening(app, listener):
            note(f"Open {flow.url}")
            if sys.stderr.isatty():
                await asyncio.to_thread(webbrowser.open, flow.url)
            try:
                return await asyncio.wait_for(answers.get(), PATIENCE_S)
            except TimeoutError:
                raise NodeError(f"Nobody signed in within {PATIENCE_S // 60} minutes") from None


def _listener(redirect_url: str) -> socket.socket:
    try:
        url = urlsplit(redirect_url)
        if url.scheme != "http" or url.hostname not in ("localhost", "127.0.0.1"):
            raise ValueError("it is not an http address on this machine")
        return socket.create_server(("127.0.0.1", url.port or 80))
    except (OSError, ValueError) as error:
        raise Refusal(f"cannot listen at {redirect_url} ({error}). Use --paste") from None
