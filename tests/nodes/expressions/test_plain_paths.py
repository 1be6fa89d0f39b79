import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold.nodes.expressions import Template
from stepfold.nodes.javascript.job import Job
from support import node, run, workflow
from support.expressions import probe, probed, values_of

KEYS = ["a", "b", "0", "1", "10", "length", "first", "a b", "é", ""]
scalars = st.one_of(
    st.sampled_from([None, True, False, 0, -0.0, 1.0, 1e21, 1e-7, 2**53 + 1, "", "0", "😀é"]),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
)


def objects(values):
    return st.dictionaries(st.sampled_from(KEYS), values, min_size=1, max_size=4)


values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | objects(inner), max_leaves=8
)
ROOTS = ["$json", "$input.item.json", "$('Start').item.json", '$("Start").first().json']


def draw_path(random, value):
    """Mostly follows the data, and sometimes strays from it or goes on past its end."""
    path = random.choice(ROOTS)
    while random.random() < (0.9 if isinstance(value, dict | list) else 0.3):
        own = dict(enumerate(value)) if isinstance(value, list) else value
        own = {str(key): each for key, each in own.items()} if isinstance(own, dict) else {}
        key = random.choice(list(own) if own and random.random() < 0.8 else KEYS)
        forms = [f"['{key}']", f'?.["{key}"]']
        if key.isdigit():
            forms.append(f"[{key}]")
        elif key.isascii() and key.isalpha():
            forms += [f".{key}", f"?.{key}"]
        path, value = path + random.choice(forms), own.get(key)
    return path


@settings(max_examples=30)
@given(objects(values), st.integers())
def test_the_shortcut_agrees_with_v8(data, seed):
    random = Random(seed)
    probes = []
    for at in range(8):
        path, shape = draw_path(random, data), random.choice(["={{ %s }}", "=<{{%s}}>"])
        plain, wrapped = shape % path, shape % f"({path})"
        assert Template(plain[1:]).plain
        assert not Template(wrapped[1:]).plain
        probes += [
            probe(plain, f"Plain {at}", onError="continueRegularOutput"),
            probe(wrapped, f"V8 {at}", onError="continueRegularOutput"),
        ]
    finished = run(workflow(probes, [f"Start > {each['name']}" for each in probes]), [data])
    for at in range(8):
        # As text, so that the order of keys and the form of numbers count.
        plain, in_v8 = (json.dumps(finished.json(f"{kind} {at}")) for kind in ("Plain", "V8"))
        assert plain == in_v8, probes[2 * at]["parameters"]


def test_plain_paths_never_start_v8(monkeypatch):
    monkeypatch.setattr(Job, "__init__", lambda *_, **__: pytest.fail("V8 was asked"))
    template = "={{ $json.a[1] }} {{ $('Start').item.json['b c'] }} {{ $json.a.length }}{{$json.x}}"
    finished = probed(template, [{"a": [1, 2.5], "b c": True}], before=[node("Between")])
    assert values_of(finished) == ["2.5 true 2"]
