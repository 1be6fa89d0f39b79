"""Damage is found and located, and nothing that stepfold does itself counts as damage."""

import asyncio
from random import Random

import pytest

from stepfold.engine import events as e
from stepfold.engine import reasons
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.loading.pin_data import pinned_items
from stepfold.nodes.sdk.items import Item
from stepfold.runs.payloads import Payloads
from stepfold.scheduler.drive.reusing import open_reusing
from support import Finished, chain, complete, node, plan_of, run, running, setter, workflow
from support.audit import after, erase, faults, read_out, rehashed, sql
from support.deployed import after_every_commit, call, callee, deploy, runs_of, work_off
from support.graphs import ITEMS, failing, random_workflow, wait
from support.http import Server, request_node

SIBLINGS = workflow(
    [setter("Top", {"a": "b"}, position=[0, 0]), node("Bottom", position=[0, 100])],
    ["Start > Top", "Start > Bottom"],
)


@pytest.fixture
def ran(db):
    return run(SIBLINGS, ITEMS, db=db)


def places(db):
    return [(fault.kind, fault.seq) for fault in faults(db)]


def rewrite(db, ran, change):
    """As someone would who knows how the hashes are made."""
    events = sql(db, "select step, type, at, body from events order by seq")
    sql(db, "delete from events")
    for seq, row in enumerate(rehashed(ran.id, change(events)), 1):
        sql(db, "insert into events values (?, ?, ?, ?, ?, ?, ?)", ran.id, seq, *row)


@pytest.mark.parametrize(
    "damage",
    [
        "update events set body = body || ' ' where seq = ?",
        "update events set body = 'not json' where seq = ?",
        "update events set body = x'ff00' where seq = ?",
        "update events set at = at + 1 where seq = ?",
        "update events set at = 'noon' where seq = ?",
        "update events set step = step + 1 where seq = ?",
        "update events set type = 'Replied' where seq = ?",
        "update events set hash = zeroblob(32) where seq = ?",
        "delete from events where seq = ?",
    ],
)
def test_a_changed_or_removed_event_is_located_wherever_it_is(db, ran, damage):
    sql(db, "create table kept as select * from events")
    for seq in range(1, len(ran.events) + 1):
        sql(db, damage, seq)
        assert places(db)[0] == ("log", seq)
        sql(db, "replace into events select * from kept")
    assert faults(db) == []


def test_two_events_that_have_changed_places_are_located(db, ran):
    for old, new in [(6, 0), (7, 6), (0, 7)]:
        sql(db, "update events set seq = ? where seq = ?", new, old)
    assert places(db)[:2] == [("log", 6), ("log", 7)]


def test_a_log_cannot_pass_for_another_runs(db, ran):
    other = run(SIBLINGS, ITEMS, db=db)
    sql(db, "delete from events where run = ?", other.id)
    sql(db, "insert into events select ?, seq, step, type, at, body, hash from events", other.id)
    assert places(db)[0] == ("log", 1)


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        ("update payloads set body = cast('[]' as blob) where digest = ?", "has been changed"),
        ("delete from payloads where digest = ?", "is missing"),
    ],
)
def test_a_changed_or_removed_payload_is_located_at_the_event_that_names_it(db, ran, damage, text):
    digest = ran.state.tasks["Top"][0].outputs[0].payload
    sql(db, damage, digest)
    [fault] = faults(db)
    assert (fault.step, fault.text) == (2, f"payload {digest} {text}")
    assert isinstance(ran.events[fault.seq - 1], e.TaskRecorded)


def test_no_payload_can_go_unnoticed_be_it_a_file_a_request_or_a_reply(db):
    to_file = node("File", "convertToFile", 1.1, {"operation": "toJson"})
    with Server() as server:
        run(chain(request_node(server.url), to_file, failing("Fail")), ITEMS[:1], db=db)
    for row in sql(db, "select * from payloads"):
        sql(db, "delete from payloads where digest = ?", row[1])
        assert [fault.text for fault in faults(db)] == [f"payload {row[1]} is missing"]
        sql(db, "insert into payloads values (?, ?, ?)", *row)


@pytest.mark.parametrize(
    ("damage", "kind", "text"),
    [
        ("update runs set status = 'error'", "run list", "status 'error', and the log 'success'"),
        ("update runs set wake_at = 5", "run list", "wake_at 5, and the log None"),
        ("update runs set workflow_name = 'x'", "run list", "workflow_name 'x'"),
        ("update runs set mode = 'webhook'", "run list", "mode 'webhook'"),
        ("update runs set key = 'k'", "run list", "the key 'k'"),
        ("update runs set seq = 'many'", "log", "cannot be read"),
        ("update workflows set body = cast('{}' as blob)", "workflow", "has been changed"),
        ("delete from workflows", "workflow", "is missing"),
    ],
)
def test_the_caches_and_the_workflow_must_agree_with_the_log(db, ran, damage, kind, text):
    sql(db, damage)
    [fault] = faults(db)
    assert fault.kind == kind
    assert text in fault.text


def test_a_decision_that_the_rules_would_not_make_is_found_though_its_hashes_are_right(db, ran):
    def bottom_first(events):
        swap = {'"node":"Top"': '"node":"Bottom"', '"node":"Bottom"': '"node":"Top"'}
        for *place, body in events:
            old = next((each for each in swap if each in body), "")
            yield *place, body.replace(old, swap[old]) if old else body

    rewrite(db, ran, bottom_first)
    [fault] = faults(db)
    assert str(fault) == (
        'event 6 (step 1): NodeEnqueued of Top has node "Top", where the rules decide "Bottom"'
    )


def test_only_the_last_hash_shows_a_log_that_was_rewritten_within_the_rules(db, ran):
    before = read_out(db, "verify", ran.id)
    rewrite(db, ran, lambda events: [(*events[0][:2], 0, events[0][3]), *events[1:]])
    now = read_out(db, "verify", ran.id)
    assert now.split()[:-1] == before.split()[:-1]
    assert now.split()[-1] != before.split()[-1]


def test_the_command_checks_every_run_and_fails_if_one_is_faulty(db, ran):
    run(SIBLINGS, db=db)
    sql(db, "delete from events where run = ? and seq = 5", ran.id)
    assert "event 5: it is missing" in (printed := read_out(db, "verify", status=1))
    assert printed.endswith("2 runs checked, 1 with faults.\n")


def test_data_that_is_gone_without_an_erasure_is_a_fault(db, ran):
    sql(db, "update runs set salt = x''")
    sql(db, "delete from payloads")
    assert "the log has no erasure" in read_out(db, "verify", status=1)
    assert "its log has no erasure" in read_out(db, "show", "last")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("update runs set salt = x'01'", "is missing"),
        ("insert into payloads select id, 'digest', x'00' from runs", "yet has 1 payload"),
        ("delete from events where type = 'RunErased'", "the log is cut short"),
    ],
)
def test_an_erased_run_has_no_data_and_keeps_the_event_that_says_so(db, ran, statement, cause):
    erase(db, ran)
    sql(db, statement)
    assert cause in " ".join(map(str, faults(db)))


def test_an_erasure_is_logged_once_with_who_and_when(db, ran):
    erase(db, ran)
    erase(db, ran)
    assert read_out(db, "history", "last", "--follow").count("data is erased by me") == 1
    assert "has been erased by me at 20" in read_out(db, "show", "last")
    assert faults(db) == []


def test_an_erased_run_still_verifies_and_its_events_are_still_guarded(db, ran):
    erase(db, ran)
    assert "has been erased" in read_out(db, "verify")
    sql(db, "update events set at = 0 where seq = 3")
    assert places(db) == [("log", 3)]


@pytest.mark.parametrize("seed", range(12))
def test_no_false_alarm_on_random_runs_their_forks_retries_and_partial_runs(db, seed):
    random = Random(seed)
    document = random_workflow(random)
    first = run(document, ITEMS, db=db, max_steps=40)
    edited = random.choice(document["nodes"][1:])
    edited["alwaysOutputData"] = not edited.get("alwaysOutputData")
    plan = plan_of(document)

    async def branch_out(runtime):
        latest = first.id
        for program in (None, plan.program, None):
            step = random.randint(0, runtime.row(latest).summary.step)
            await runtime.settled(latest := await runtime.repairs.fork(latest, step, "", program))
        if first.status == "error":
            await runtime.settled(await runtime.repairs.retry(first.id, "Ops", plan.program))
        partial = open_reusing(runtime.services, plan, runtime.row(first.id).identity, None)
        await runtime.ownership.launch(partial)
        return partial.id

    after(db, branch_out, max_steps=60)
    sql(db, "delete from payloads where run = ?", first.id)  # its offspring must not need it
    sql(db, "delete from runs where id = ?", first.id)
    assert faults(db) == []


def test_no_false_alarm_on_moves_pins_pauses_queues_and_cancels(db):
    def version(name):
        return chain(wait("Wait", 1, "days"), node(name), settings={"maxConcurrentRuns": 1})

    async def scenario():
        async with running(db) as runtime:
            first, _ = await runtime.start(plan_of(version("Old")), key="k")
            second, _ = await runtime.start(plan_of(version("Old")))
            await work_off(runtime)
            for each in (first, second):
                await runtime.repairs.move(each, plan_of(version("New")).program, "Ops")
            await runtime.workflows.set_paused("test", "Ops", is_paused=True)
            await runtime.repairs.resume(first, now=True)
            await work_off(runtime)
            await runtime.workflows.set_paused("test", "Ops", is_paused=False)
            await work_off(runtime)
            await runtime.repairs.cancel(second, "Ops")
            await runtime.repairs.retry(second, "Ops")
            await runtime.repairs.fork(first, 2, "Ops", pins={"New": pinned_items("New", ITEMS)})
            await work_off(runtime)
            return {type(event) for each in runs_of(runtime) for event in each.events}

    assert {e.WorkflowChanged, e.RunHeld, e.RunReleased, e.RunAdmitted} <= complete(scenario())
    assert faults(db) == []


def test_no_false_alarm_on_callbacks_that_are_kept_delivered_or_refused(db):
    hook = node("Hook", "wait", 1.1, {"resume": "webhook"})
    link = setter("Link", {"url": "={{ $execution.resumeUrl }}"})
    waiting = run(chain(wait("Wait", 1, "days"), hook, link, hook | {"name": "Last"}), db=db)

    async def call_back(runtime):
        async def deliver(name, link, target):
            payloads = Payloads(runtime.store, runtime.row(waiting.id).identity)
            items = payloads.write_items([Item({"from": name})])
            callback = e.Callback(name, link, items.payload, (target,), items)
            await runtime.ownership.post(waiting.id, Deliver(callback), payloads.unsaved)
            await runtime.settled(waiting.id)

        await deliver("early", 0, "Hook")
        await deliver("early", 0, "Hook")
        await deliver("astray", 0, "Start")
        await runtime.repairs.resume(waiting.id, now=True)
        await runtime.settled(waiting.id)
        await deliver("old", 0, "Last")
        await deliver("awaited", 1, "Last")
        return waiting.id

    done = after(db, call_back)
    refusals = [type(each.reason) for each in done.events if isinstance(each, e.CallbackRefused)]
    assert refusals == [reasons.AlreadyAccepted, reasons.NoWaitAhead, reasons.LinkRetired]
    assert (done.json("Hook"), done.json()) == ([{"from": "early"}], [{"from": "awaited"}])
    after(db, lambda runtime: runtime.repairs.fork(done.id, 3, "Ops"))
    assert faults(db) == []


def test_no_false_alarm_on_sub_workflows_and_error_workflows_whichever_commit_is_the_last(tmp_path):
    alarm = chain(start=node("Failed", "errorTrigger"), id="alarm")
    parent = chain(call("child", mode="each"), settings={"errorWorkflow": "alarm"})

    async def begin(runtime):
        await deploy(runtime, callee("child", wait("Wait", 1), failing("Fail")), alarm)
        await runtime.start(plan_of(parent))

    async def scenario():
        recoveries = 0
        async for runtime in after_every_commit(tmp_path, begin):
            await runtime.repairs.retry(runs_of(runtime, "test")[0].id, "Ops")
            await work_off(runtime)
            events = [event for each in runs_of(runtime) for event in each.events]
            recoveries += any(isinstance(event, e.RunRecovered) for event in events)
            assert faults(runtime.services.settings.db) == []
        return recoveries

    assert complete(scenario()) >= 2


def test_no_false_alarm_on_a_run_in_mid_call_or_held_for_that_call(db):
    async def scenario():
        document = chain(request_node(server.url), settings={"holdCallsInDoubt": True})
        async with running(db) as runtime:
            run_id, _ = await runtime.start(plan_of(document))
            await asyncio.to_thread(server.wait_for, 1)
            assert faults(db) == []
        async with running(db) as runtime:
            await runtime.settled(run_id)
            assert faults(db) == []
            await runtime.repairs.release(run_id, "Ops")
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    with Server(lambda _: server.closing.wait() if len(server.requests) == 1 else {}) as server:
        assert complete(scenario()).status == "success"
    assert faults(db) == []
