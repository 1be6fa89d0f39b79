import os
import re

import pytest
from msgspec import structs

from stepfold.nodes.hosted.pool import HostPool
from stepfold.nodes.http.client import Client
from stepfold.nodes.sdk.resources import Resources
from support import complete
from support.hosted import require_packages
from support.http import Server
from support.reviews import open_shop
from support.server import InProcess
from support.sub_nodes import Services, turn_to


@pytest.fixture
def installed():
    require_packages()


@pytest.fixture
def server(monkeypatch):
    """Stands for every service with a fixed address, and is asked for `/HOST/PATH`."""
    send = Client.send

    def to_loopback(self, request, *rest, **named):
        url = re.sub(r"^https?:/", server.url, request.url)
        return send(self, structs.replace(request, url=url), *rest, **named)

    with Server() as server:
        monkeypatch.setattr(Client, "send", to_loopback)
        yield server


@pytest.fixture
def one_at_a_time(monkeypatch):
    """A pool of its own, in place of the one that tests share."""
    monkeypatch.setenv("STEPFOLD_NODE_HOSTS", "1")
    own, get = Resources(), Resources.get
    monkeypatch.setattr(
        Resources, "get", lambda usual, kind: get(own if kind is HostPool else usual, kind)
    )
    yield
    complete(own.close())


@pytest.fixture
def stepfold(stepfold):
    """The command finds the packages where the tests do."""
    if folder := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = folder
    return stepfold


@pytest.fixture
def services(tmp_path, monkeypatch):
    with Services(tmp_path) as started:
        turn_to(started, monkeypatch)
        yield started


@pytest.fixture
def shop(tmp_path):
    with open_shop(tmp_path) as opened:
        yield opened


@pytest.fixture
def ours(shop):
    """stepfold's server, on the shop's database."""
    with InProcess(shop.db, worker=True) as started:
        yield started
