import pytest

from support.http import Server


@pytest.fixture
def server():
    """It echoes each request, until a test gives it another script."""
    with Server() as started:
        yield started
