"""Runs the commands of docs/debugging.md, and compares what they print with the page."""

import re
import shutil
import subprocess
from pathlib import Path

from support.command import COMMAND, PATIENCE_S
from support.http import Server

ROOT = Path(__file__).parents[2]
RUN_ID = re.compile(r"\b[0-9a-v]{16}\b")


def transcript():
    """Each command, with the output that the page shows. A line of `...` stands for any lines."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/debugging.md").read_text(), re.S)
    return [each.split("\n", 1) for each in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]


def test_the_page_shows_what_its_commands_print(stepfold):
    shutil.copy(ROOT / "examples/fulfil-orders.json", stepfold.folder)
    real_ids = {}

    def with_real_ids(text):
        return RUN_ID.sub(lambda shown: real_ids[shown[0]], text)

    with Server(lambda request: request.json) as shop:
        path = f"{Path(COMMAND).parent}:{stepfold.env['PATH']}"
        for command, shown in transcript():
            printed = subprocess.check_output(
                ["sh", "-c", f"{with_real_ids(command)} 2>&1 || true"],
                cwd=stepfold.folder,
                env=stepfold.env | {"SHOP": shop.url, "PATH": path},
                text=True,
                timeout=PATIENCE_S,
            )
            if ended := re.search(r"^Run (\w+):", shown, re.M):
                real_ids[ended[1]] = re.search(r"^Run (\w+):", printed, re.M)[1]
            pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n", with_real_ids(shown))))
            assert re.fullmatch(pattern, printed, re.S), f"$ {command}\n{printed}"

    assert [each.path for each in shop.requests] == ["/charges"] * 2 + ["/shipments"] * 2
