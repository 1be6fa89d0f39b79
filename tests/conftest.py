import pytest
from hypothesis import HealthCheck, settings

from support import Stepfold

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def stepfold(tmp_path):
    command = Stepfold(tmp_path)
    yield command
    command.close()
