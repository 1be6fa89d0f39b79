"""Runs the commands of the pages that a reader follows along with."""

import shutil

from support.http import Server
from support.pages import DOCS, follow_page

EXAMPLES = DOCS.parent / "examples"


def test_the_tutorial_shows_what_its_commands_print(stepfold):
    shutil.copy(EXAMPLES / "refund.json", stepfold.folder)
    follow_page("tutorial.md", stepfold)


def test_the_debugging_page_shows_what_its_commands_print(stepfold):
    shutil.copy(EXAMPLES / "fulfil-orders.json", stepfold.folder)
    with Server(lambda request: request.json) as shop:
        follow_page("debugging.md", stepfold, SHOP=shop.url)
    assert [each.path for each in shop.requests] == ["/charges"] * 2 + ["/shipments"] * 2
