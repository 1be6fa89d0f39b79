"""For the tests of n8n's own nodes: where they are installed, and servers for them to use."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from stepfold.nodes.hosted.index import read_package
from stepfold.nodes.hosted.installation import BASE, install_command
from stepfold.nodes.processes.nodejs import node_program

from .command import wait_until
from .http import exported, with_credentials
from .running import run
from .workflows import chain, node


def lacking(reason):
    """Skips the test, unless REQUIRE_HOSTED is set: then it fails."""
    (pytest.fail if os.environ.get("REQUIRE_HOSTED") else pytest.skip)(reason)


def require_packages():
    if not (node_program() and read_package(BASE)):
        lacking(f"the tests of n8n's own nodes need `{install_command(BASE)}`")


def hosted(kind, version, parameters, credential=None, name="App", **settings):
    """A node that asks for the credential that `exported(credential, ...)` gives."""
    asked = {"credentials": {credential: {"id": credential, "name": "Mine"}}} if credential else {}
    return node(name, kind, version, parameters, id=f"{name.lower()}-id", **asked, **settings)


def database_with(folder, **credentials):
    """`credentials` are fields by type."""
    stored = (exported(kind, **fields) for kind, fields in credentials.items())
    return with_credentials(folder / "stepfold.db", *stored)


def run_hosted(folder, nodes, items=None, **credentials):
    nodes = nodes if isinstance(nodes, list) else [nodes]
    return run(chain(*nodes), items, db=database_with(folder, **credentials))


def kill_during_request(number, server, stepfold, document, items=({},)):
    """Runs the workflow until the server has that many requests. The last gets no answer."""
    script = server.script

    def holding_the_last(request):
        if len(server.requests) == number:
            server.closing.wait()
        return script(request)

    server.script = holding_the_last
    process = stepfold.start("run", stepfold.file(document), "--input", json.dumps(items))
    server.wait_for(number)
    process.kill()
    process.wait()


def kill_when(condition, stepfold, document, items):
    process = stepfold.start("run", stepfold.file(document), "--input", json.dumps(items))
    wait_until(lambda: process.poll() is not None or condition())
    assert process.poll() is None, process.stderr.read()
    process.kill()
    process.wait()


def items_of(execution, name="App"):
    """From what a command prints with --json."""
    return execution["data"]["resultData"]["runData"][name][-1]["data"]["main"][0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def redis_server(password):
    """Gives its port."""
    if not shutil.which("redis-server"):
        lacking("the test of the Redis node needs redis-server")
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", password]
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: accepts(port))
            yield port
        finally:
            server.kill()


class Mailbox:
    """An SMTP server that keeps what it is sent."""

    def __init__(self):
        from aiosmtpd.controller import Controller

        self.messages = []
        self.refused = set()
        """The addresses for which it takes nothing."""
        self.stalls_at = None
        """The number of the message that it keeps, and never acknowledges."""
        self.port = free_port()
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return "451 Not now" if address in self.refused else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        from email import message_from_bytes, policy

        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        if len(self.messages) == self.stalls_at:
            await asyncio.Future()
        return "250 Kept"

    @property
    def recipients(self):
        return [message["to"] for message in self.messages]

    @property
    def credential(self):
        return {"host": "127.0.0.1", "port": self.port, "secure": False, "disableStartTls": True}

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
