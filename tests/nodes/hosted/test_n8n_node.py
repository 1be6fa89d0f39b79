"""n8n's own n8n node, against a stepfold server."""

import pytest

from support import chain, node
from support.api import TOKEN, Api
from support.hosted import database_with, hosted

pytestmark = pytest.mark.usefixtures("installed")


def test_the_n8n_node_reads_executions_and_workflows_and_turns_them_on_and_off(tmp_path):
    def asking(name, resource, operation, **more):
        parameters = {"resource": resource, "operation": operation, **more}
        return hosted("n8n", 1, parameters, "n8nApi", name, executeOnce=True)

    fails = chain(node("B", "stopAndError", 1, {"errorMessage": "Out of stock"}), id="fails")
    named = {"workflowId": {"__rl": True, "mode": "id", "value": "fails"}}
    with_data = {"options": {"activeWorkflows": True}}
    nodes = [
        asking(
            "Failed", "execution", "getAll", returnAll=True, filters=named | {"status": "error"}
        ),
        asking("One", "execution", "get", executionId="={{ $json.id }}", **with_data),
        asking("Off", "workflow", "deactivate", **named),
        asking("Inactive", "workflow", "getAll", returnAll=True, filters={"name": "test"}),
        asking("On", "workflow", "activate", **named),
        asking("Read", "workflow", "get", **named),
    ]
    with Api(tmp_path / "stepfold.db", fails) as api:
        login = {"apiKey": TOKEN, "baseUrl": f"{api.url}/api/v1"}
        database_with(tmp_path, n8nApi=login)
        failed = [api.ran("fails") for _ in range(2)]
        api.ran(chain(*nodes, id="asks"))
        (run,) = (each for each in api.runs() if "Failed" in each.order)
        assert [each["id"] for each in run.json("Failed")] == failed[::-1]
        assert run.json("One")[0]["data"]["resultData"]["error"]["message"] == "Out of stock"
        states = [run.json(name)[0]["active"] for name in ("Off", "Inactive", "On", "Read")]
        assert states == [False, False, True, True]
