"""Evaluates expressions through a node that converts nothing."""

from .running import run
from .workflows import chain, node

MISSING = object()
"""What `undefined` leaves in an item."""


def probe(template, name="Probe", **settings):
    """Puts the value in the field `value`. Code without a leading `=` is wrapped in braces."""
    text = template if template.startswith("=") else f"={{{{ {template} }}}}"
    values = {"string": [{"name": "value", "value": text}]}
    return node(name, "set", 1, {"keepOnlySet": True, "values": values}, **settings)


def probed(template, items=None, before=(), **options):
    """The run of a chain that ends in a probe. `settings` are the workflow's."""
    settings = options.pop("settings", None)
    return run(chain(*before, probe(template), settings=settings), items, **options)


def values_of(finished, name=None):
    return [json.get("value", MISSING) for json in finished.json(name)]


def value_of(template, json=None, **options):
    (value,) = values_of(probed(template, [json or {}], **options))
    return value
