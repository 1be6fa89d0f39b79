"""Runs the real `stepfold` command without importing it anew each time.

    python preloaded.py COMMAND...

COMMAND is given `STEPFOLD`, a command line that stands for `stepfold`. Importing takes most of the
time of a conformance case, and would keep CI from running them all. If `CASES_DB` is set, it takes
the place of every `--db`.
"""

import json
import os
import socket
import sys

MAX_REQUEST_BYTES = 1 << 20


def ask(address: str, words: list[str]) -> int:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(address)
        request = json.dumps([words, os.getcwd(), dict(os.environ)])  # noqa: PTH109
        socket.send_fds(server, [request.encode()], [0, 1, 2])
        return int(server.recv(16))


def serve(command: list[str]) -> int:
    import pkgutil
    import shlex
    import socketserver
    import subprocess
    import tempfile
    import time

    from stepfold.cli.main import main

    for name in (
        "cli.running.run",
        "store.sqlite.store",
        "nodes.builtin.flow.edit_fields",
        "nodes.builtin.flow.merge",
    ):
        pkgutil.resolve_name(f"stepfold.{name}")

    if os.environ.get("CASES_DB"):
        pkgutil.resolve_name("stepfold.store.postgres.store")

    class Command(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            request, descriptors, _, _ = socket.recv_fds(self.request, MAX_REQUEST_BYTES, 3)
            words, folder, variables = json.loads(request)
            for number, descriptor in enumerate(descriptors):
                os.dup2(descriptor, number)
            # The old streams remember whether they could seek.
            sys.stdout, sys.stderr = (os.fdopen(number, "w", buffering=1) for number in (1, 2))
            if database := os.environ.get("CASES_DB"):
                words[words.index("--db") + 1] = database
            os.chdir(folder)
            os.environ.update(variables)
            time.tzset()
            try:
                main(words, "stepfold")
            except SystemExit as exited:
                sys.stdout.flush()
                self.request.send(b"%d" % (exited.code or 0))

    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        socket_type, timeout = socket.SOCK_SEQPACKET, 0.1

    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/socket", Command) as server:
        asking = shlex.join([sys.executable, "-IS", __file__, "--ask", f"{folder}/socket"])
        process = subprocess.Popen(command, env=os.environ | {"STEPFOLD": asking})
        while process.poll() is None:
            server.handle_request()
            server.collect_children()
    return process.returncode


if __name__ == "__main__":
    sys.exit(ask(sys.argv[2], sys.argv[3:]) if sys.argv[1] == "--ask" else serve(sys.argv[1:]))
