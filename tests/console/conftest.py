import pytest


@pytest.fixture
def page(browser):
    """Each module has its own `browser`, which it starts once it has made its runs."""
    faults = []
    with browser.new_page(viewport={"width": 1400, "height": 900}) as opened:
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        yield opened
    assert faults == []
