import pytest

from support.http import with_credentials
from support.models import ModelServer


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


@pytest.fixture
def db(tmp_path, server):
    return with_credentials(tmp_path / "test.db", server.credential())
