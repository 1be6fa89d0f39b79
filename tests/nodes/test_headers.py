import pytest

from stepfold.nodes.sdk.headers import parameters_of


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ('FileName="a; b.txt"', "a; b.txt"),
        ("filename*=UTF-8''%C3%A9.txt; filename=e.txt", "é.txt"),
        ("filename*=ISO-8859-1'fr'%E9.txt", "é.txt"),
        ("filename*=utf-7''+2AA-", "+2AA-"),
    ],
)
def test_a_file_name_is_read(given, name):
    assert parameters_of(f"attachment; {given}").get("filename") == name
