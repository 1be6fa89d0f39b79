"""A stepfold server on a free port of loopback: in a process of its own, or in this one.

with Served(stepfold, "--max-runs", 5) as server:  # the `stepfold` fixture
    reply = server.request("POST", "/webhook/orders", json={"n": 1})

with InProcess(tmp_path / "test.db", document) as server:  # quicker
    reply = server.request("GET", "/healthz")
"""

import asyncio
import http.client
import json as jsonlib
import signal
import socket
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass
from email.message import Message
from unittest.mock import patch
from urllib.parse import urlencode, urlsplit

from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.scheduler.clock import SystemClock
from stepfold.scheduler.plans import DEPLOYED, Deployment
from stepfold.scheduler.worker import Worker
from stepfold.server import answering
from stepfold.server.app import serving
from stepfold.store.log_format import encode_workflow
from stepfold.store.rows import RunFilter, Write

from .command import PATIENCE_S, wait_until
from .running import Finished, complete, running
from .workflows import node


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return jsonlib.loads(self.body)


def send(method, url, body=None, headers=None, *, json=None, form=None, parts=None):
    """`parts` are a multipart body's (name, text) or (name, bytes, file name, MIME type)."""
    kind = None
    if json is not None:
        body, kind = jsonlib.dumps(json), "application/json"
    elif form is not None:
        body, kind = urlencode(form), "application/x-www-form-urlencoded"
    elif parts is not None:
        body, kind = _multipart(parts)
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE_S)
    try:
        connection.request(
            method,
            url.partition(address.netloc)[2],
            body.encode() if isinstance(body, str) else body,
            ({"Content-Type": kind} if kind else {}) | (headers or {}),
        )
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


def _multipart(parts):
    boundary, body = uuid.uuid4().hex, b""
    for name, content, *file in parts:
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"'
        head += '; filename="{}"\r\nContent-Type: {}'.format(*file) if file else ""
        body += f"{head}\r\n\r\n".encode() + (content if file else content.encode()) + b"\r\n"
    return body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"


def webhook(path="hook", method="POST", mode="onReceived", version=2.1, options=None, **more):
    """A Webhook node, to begin a `chain` with: `chain(..., start=webhook())`."""
    parameters = {"path": path, "httpMethod": method, "responseMode": mode, **more}
    parameters["options"] = options or {}
    return node("Webhook", "webhook", version, parameters, webhookId="hook-id")


class Served:
    """`stepfold serve --json` in the folder of a `Stepfold`. A restart keeps its port."""

    def __init__(self, stepfold, *options):
        self._stepfold, self._options = stepfold, options
        self._log = stepfold.folder / f"serve-{uuid.uuid4().hex}.log"
        self.url = "http://127.0.0.1:0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self._log.read_text(), self._log.read_text()

    def start(self):
        def addresses():
            assert self.process.poll() is None, self._log.read_text()
            return [line["url"] for line in self.log()[before:] if "url" in line]

        with self._log.open("a") as log:
            before = len(self.log())
            words = ("serve", "--json", "--port", urlsplit(self.url).port, *self._options)
            self.process = self._stepfold.start(*words, stdout=log, stderr=log)
        self.url = wait_until(addresses)[0]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)

    def log(self):
        lines = self._log.read_text().split("\n")[:-1]
        return [jsonlib.loads(line) for line in lines if line.startswith("{")]

    def request(self, method, path, *arguments, **options):
        """`path` may be a whole URL."""
        return send(method, self.url + path.removeprefix(self.url), *arguments, **options)


class InProcess:
    """On the tests' own event loop, so it works only while one of its methods is called."""

    def __init__(self, db, *documents, clock=None, worker=False, patience_s=PATIENCE_S, **settings):
        """`patience_s` is how long a browser that has sent a form is kept waiting for its run."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._running = running(db, clock or SystemClock(), **{"base_url": self.url} | settings)
        self._documents, self._has_worker = documents, worker
        self._stack = AsyncExitStack()
        self._stack.enter_context(patch.object(answering, "PERSONS_PATIENCE_S", patience_s))

    def __enter__(self):
        async def start():
            self.runtime = await self._stack.enter_async_context(self._running)
            await self._stack.enter_async_context(serving(self.runtime, self._listener))
            if self._has_worker:
                await self._stack.enter_async_context(Worker(self.runtime.ownership))

        complete(start())
        self.deploy(*self._documents)
        return self

    def __exit__(self, *_):
        complete(self._stack.aclose())
        self._listener.close()

    def deploy(self, *documents):
        """As they are, with none of the checks of `stepfold deploy`."""
        services = self.runtime.services
        for document in documents:
            workflow = read_workflow(document, "test").workflow
            name, body = encode_workflow(workflow)
            deployment = Deployment(name, True, "UTC", services.clock.now())
            changes = services.deployments.changes(DEPLOYED, {workflow.id: deployment})
            complete(services.writer.write(Write(workflows={name: body}, changes=changes)))
            services.deployments.refresh()

    def meanwhile(self, function, *arguments, **options):
        """Calls it in a thread, while the server works."""
        return complete(asyncio.to_thread(function, *arguments, **options))

    def request(self, method, path, *arguments, **options):
        """`path` may be a whole URL."""
        url = self.url + path.removeprefix(self.url)
        return self.meanwhile(send, method, url, *arguments, **options)

    def runs(self):
        """Oldest first, once each has finished or waits for long."""
        complete(self.runtime.idle())
        store = self.runtime.store
        return [Finished(store, row.identity.id) for row in reversed(store.runs(RunFilter()))]
