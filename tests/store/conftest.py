import pytest


@pytest.fixture
def location(tmp_path):
    """Where a store can be created."""
    return str(tmp_path / "test.db")
