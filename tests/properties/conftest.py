import logging
import socket

import pytest

from stepfold.nodes.http.client import Client
from stepfold.nodes.sdk.errors import NodeError


class _Faults(logging.Handler):
    def __init__(self):
        super().__init__()
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])

    def check(self):
        """An error that nobody expected fails its node like any other, but it is also logged."""
        errors, self.errors = self.errors, []
        if errors:
            raise errors[0]


@pytest.fixture
def faults(caplog):
    handler, loggers = _Faults(), [logging.getLogger(name) for name in ("stepfold", "aiohttp")]
    caplog.set_level(logging.DEBUG, "stepfold")
    for logger in loggers:
        logger.addHandler(handler)
    yield handler
    for logger in loggers:
        logger.removeHandler(handler)


@pytest.fixture
def offline(monkeypatch):
    """A mutated URL could name any host."""

    def refuse(*_, **__):
        raise NodeError("This test is offline")

    monkeypatch.setattr(Client, "send", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
