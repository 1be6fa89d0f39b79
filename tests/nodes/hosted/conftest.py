import os

import pytest

from stepfold.nodes.hosted.pool import Pool
from stepfold.nodes.resources import Resources
from support import complete
from support.hosted import require_packages


@pytest.fixture
def installed():
    require_packages()


@pytest.fixture
def one_at_a_time(monkeypatch):
    """A pool of its own, in place of the one that tests share."""
    monkeypatch.setenv("STEPFOLD_NODE_HOSTS", "1")
    pool, get = Pool(), Resources.get
    monkeypatch.setattr(
        Resources, "get", lambda own, kind: pool if kind is Pool else get(own, kind)
    )
    yield
    complete(pool.close())


@pytest.fixture
def stepfold(stepfold):
    """The command finds the packages where the tests do."""
    if folder := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = folder
    return stepfold
