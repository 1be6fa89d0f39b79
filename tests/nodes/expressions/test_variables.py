import pytest

from stepfold.nodes.sdk.permissions import Permissions
from support import chain, code, node, run, workflow
from support.expressions import MISSING, probe, probed, value_of, values_of

PEOPLE = [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Bo"}]
REVERSE = code("Reverse", "return $input.all().reverse()")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[$itemIndex, $position, $runIndex]", [[0, 0, 0], [1, 1, 0]]),
        ("[$input.first().json.id, $input.last().json.id, $input.all().length]", [[2, 1, 2]] * 2),
        ("$('Start').item.json.name + ''", ["Bo", "Ada"]),
        ("$('Start').itemMatching(0).json.name", ["Bo", "Bo"]),
        ("$node['Start'].json.name", ["Ada", "Bo"]),
        ("$item(1).$node.Start.json.name", ["Bo", "Bo"]),
        ("$items('Start', 0, 0).map(item => item.json.id)", [[1, 2]] * 2),
        ("[$('Start').isExecuted, $('Probe').isExecuted]", [[True, False]] * 2),
        ("$prevNode", [{"name": "Reverse", "outputIndex": 0, "runIndex": 0}] * 2),
        ("$getPairedItem('Start', { previousNode: 'Reverse' }, { item: 0 }).json.id", [2, 2]),
        ("$jmespath($input.all(), '[?json.id > `1`].json.name')", [["Bo"]] * 2),
        ("$evaluateExpression('{{ $json.id * 10')", [20, 10]),
        ("[$ifEmpty('', 1), $ifEmpty([], 1), $ifEmpty(0, 1), $max(1, 2)]", [[1, 1, 0, 2]] * 2),
        ("[$workflow.name, $workflow.active, $mode]", [["test", False, "cli"]] * 2),
        ("[$parameter.keepOnlySet, $nodeVersion]", [[True, 1]] * 2),
        ("$vars.absent", [MISSING] * 2),
    ],
)
def test_a_variable_gives(expression, expected):
    assert values_of(probed(expression, PEOPLE, before=[REVERSE])) == expected


def test_a_nodes_parameters_include_the_defaults_that_its_file_leaves_out():
    limit = node("Limit", "limit", 1, {"maxItems": 5})
    assert value_of("$('Limit').params", before=[limit]) == {"maxItems": 5, "keep": "firstItems"}


def test_the_defaults_are_those_of_the_version_and_of_the_fields_that_are_shown():
    wait = node("Wait", "wait", 1, {"amount": 0})
    shown = {"resume": "timeInterval", "amount": 0, "unit": "hours"}
    assert value_of("$('Wait').params", before=[wait]) == shown


def test_the_execution_is_this_run():
    finished = probed("[$execution.id, $execution.resumeUrl]")
    ((run_id, url),) = values_of(finished)
    assert run_id == finished.id
    assert f"/webhook-waiting/{run_id}?signature=" in url


def test_time_follows_the_runs_clock_and_the_workflows_zone():
    expression = "[$now.toFormat('yyyy-MM-dd HH:mm ZZ'), $today, new Date().getUTCFullYear()]"
    assert value_of(expression, settings={"timezone": "Asia/Kolkata"}) == [
        "2030-01-01 17:30 +05:30",
        "2030-01-01T00:00:00.000+05:30",
        2030,
    ]


def test_times_of_day_are_spaced_as_in_node():
    assert value_of("DateTime.utc(2024, 3, 9, 14, 5).toFormat('ttt')") == "2:05:00\u202fPM UTC"


def test_binary_describes_files_without_their_data():
    made = "await this.helpers.prepareBinaryData(Buffer.alloc(1500), 'a.txt')"
    by_hand = "{ data: 'aGk=', mimeType: 'text/plain' }"
    files = code("Files", f"return {{ json: {{}}, binary: {{ a: {made}, b: {by_hand} }} }}")
    described = value_of("$binary", before=[files])
    assert (described["a"]["fileName"], described["a"]["fileSize"]) == ("a.txt", "1.5 kB")
    assert described["b"] == {"mimeType": "text/plain"}


def test_the_environment_is_closed_until_allowed_and_never_holds_our_settings(monkeypatch):
    monkeypatch.setenv("GREETING", "hello")
    monkeypatch.setenv("STEPFOLD_PRIVATE", "secret")
    expression = "[$env.GREETING, $env.STEPFOLD_PRIVATE]"
    assert "--allow-env" in probed(expression).error
    assert value_of(expression, permissions=Permissions(env=True)) == ["hello", None]


def breakage(finished):
    details = finished.execution["data"]["resultData"]["error"]["details"]
    assert f'"{details["node"]}"' in finished.error
    return details["lineage"], details["node"]


in_python_and_v8 = pytest.mark.parametrize(
    "expression", ["$('Start').item.json.id", "$('Start').item.json.id + 0"]
)


@in_python_and_v8
@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("[{}, {}, {}]", ("none recorded", "Middle")),
        ("[{ json: {}, pairedItem: [0, 1] }]", ("several matches", "Middle")),
        ("[{ json: {}, pairedItem: 7 }]", ("bad index", "Start")),
    ],
)
def test_a_broken_lineage_says_how_and_where(expression, returned, expected):
    middle = code("Middle", f"return {returned}")
    assert breakage(probed(expression, PEOPLE, before=[middle])) == expected


@in_python_and_v8
def test_lineage_ends_at_pinned_data(expression):
    pinned = {"Middle": [{"json": {}}] * 3}
    finished = run(chain(node("Middle"), probe(expression), pinData=pinned), PEOPLE)
    assert breakage(finished) == ("pinned", "Middle")


def test_lineage_needs_a_path_and_a_node_that_has_run():
    nodes = [node("Other"), probe("$('Other').item.json")]
    beside = workflow(nodes, ["Start > Other", "Start > Probe"])
    assert breakage(run(beside)) == ("no path", "Probe")
    idle = workflow(nodes, ["Start > Probe", "Other > Probe"])
    assert breakage(run(idle)) == ("not yet run", "Other")


def merged_into(last):
    nodes = [node("Left"), node("Right"), node("Merge", "merge", 3), last]
    links = ["Start > Left", "Start > Right", "Left > Merge:0", "Right > Merge:1", "Merge > Probe"]
    return run(workflow(nodes, links), PEOPLE[:1])


@pytest.mark.parametrize("expression", ["$('Left').item.json.id", "$('Left').item.json.id + 0"])
def test_an_item_from_a_merges_other_input_has_no_ancestor(expression):
    assert values_of(merged_into(probe(expression))) == [1, MISSING]


def test_code_is_told_that_an_item_has_no_ancestor():
    finished = merged_into(code("Probe", "return $('Left').item", each_item=True))
    assert 'Cannot tell which item of "Left" is meant: no path' in finished.error
