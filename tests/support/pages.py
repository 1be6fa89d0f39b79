"""Types the commands of a docs page, and compares what they print with what the page shows."""

import re
import subprocess
from pathlib import Path

from .audit import sql
from .command import COMMAND, PATIENCE_S, wait_until

DOCS = Path(__file__).parents[2] / "docs"
SHOWN_ADDRESS = "http://127.0.0.1:5678"
RUN_ID = re.compile(r"\b[0-9a-v]{16}\b")
TIME = re.compile(r"(\d{4}-\d\d-\d\d|[A-Z][a-z]{2} \d\d) \d\d:\d\d:\d\d|\b[\d.]+ m?s\b")
_OWNED_RUNS = "select id from runs where owner is not null"


def follow_page(name, stepfold, **variables):
    """Runs every command in the page's `console` blocks, in order and in one folder."""
    terminal = Terminal(stepfold, variables)
    blocks = re.findall(r"```console\n(.*?)```", (DOCS / name).read_text(), re.S)
    for each in re.split(r"(?m)^\$ ", "".join(blocks))[1:]:
        command, shown = each.split("\n", 1)
        terminal.check(command, shown)


class Terminal:
    """Run ids, times and the server's port differ from the page's. All else must be the same."""

    def __init__(self, stepfold, variables):
        self._stepfold = stepfold
        path = f"{Path(COMMAND).parent}:{stepfold.env['PATH']}"
        self._env = stepfold.env | variables | {"PATH": path}
        self._real = {}
        """For a text on the page, such as a run's id, the text that takes its place here."""

    def check(self, command, shown):
        """A line of `...` in what is shown stands for any lines."""
        if command == "stepfold serve &":
            printed = self._serve()
        else:
            if "$!" in command:  # a reader is too slow to kill the server before its runs rest
                wait_until(lambda: not sql(self._stepfold.db, _OWNED_RUNS))
            printed = self._run(self._as_here(command))
        ids = zip(self._new_ids(shown), self._new_ids(printed), strict=False)
        self._real.update(list(ids))
        parts = re.split(r"(?m)^\.\.\.\n", TIME.sub("TIME", self._as_here(shown)))
        pattern = ".*".join(map(re.escape, parts))
        assert re.fullmatch(pattern, TIME.sub("TIME", printed), re.S), f"$ {command}\n{printed}"

    def _run(self, command):
        return subprocess.check_output(
            ["sh", "-c", f"{command} 2>&1 || true"],
            cwd=self._stepfold.folder,
            env=self._env,
            text=True,
            timeout=PATIENCE_S,
        )

    def _serve(self):
        server = self._stepfold.start("serve", "--port", 0, stderr=subprocess.STDOUT)
        greeting = server.stdout.readline() + server.stdout.readline()
        self._real[SHOWN_ADDRESS] = re.search(r"http://127\.0\.0\.1:\d+", greeting)[0]
        self._real["$!"] = str(server.pid)
        return greeting

    def _new_ids(self, text):
        known = {*self._real, *self._real.values()}
        return [each for each in dict.fromkeys(RUN_ID.findall(text)) if each not in known]

    def _as_here(self, text):
        for shown, real in self._real.items():
            text = text.replace(shown, real)
        return text
