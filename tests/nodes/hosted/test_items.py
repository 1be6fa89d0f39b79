"""Hosted nodes give the items that they give in n8n."""

import pytest

from support.hosted import run_hosted
from support.hosted_cases import CASES, comparable, recorded

pytestmark = pytest.mark.usefixtures("installed")


@pytest.mark.parametrize("name", CASES)
def test_items_are_those_of_n8n(name, tmp_path):
    with CASES[name]() as case:
        done = run_hosted(tmp_path, case.nodes, case.items, **case.credentials)
    assert done.status == "success", done.error
    assert {node: comparable(done.items(node)) for node in done.order[1:]} == recorded(name)
