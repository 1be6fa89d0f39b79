import pytest

from stepfold.scheduler.drive.host import BaseHost
from support.agents import Rig
from support.http import with_credentials


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "stepfold.db") as started:
        yield started


@pytest.fixture
def vendors(rig):
    """The rig, with a credential for each vendor that has a protocol or a rule of its own."""
    kinds = ("anthropicApi", "deepSeekApi", "googlePalmApi", "ollamaApi")
    with_credentials(rig.db, *map(rig.credential, kinds))
    return rig


@pytest.fixture
def pauses(monkeypatch):
    """The milliseconds of each pause that a node asks for. None of them takes any time."""
    asked = []

    async def pause(_host, duration_ms):
        asked.append(duration_ms)

    monkeypatch.setattr(BaseHost, "pause", pause)
    return asked
