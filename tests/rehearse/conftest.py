import pytest

from support.http import Server
from support.rehearsing import Stage


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path / "stepfold.db")


@pytest.fixture
def server():
    with Server(lambda request: {"path": request.path}) as server:
        yield server
