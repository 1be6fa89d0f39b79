"""A scripted HTTP server on loopback, which keeps the requests that it gets.

    with Server(lambda request: {"hello": request.query["name"]}) as server:
        ...  # call server.url
    assert len(server.requests) == 1

The script runs in a thread for each request, so it may block. It gives an `Answer`, `HANG_UP`,
or a value to send as JSON.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from stepfold.scheduler.vault.credentials import Label

from .running import complete, running
from .workflows import node

HANG_UP = object()
"""Closes the connection without a reply."""


@dataclass
class Received:
    method: str
    target: str
    """The path and query as they were sent. A proxy is sent the whole URL."""
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def parts(self):
        """A multipart body's field names, file names and contents."""
        head = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
        return [
            (
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part.get_payload(decode=True),
            )
            for part in message_from_bytes(head + self.body, policy=policy.HTTP).iter_parts()
        ]


@dataclass
class Answer:
    body: object = b""
    """Bytes are sent as they are, and anything else as JSON. An iterator of bytes is sent a chunk
    at a time, and may end with `HANG_UP`."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


def echo(request):
    return {
        "method": request.method,
        "target": request.target,
        "headers": {name.lower(): value for name, value in request.headers.items()},
        "body": request.body.decode(errors="replace"),
    }


class Server:
    def __init__(self, script=echo, tls=None):
        """`tls` is a server's `ssl.SSLContext`."""
        self.script = script
        self.requests = []
        self.closing = threading.Event()
        """Set when the server stops. A script that must never answer can wait for it."""
        self._arrival = threading.Condition()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()

    def wait_for(self, count, timeout_s=60):
        """Blocks until that many requests have come in."""
        with self._arrival:
            arrived = self._arrival.wait_for(lambda: len(self.requests) >= count, timeout_s)
        assert arrived, f"only {len(self.requests)} of {count} requests came"

    def receive(self, request):
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
        return self.script(request)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        given = self.server.owner.receive(Received(self.command, self.path, self.headers, body))
        if given is HANG_UP:
            self.close_connection = True
            return
        answer = given if isinstance(given, Answer) else Answer(given)
        data, headers = answer.body, answer.headers
        if isinstance(data, Iterator):
            self.send_chunks(answer)
            return
        if not isinstance(data, bytes):
            data = json.dumps(data).encode()
            headers = {"Content-Type": "application/json"} | headers
        self.send_response_only(answer.status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def send_chunks(self, answer):
        self.send_response_only(answer.status)
        for name, value in ({"Transfer-Encoding": "chunked"} | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in answer.body:
            if chunk is HANG_UP:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer


def request_node(url, version=4.2, credential=None, settings=None, **parameters):
    """An HTTP Request node. It asks for the credential that `exported(credential, ...)` gives."""
    settings = settings or {}
    if credential:
        parameters |= {"authentication": "genericCredentialType", "genericAuthType": credential}
        settings = settings | {"credentials": {credential: {"id": credential, "name": "Mine"}}}
    return node("Fetch", "httpRequest", version, {"url": url, **parameters}) | settings


def pairs(**values):
    """A query, headers or a body, as the editor lists them."""
    return {"parameters": [{"name": name, "value": value} for name, value in values.items()]}


def exported(kind, **fields):
    """A credential as n8n exports it."""
    return {"id": kind, "name": "Mine", "type": kind, "data": fields}


def with_credentials(db, *credentials, **settings):
    """Stores exported credentials, and gives the database back."""

    async def put():
        async with running(db, **settings) as runtime:
            await runtime.services.vault.put(
                {
                    Label(each["id"], each["name"], each["type"]): each["data"]
                    for each in credentials
                }
            )

    complete(put())
    return db
