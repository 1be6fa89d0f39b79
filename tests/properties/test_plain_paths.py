"""The shortcut for plain paths gives what V8 gives: the same values, and the same errors."""

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.nodes.expressions import Template
from stepfold.nodes.expressions.operators import OPERATORS
from stepfold.nodes.sandbox.job import SandboxJob
from support import chain, code, node, run, workflow
from support.expressions import probe, probed, values_of
from support.mutations import examples

KEYS = [
    *("a", "b", "a b", "a.b", "é", "", "$", "json", "class", "undefined"),
    *("0", "1", "10", "01", "-1", "²", "4294967295"),
    # What JavaScript, n8n's added methods or the crossing into V8 give a meaning of their own.
    *("length", "first", "isEmpty", "keys", "map", "name", "then", "toJSON", "isLuxonDateTime"),
    *("toString", "valueOf", "constructor", "__proto__"),
]
scalars = st.one_of(
    st.sampled_from([None, True, False, 0, -0.0, 1.0, 1e21, 1e-7, 2**53 + 1, "", "0", "😀é"]),
    st.sampled_from(["={{ 1 }}", "2030-01-01T00:00:00Z", "\0\u2028"]),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
)


def objects(values):
    return st.dictionaries(st.sampled_from(KEYS), values, min_size=1, max_size=4)


values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | objects(inner), max_leaves=8
)
ROOTS = ["$json", "$input.item.json"] * 3 + [
    f"$({name}).{pick}.json"
    for name in ["'Start'", '"Start"', "'Between'", "'Aside'", "'Never'", "'Nobody'", "'Probe 0'"]
    for pick in ("item", "first()", "last()")
]
SHAPES = ["={{ %s }}", "={{\n%s\t}}", "=<{{%s}}>", "={{%s}} ", "={{%s}}{{%s}}", "=\\\\{{ %s"]
BETWEEN = [
    node("Between"),
    node("Between", disabled=True),
    node("Between", "aggregate", 1, {"aggregate": "aggregateAllItemData"}),
    node("Between", "limit", 1, {"maxItems": 0}, alwaysOutputData=True),
    code("Between", "return $input.all().reverse()"),
    code("Between", "return [1, 2, 3].map(() => ({ json: { ...$input.first().json } }))"),
    code("Between", "return [{ json: {}, pairedItem: 7 }]"),
]
"""Each keeps or breaks the lineage in its own way."""


def draw_path(random, value):
    """Mostly follows the data, and sometimes strays from it or goes on past its end."""
    path = random.choice(ROOTS)
    while random.random() < (0.8 if isinstance(value, dict | list) else 0.3):
        own = dict(enumerate(value)) if isinstance(value, list) else value
        own = {str(key): each for key, each in own.items()} if isinstance(own, dict) else {}
        key = random.choice(list(own) if own and random.random() < 0.8 else KEYS)
        forms = [f"['{key}']", f'?.["{key}"]']
        if key.isascii() and key.isdigit():
            forms.append(f"[{key}]")
        elif key.isascii() and key.replace("$", "_").isidentifier():
            forms += [f".{key}", f"?.{key}"]
        path, value = path + random.choice(forms), own.get(key)
    return path


LITERALS = ["0", "2", "0.1", "2.50", "999999999999999", "''", "'7'", '"a b"']


def draw_code(random, value):
    if random.random() < 0.7:
        return draw_path(random, value)
    left, right = (random.choice([draw_code(random, value), *LITERALS[:2]]) for _ in range(2))
    return f"{left} {random.choice(list(OPERATORS))} {right}"


def draw_template(random, value):
    first, *others = random.choice(SHAPES).split("%s")
    return first + "".join(draw_code(random, value) + text for text in others)


@examples(30)
@given(st.lists(objects(values), min_size=1, max_size=2), st.sampled_from(BETWEEN), st.integers())
def test_the_shortcut_agrees_with_v8(items, between, seed):
    random = Random(seed)
    probes = [
        probe(draw_template(random, items[0]), f"Probe {at}", onError="continueRegularOutput")
        for at in range(10)
    ]
    links = ["Start > Aside", "Start > Between", *(f"Between > {each['name']}" for each in probes)]
    document = workflow([node("Aside"), node("Never"), between, *probes], links)

    plain = run(document, items)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Template, "plain", None)
        in_v8 = run(document, items)
    for each in probes:
        assert outcome(plain, each["name"]) == outcome(in_v8, each["name"]), each["parameters"]


numbers = st.integers(-9, 9) | st.integers(-(2**54), 2**54) | st.floats(-1e17, 1e17)


@examples(8)
@given(st.lists(numbers | st.sampled_from(["", "3", None]), min_size=3, max_size=3), st.integers())
def test_operators_agree_with_v8(operands, seed):
    random = Random(seed)

    def draw(depth):
        if not depth or random.random() < 0.2:
            return random.choice([*LITERALS, *(f"$json.a[{at}]" for at in (0, 0, 1, 1, 2, 2))])
        form = random.choice(["%s%s%s", "%s %s %s", "(%s %s %s)", "!%s %s %s", "!(%s %s %s)"])
        return form % (draw(depth - 1), random.choice([*OPERATORS, *"+-*/%"]), draw(depth - 1))

    codes = [draw(random.choice([1, 2])) for _ in range(40)]
    fields = [{"name": str(at), "value": f"={{{{{each}}}}}"} for at, each in enumerate(codes)]
    document = chain(node("Set", "set", 1, {"keepOnlySet": True, "values": {"string": fields}}))
    plain = run(document, [{"a": operands}])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Template, "plain", None)
        assert outcome(plain, "Set") == outcome(run(document, [{"a": operands}]), "Set"), codes


def outcome(finished, name):
    """As text, so that the order of keys and the form of numbers count."""
    return json.dumps([(task["data"], task.get("error")) for task in finished.tasks[name]])


def test_most_of_those_templates_take_the_shortcut():
    random = Random(1)
    assert sum(bool(Template(draw_template(random, {})[1:]).plain) for _ in range(100)) > 50


def test_plain_paths_never_start_v8(monkeypatch):
    monkeypatch.setattr(SandboxJob, "__init__", lambda *_, **__: pytest.fail("V8 was asked"))
    template = "={{ $json.a[1] }} {{ $('Start').item.json['b c'] }} {{ $json.a.length }}{{$json.x}}"
    template += " {{ ($json.a[0] + 2) * 3 }}"
    finished = probed(template, [{"a": [1, 2.5], "b c": True}], before=[node("Between")])
    assert values_of(finished) == ["2.5 true 2 9"]


def test_numbered_keys_come_first_as_in_javascript():
    (value,) = values_of(probed("$json", [{"b": 1, "10": 2, "9": 3}]))
    assert list(value) == ["9", "10", "b"]
