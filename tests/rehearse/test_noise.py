"""The clock, chance and the state that runs share never make a difference by themselves."""

import random

import pytest

from stepfold.nodes.sdk.permissions import Permissions
from support import chain, code, node, setter
from support.graphs import ITEMS, random_workflow
from support.http import exported, request_node, with_credentials
from support.rehearsing import Stage

UUID = {"action": "generate", "dataPropertyName": "id"}
NOISY = {
    "the time": lambda: setter("Noisy", {"at": "={{ $now.toISO() }}"}),
    "a draw": lambda: code("Noisy", "return {json: {n: Math.random()}}"),
    "the system's chance": lambda: node("Noisy", "crypto", 1, UUID),
    "a key made of the time": lambda: code("Noisy", "return {json: {[Date.now()]: 1}}"),
    "a busy wait": lambda: code(
        "Noisy",
        "const from = Date.now(); while (Date.now() < from + 3);"
        "return {json: {took: Date.now() - from, from}}",
    ),
    "the resume link": lambda: setter("Noisy", {"link": "={{ $execution.resumeUrl }}"}),
}


def sending(url, body="={{ $json }}"):
    return request_node(url, method="POST", sendBody=True, specifyBody="json", jsonBody=body)


@pytest.mark.parametrize("kind", NOISY)
def test_noise_is_no_difference_wherever_it_goes(stage, server, kind):
    document = chain(NOISY[kind](), sending(server.url), setter("Last", {"n": "1"}))
    stage.record(document, {}, {})
    stage.clock.ms += 86_400_000
    stage.assert_same(document)

    document["nodes"][1]["notesInFlow"] = document["nodes"][1]["alwaysOutputData"] = True
    stage.assert_same(document)
    document["nodes"][-1] = setter("Last", {"n": "2"})
    assert stage.said(document) == [["Last gives other data"]] * 2


def test_a_change_beside_the_clock_is_found_and_so_is_a_change_to_a_time(stage):
    def document(at, n):
        return chain(setter("Stamp", {"at": f"={{{{ {at}.toISO() }}}}", "n": n}))

    stage.record(document("$now", "1"))
    for changed, path in [(document("$now", "2"), "n"), (document("$now.plus(1000)", "1"), "at")]:
        ((found,),) = (run.differences for run in stage.rehearse(changed))
        assert [each.path for each in found.changes] == [f"item 0.{path}"]


def stamp(value, **keys):
    return chain(setter("Noisy", {"at": f"={{{{ {value} }}}}"}), id="stamp", **keys)


def generating(**given):
    return chain(node("Noisy", "crypto", 1, UUID | given))


def after(name):
    before = setter(name, {"n": "1"}) | {"id": "before"}
    return chain(before, setter("Noisy", {"at": "={{ $prevNode.name }} {{ $now }}"}))


AMID_NOISE = {
    "a format": [stamp(f"$now.toFormat('{each} ss.SSS')") for each in ("yyyy-MM-dd", "d.M.yy")],
    "an offset": [stamp(f"$now.plus({{days: {days}}})") for days in (1, 2)],
    "a text": [stamp(f"'{text}' + $now + Math.random()") for text in "ab"],
    "a random text's kind": [generating(), generating(encodingType="hex", stringLength=36)],
    "a random text's length": [generating(encodingType="hex", stringLength=n) for n in (32, 8)],
    "the workflow's name": [stamp("$workflow.name", name=name) for name in "ab"],
    "that name and a link": [stamp("$workflow.name + $execution.resumeUrl", name=n) for n in "ab"],
    "another node's name": [after("First"), after("Second")],
}


@pytest.mark.parametrize("kind", AMID_NOISE)
def test_noise_hides_no_change(stage, kind):
    old, new = AMID_NOISE[kind]
    stage.record(old)
    assert stage.said(new) == [["Noisy gives other data"]]


def test_reading_the_clock_more_often_is_no_difference(stage):
    def document(time):
        return chain(code("Many", f"return [...Array(3000)].map(() => ({{json: {{at: {time}}}}}))"))

    stage.record(document("Date.now()"))
    stage.assert_same(document("Math.min(Date.now(), Date.now() + 5) + 0 * Date.now()"))


def test_a_ciphertext_counts_only_if_its_node_has_changed(stage):
    def document(value, **keys):
        given = {"action": "encrypt", "value": value, "dataPropertyName": "data"}
        login = {"crypto": {"id": "crypto", "name": "Mine"}}
        return chain(node("Seal", "crypto", 2, given, credentials=login), id="seal", **keys)

    with_credentials(stage.db, exported("crypto", encryptionPassphrase="only for this test"))
    stage.record(document("one"))
    stage.assert_same(document("one", name="Renamed"))
    assert stage.said(document("two")) == [["Seal gives other data"]]


def test_a_changed_node_whose_request_holds_the_time_is_still_answered(stage, server):
    stamped = sending(server.url, "={{ { at: Date.now(), n: $json.n } }}")
    stage.record(chain(stamped, setter("Last", {"m": "1"})), [{"n": 1}, {"n": 2}])
    changed = stamped | {"retryOnFail": True}
    assert stage.said(chain(changed, setter("Last", {"m": "2"}))) == [["Last gives other data"]]


def test_a_timer_in_code_takes_no_time(stage):
    def document(ms):
        return chain(code("Nap", f"await new Promise(r => setTimeout(r, {ms})); return items"))

    stage.record(document(1))
    stage.assert_same(document(250_000))


def test_static_data_is_as_each_run_found_it_and_stays_as_it_is(stage):
    def document(step, stored="n"):
        source = f"""const data = $getWorkflowStaticData('global');
            const n = (data.n ?? 0) + {step}; data.n = {stored}; return {{json: {{n}}}}"""
        return chain(code("Count", source))

    stage.record(document(1), {}, {}, {})
    stage.assert_same(document("2 - 1"))
    found = [run.differences[-1].changes[0] for run in stage.rehearse(document(10))]
    assert [(each.a, each.b) for each in found] == [(1, 10), (2, 11), (3, 12)]
    assert stage.said(document(1, "n + 1")) == [["Count stores other static data"]] * 3

    stage.record(document(1))
    assert stage.rehearse(document(10))[-1].differences[-1].changes[0].a == 4


def test_remove_duplicates_knows_what_it_had_seen_then(stage):
    def document(value):
        given = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": value}
        return chain(node("Fresh", "removeDuplicates", 2, given, id="fresh"))

    stage.record(document("={{ $json.id }}"), [{"id": 1}], [{"id": 1}, {"id": 2}])
    found = stage.assert_same(document("={{ $json['id'] }}"))
    assert not any(run.taken_from_log for run in found)


def test_a_variable_that_has_changed_since_is_no_difference(stage, server):
    def document(path):
        return chain(sending(f"={server.url}/{{{{ $vars.shop }}}}/{path}"))

    stage.within(lambda runtime: runtime.variables.set("shop", "old"))
    stage.record(document("orders"))
    stage.within(lambda runtime: runtime.variables.set("shop", "new"))
    stage.assert_same(document("orders"))
    stage.assert_same(document("{{ 'orders' }}"))
    assert not stage.rehearse(document("refunds"))[0].same


def test_python_code_is_never_run_and_a_change_to_it_counts(tmp_path):
    mark = tmp_path / "mark"

    def document(more=""):
        source = f"open({str(mark)!r}, 'a').write('x'){more}\nreturn _items"
        return chain(node("Py", "code", 2, {"language": "pythonNative", "pythonCode": source}))

    stage = Stage(tmp_path / "stepfold.db", permissions=Permissions(python=True))
    stage.record(document())
    assert stage.assert_same(document())[0].taken_from_log == ["Py"]
    ((said,),) = stage.said(document("  # mended"))
    assert said.startswith(
        "Py has changed, or gets other data, and cannot be tried: it runs Python"
    )
    assert mark.read_text() == "x"


@pytest.mark.parametrize("seed", range(30))
def test_every_run_is_the_same_against_its_own_workflow(stage, server, seed):
    extra = [
        lambda name: sending(server.url) | {"name": name},
        lambda name: sending(server.url, "={{ { at: $now.toMillis() } }}") | {"name": name},
        lambda name: setter(name, {name: "={{ $now.toMillis() + Math.random() }}"}),
    ]
    chance = random.Random(seed)
    document = random_workflow(chance, extra)
    document["settings"]["maxParallel"] = chance.choice([1, 1, 4])
    stage.record(document, ITEMS)
    sent = len(server.requests)
    (found,) = stage.assert_same(document)
    assert len(server.requests) == sent and not found.taken_from_log
