from random import Random

import pytest

from stepfold.nodes.expressions.template import split
from support import chain, run, setter, workflow
from support.expressions import MISSING, probe, probed, value_of, values_of

DATA = {"n": 5, "zero": 0, "none": None, "list": [3, 1, 2], "user": {"name": "Ada"}}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("={{ $json.n + 1 }}", 6),
        ("={{ $json.n }} ", "5 "),
        ("={{ $json.zero }}{{ $json.none }}{{ $json.absent }}{{ false }}", "0false"),
        ("=a {{ $json.list }} {{ $json.user }}", "a 3,1,2 [object Object]"),
        ("={{ {a: {b: 1} } }}", {"a": {"b": 1}}),
        (r"=\{{ 1 }}", r"\{{ 1 }}"),
        ("={{ $json.n", 5),
        ("={{ 1; 2 }}", 1),
        ("={{ [{ n: 2 }].map(($json) => $json.n)[0] * $input.item.json.n }}", 10),
        ("={{ $json.absent.deeper.still }}", MISSING),
        ("={{ JSON.parse('{') }}", MISSING),
        ("={{ nobody }}", MISSING),
        ("={{ [undefined, NaN, 2n ** 64n] }}", [None, None, "18446744073709551616"]),
        ("={{ $json.absent?.toInt() }}", MISSING),
        ("={{ `${$json.user?.name ?? ''}!` }}", "Ada!"),
        ("={{ $if($json.n > 1, 'yes', $('Nobody').item) }}", "yes"),
        ("={{ DateTime.fromISO('no date') }}", "Invalid DateTime"),
    ],
)
def test_a_template_gives(template, expected):
    assert value_of(template, DATA) == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 +", "Invalid syntax"),
        ("let a = 1", "Invalid syntax"),
        ("$json.user.name.trim", "gives a function"),
        ("$json.n.toSnakeCase()", "toSnakeCase() is a method of strings"),
        ("$json['constr' + 'uctor']", 'may not read "constructor"'),
        ("(({ __proto__: p }) => p)($json)", 'may not read "__proto__"'),
        ("import('fs')", "may not import"),
        ("`${$json.user?.name}`", "cannot stand alone"),
    ],
)
def test_a_template_fails_with_its_cause(code, message):
    assert message in probed(code, [DATA]).error


def test_a_field_named_like_the_method_to_string_is_read_in_brackets():
    assert value_of("$json['toString']", {"toString": "Done"}) == "Done"
    assert "gives a function" in probed("$json.toString", [{"toString": "Done"}]).error


def test_what_an_expression_changes_is_not_seen_by_the_next():
    changing = probe("$input.first().json.list.pop()")
    assert values_of(run(chain(changing), [DATA, DATA])) == [2, 2]


def test_one_items_error_leaves_the_others_their_values():
    parsing = setter("Set", {"n": "={{ $json.text.toInt() }}"}, onError="continueErrorOutput")
    finished = run(chain(parsing), [{"text": "1"}, {"text": "one"}, {"text": "3"}])
    assert [json["n"] for json in finished.json()] == ["1", "3"]
    assert finished.json(output=1) == [{"text": "one", "error": '"one" is not a number'}]


def test_splitting_takes_linear_time():
    assert len(split("\\" * 200_000 + "{" + "{{ a }}" * 50_000)) == 100_000


PIECES = [
    *["{{", "}}", "{{", "}}", "{", "}", "\\", " ", "\n", "(", ")", "[", "]", "'", '"', "`", "${"],
    *["$json", "$('Start')", "$input", "$node", "$items", "$item", "$if", "$now", "$parameter"],
    *[".item", ".json", ".all()", ".first", ".list", ".values", ".sum()", ".length", "?.", "."],
    *["$evaluateExpression", "$execution", "$vars", "this", "new ", "=>", "...", "=", ",", "+"],
    *["0", "-1", "1e999", "null", "/", "//", "/*", "é", "😀", "\0", "\u2028", "'\\ud800'"],
]
VALUES = ["null", "-1", "0.5", "NaN", "'Start'", "''", "[]", "{ }", "1e99", "2n"]
CALLABLES = """$ $items $item $jmespath $evaluateExpression $fromAI $getPairedItem $('Start').all
    $('Start').first $('Start').itemMatching $execution.customData.set $json.list.chunk"""


def draw_template(random):
    if random.random() < 0.5:
        return "={{" + "".join(random.choices(PIECES, k=random.randint(0, 8)))
    arguments = ", ".join(random.choices(VALUES, k=random.randint(0, 3)))
    return f"={{{{ {random.choice(CALLABLES.split())}({arguments}) }}}}"


@pytest.mark.parametrize("seed", range(4))
def test_any_template_gives_a_result_or_a_clear_error(seed):
    random = Random(seed)
    templates = [draw_template(random) for _ in range(150)]
    probes = [
        probe(template, f"P{at}", onError="continueRegularOutput")
        for at, template in enumerate(templates)
    ]
    finished = run(workflow(probes, [f"Start > {each['name']}" for each in probes]), [DATA])
    assert len(finished.order) == 1 + len(templates)
    for name, (task,) in finished.tasks.items():
        # An exception that no node expected is reported with its class's name first.
        message = (task.get("error") or {"message": "fine"})["message"]
        assert not message.partition(":")[0].endswith("Error"), (name, message)
        assert "died" not in message
        assert "cannot be read" not in message
