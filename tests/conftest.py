import gc
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from stepfold.cli.main import YOUNG_OBJECTS
from support import Stepfold

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

gc.set_threshold(YOUNG_OBJECTS)


def pytest_collection_finish():
    """All that has been imported stays, so the garbage collector need not go through it again."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """A line for each reason to skip, where pytest has one for each test."""
    reasons = Counter(each.longrepr[2] for each in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{reason} ({count})")


@pytest.fixture
def stepfold(tmp_path):
    command = Stepfold(tmp_path)
    yield command
    command.close()
