import pytest

from support.tables import with_table

FRUIT = [
    {"name": "Apple", "price": 1, "ripe": True, "picked": "2024-01-15T10:00:00.000Z"},
    {"name": "banana", "price": 2.5, "ripe": False, "picked": "2024-06-01T00:00:00.000Z"},
    {"name": "", "price": 0},
    {"ripe": True},
    {"name": "apple_pie", "price": 1},
]


@pytest.fixture
def db(tmp_path):
    return with_table(tmp_path / "stepfold.db", FRUIT, id="Fr1")
