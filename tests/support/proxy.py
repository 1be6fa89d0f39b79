"""A TCP proxy on loopback that breaks one connection at a chosen message."""

import socket
import threading
from contextlib import suppress

HOST = "127.0.0.1"


class Proxy:
    """The first time that a client sends `word`, that does or does not reach the server, and the
    client hears no more. Its connection is closed at once if the proxy `hangs_up`."""

    def __init__(self, port, word, *, arrives, hangs_up=False):
        self._target, self._word, self._arrives, self._hangs_up = port, word, arrives, hangs_up
        self._listener = socket.create_server((HOST, 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        self.has_cut = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        hang_up(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection((HOST, self._target))
                self._sockets += [client, server]
                cut = threading.Event()
                for direction in (self._up, self._down):
                    threading.Thread(
                        target=direction, args=(client, server, cut), daemon=True
                    ).start()

    def _up(self, client, server, cut):
        with suppress(OSError):
            while data := client.recv(65536):
                if self.has_cut or self._word not in data:
                    server.sendall(data)
                    continue
                cut.set()
                if self._arrives:
                    server.sendall(data)
                else:
                    self._end(client)
        hang_up(client, server)

    def _down(self, client, server, cut):
        with suppress(OSError):
            while data := server.recv(65536):
                if cut.is_set():
                    self._end(client)
                else:
                    client.sendall(data)
        hang_up(client)

    def _end(self, client):
        self.has_cut = True
        if self._hangs_up:
            hang_up(client)


def hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
