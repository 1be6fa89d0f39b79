import pytest

from support import postgres


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a store can be created."""
    return postgres.new_database() if request.param == "postgres" else str(tmp_path / "test.db")
