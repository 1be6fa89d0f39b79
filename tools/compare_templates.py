"""Has a real n8n execute workflows, and runs `stepfold n8n compare` on what it has stored.

    unshare --map-root-user --net sh -c 'ip link set lo up &&
        N8N_BIN=... python tools/compare_templates.py CASES.jsonl FOLDER'

Each line of CASES is `{"name", "start", "workflow"}`, with the nodes that reach outside pinned.
n8n runs each as its editor would. FOLDER becomes n8n's data folder. If it is there already, only
the comparison is repeated. Further arguments go to `stepfold n8n compare`.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from stepfold.scheduler import open_source
from support.real_n8n import RealN8n
from support.server import send

AT_ONCE = 4
PATIENCE_S = 60
AS_INSTALLED = {"N8N_EXPRESSION_ENGINE": "vm", "NODES_EXCLUDE": "[]"}
"""n8n's own default for expressions, and all its nodes, since those that do harm are pinned."""


def without_long_waits(node: dict[str, Any]) -> dict[str, Any]:
    """A Wait for a time takes a moment. One for a request or a form waits for a plain GET."""
    if node["type"] != "n8n-nodes-base.wait":
        return node
    if node["parameters"].get("resume") in ("webhook", "form"):
        return node | {"parameters": {"resume": "webhook", "options": {}}, "webhookId": node["id"]}
    return node | {"parameters": {"amount": 0.01, "unit": "seconds"}}


def start(n8n: RealN8n, case: dict[str, Any]) -> str:
    """Gives the execution's id."""
    nodes = [{"id": f"node-{at}"} | each for at, each in enumerate(case["workflow"]["nodes"])]
    document = case["workflow"] | {"name": case["name"], "nodes": [*map(without_long_waits, nodes)]}
    saved = n8n.rest("POST", "workflows", document)
    first = {"triggerToStartFrom": {"name": case["start"]}}
    return n8n.rest("POST", f"workflows/{saved['id']}/run", first)["executionId"]


def has_ended(n8n: RealN8n, execution_id: str) -> bool:
    """It answers a Wait."""
    status = n8n.rest("GET", f"executions/{execution_id}")["status"]
    if status == "waiting":
        with open_source(n8n.source) as source:
            execution = source.execution(execution_id)
            token = execution and execution.data["resumeToken"]
        send("GET", f"{n8n.url}/webhook-waiting/{execution_id}?signature={token}")
    return status not in ("new", "running", "waiting")


def execute(cases: list[dict[str, Any]], folder: Path) -> None:
    under_way: dict[str, float] = {}
    with RealN8n(folder, **AS_INSTALLED) as n8n:
        while cases or under_way:
            if cases and len(under_way) < AT_ONCE:
                case = cases.pop(0)
                try:
                    under_way[start(n8n, case)] = time.monotonic() + PATIENCE_S
                except (AssertionError, KeyError) as error:
                    print(f"n8n has not started {case['name']}: {error}", file=sys.stderr)
                continue
            time.sleep(0.2)
            for execution_id, deadline in [*under_way.items()]:
                if has_ended(n8n, execution_id):
                    del under_way[execution_id]
                elif time.monotonic() > deadline:
                    print(f"n8n has not ended execution {execution_id}", file=sys.stderr)
                    del under_way[execution_id]


def main(cases: str, folder: str, *options: str) -> int:
    if not Path(folder).exists():
        with Path(cases).open() as lines:
            execute([*map(json.loads, lines)], Path(folder))
    command = [Path(sys.executable).with_name("stepfold"), "n8n", "compare", folder, *options]
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
