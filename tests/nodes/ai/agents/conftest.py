import pytest

from support.agents import Rig


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "stepfold.db") as started:
        yield started
