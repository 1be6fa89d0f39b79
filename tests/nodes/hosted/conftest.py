import os

import pytest

from support.hosted import require_packages


@pytest.fixture
def installed():
    require_packages()


@pytest.fixture
def stepfold(stepfold):
    """The command finds the packages where the tests do."""
    if folder := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = folder
    return stepfold
