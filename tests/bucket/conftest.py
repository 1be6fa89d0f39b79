import os
from contextlib import closing

import pytest

from support import postgres
from support.audit import read_out
from support.s3 import CREDENTIALS, Outages, S3Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with closing(S3Server(tmp_path_factory.mktemp("s3"))) as started:
        yield started


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """None of the developer's own settings may lead a test to a real bucket."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return postgres.new_database() if request.param == "postgres" else str(tmp_path / "test.db")


class Bucket:
    """An empty one. Stepfold reaches it through the relay, and the test directly."""

    def __init__(self, server, relay):
        self.relay, name = relay, server.new_bucket()
        self.url, self.client = f"s3://{name}/some/prefix", server.client(name)

    def choose_for(self, db):
        read_out(db, "bucket", self.url, "--endpoint", self.relay.url)

    def objects(self):
        return sorted(each["path"] for page in self.client.list() for each in page)


@pytest.fixture
def bucket(server):
    with Outages(server.port) as relay:
        yield Bucket(server, relay)
