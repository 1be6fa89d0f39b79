"""A small n8n to import, and the calls that the tests of `n8n import` share."""

from base64 import b64encode
from hashlib import md5

from stepfold.scheduler import open_source
from support import chain, complete, node
from support.n8n_storage import BEGAN, encrypted, moment, task
from support.server import webhook
from support.webhooks import callback_wait, say

ORDER = task(None, {"body": {"id": 7}})
FED = task("Webhook", {"body": {"id": 7}})
SAY_BOTH = say("={{ $('Webhook').item.json.body.id }} {{ $json.body.word }}")
ANSWERED = callback_wait(mode="responseNode")


def hooked(name, *nodes, **keys):
    return chain(*nodes, start=webhook(name, mode="lastNode"), name=name, **keys)


ORDERS = hooked("orders", ANSWERED, SAY_BOTH)


def bring(server, n8n, is_stopped=False):
    """The findings, by kind and id."""

    async def work():
        with open_source(n8n.source, folder=n8n.folder) as source:
            findings = server.runtime.n8n_import.bring(
                source, "ada", is_dry_run=False, is_said_to_be_stopped=is_stopped
            )
            return {f"{each.kind} {each.id}": each async for each in findings}

    return complete(work())


def fates(findings):
    return {name: each.fate for name, each in findings.items()}


def answer(server, number, word="yes", query=None):
    query = f"signature=token-{number}" if query is None else query
    return server.request("POST", f"/webhook-waiting/{number}?{query}", json={"word": word})


def fill(n8n):
    unseen = {"operation": "removeItemsSeenInPreviousExecutions"}
    new = node("New", "removeDuplicates", 2, unseen | {"dedupeValue": "={{ $json.body }}"}, id="n")
    n8n.workflow(hooked("once", new), static_data={"global": {"cursor": 1}})
    seen = {"mode": "entries", "data": [b64encode(md5(b"old").digest()).decode()]}
    n8n.add("processed_data", workflowId="once", context="n:n", value=seen)
    n8n.add("credentials_entity", id="c", name="Shop", type="t", data=encrypted({"key": "theirs"}))
    n8n.add("variables", id="v", key="HOST", value="theirs")
    n8n.add("data_table", id="T1", name="Bills")
    for index, (name, kind) in enumerate(
        {"due": "date", "paid": "boolean", "total": "number"}.items()
    ):
        n8n.add("data_table_column", dataTableId="T1", name=name, type=kind, index=index)
    times = dict.fromkeys(("createdAt", "updatedAt", "due"), moment(BEGAN))
    n8n.add("data_table_user_T1", id=4, paid=True, total=2.5, **times)
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED})
