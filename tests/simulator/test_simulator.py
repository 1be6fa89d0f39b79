import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import FunctionType

import pytest

from simulator.seeds import SeedFailed, simulate
from stepfold.engine import attempts, callbacks, journal, waking
from stepfold.nodes.http import doubt
from stepfold.scheduler import runtime
from stepfold.scheduler.drive import on_finish
from stepfold.scheduler.drive.journal import calls, matching
from stepfold.store import conditions
from stepfold.store.sqlite import locks

SEEDS = range(int(os.environ.get("SIMULATED_SEEDS", 40)))

GUARDS = {
    "the fence": (
        conditions.conflict_in,
        "if found != ((append.after_seq, append.owner) if append.after_seq else None):",
        "if False:",
    ),
    "the commit before a call": (calls.Calls._send, "await self._run.commit()", "pass"),
    "the reuse of a recorded call": (
        matching.CallMatcher.match,
        "if unclaimed else None",
        "if False else None",
    ),
    "the key of a call in doubt": (
        calls.Calls._send_in_place,
        "kept.started.key if kept else ",
        "",
    ),
    "the bytes of a call in doubt": (
        calls.Calls._send_in_place,
        "self._request_of(doubted, asked.request) if doubted else ",
        "",
    ),
    "the doubt that outlasts a 409 or a 429": (
        doubt.leaves_doubt,
        "return was_in_doubt and head.status in _TURNED_AWAY",
        "return False",
    ),
    "the doubt after a gateway's error": (
        doubt.leaves_doubt,
        "head.status in _GATEWAY_GAVE_UP",
        "False",
    ),
    "the hold for a statement in doubt": (journal.needs_operator, '"acts in bulk"', '"none"'),
    "the refusal of a repeated click": (callbacks.refusal, " or callback.listeners)", ")"),
    "the refusal of a late click": (
        callbacks.refusal,
        "if not callback.is_keyed and (",
        "if False and (",
    ),
    "the keeping of an early callback": (
        callbacks.after_callback,
        "[e.CallbackAccepted(callback, is_early=True)]",
        "[e.CallbackRefused(callback.id, reasons.NoWaitAhead())]",
    ),
    "the retiring of a used resume URL": (
        callbacks.refusal,
        "if callback.link != link.number:",
        "if False:",
    ),
    "the look at the inbox before finishing": (
        conditions.conflict_in,
        "append.needs_empty_inbox and",
        "False and",
    ),
    "the version check on shared records": (
        conditions.conflict_in,
        "if change.after_version not in (None, view.version(change.scope, change.name)):",
        "if False:",
    ),
    "the look at the clock on waking": (waking.after_waiting, "<= now", "<= now + 500"),
    "the pause before a retry": (attempts.after_pause, " or now < step.retry_at", ""),
    "the end of a dead owner's lease": (
        locks.Locks.holds_lease,
        "return is_alive and",
        "return True or",
    ),
    "the commit before an acknowledgement": (
        runtime.Runtime.start,
        "await self.ownership.launch(run)",
        "self.ownership._drive(run)",
    ),
    "the storing of an error workflow with the failure": (
        on_finish.on_finish,
        "yield AttachedWrite(spawn=handler)",
        "run.services.writer.at_once(handler)",
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_promise_holds(seed):
    simulate(seed)


@pytest.mark.parametrize("guard", GUARDS)
def test_the_simulator_notices_a_missing_guard(guard, monkeypatch):
    function, old, new = GUARDS[guard]
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1
    scope = dict(function.__globals__)
    exec(source.replace(old, new), scope)
    assert isinstance(scope[function.__name__], FunctionType)
    monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)
    with pytest.raises(SeedFailed, match=r"seed \d+ fails: AssertionError"):
        for seed in range(300):
            simulate(seed)


def test_a_seed_alone_decides_what_happens():
    def story(hash_seed):
        words = [sys.executable, Path(__file__).parents[1] / "soak.py", "--seed", "12"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(words, env=environment, text=True).splitlines()

    first = story("1")
    assert any("Recovered" in line for line in first)
    assert first == story("2")
