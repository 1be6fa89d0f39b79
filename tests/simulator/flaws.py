"""For each of stepfold's safeguards, a flaw that has the effect of its being missing.

A flaw is a plainly wrong function, put in the place of a right one, which it is given as its first
argument. Where it can, it spoils a part that is handed to the runtime: the store, the world or a
node type.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple
from unittest.mock import patch

from msgspec import structs

from stepfold import Flow
from stepfold.engine import callbacks, decide, reasons
from stepfold.engine import events as e
from stepfold.engine.body import rules
from stepfold.engine.commands import LetGo, SetTimer
from stepfold.engine.order.outlook import Outlook
from stepfold.nodes.builtin.functions.body import replay
from stepfold.scheduler.drive.attempt import Attempt
from stepfold.scheduler.drive.journal import calls
from stepfold.scheduler.drive.journal.calls import Calls
from stepfold.scheduler.drive.journal.matching import CallMatcher, Match
from stepfold.scheduler.drive.signals import Callbacks
from stepfold.scheduler.limits.concurrency import _Gate
from stepfold.scheduler.limits.rate import RateLimit
from stepfold.store.rows import Write

from .probes import Insert, Probe
from .processes import FaultyStore
from .world import World


class Flaw(NamedTuple):
    owner: object
    name: str
    wrong: Callable
    needs: set[str]
    """It seldom shows in a seed that lacks these traits, so no time is spent on those."""

    def __call__(self):
        right = getattr(self.owner, self.name)

        def replacement(*arguments, **options):
            return self.wrong(right, *arguments, **options)

        return patch.object(self.owner, self.name, replacement)


FLAWS = {}


def flaw(owner, name, *needs):
    def register(wrong):
        FLAWS[wrong.__name__] = Flaw(owner, name, wrong, set(needs))

    return register


# The store


@flaw(FaultyStore, "commit", "store")
def the_store_has_no_fence(commit, store, writes, patience_s):
    conflicts = commit(store, writes, patience_s)
    return [None if "has moved on" in str(each) else each for each in conflicts]


def _late(kind, commit, store, writes, patience_s):
    """A commit with that kind of event is acknowledged at once, and written with the next."""
    held_back = vars(store).setdefault("held_back", [])
    commit(store, [held_back.pop(0) for _ in list(held_back)], patience_s)
    rows = (row for write in writes for append in write.appends for row in append.events)
    if any(row.type == kind for row in rows):
        held_back += writes
        return [None] * len(writes)
    return commit(store, writes, patience_s)


@flaw(FaultyStore, "commit")
def the_store_acknowledges_a_call_before_it_writes_it(*arguments):
    return _late("CallStarted", *arguments)


@flaw(FaultyStore, "commit", "crash")
def the_store_acknowledges_a_start_before_it_writes_it(*arguments):
    return _late("RunStarted", *arguments)


@flaw(FaultyStore, "commit", "message")
def the_store_lets_a_run_finish_with_unread_messages(commit, store, writes, patience_s):
    for append in (append for write in writes for append in write.appends):
        append.needs_empty_inbox = False
    return commit(store, writes, patience_s)


@flaw(FaultyStore, "commit", "Count")
def the_store_ignores_the_versions_of_shared_records(commit, store, writes, patience_s):
    for write in writes:
        write.changes = [
            structs.replace(each, after_version=None) if each.name == "count" else each
            for each in write.changes
        ]
    return commit(store, writes, patience_s)


@flaw(FaultyStore, "commit", "crash", "stopAndError")
def the_store_writes_an_error_workflow_apart_from_the_failure(commit, store, writes, patience_s):
    def is_handler(append):
        return append.identity.mode == "error" and not append.after_seq

    rests = [
        structs.replace(write, appends=[each for each in write.appends if not is_handler(each)])
        for write in writes
    ]
    conflicts = commit(store, rests, patience_s)
    for write, conflict in zip(writes, conflicts, strict=True):
        if conflict is None and (handlers := list(filter(is_handler, write.appends))):
            store.process.maybe_crash("between the halves of a commit", times=20)
            commit(store, [Write(handlers)], patience_s)
    return conflicts


@flaw(FaultyStore, "__getattr__", "crash")
def the_store_says_that_a_dead_owners_lease_holds(look_up, store, name):
    return (lambda owner, now: True) if name == "holds_lease" else look_up(store, name)


# Calls


@flaw(CallMatcher, "match", "crash")
def a_recorded_call_is_not_recognised(match, matcher, *arguments):
    return Match(match(matcher, *arguments).place)


@flaw(World, "post", "service", "Send")
def the_key_of_a_call_is_lost(post, world, process, place, body, key):
    world.results.pop(key, None)
    return post(world, process, place, body, key)


@flaw(Calls, "_request_of", "service", "Send")
def a_call_in_doubt_is_built_anew(_, calls, call, rebuilt):
    return rebuilt


@flaw(Probe, "leaves_doubt", "service", "Send")
def a_409_or_a_429_ends_the_doubt(leaves_doubt, probe, outcome, was_in_doubt):
    return leaves_doubt(probe, outcome, was_in_doubt and _status(outcome) not in (409, 429))


@flaw(Probe, "leaves_doubt", "service", "Send")
def a_gateways_error_leaves_no_doubt(leaves_doubt, probe, outcome, was_in_doubt):
    is_of_a_gateway = _status(outcome) in (502, 504)
    return was_in_doubt if is_of_a_gateway else leaves_doubt(probe, outcome, was_in_doubt)


def _status(outcome):
    return None if isinstance(outcome, Exception) else outcome.head.status


@flaw(Insert, "policy", "service", "Insert")
def a_statement_is_said_to_be_repeatable(policy, insert, look_into):
    return replace(policy(insert, look_into), nature="repeatable")


# Callbacks


def _unless(kind, reason):
    return None if isinstance(reason, kind) else reason


@flaw(callbacks, "refusal", "escalation")
def a_repeated_click_is_taken(refusal, workflow, state, callback):
    return _unless(reasons.AlreadyAccepted, refusal(workflow, state, callback))


@flaw(callbacks, "refusal", "escalation")
def a_late_click_is_taken(refusal, workflow, state, callback):
    return _unless(reasons.WaitLapsed, refusal(workflow, state, callback))


@flaw(decide, "after_callback", "Approve")
def an_early_callback_is_not_kept(after_callback, workflow, state, callback, now):
    events = after_callback(workflow, state, callback, now)
    is_early = getattr(events[0], "is_early", False)
    return [e.CallbackRefused(callback.id, reasons.NoWaitAhead())] if is_early else events


@flaw(decide, "after_callback", "second link")
def a_used_resume_url_is_not_retired(after_callback, workflow, state, callback, now):
    link = callback.link if callback.link in state.links else state.last_link
    return after_callback(workflow, state, structs.replace(callback, link=link), now)


# Time


@flaw(decide, "after_waiting", "wait")
def the_clock_runs_early_for_a_wait(after_waiting, state, step, now):
    return after_waiting(state, step, now + 5000)


@flaw(decide, "after_pause", "Send")
def a_retry_makes_no_pause(after_pause, step, now):
    return after_pause(step, math.inf)


# Parallel branches


@flaw(Outlook, "reason_to_wait", "parallel", "Count")
def no_node_waits_its_turn(_, outlook, node):
    return None


@flaw(decide, "before_reading_link", "parallel", "Approve")
def all_branches_get_one_link(before_reading_link, workflow, state, step):
    is_spent = state.link_at(step.job.rank).spent_by_step is not None
    return before_reading_link(workflow, state, step) if is_spent else []


@flaw(Attempt, "prepare_to_write", "parallel", "Count", "Send")
def a_shared_write_does_not_wait_for_the_calls_of_other_steps(_, attempt):
    return attempt._live.commit()


@flaw(decide, "_commands", "parallel", "wait")
def a_parallel_run_is_never_let_go(commands, workflow, state, now, linger_ms):
    given = commands(workflow, state, now, linger_ms)
    stays = workflow.max_parallel > 1 and not state.held
    return [SetTimer(now + 1000) if stays and type(each) is LetGo else each for each in given]


# Python workflows


@flaw(Flow, "now", "bodies", "crash")
def a_body_reads_the_real_clock(now, flow):
    return now(flow) + timedelta(milliseconds=flow._runner._context.host.now() - flow._runner.now)


@flaw(replay, "_content", "bodies", "unfitting", "crash", "Child")
def a_request_is_known_by_its_name_alone(content, name, kind, value):
    return content(name, kind, None)


@flaw(calls, "_is_unanswered", "bodies", "retried", "service", "Patch")
def each_try_of_a_function_has_a_new_key(*_):
    return False


@flaw(_Gate, "share_beside", "bodies", "limited", "Twins")
def each_process_has_all_the_places(share_beside, gate, others):
    return share_beside(gate, [])


@flaw(RateLimit, "_next_turn", "bodies", "paced", "Twins", "Patch")
def a_call_that_is_over_the_rate_starts_anyway(*_):
    return None


@flaw(Callbacks, "signal", "bodies", "WaitFor", "side by side")
def a_signal_loses_its_address(signal, sender, run, name, data, key, request):
    return signal(sender, run, name, data, key, None)


@flaw(rules, "kept_signal", "bodies", "WaitFor", "side by side")
def an_early_signal_is_never_delivered(*_):
    return None


@flaw(decide, "after_cancel", "bodies", "Saga", "service", "Patch")
def a_body_is_not_told_of_a_cancel(after_cancel, workflow, state, cancel):
    return after_cancel(workflow, state, structs.replace(cancel, force=True))
