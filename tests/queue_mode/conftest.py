from contextlib import closing

import pytest

from support import postgres
from support.cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path, postgres.new_database())) as opened:
        yield opened
