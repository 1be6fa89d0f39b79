"""What the tests with real faults share."""

from collections import Counter
from contextlib import closing

from stepfold.engine.events import UNFINISHED
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

from .command import wait_until
from .http import HANG_UP, request_node
from .server import webhook
from .workflows import chain


def post(url, name="Post", body="={{ $json }}"):
    """An HTTP Request that sends its item."""
    sending = {"method": "POST", "sendBody": True, "specifyBody": "json", "jsonBody": body}
    return request_node(url, **sending) | {"name": name}


def relay(url):
    """Takes `POST /webhook/hook`, and sends the body on."""
    return chain(post(url, body="={{ $json.body }}"), start=webhook(), id="relay")


def wait_for_all_runs(stepfold):
    with closing(open_store(str(stepfold.db), "read")) as store:
        wait_until(lambda: not store.runs(RunFilter(UNFINISHED, limit=1)))


def killing_at_first_sight():
    """`answer(name, reply)` kills the last of `processes`, unless it has `seen` that name."""
    seen, processes = Counter(), []

    def answer(name, reply):
        seen[name] += 1
        if seen[name] > 1:
            return reply
        wait_until(lambda: len(processes) == len(seen))
        processes[-1].kill()
        return HANG_UP

    return answer, seen, processes
