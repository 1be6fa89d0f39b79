"""The surprises that n8n's users report most, each with its answer in full."""

import re
from random import Random

import pytest

from stepfold.audit.story import Story
from stepfold.audit.why import why
from stepfold.engine.errors import Refusal
from stepfold.runs.run import StoredRun
from support import chain, node, run, setter, workflow
from support.audit import after, erase, told, unread
from support.graphs import ITEMS, condition, failing, loop, merge, random_workflow, wait
from support.http import Answer, Server, request_node

NONE_KEPT = condition("Filter", "is_none", "filter")
HALF_FED = ["Start > Merge:0", "Start > Filter", "Filter > Merge:1", "Merge > Notify"]
NEEDS_BOTH = node("Merge", "merge", 3.2, {"mode": "chooseBranch"})


def test_a_merge_that_ran_with_one_input(db):
    ran = run(workflow([NONE_KEPT, merge("Merge"), node("Notify")], HALF_FED), ITEMS, db=db)
    assert told(db, ran, "Merge") == [
        "Merge ran at step 3, and gave 4 items.",
        "It got 4 items from Start (step 1) at input 1 and nothing at input 2.",
        "It did not wait longer for input 2, because after step 2 nothing else was left to run.",
        "Its input 2 comes from Filter, which kept 0 of 4 items at step 2.",
    ]


def test_a_merge_that_never_ran_and_the_node_behind_it(db):
    ran = run(workflow([NONE_KEPT, NEEDS_BOTH, node("Notify")], HALF_FED), ITEMS, db=db)
    assert told(db, ran, "Notify") == [
        "Notify did not run.",
        "Its input comes from Merge, which still waited for input 2 when the run ended: "
        "it cannot run without inputs 1 and 2.",
        "Input 2 of Merge comes from Filter, which kept 0 of 4 items at step 2.",
    ]


def test_a_merge_that_v0_skips_for_its_empty_first_input(db):
    links = ["Start > Filter", "Filter > Merge:0", "Start > Merge:1"]
    ran = run(workflow([NONE_KEPT, merge("Merge")], links, order="v0"), ITEMS, db=db)
    answer = told(db, ran, "Merge")
    assert answer[:2] == [
        "Merge was skipped at step 3, since its first input was empty.",
        "Execution order v0 needs items there, even when another input has some.",
    ]
    assert answer[-1] == "Its input 1 comes from Filter, which kept 0 of 4 items at step 2."


def test_a_merge_counts_the_deliveries_that_it_never_ran_on(db):
    links = ["Start > Loop", "Loop:1 > Work", "Work > Loop", "Work > Merge:0"]
    links += ["Start > Merge:1", "Start > Merge:1"]
    ran = run(workflow([loop("Loop"), node("Work"), NEEDS_BOTH], links), ITEMS[:3], db=db)
    answer = told(db, ran, "Merge")
    assert answer[0].startswith("Merge ran twice")
    assert answer[2].startswith("Input 1 was fed 3 times: by Work")
    assert answer[4].startswith("Another run of it still waited for input 2")


def test_a_node_that_ran_twice(db):
    links = ["Start > If", "If:0 > Format", "If:1 > Format", "Format > Send"]
    nodes = [condition("If", "is_odd"), node("Format"), node("Send")]
    assert told(db, run(workflow(nodes, links), ITEMS, db=db), "Send") == [
        "Send ran twice, at steps 4 and 6.",
        "It runs each time that Format gives it items, and Format ran twice.",
        "Format runs once for each connection that brings items: "
        "from the false output of If (step 2) and the true output of If (step 2).",
        "Connections into one input do not wait for each other, as the inputs of a Merge do.",
    ]


def test_an_inner_loop_that_is_skipped_on_its_second_pass(db):
    links = ["Start > Outer", "Outer:1 > Inner", "Inner:1 > Work", "Work > Inner", "Inner > Outer"]
    ran = run(workflow([loop("Outer", 2), loop("Inner"), node("Work")], links), ITEMS, db=db)
    answer = told(db, ran, "Work")
    assert answer[0] == "Work ran twice, at steps 4 and 6."
    assert answer[-2:] == [
        "Inner skipped its loop at step 9: it had handed out the last of its list at step 5, "
        "and took the 2 new items from Outer for ones coming back.",
        "Inner begins a new list only when its Reset option is true.",
    ]


def test_a_loop_that_stops_because_a_round_gave_nothing_back(db):
    links = ["Start > Loop", "Loop:1 > Filter", "Filter > Save", "Save > Loop", "Loop > Done"]
    nodes = [loop("Loop"), condition("Filter", "is_small", "filter"), node("Save"), node("Done")]
    ran = run(workflow(nodes, links), ITEMS, db=db)
    cause = "from Filter, which kept 0 of 1 item at step 9."
    assert told(db, ran, "Done")[-1] == f"Nothing came back to Loop, by way of Save, {cause}"
    assert told(db, ran, "Save")[-2:] == [
        "Nothing reached Save in the round of Loop that began at step 8.",
        f"Its input comes {cause}",
    ]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("v1", "It comes after its sibling High (step 2), because High is higher on the canvas "
               "(y 0 against 100)."),
        ("v0", "It comes before its sibling High, because execution order v0 takes connections "
               "in the order of the file."),
    ],
)  # fmt: skip
def test_why_a_node_comes_before_or_after_its_sibling(db, order, expected):
    nodes = [node("Low", position=[0, 100]), node("High", position=[0, 0])]
    ran = run(workflow(nodes, ["Start > Low", "Start > High"], order=order), db=db)
    assert told(db, ran, "Low")[-1] == expected


@pytest.mark.parametrize(
    ("failures", "settings", "expected"),
    [
        (1, {}, ["It failed on item 1, counting from 0.",
                 "It was not tried again, because Retry On Fail is off."]),
        (1, {"onError": "continueRegularOutput"},
         ["1 of its 4 calls failed, without stopping it."]),
        (0, {"retryOnFail": True},
         ["Retry On Fail is on, but it neither threw an error nor returned one."]),
        (9, {"retryOnFail": True},
         ["It was tried 3 times, which is all that Retry On Fail allows."]),
        (1, {"retryOnFail": True},
         ["Retry On Fail is on, so it was tried again, and try 2 succeeded.",
          "Only 1 call had to be made again; "
          "the other 3 had their result in the log."]),
    ],
)  # fmt: skip
def test_a_retry_that_did_or_did_not_happen(db, failures, settings, expected):
    statuses = [503] * failures

    def answer(request):
        return Answer({}, statuses.pop() if statuses and request.query["n"] == "1" else 200)

    with Server(answer) as server:
        fetch = request_node(f"={server.url}/?n={{{{ $json.n }}}}", settings=settings)
        ran = run(chain(fetch), ITEMS, db=db)
    assert [each for each in told(db, ran, "Fetch") if each in expected] == expected


def test_a_failed_run_and_its_retry_name_each_other(db):
    failed = run(chain(node("A"), failing("B")), db=db)
    again = after(db, lambda runtime: runtime.repairs.retry(failed.id, "Ops"))
    assert f"Run {again.id} is its retry, with status error." in told(db, failed, "B")
    assert told(db, again, "B")[1].startswith(f"Run {failed.id} had come this far, and Ops")
    for step in (None, 2):
        assert told(db, again, "A", step=step)[1].startswith(
            f"That step is a copy from run {failed.id}"
        )


def test_a_run_that_waits_and_an_earlier_step_of_it(db):
    ran = run(chain(node("A"), wait("Wait", 1, "days"), node("B")), db=db)
    assert told(db, ran, "B") == [
        "B has not run.",
        "Its input comes from Wait, which is waiting at step 3 until 2030-01-02 12:00:00 UTC.",
    ]
    assert told(db, ran, "A", step=1) == [
        "A had not run by step 1.",
        "It is next on the stack, with 1 item from Start (step 1).",
    ]


def test_an_item_is_followed_back_through_a_merge_and_an_if(db):
    links = ["Start > If", "If:0 > Mark", "Mark > Merge:0", "If:1 > Merge:1"]
    nodes = [condition("If", "odd"), setter("Mark", {"m": "x"}), merge("Merge")]
    ran = run(workflow(nodes, links), [{"odd": False}, {"odd": True}], db=db)
    assert told(db, ran, "Merge", item=0) == [
        'This is item 0 of Merge (step 4): {"odd":true,"m":"x"}',
        'That was made from item 0 of Mark (step 3): {"odd":true,"m":"x"}',
        'That was made from item 0 of the true output of If (step 2): {"odd":true}',
        'That was made from item 1 of Start (step 1): {"odd":true}',
        "The run began with that item, at Start.",
    ]
    assert told(db, ran, "If", item=0, output=1)[1].startswith("That was made from item 0 of Start")


def test_an_item_made_from_several_and_one_that_a_failed_node_got(db):
    gather = node("Gather", "aggregate", 1, {"aggregate": "aggregateAllItemData"})
    ran = run(chain(gather, failing("Fail")), ITEMS, db=db)
    first, second, _ = told(db, ran, "Fail", item=0)
    assert first.startswith("Fail at step 3 gave no items. Its input item 0 was item 0 of Gather")
    assert second.startswith("That was made from 4 items. The first is item 0 of Start")


def test_questions_that_have_no_answer_are_refused_and_an_erased_run_keeps_its_causes(db):
    ran = run(chain(failing("Fail"), node("Notify")), db=db)
    for name, options, cause in [
        ("Notfy", {}, "Did you mean 'Notify'"),
        ("Notify", {"item": 0}, "has not run"),
        ("Start", {"item": 1}, "has 1 item, numbered from 0"),
    ]:
        with pytest.raises(Refusal, match=cause):
            told(db, ran, name, **options)
    erase(db, ran)
    assert told(db, ran, "Notify")[1] == (
        "Its input comes from Fail, which failed at step 2: (erased)."
    )
    with pytest.raises(Refusal, match="has been erased"):
        told(db, ran, "Start", item=0)


ROOT_CAUSE = re.compile(
    r"kept 0 of|sent .+ to the \w+ output|failed at step|[Nn]othing (is )?connected|was to stop"
    r"|got items only|The run ended at step|(is|next) on the stack|is waiting at"
)


@pytest.mark.parametrize("seed", range(60))
def test_every_node_gets_a_specific_cause_at_every_step(db, seed):
    random = Random(seed)
    document = random_workflow(random)
    until = random.choice(document["nodes"])["name"] if seed % 5 == 0 else None
    try:
        ran = run(document, ITEMS, db=db, until=until, max_steps=60)
    except Refusal:  # no path leads to the `until` node
        ran = run(document, ITEMS, db=db, max_steps=60)

    def ask(*question, **options):
        return why(StoredRun(whole.store, whole.identity), *question, **options)

    with unread(db, ran) as whole:
        for step in (None, *random.sample(range(ran.state.pops), min(3, ran.state.pops))):
            story = Story(StoredRun(whole.store, whole.identity), step)
            for name in story.workflow.nodes:
                answer = ask(name, step)
                text = " ".join(each.text for each in answer.sentences)
                steps = [task.step for task in story.run.tasks(name)]
                assert len(answer.sentences) >= 2, text
                assert (answer.verdict in ("ran", "failed")) == bool(steps), text
                if answer.verdict in ("did not run", "not yet"):
                    assert ROOT_CAUSE.search(text), text
                elif steps and len(story.visits[name]) == 1:
                    assert f"at step {steps[0]}" in answer.sentences[0].text
                    assert re.search("It got|began there|Nothing fed it|gone back", text), text
                if steps and story.visits[name][-1].count(0):
                    trail = ask(name, step, item=0).sentences[-1].text
                    assert trail.startswith(("The run began", "The trail ends")), trail
