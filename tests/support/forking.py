"""Starts the `stepfold` command by forking a process that has imported it already.

Importing takes most of the time of a short command. The fork is a real process with its own folder,
environment and streams, so a test can stop it or kill it. It skips only Python's own start and end.
"""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from inspect import signature
from multiprocessing.connection import Connection, wait

from stepfold.cli.main import main

PRELOADED = (
    "stepfold.cli.main",
    "pytest",  # each fork runs the imports of the main module
    "openai.resources",
    "openai.resources.chat",
    "rich.cells",
    "stepfold.cli.history.explain",
    "stepfold.cli.history.show",
    "stepfold.cli.running.run",
    "stepfold.cli.running.serve",
    "stepfold.nodes.builtin.code.code",
    "stepfold.nodes.builtin.flow.edit_fields",
    "stepfold.nodes.builtin.web.webhook",
    "stepfold.nodes.http.client",
    "stepfold.nodes.http.request_v3",
    "stepfold.scheduler.timers",
    "stepfold.store.sqlite.store",
)

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(list(PRELOADED))
_reading_a_status = threading.Lock()
"""An exit status can be read only once, and starting a process reads those of the others."""


class Forked(subprocess.Popen):
    """It needs `cwd` and `env`. Its pipes are made, read and closed by `Popen`."""

    def _execute_child(self, *arguments):
        given = signature(super()._execute_child).bind(*arguments).arguments
        pipes = {name: value for name, value in given.items() if name.endswith(("read", "write"))}
        ends = (pipes["p2cread"], pipes["c2pwrite"], pipes["errwrite"])
        # A `Connection` is the way in which multiprocessing passes on a descriptor.
        streams = [Connection(os.dup(ours if end == -1 else end)) for ours, end in enumerate(ends)]
        self._process = _context.Process(
            target=_command, args=(self.args, given["cwd"], given["env"], streams), daemon=True
        )
        with _reading_a_status:
            self._process.start()
        self.pid = self._process.pid
        for stream in streams:
            stream.close()
        self._close_pipe_fds(**pipes)

    def poll(self):
        with _reading_a_status:
            self.returncode = self._process.exitcode
        return self.returncode

    def wait(self, timeout=None):
        wait([self._process.sentinel], timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _command(words, folder, environment, streams):
    gc.freeze()  # or the collector would touch every inherited page, and so copy it
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    # The old streams remember whether they could seek.
    sys.stdin = sys.__stdin__ = os.fdopen(0)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w")
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace")
    os.chdir(folder)
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in environment.items()})
    time.tzset()
    sys.argv = words
    main(prog_name="stepfold")
