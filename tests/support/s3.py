"""A real S3 server of the tests' own, on loopback: SeaweedFS, which conda-forge has."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from base64 import b64decode
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from itertools import count
from random import Random

import pytest

from stepfold.nodes.sdk.permissions import Permissions
from stepfold.runs.pieces import PIECE_BYTES

from .audit import read_out
from .command import wait_until
from .proxy import HOST, Relay, hang_up
from .workflows import chain, node

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "key-of-the-tests", "AWS_SECRET_ACCESS_KEY": "hush-hush-0815"}
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def program():
    """WEED, or else `weed` on the PATH. It skips the test, unless REQUIRE_S3 is set."""
    give_up = pytest.fail if os.environ.get("REQUIRE_S3") else pytest.skip
    if not find_spec("obstore"):
        give_up("the tests of buckets need the extra `s3`")
    return shutil.which(os.environ.get("WEED", "weed")) or give_up(
        "the tests of buckets need SeaweedFS's program, weed"
    )


def _free_ports(names):
    with ExitStack() as stack:
        probes = {name: stack.enter_context(socket.create_server((HOST, 0))) for name in names}
        return {name: probe.getsockname()[1] for name, probe in probes.items()}


class S3Server:
    def __init__(self, folder):
        self._ports, self._names = _free_ports(_PORTS), count()
        self.port = self._ports["s3.port"]
        key, secret = CREDENTIALS.values()
        user = {
            "name": "tests",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Read", "Write", "List"],
        }
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        options = self._ports | {
            "dir": folder,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1000,
            "master.electionTimeout": "500ms",
            "volume.max": 1000,
            "s3": "true",
            "s3.config": folder / "users.json",
            "s3.port.iceberg": 0,
        }
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [program(), "server", *(f"-{name}={value}" for name, value in options.items())],
                cwd=folder,
                stdout=log,
                stderr=log,
            )
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            wait_until(self._is_ready)
            on_failure.pop_all()

    def close(self):
        self._process.kill()
        self._process.wait()

    def new_bucket(self):
        name = f"bucket-{next(self._names)}"
        url = f"http://{HOST}:{self._ports['filer.port']}/buckets/{name}/"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(urllib.request.Request(url, method="POST")).close()
        return name

    def client(self, bucket):
        from obstore.store import S3Store

        key, secret = CREDENTIALS.values()
        return S3Store(
            bucket,
            endpoint=f"http://{HOST}:{self.port}",
            access_key_id=key,
            secret_access_key=secret,
            client_options={"allow_http": True},
        )

    def _is_ready(self):
        assert self._process.poll() is None, "weed has ended"
        with suppress(OSError):
            socket.create_connection((HOST, self.port)).close()
            return self.client(self.new_bucket()).put("ready", b"ready")


class Outages(Relay):
    """Makes the server go away and come back."""

    def __init__(self, port):
        super().__init__(port)
        self.url = f"http://{HOST}:{self.port}"
        self.is_down = False
        """Every connection is closed as soon as it sends something."""
        self.swallows = None
        """A request that begins with this reaches the server, and its answer is lost."""
        self.unanswered = {}
        """Those requests, for as long as their clients wait."""

    def come_back(self):
        self.is_down, self.swallows = False, None
        hang_up(*self._sockets)

    def _sending(self, client, server):
        super()._sending(client, server)
        self.unanswered.pop(client, None)

    def _up(self, client, data):
        if self.is_down:
            raise ConnectionResetError
        if (start := self.swallows) and data.startswith(start):
            self.unanswered[client] = data
        return data

    def _down(self, client, data):
        return b"" if client in self.unanswered else data


FILE = Random(0).randbytes(5 * PIECE_BYTES + 1000)
"""Five pieces for the bucket, and one that is too small for it. They take two stages."""


def copying(folder, *between):
    """A workflow that reads FILE from the folder, and writes it there again as `copy`."""
    (folder / "source").write_bytes(FILE)
    read = node("Read", "readWriteFile", 1, {"fileSelector": str(folder / "source")})
    writing = {"operation": "write", "fileName": str(folder / "copy")}
    return chain(read, *between, node("Write", "readWriteFile", 1, writing))


def with_files_in(folder):
    """The settings for such a workflow."""
    return {"permissions": Permissions(files=(folder,)), "key_file": folder / "key"}


def file_shown(db, run_id):
    shown = json.loads(read_out(db, "show", run_id, "--json"))
    [[item]] = shown["data"]["resultData"]["runData"]["Read"][0]["data"]["main"]
    return b64decode(item["binary"]["data"]["data"])
