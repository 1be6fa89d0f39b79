"""Spoils sound input a little, so that it gets past the first check."""

import copy
import json
import os

from hypothesis import settings
from hypothesis import strategies as st

ODD = [
    *(None, True, 0, -1, 1.5, 1e308, 10**30, 10**400),
    *("", "=", "={{", "\ud800", "\0", "Start", "Infinity", "NaN", "a.b", "(", "[]", "²"),
]
KEYS = st.sampled_from(["", "json", "data", "workflow", "nodes", "name", "main", "node", "id"])
VALUES = st.recursive(
    st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


def examples(count):
    """`PROPERTY_SCALE=100 pytest tests/properties` tries a hundred times as many."""
    return settings(max_examples=count * int(os.environ.get("PROPERTY_SCALE", "1")))


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def mutated(draw, original, values=VALUES):
    """As JSON, with a few of its values replaced or removed."""
    document = {"root": copy.deepcopy(original)}
    for _ in range(draw(st.integers(1, 3))):
        # Hypothesis favours the first choice, and with the root replaced little is left to test.
        parent, key = draw(st.sampled_from(list(_places(document))[::-1]))
        if parent is document or draw(st.integers(0, 5)):
            parent[key] = draw(values)
        else:
            del parent[key]
    return json.dumps(document["root"]).encode()


@st.composite
def spliced(draw, data, pieces=(b"",)):
    """A few short stretches of the bytes are replaced, by any bytes or by one of the pieces."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        piece = draw(st.binary(max_size=4) | st.sampled_from(pieces))
        data = data[:at] + piece + data[at + draw(st.integers(0, 4)) :]
    return data


def spliced_json(original):
    encoded = [json.dumps(original).encode(encoding) for encoding in ("utf-8", "utf-16")]
    return st.sampled_from(encoded).flatmap(spliced)
