"""Any template gives a value or a clear error, and Python's conversions are JavaScript's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.nodes.expressions.template import split
from stepfold.nodes.sdk.values import stringify, to_number, to_text
from support import run, setter, workflow
from support.expressions import value_of
from support.mutations import examples

ATOMS = [
    *("$json", "$json.a", "$input", "$input.all()", "$('Start')", "$('Start').item", "$node"),
    *("$now", "$workflow", "$execution", "$binary", "$vars", "$prevNode", "$parameter", "this"),
    *("1", "-0", "1e21", "NaN", "10n", "null", "undefined", "'a'", "'[1e999]'", "'\\ud800'", "/a/"),
    *("\"{a: '\\\\ud800'}\"", "'[' + '9'.repeat(400) + ']'", "Symbol()", "new Map()", "Object"),
    *("new Date(NaN)", "new Date(8.64e15)", "Duration.fromMillis(1)", "Promise.reject(1)"),
]
FORMS = [
    *("(%s)", "[%s, %s]", "({ a: %s, [%s]: 1 })", "(%s)[%s]", "(%s)(%s)", "%s + %s", "`${%s} `"),
    *("(%s)?.first()", "(%s).toJsonString()", "(%s).toDateTime()", "(%s).a = %s", "[...%s]"),
    *("$items(%s, %s)", "$(%s).all(%s)", "$('Start').itemMatching(%s)", "$jmespath(%s, %s)"),
    *("({ toJSON: () => %s })", "(() => { throw %s })()", "(x => (x.a = x))(%s)", "$if(%s)"),
    "(() => { throw { name: 'ExpressionError', value: %s } })()",
]
PIECES = ["{{", "}}", "{", "}", "\\", "'", "`", "(", ")", "//", "/*", ";", "\n", " ", "\0", "é"]


@st.composite
def _applied(draw, inner):
    first, *others = draw(st.sampled_from(FORMS)).split("%s")
    return first + "".join(draw(inner) + text for text in others)


codes = st.recursive(st.sampled_from(ATOMS), _applied, max_leaves=4)
wrapped = codes.map("{{{{ {} }}}}".format)
templates = wrapped | st.lists(st.sampled_from(PIECES) | codes | wrapped, max_size=6).map("".join)
KINDS = st.sampled_from(["string", "number", "boolean", "array", "object"])


@examples(30)
@given(cases=st.lists(st.tuples(templates, KINDS), min_size=8, max_size=8))
def test_any_template_gives_a_value_or_fails_its_node(faults, cases):
    nodes = [
        setter(f"Set {at}", {"b": f"={template}"}, kind, onError="continueRegularOutput")
        for at, (template, kind) in enumerate(cases)
    ]
    finished = run(workflow(nodes, [f"Start > {each['name']}" for each in nodes]), [{"a": [1]}])
    faults.check()
    assert (finished.status, len(finished.order)) == ("success", 1 + len(cases))
    assert finished.json("Start") == [{"a": [1]}]


@examples(100)
@given(st.lists(st.text("ab '\n"), min_size=1, max_size=7))
def test_a_template_splits_into_the_parts_that_it_was_joined_from(parts):
    source = "".join(f"{{{{{part}}}}}" if at % 2 else part for at, part in enumerate(parts))
    ends_with_code = len(parts) > 1 and len(parts) % 2 and not parts[-1]
    assert split(source) == (parts[:-1] if ends_with_code else parts)


@pytest.mark.parametrize("piece", ["\\", "{", "{{", "\\{{", "{{\\}}", "{{$json.a}}"])
def test_a_long_template_is_split_in_linear_time(piece):
    assert split(piece * 200_000)  # which in quadratic time would take many minutes


numbers = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(
    [10.0**power for power in range(-8, 23)]
)
numerals = st.lists(
    st.sampled_from([*"019.eE+-x_ \n\x1c\x85\xa0\u200b\ufeff", "0x", "0b", "Infinity"]), max_size=5
).map("".join)
values = st.recursive(
    st.none() | st.booleans() | numbers | numerals | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab\n"), inner, max_size=3),
    max_leaves=4,
)


@examples(20)
@given(st.lists(numbers | numerals | values, min_size=20, max_size=20))
def test_values_are_converted_as_in_v8(given_values):
    conversions = "[String(v), String(Number(v)), JSON.stringify(v), JSON.stringify(v, null, 2)]"
    in_v8 = value_of(f"$json.values.map(v => {conversions})", {"values": given_values})
    assert in_v8 == [
        [to_text(v), to_text(to_number(v)), stringify(v), stringify(v, 2)] for v in given_values
    ]
