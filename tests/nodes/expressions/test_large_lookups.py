"""Lookups in other nodes' items take linear time and bounded memory, and share no changes."""

import msgspec
import pytest

from stepfold.nodes.expressions import lineage, run_data
from stepfold.nodes.expressions.answers import SandboxAnswers
from stepfold.nodes.sandbox.questions import Rows
from stepfold.runs import payloads
from support import chain, code, node, run, workflow
from support.expressions import probe, values_of

COUNT = 80
MAKE = code(
    "Make",
    f"""const pad = 'x'.repeat(99);
    return Array.from({{ length: {COUNT} }}, (_, n) => ({{ n, tags: [2, 1], pad }}))""",
)


def in_a_loop(reader, batch_size=1):
    loop = node("Loop", "splitInBatches", 3, {"batchSize": batch_size})
    links = ["Start > Make", "Make > Loop", "Loop:1 > Read", "Read > Loop", "Loop > Done"]
    return values_of(run(workflow([MAKE, loop, reader, node("Done")], links)), "Done")


def reading(how, expression):
    if how == "expression":
        return probe(expression, "Read")
    return code("Read", f"return {{ value: {expression} }}")


@pytest.fixture
def fetched(monkeypatch):
    """The bytes of each answer with another node's items."""
    sizes, items = [], SandboxAnswers._items

    def counted(own, source, *rest):
        answer = items(own, source, *rest)
        if source:
            sizes.append(len(msgspec.json.encode(answer)))
        return answer

    monkeypatch.setattr(SandboxAnswers, "_items", counted)
    return sizes


@pytest.mark.parametrize("how", ["expression", "code"])
def test_a_loop_does_not_fetch_a_list_in_each_round(fetched, how):
    found = "$('Make').all().find((each) => each.json.n === $json.n).json.n + $items('Make').length"
    assert in_a_loop(reading(how, found)) == [n + COUNT for n in range(COUNT)]
    assert sum(fetched) < 10 * 150 * COUNT  # once in each process, and not in each round


@pytest.mark.parametrize("how", ["expression", "code"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("$('Make').all()[70].json.tags.push(0)", 3),
        ("$('Make').last().json.tags.push(0)", 3),
        ("[$('Make').all().pop().json.n, $('Make').all().length]", [COUNT - 1, COUNT - 1]),
        ("$('Make').all().reverse().slice(0, 1).map((each) => ++each.json.n)", [COUNT]),
        ("JSON.parse(JSON.stringify([].concat($('Make').all().sort()))).length", COUNT),
    ],
)
def test_what_one_round_changes_the_next_does_not_see(how, change, expected):
    assert set(map(str, in_a_loop(reading(how, change), batch_size=20))) == {str(expected)}


def test_a_change_that_no_rule_foresaw_reaches_no_other_round():
    hidden = "(([]['pu' + 'sh']).call($('Make').first().json.tags, 0), 0)"
    tried = f"(() => {{ try {{ {hidden} }} catch {{ }} }})()"
    seen = f"[$('Make').first().json.tags.length, {tried}][0]"
    assert set(in_a_loop(probe(seen, "Read"), batch_size=20)) == {2}


@pytest.mark.parametrize(
    "reader",
    [
        probe("$('Make').item.json.n", "Read"),
        probe("[$('Make').item.json.n][0]", "Read"),
        probe("$input.all().indexOf($input.item) >= 0 && $node.Reversed.json.n", "Read"),
        code("Read", "return items.map((_, at) => ({ value: $('Make').itemMatching(at).json.n }))"),
        code("Read", "return { value: $('Make').item.json.n }", each_item=True),
    ],
)
def test_lists_in_many_parts_are_read_and_written_whole(monkeypatch, reader):
    monkeypatch.setattr(payloads, "PIECE_BYTES", 2000)
    monkeypatch.setattr("stepfold.nodes.sdk.context.MANY_ITEMS", 10)
    document = chain(MAKE, code("Reversed", "return items.reverse()"), node("Between"), reader)
    assert values_of(run(document)) == [*reversed(range(COUNT))]


def test_a_lineage_takes_a_few_bytes_for_each_item_and_node(monkeypatch):
    made = []
    monkeypatch.setattr(run_data, "Lineage", lambda: made.append(lineage.Lineage()) or made[-1])
    make = code("Make", "return Array.from({ length: 1000 }, (_, n) => ({ n }))")
    between = [node(f"Between {n}") for n in range(5)]
    assert values_of(run(chain(make, *between, probe("$('Make').item.json.n"))))[-1] == 999
    assert made[0].size < 8 * 1000 * len(between)


def test_no_round_walks_back_through_all_the_others(monkeypatch):
    steps, number_of = [], lineage.Parts.number_of
    monkeypatch.setattr(
        lineage.Parts, "number_of", lambda *given: steps.append(0) or number_of(*given)
    )
    again = node(
        "Again", "switch", 3, {"mode": "expression", "output": "={{ +($runIndex < 150) }}"}
    )
    nodes = [node("Make"), probe("$('Make').item.json.n", "Read"), again]
    links = ["Start > Make", "Make > Read", "Read > Again", "Again:1 > Read"]
    assert values_of(run(workflow(nodes, links), [{"n": 7}]), "Read") == [7]
    assert len(steps) < 150 * 2 * lineage.STEPS_PER_SHORTCUT


def test_the_links_of_an_aggregate_are_not_listed_again_for_each_item_made_from_it(monkeypatch):
    listed, parents = [], lineage._parents
    monkeypatch.setattr(lineage, "_parents", lambda *given: listed.append(0) or parents(*given))
    gather = node("Gather", "aggregate", 1, {"aggregate": "aggregateAllItemData"})
    split = node("Split", "splitOut", 1, {"fieldToSplitOut": "data"})
    finished = run(chain(MAKE, gather, split, probe("$('Make').item.json.n")))
    assert "made its item from several" in finished.error
    assert len(listed) < COUNT // 4


@pytest.mark.parametrize(
    "tested",
    [
        code("Copy", "return Array(1e5).fill({ text: 'x'.repeat(1e5) })"),
        probe("['x'.repeat(1e6)][0]"),
    ],
)
def test_a_result_is_refused_as_soon_as_it_is_too_large(monkeypatch, tested):
    sizes, add = [], Rows.add
    monkeypatch.setattr(Rows, "add", lambda own, part: sizes.append(len(part)) or add(own, part))
    monkeypatch.setattr("stepfold.nodes.sandbox.questions.limits.max_result_bytes", lambda: 2**21)
    assert "over the limit" in run(chain(MAKE, tested)).error
    assert sum(sizes) < 20 * 2**20
