"""What one of n8n's own nodes adds to a step, once its host is warm."""

import json
import statistics
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

from servers import STEPFOLD, stepfold
from table import Row, at_most
from workflows import Json, copy_n, loop, node, run_words

from stepfold.nodes.hosted.index import read_package
from stepfold.nodes.hosted.installation import BASE, install_command

ROUNDS = 600
WARMING_ROUNDS = 100
ROUNDS_PER_SAMPLE = 50
TARGET_MS = 10

BODY = "Set 0"
"""The node in the loop."""


class _App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")


def cost_of_a_step(folder: Path) -> Iterator[Row]:
    if read_package(BASE) is None:
        yield {"Not measured": f"It needs `{install_command(BASE)}`"}
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), _App) as app:
        threading.Thread(target=app.serve_forever, daemon=True).start()
        for work, pair in _pairs(folder, f"http://127.0.0.1:{app.server_port}").items():
            native, hosted = (_round_ms(folder, each) for each in pair)
            row: Row = {"A round of a loop": work, "Native, ms": native, "Hosted, ms": hosted}
            yield row | {
                "Added, ms": hosted - native,
                "Target": at_most(hosted - native, TARGET_MS),
            }
        app.shutdown()


def _pairs(folder: Path, url: str) -> dict[str, tuple[Json, Json]]:
    """A native node and a hosted one that do alike."""
    known = {"id": "hub", "name": "Hub"}
    credential = known | {"type": "githubApi", "data": {"server": url, "accessToken": "a" * 40}}
    (folder / "credential.json").write_text(json.dumps(credential))
    stepfold(folder, "credentials", "import", "credential.json")

    text = "=Number {{ $json.n }}"
    message = node(BODY, "n8nTrainingCustomerMessenger", customerId="1", message=text)
    fields = {"parameters": [{"name": "title", "value": text}]}
    post = node(
        BODY, "httpRequest", 4.2, method="POST", url=url, sendBody=True, bodyParameters=fields
    )
    place = {"__rl": True, "mode": "name", "value": "engine"}
    issue = node(BODY, "github", 1.1, owner=place, repository=place, title=text)
    return {
        "No call": (copy_n(BODY), message),
        "A recorded POST": (post, issue | {"credentials": {"githubApi": known}}),
    }


def _round_ms(folder: Path, body: Json) -> float:
    document = loop()
    document["nodes"] = [body if each["name"] == BODY else each for each in document["nodes"]]
    words = [STEPFOLD, *run_words(folder, document, ROUNDS), "--json"]
    run = json.loads(subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout)
    tasks = run["data"]["resultData"]["runData"][BODY][WARMING_ROUNDS::ROUNDS_PER_SAMPLE]
    spans = (later["startTime"] - task["startTime"] for task, later in pairwise(tasks))
    return statistics.median(spans) / ROUNDS_PER_SAMPLE
