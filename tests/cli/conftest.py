import pytest

from support.n8n_storage import N8nStorage
from support.server import InProcess


@pytest.fixture
def n8n(tmp_path):
    return N8nStorage(tmp_path / "n8n")


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "stepfold.db", worker=True) as server:
        yield server
