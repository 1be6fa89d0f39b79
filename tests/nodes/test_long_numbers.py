"""A whole number above 2^53 keeps every digit while it is only passed along."""

import json

import pytest

from support import chain, code, node, run, run_node, setter, workflow
from support.expressions import probed, value_of, values_of
from support.http import Server, pairs, request_node

A, B, C = IDS = [9123456789012345677, 9123456789012345678, 9123456789012345679]
"""All three round to one double."""
ROUNDED = 9123456789012346000
ITEMS = [{"id": each} for each in IDS]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("$json.id", A),
        ("$json.id ?? 0", A),
        ("$json.ids.reverse()", [-C, B, A, 10**30 + 1]),
        ("({ copy: $json['id'], 1: [$json.other] })", {"1": [B], "copy": A}),
        ("=/{{ $json.id }}/{{ $json.other || 0 }}", f"/{A}/{B}"),
        ("'#' + $json.id + `/${$json.other}/` + String($json.id)", f"#{A}/{B}/{A}"),
        ("[$json.id, $json.other].toJsonString()", f"[{A},{B}]"),
        ("JSON.parse(JSON.stringify($json)).other", B),
        ("$json.id.toString().toNumber()", A),
        ("[$json.id.toFixed(), $json.id.format()]", [str(A), f"{A:,}"]),
        ("({ a: $json.id }).urlEncode()", f"a={A}"),
        ("[$json.id, $json.other, $json.id].unique()", [A, B]),
        ("$jmespath($json, 'ids[1]')", A),
        ("[$json.id === $json.other, $json.id == $json.other]", [False, False]),
        ("[$json.id < $json.other, $json.ids.includes($json.id)]", [True, True]),
        (f"[$json.id === {A}, $json.id === {B}, $json.id == '{B}']", [True, False, False]),
        (f"({{ {A}: 'a', {B}: 'b' }})[$json.id]", "a"),
        ("[$json.id.isOdd(), String(BigInt($json.id) + 1n)]", [True, str(B)]),
        ("[typeof $json.id, Number.isInteger($json.id)]", ["number", True]),
        ("[$json.id + 1, $json.id * 1, $json.other - $json.id]", [ROUNDED, ROUNDED, 0]),
        ("$json.id === Number($json.id)", True),
    ],
)
def test_an_expression_gives(template, expected):
    assert value_of(template, {"id": A, "other": B, "ids": [10**30 + 1, A, B, -C]}) == expected


def test_each_item_gets_its_own_ancestors_id():
    forget = code("Forget", "return {}", each_item=True)
    done = probed("$('Start').item.json.id ?? 0", ITEMS, before=[forget])
    assert values_of(done) == IDS


@pytest.mark.parametrize(
    "source",
    [
        "return items",
        "return items.map((item) => ({ ...item.json }))",
        "const ids = items.map(({ json }) => json.id); return ids.map((id) => ({ id }))",
        "return JSON.parse(JSON.stringify(items))",
        "return structuredClone(items)",
        "return require('lodash').cloneDeep(items)",
        "const _ = require('lodash'), all = _.sortBy(_.map(items.reverse(), 'json'), 'id');"
        " return all.map(({ id }) => _.find(all, { id }))",
        "return [...new Set([...items, ...items].map((i) => i.json.id))].map((id) => ({ id }))",
        "return items.map((a) => items.find((b) => b.json.id === a.json.id))",
        "return items.reverse().sort((a, b) => (a.json.id < b.json.id ? -1 : 1))",
        "const copy = (v) => typeof v !== 'object' ? v : Object.fromEntries("
        " Object.entries(v).map(([k, each]) => [k, copy(each)])); return items.map(copy)",
    ],
)
def test_code_never_mixes_up_ids_that_round_alike(source):
    assert run_node(code("Code", source), ITEMS).json() == ITEMS


def test_a_package_tells_apart_ids_that_come_after_it_was_required():
    source = """const _ = require('lodash'), all = JSON.parse($json.text);
        return all.map(({ id }) => _.find(all, { id }))"""
    assert run_node(code("Code", source), [{"text": json.dumps(ITEMS)}]).json() == ITEMS


def test_code_writes_an_id_as_text():
    source = """const out = { a: '#' }; out.a += $json.id
        return { ...out, b: require('querystring').stringify($json) }"""
    done = run_node(code("Code", source, each_item=True), ITEMS)
    assert done.json() == [{"a": f"#{each}", "b": f"id={each}"} for each in IDS]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return(1)+(2)", 3),
        ("return typeof(nobody) + typeof nobody", "undefinedundefined"),
        ("let n = 0; const a = ['x']; a[n++] += 'y'; return a[0] + n", "xy1"),
        ("let s = 'a'\ns += 'b' // why\n + s\nreturn s", "aba"),
        ("class A { #n = 'a'; f(m) { return this.#n += m } }; return new A().f('b')", "ab"),
        ("return String((a, b) => a + b)", "(a, b) => a + b"),
        ("const { a = typeof [] } = {}; return a", "object"),
        ("return " + " + ".join(["'a'"] * 3000), "a" * 3000),
    ],
    ids=range(8),
)
def test_other_code_means_what_it_says(body, expected):
    source = f"return {{ value: (() => {{ {body} }})() }}"
    assert run_node(code("Code", source)).json() == [{"value": expected}]


def test_python_code_keeps_ids():
    source = "return [{'json': {'id': each['json']['id']}} for each in _items]"
    python = node("Code", "code", 2, {"language": "pythonNative", "pythonCode": source})
    assert run_node(python, ITEMS, allow={"python": True}).json() == ITEMS


def test_set_keeps_an_id_in_each_type():
    text = '={"id": {{ $json.number }}, "all": {{ JSON.stringify($json) }} }'
    nodes = [
        setter("Text", {"text": "={{ $json.id }}"}),
        setter("Number", {"number": "={{ $json.text }}"}, "number"),
        setter("Object", {"object": "={a: {{ $json.id }} }"}, "object"),
        node("Json", "set", 3.4, {"mode": "raw", "jsonOutput": text}),
    ]
    fields = {"id": A, "text": str(A), "number": A, "object": {"a": A}}
    assert run(chain(*nodes), [{"id": A}]).json() == [{"id": A, "all": fields}]


def test_filter_tells_ids_apart():
    operator = {"type": "number", "operation": "equals"}
    condition = {"leftValue": "={{ $json.id }}", "rightValue": str(B), "operator": operator}
    conditions = {"conditions": [condition], "options": {"typeValidation": "loose"}}
    done = run_node(node("Filter", "filter", 2.2, {"conditions": conditions}), ITEMS)
    assert done.json() == [{"id": B}]


@pytest.mark.parametrize("ids", [IDS, [2**64 - 2, 2**64 - 1]])
@pytest.mark.parametrize(
    "parameters",
    [
        {"mode": "combine", "fieldsToMatchString": "id"},
        {
            "mode": "combineBySql",
            "query": "select * from input1 join input2 on input1.id = input2.id order by input1.id",
        },
    ],
)
def test_merge_matches_ids_that_code_has_copied(parameters, ids):
    named = code("Name", "return { id: $json.id, name: `n${$json.id}` }", each_item=True)
    nodes = [named, node("Merge", "merge", 3.2, parameters)]
    links = ["Start > Merge:0", "Start > Name", "Name > Merge:1"]
    done = run(workflow(nodes, links), [{"id": each} for each in ids])
    assert done.json("Merge") == [{"id": each, "name": f"n{each}"} for each in ids]


def test_data_nodes_keep_ids():
    summary = {"values": [{"aggregation": "max", "field": "key"}]}
    regex = {"replacements": [{"searchRegex": "^id$", "replaceRegex": "key"}]}
    nodes = [
        node("Split", "splitOut", 1, {"fieldToSplitOut": "id"}),
        node("Unique", "removeDuplicates", 2),
        node("Sort", "sort", 1, {"sortFieldsUi": {"sortField": [{"fieldName": "id"}]}}),
        node("Rename", "renameKeys", 1, {"additionalOptions": {"regexReplacement": regex}}),
        node("Max", "summarize", 1.1, {"fieldsToSummarize": summary}),
        node("Xml", "xml", 1, {"mode": "jsonToxml", "options": {"headless": True}}),
    ]
    done = run(chain(*nodes), [{"id": [C, A, B, A]}])
    assert done.json("Rename") == [{"key": each} for each in IDS]
    assert done.json() == [{"data": f"<max_key>{C}</max_key>"}]


def test_ids_come_back_from_a_json_file():
    nodes = [
        node("All", "aggregate", 1, {"aggregate": "aggregateAllItemData"}),
        node("Write", "convertToFile", 1.1, {"operation": "toJson", "mode": "each"}),
        node("Read", "extractFromFile", 1, {"operation": "fromJson"}),
    ]
    assert run(chain(*nodes), ITEMS).json() == [{"data": {"data": ITEMS}}]


def test_compare_datasets_tells_ids_apart():
    by_id = {"mergeByFields": {"values": [{"field1": "id", "field2": "id"}]}}
    nodes = [
        code("Later", "return items.slice(1)"),
        node("Compare", "compareDatasets", 2.3, by_id),
    ]
    links = ["Start > Later", "Start > Compare", "Later > Compare:1"]
    assert run(workflow(nodes, links), ITEMS).json("Compare", output=0) == ITEMS[:1]


def test_a_higher_id_is_new_to_a_later_run(tmp_path):
    parameters = {
        "operation": "removeItemsSeenInPreviousExecutions",
        "logic": "removeItemsUpToStoredIncrementalKey",
        "incrementalDedupeValue": "={{ $json.id }}",
    }
    document = chain(node("New", "removeDuplicates", 2, parameters))
    run(document, ITEMS[:2], db=tmp_path / "db")
    assert run(document, ITEMS, db=tmp_path / "db").json() == [{"id": C}]


def test_requests_and_replies_keep_ids():
    with Server(lambda request: request.json) as server:
        sent = {"sendBody": True, "specifyBody": "json", "jsonBody": "={{ { id: $json.id } }}"}
        query = {"sendQuery": True, "queryParameters": pairs(id="={{ $json.id }}")}
        source = f"""return this.helpers.httpRequest(
            {{ url: '{server.url}', method: 'POST', qs: $json, body: $json, json: true }})"""
        fetch = request_node(server.url, method="POST", **sent, **query)
        done = run(chain(fetch, code("Code", source, each_item=True)), ITEMS)
    assert done.json() == ITEMS
    assert sorted(int(each.query["id"]) for each in server.requests) == sorted(IDS * 2)


def test_the_command_prints_an_id_after_a_sub_workflow(stepfold):
    start = node("Called", "executeWorkflowTrigger", 1.1, {"inputSource": "passthrough"})
    child = json.dumps(chain(code("Code", "return items"), start=start))
    call = node("Call", "executeWorkflow", 1.2, {"source": "parameter", "workflowJson": child})
    printed = stepfold.json("run", stepfold.file(chain(call)), "--input", json.dumps(ITEMS))
    items = printed["data"]["resultData"]["runData"]["Call"][0]["data"]["main"][0]
    assert [each["json"] for each in items] == ITEMS
