"""TCP relays on loopback, which break the connections that pass through them."""

import socket
import threading
from contextlib import suppress

HOST = "127.0.0.1"


class Relay:
    """Stands before a server. A subclass says which data goes `_up` to it, and which `_down`."""

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server((HOST, 0))
        self._sockets = []
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        hang_up(self._listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection((HOST, self._target))
                self._sockets += [client, server]
                for way in (self._sending, self._answering):
                    threading.Thread(target=way, args=(client, server), daemon=True).start()

    def _sending(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                server.sendall(self._up(client, data))
        hang_up(client, server)

    def _answering(self, client, server):
        with suppress(OSError):
            while data := server.recv(65536):
                client.sendall(self._down(client, data))
        hang_up(client)


class Proxy(Relay):
    """The first time that a client sends `word`, that does or does not reach the server, and the
    client hears no more. Its connection is closed at once if the proxy `hangs_up`."""

    def __init__(self, port, word, *, arrives, hangs_up=False):
        super().__init__(port)
        self._word, self._arrives, self._hangs_up = word, arrives, hangs_up
        self._deaf = set()
        self.has_cut = False

    def _up(self, client, data):
        if self.has_cut or self._word not in data:
            return data
        self._deaf.add(client)
        return data if self._arrives else self._lose(client)

    def _down(self, client, data):
        return self._lose(client) if client in self._deaf else data

    def _lose(self, client):
        self.has_cut = True
        if self._hangs_up:
            hang_up(client)
        return b""


def hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
