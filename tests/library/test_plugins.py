"""A package's node type can read parameters and loop over items with public names alone."""

from pathlib import Path

import pytest

from stepfold import Refusal
from stepfold.nodes import catalog
from support import chain, node, run


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setattr(catalog, "added_classes", lambda: {"acme.label": ["acme_labels:Label"]})


def label(parameters, **settings):
    return chain(node("Label", "acme.label", 1) | {"parameters": parameters} | settings)


def test_expressions_are_evaluated_for_each_item_and_one_item_can_fail_alone():
    date = "={{ DateTime.fromISO('2030-01-02T03:04:05Z').toUTC() }}"
    parameters = {"labelText": "={{ $json.name }}", "style": "loud", "extra": date}
    finished = run(label(parameters, onError="continueRegularOutput"), [{"name": "Ann"}, {}])
    assert finished.json("Label") == [
        {"label": "ANN", "extra": "2030-01-02T03:04:05.000Z"},
        {"error": "The label is empty"},
    ]
    assert finished.json("Label", output=1) == [{"count": 2}]


@pytest.mark.parametrize(
    ("parameters", "cause"), [({"style": "odd"}, "style 'odd'"), ({"template": 1}, "templates")]
)
def test_what_the_type_cannot_do_is_refused_before_the_run(parameters, cause):
    with pytest.raises(Refusal, match=cause):
        run(label(parameters))
