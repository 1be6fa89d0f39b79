"""Runs the real `stepfold` command in a folder of its own."""

import json
import os
import subprocess
import sys
import time
from collections import ChainMap
from pathlib import Path

from .forking import Forked

COMMAND = str(Path(sys.executable).with_name("stepfold"))
PATIENCE_S = 90


def wait_until(condition):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Stepfold:
    def __init__(self, folder):
        self.folder = folder
        self.db = folder / "stepfold.db"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STEPFOLD_")}
        self.env = ChainMap({"TZ": "UTC"}, inherited)
        self.wrapper = []
        """Words to put before the command, such as a tracer's."""
        self._started = []

    def file(self, document, name="workflow.json"):
        (self.folder / name).write_text(json.dumps(document))
        return name

    def __call__(self, *words, status=0, input=None):
        """Waits for the command, and checks its exit status unless that is None."""
        process = self.start(*words, stdin=None if input is None else subprocess.PIPE)
        printed = process.communicate(input, PATIENCE_S)
        done = subprocess.CompletedProcess(process.args, process.returncode, *printed)
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def start(self, *words, **options):
        """A process, which is killed when the test ends."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = (Forked if self._can_fork() else subprocess.Popen)(
            [*self.wrapper, COMMAND, *map(str, words)],
            cwd=self.folder,
            env=self.env,
            **pipes | options,
        )
        self._started.append(process)
        return process

    def _can_fork(self):
        """Python reads its own settings only as it starts."""
        set_by_the_test = self.env.maps[0]
        return not self.wrapper and not any(name.startswith("PYTHON") for name in set_by_the_test)

    def close(self):
        for process in self._started:
            process.kill()
            with process:
                pass
