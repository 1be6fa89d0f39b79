"""What a rehearsal says of each kind of change to a workflow."""

import pytest

from support import chain, code, node, setter, workflow
from support.deployed import call, callee, deploy
from support.graphs import condition, failing, loop, wait
from support.http import Answer, exported, request_node, with_credentials
from support.rehearsing import as_if_read
from support.webhooks import callback_wait

RETRY = {"retryOnFail": True, "maxTries": 3, "waitBetweenTries": 1000}


def post(name, url, body="={{ $json }}", **settings):
    sent = {"method": "POST", "sendBody": True, "specifyBody": "json", "jsonBody": body}
    return request_node(url, settings=settings, **sent) | {"name": name}


def orders(url, limit):
    nodes = [
        setter("Weigh", {"is_large": f"={{{{ $json.kg > {limit} }}}}"}, "boolean"),
        condition("Large?", "is_large"),
        post("Courier", f"{url}/courier", "={{ { id: $json.id } }}"),
        post("Post", f"{url}/post", "={{ { id: $json.id } }}"),
        node("Done"),
    ]
    links = ["Start > Weigh", "Weigh > Large?", "Large?:0 > Courier", "Large?:1 > Post"]
    return workflow(nodes, [*links, "Courier > Done", "Post > Done"])


def test_an_item_that_takes_another_way_ends_at_the_request_that_the_log_lacks(stage, server):
    stage.record(orders(server.url, 20), {"id": 1, "kg": 5}, {"id": 2, "kg": 15})
    light, heavy = stage.rehearse(orders(server.url, 10))
    assert light.same and not heavy.same
    assert [each.text for each in heavy.differences] == [
        "Weigh gives other data",
        "Large? now sends 1 item to Courier instead of Post",
        f'Courier would POST {server.url}/courier with {{"id":2}}, which the log cannot answer',
        f'Post no longer runs, so it would not POST {server.url}/post with {{"id":2}}',
    ]
    (change,) = heavy.differences[0].changes
    assert (change.path, change.a, change.b) == ("item 0.is_large", False, True)
    assert heavy.differences[2].request["body"] == {"id": 2}
    assert len(server.requests) == 2


def test_a_pin_answers_such_a_request_and_the_branch_goes_on(stage, server):
    def document(path):
        then = post("Notify", f"{server.url}/notify", "={{ { via: $json.path } }}")
        return chain(post("Ship", f"{server.url}/{path}"), then)

    stage.record(document("old"))
    ((_,),) = stage.said(document("new"))
    ((_, notify),) = stage.said(document("new"), Ship=[{"path": "/new"}])
    assert notify.startswith(f'Notify would POST {server.url}/notify with {{"via":"/new"}}')
    ((_,),) = stage.said(document("new"), Ship=[{"path": "/old"}])


def test_a_changed_body_gets_no_answer_that_was_meant_for_another(stage, server):
    stage.record(chain(post("Charge", server.url, '={{ { sum: 5, to: "a" } }}')))
    ((found,),) = (
        run.differences
        for run in stage.rehearse(chain(post("Charge", server.url, '={{ { sum: 6, to: "a" } }}')))
    )
    assert found.text.endswith("which the log cannot answer")
    assert [(each.path, each.a, each.b) for each in found.changes] == [("body.sum", 5, 6)]


def test_what_does_not_bear_on_a_run_is_no_difference(stage, server):
    first = setter("Label", {"n": "1"}, id="first")
    stage.record(chain(first, post("Send", server.url)))
    renamed = first | {"name": "Tag", "position": [5, 5]}
    patient = post("Send", server.url)
    patient["parameters"]["options"] = {"timeout": 5}
    stage.assert_same(chain(renamed, patient, settings={"maxParallel": 4}))


def test_a_rename_that_breaks_an_expression_is_found(stage):
    reader = setter("Read", {"n": "={{ $('Label').item.json.n }}"})
    stage.record(chain(setter("Label", {"n": "1"}, id="first"), reader))
    ((said,),) = stage.said(chain(setter("Tag", {"n": "1"}, id="first"), reader))
    assert said.startswith("Read now fails with")


def test_nodes_that_come_go_or_swap_are_named(stage):
    def branches(*names):
        nodes = [node(name, position=[0, 100 * at]) for at, name in enumerate(names)]
        return workflow(nodes, [f"Start > {name}" for name in names])

    stage.record(branches("A", "B"))
    assert stage.said(branches("B", "A")) == [["B now runs before A"]]
    assert stage.said(branches("A")) == [["B no longer runs"]]
    assert stage.said(branches("A", "B", "C")) == [["C now runs"]]


def test_in_a_parallel_run_only_the_order_of_one_nodes_own_steps_counts(stage):
    def branches(*names, then=()):
        nodes = [
            setter(name, {"by": name}, position=[0, 100 * at]) for at, name in enumerate(names)
        ]
        links = [f"Start > {name}" for name in names]
        links += [f"{name} > {last}" for name in names for last in then]
        return workflow([*nodes, *map(node, then)], links, "v1", {"maxParallel": 4})

    stage.record(branches("A", "B") | {"id": "apart"})
    stage.assert_same(branches("B", "A") | {"id": "apart"})
    stage.record(branches("A", "B", then=["Last"]))
    assert stage.said(branches("B", "A", then=["Last"])) == [
        ["Last now gets its items in another order"]
    ]


def test_a_step_whose_result_was_reused_is_run_once_it_has_changed(stage):
    def labelled(text):
        return chain(setter("Label", {"n": text}), node("Last"))

    (first,) = stage.record(labelled("1"))

    async def reuse(runtime):
        of = runtime.row(first).identity
        await runtime.settled(await runtime.start_reusing(as_if_read(labelled("1")), None, of))

    stage.within(reuse)
    stage.assert_same(labelled("1"))
    assert stage.said(labelled("2")) == [["Label gives other data"]] * 2


def test_another_error_workflow_is_a_difference_for_a_run_that_failed(stage):
    def handled_by(name):
        return chain(
            code("Check", "if ($json.bad) throw new Error('no'); return items"),
            settings={"errorWorkflow": name},
        )

    stage.record(handled_by(""), {"bad": False}, {"bad": True})
    assert stage.said(handled_by("pager")) == [
        [],
        ["The failure now starts the workflow pager, and started no error workflow"],
    ]


def test_a_loop_that_leaves_out_an_item_pairs_the_other_rounds(stage, server):
    def document(field):
        nodes = [loop("Each"), condition("Keep", field), post("Send", server.url)]
        links = ["Start > Each", "Each:1 > Keep", "Keep:0 > Send", "Keep:1 > Each", "Send > Each"]
        return workflow(nodes, links)

    stage.record(document("any"), [{"n": n, "any": True, "some": n != 1} for n in range(3)])
    ((route, dropped),) = stage.said(document("some"))
    assert route == "Keep now sends 1 item to Each instead of Send"
    assert dropped.startswith("Send runs 1 time fewer") and '"n":1' in dropped


def test_what_a_loop_has_gathered_reaches_the_node_after_it(stage, server):
    def document(first):
        nodes = [loop("Each"), setter("Mark", {"m": f"={{{{ $json.n || {first} }}}}"})]
        links = ["Start > Each", "Each:1 > Mark", "Mark > Each", "Each:0 > Send"]
        return workflow([*nodes, post("Send", server.url)], links)

    stage.record(document(7), [{"n": 0}, {"n": 1}])
    ((marked, sent),) = stage.said(document(8))
    assert marked == "Mark gives other data" and sent.startswith("Send would POST")


def test_each_try_is_answered_as_it_was(stage, server):
    server.script = lambda _: Answer({}, 500) if len(server.requests) < 3 else {"ok": True}
    stage.record(chain(post("Send", server.url, **RETRY)))
    stage.assert_same(chain(post("Send", server.url, **RETRY)))
    ((said,),) = stage.said(chain(post("Send", server.url, **RETRY | {"maxTries": 2})))
    assert said.startswith("Send now fails with")


def test_a_try_that_the_run_did_not_make_would_send_again(stage, server):
    server.script = lambda _: Answer({}, 500)
    stage.record(chain(post("Send", server.url)))
    stage.assert_same(chain(post("Send", server.url)))
    ((said,),) = stage.said(chain(post("Send", server.url, **RETRY)))
    assert said.endswith("which the log cannot answer")


def test_a_failure_that_is_mended_shows_what_would_follow(stage, server):
    stage.record(chain(failing("Check"), post("Send", server.url)))
    ((mended, sent),) = stage.said(chain(node("Check"), post("Send", server.url)))
    assert mended == 'Check no longer fails with "refused"'
    assert sent.startswith("Send would POST")


def test_a_wait_takes_no_time_and_its_length_counts(stage):
    def document(days):
        return chain(wait("Cool off", days, "days"), setter("After", {"n": "1"}))

    stage.resume(*stage.record(document(3)))
    stage.assert_same(document(3))
    assert stage.said(document(5)) == [["Cool off would wait for 5 d, and not for 3 d"]]


def test_a_callback_comes_from_the_log_unless_a_new_limit_ends_the_wait_first(stage):
    after = setter("After", {"was": "={{ $json.body?.ok ?? 'nobody' }}"})
    (run,) = stage.record(chain(callback_wait(), after))
    stage.clock.ms += 7_200_000
    stage.resume(run, {"ok": "yes"})
    stage.assert_same(chain(callback_wait(), after))

    def limited(hours):
        limit = {"limitWaitTime": True, "resumeAmount": hours, "resumeUnit": "hours"}
        return chain(callback_wait(**limit), after)

    assert [len(each) for each in (*stage.said(limited(3)), *stage.said(limited(1)))] == [1, 2]


def test_a_run_that_still_waits_is_compared_as_far_as_it_has_come(stage, server):
    def document(before, after):
        return chain(setter("A", {"n": before}), callback_wait(), post("B", server.url + after))

    stage.record(document("1", "/a"))
    (found,) = stage.assert_same(document("1", "/b"))
    assert found.is_partial
    assert stage.said(document("2", "/b")) == [["A gives other data"]]


def test_a_childs_result_comes_from_the_log(stage, server):
    child = callee("child", post("Send", server.url))
    stage.within(lambda runtime: deploy(runtime, child))
    stage.record(chain(setter("Give", {"n": "1"}), call("child")))
    stage.assert_same(chain(setter("Give", {"n": "1"}), call("child")))
    ((_, said),) = stage.said(chain(setter("Give", {"n": "2"}), call("child")))
    assert said == "Call would start the workflow child with 1 item, which the log cannot answer"
    assert len(server.requests) == 1


def test_another_reply_to_the_caller_is_a_difference(stage):
    def document(status):
        given = {"respondWith": "text", "responseBody": "Hi", "options": {"responseCode": status}}
        return chain(
            node("Respond", "respondToWebhook", 1.1, given), start=node("Hook", "webhook", 2)
        )

    stage.record(document(200))
    assert stage.said(document(202)) == [['Respond would reply 202 with "Hi"']]


def test_a_missing_trigger_is_a_difference(stage):
    stage.record(chain(node("A")))
    ((said,),) = stage.said(chain(node("A"), start=node("Hook", "webhook", 2)))
    assert said == "The run began at Start, which the workflow no longer has"


@pytest.mark.parametrize("has_key", [True, False])
def test_no_secret_is_shown_and_another_credential_is_a_difference(stage, server, has_key):
    secret = "s3cret-0123456789"
    with_credentials(stage.db, exported("httpBearerAuth", token=secret))
    server.script = lambda request: {"echo": request.headers["authorization"]}
    fetch = request_node(server.url, credential="httpBearerAuth")
    stage.record(chain(fetch, post("Pass on", f"{server.url}/a")))
    if not has_key:
        stage.db.with_suffix(".db.key").unlink()
    stage.assert_same(chain(fetch, post("Pass on", f"{server.url}/a")))
    found = stage.rehearse(
        chain(fetch, code("Copy", "return {json: {a: $json.echo}}"), post("Pass on", server.url))
    )
    assert not found[0].same and secret not in repr(found)

    other = fetch | {"credentials": {"httpBearerAuth": {"id": "2", "name": "Theirs"}}}
    said = stage.said(chain(other, post("Pass on", f"{server.url}/a")))
    assert said == [["Fetch now uses the credential Theirs"]]
    assert stage.db.with_suffix(".db.key").exists() == has_key


def test_the_run_of_an_inline_sub_workflow_is_not_taken_for_one_of_its_caller(stage):
    given = {"source": "parameter", "workflowJson": callee("child", node("Same"))}
    document = chain(node("Call", "executeWorkflow", 1.2, given))
    (run,) = stage.record(document)
    assert [(each.id, each.same) for each in stage.rehearse(document)] == [(run, True)]


def test_the_run_of_a_workflow_that_has_called_itself_is_rehearsed(stage):
    nodes = [node("Called", "executeWorkflowTrigger", 1), call("own"), node("Same")]
    document = workflow(nodes, ["Start > Call", "Called > Same"], id="own")
    stage.record(document)
    assert [each.same for each in stage.rehearse(document)] == [True, True]
