import pytest

from support.http import Server


@pytest.fixture
def outside():
    """The service that the workflows call."""
    with Server(lambda request: request.json) as server:
        yield server
