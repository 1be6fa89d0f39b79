"""`killing.py EVERY SCRIPT [ARGUMENT]`: runs a script again and again, until it ends unkilled.

Each life is a fork of this process, and sends itself SIGKILL at the next of these moments:

- a step's function has had its effect, and has yet to return;
- the outcome of that call has just been committed;
- the beginning or the end of a wait has just been committed.

With an EVERY above 1, only the calls whose first argument is a multiple of it count. What happens
is noted in `notes.jsonl`, in the current folder.
"""

import asyncio
import gc
import inspect
import json
import os
import runpy
import signal
import sys
from contextlib import chdir, closing, contextmanager, redirect_stdout
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory

import stepfold
from stepfold.engine import events as e
from stepfold.library.session import Session
from stepfold.library.steps import current_step, step
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

NOTES = Path("notes.jsonl")
VICTIM = Path("victim")
"""Has the key of the call that the last life was killed in."""
LIFE_LIMIT_S = 60


def note(*facts):
    with NOTES.open("a") as notes:
        notes.write(json.dumps(facts) + "\n")


def die(*where):
    note(*where)
    os.kill(os.getpid(), signal.SIGKILL)


class Life:
    def __init__(self, every):
        self._every, self._keys = every, {}
        self._victim = VICTIM.read_text() if VICTIM.exists() else None

    def step(self, **options):
        return lambda function: step(**options)(self._watched(function))

    def hear(self, run, entries):
        for event in (each.event for each in entries):
            if isinstance(event, e.CallStarted):
                self._keys[event.step] = event.key
            elif isinstance(event, e.CallFinished) and self._keys[event.step] == self._victim:
                VICTIM.unlink()
                die("killed after", self._victim)
            elif isinstance(event, e.RunSuspended | e.RunResumed):
                die("killed at", type(event).__name__)

    def _watched(self, function):
        @wraps(function)
        def call(*arguments):
            with self._effect(function, arguments):
                return function(*arguments)

        @wraps(function)
        async def call_async(*arguments):
            with self._effect(function, arguments) as key:
                result = await function(*arguments)
            # Calls beside the victim stay in flight, so that each gets its own turn to be it.
            if self._counts(arguments) and key != self._victim:
                await asyncio.Future()
            return result

        return call_async if inspect.iscoroutinefunction(function) else call

    @contextmanager
    def _effect(self, function, arguments):
        key = current_step().idempotency_key
        note("call", key, f"{function.__name__}{arguments}")
        try:
            yield key
        finally:
            if self._counts(arguments) and self._victim is None:
                VICTIM.write_text(key)
                die("killed in", key)

    def _counts(self, arguments):
        return self._every == 1 or arguments[0] % self._every == 0


def live(every):
    signal.alarm(LIFE_LIMIT_S)
    life = Life(every)
    stepfold.step = life.step
    Session._tell_subscribers = life.hear
    with Path("output").open("w") as output, redirect_stdout(output):
        runpy.run_path(sys.argv[0], run_name="__main__")


def note_successes(keys, read):
    """Those that are new in the logs. `read` has the number of events read so far of each."""
    with closing(open_store(f"{Path(sys.argv[0]).stem}.db", "read")) as store:
        for run_id in (row.identity.id for row in store.runs(RunFilter())):
            for row in store.events(run_id, read.get(run_id, 0)):
                read[run_id], event = row.seq, json.loads(row.body)
                if row.type == "CallStarted":
                    keys[run_id, event["step"]] = event["key"]
                elif row.type == "CallFinished" and event["result"] == "succeeded":
                    note("success logged", keys[run_id, event["step"]])


def main():
    every, *sys.argv = sys.argv[1:]
    # A run without kills imports all that the lives need.
    with TemporaryDirectory() as folder, chdir(folder):
        runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    gc.freeze()
    look_at_logs, status = partial(note_successes, {}, {}), -signal.SIGKILL
    while status == -signal.SIGKILL:
        if not (process := os.fork()):
            live(int(every))
            return 0
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        look_at_logs()
    return status


if __name__ == "__main__":
    sys.exit(main())
