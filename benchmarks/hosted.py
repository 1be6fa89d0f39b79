"""What one of n8n's own nodes adds to a step, once its host is warm."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from engines import import_credentials
from servers import STEPFOLD
from table import Row, at_most
from workflows import Json, copy_n, github, http, loop, node, run_words

from stepfold.nodes.hosted.index import read_package
from stepfold.nodes.hosted.installation import BASE, install_command

ROUNDS = 600
WARMING_ROUNDS = 100
ROUNDS_PER_SAMPLE = 50
TARGET_MS = 10

BODY = "Set 0"
"""The node in the loop."""


def cost_of_a_step(folder: Path) -> Iterator[Row]:
    if read_package(BASE) is None:
        yield {"Not measured": f"It needs `{install_command(BASE)}`"}
        return
    import_credentials(folder)
    for work, pair in _pairs().items():
        native, hosted = (_round_ms(folder, each) for each in pair)
        row: Row = {"A round of a loop": work, "Native, ms": native, "Hosted, ms": hosted}
        yield row | {
            "Added, ms": hosted - native,
            "Target": at_most(hosted - native, TARGET_MS),
        }


def _pairs() -> dict[str, tuple[Json, Json]]:
    """A native node and a hosted one that do alike."""
    text = "=Number {{ $json.n }}"
    message = node(BODY, "n8nTrainingCustomerMessenger", customerId="1", message=text)
    fields = {"parameters": [{"name": "title", "value": text}]}
    post = http(BODY, "/repos/a/b/issues", method="POST", sendBody=True, bodyParameters=fields)
    return {
        "No call": (copy_n(BODY), message),
        "A recorded POST": (post, github(BODY, title=text)),
    }


def _round_ms(folder: Path, body: Json) -> float:
    document = loop()
    document["nodes"] = [body if each["name"] == BODY else each for each in document["nodes"]]
    words = [STEPFOLD, *run_words(folder, document, ROUNDS), "--json"]
    run = json.loads(subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout)
    tasks = run["data"]["resultData"]["runData"][BODY][WARMING_ROUNDS::ROUNDS_PER_SAMPLE]
    spans = (later["startTime"] - task["startTime"] for task, later in pairwise(tasks))
    return statistics.median(spans) / ROUNDS_PER_SAMPLE
