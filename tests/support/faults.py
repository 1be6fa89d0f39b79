"""What the tests with real faults share."""

from contextlib import closing

from stepfold.engine.events import UNFINISHED
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

from .command import wait_until
from .http import request_node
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
