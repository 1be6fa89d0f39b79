"""What `check` says of n8n's AI nodes, with and without their package."""

import json

import pytest

from stepfold.nodes.hosted.index import INDEX
from stepfold.nodes.hosted.installation import folder_of, home
from stepfold.nodes.hosted.vendor_package import VENDORS
from support.agents import require_extra, with_model
from support.models import ai_node, attach
from support.retrieval import embeddings
from support.vector_stores import store
from support.vendors import messaging, require_vendors


@pytest.fixture
def check(stepfold):
    require_vendors()
    require_extra()
    older = ai_node("Older", "agent", 1.7, {"agent": "reActAgent"})
    tools = [store("Qdrant", "retrieve-as-tool"), ai_node("Wikipedia", "toolWikipedia")]
    document = with_model(before=[messaging(), older], tool=tools)
    file = stepfold.file(attach(document, "Store", embedding=embeddings()))

    def standings():
        (verdict,) = stepfold.json("check", file, status=None)
        nodes = [each for each in verdict["nodes"] if each["support"] != "native"]
        return {each["name"]: each.get("command") or each["support"] for each in nodes}

    return standings


def with_index(stepfold, index):
    """An installation that has n8n's first package, and that index of the second, if any."""
    own = stepfold.folder / "nodes" / home().name
    (folder := own / folder_of(VENDORS).relative_to(home())).mkdir(parents=True)
    (own / INDEX).symlink_to(home() / INDEX)
    if index:
        (folder / INDEX).write_text(json.dumps(index))
    stepfold.env["STEPFOLD_NODES_DIR"] = str(own.parent)


def test_with_the_package_only_what_is_not_native_is_hosted(check):
    assert check() == dict.fromkeys(("App", "Older", "Store", "Wikipedia"), "hosted")


def test_without_it_the_command_that_installs_it_is_named(check, stepfold):
    with_index(stepfold, None)
    command = f"stepfold nodes install {VENDORS}"
    assert check() == dict.fromkeys(("App", "Older", "Store", "Wikipedia"), command)


def test_an_installation_without_langchain_still_has_the_vendors_nodes(check, stepfold):
    index = json.loads((folder_of(VENDORS) / INDEX).read_text())
    with_index(stepfold, index | {"nodes": {"openAi": index["nodes"]["openAi"]}})
    command = f"stepfold nodes install {VENDORS}"
    assert check() == {"App": "hosted"} | dict.fromkeys(("Older", "Store", "Wikipedia"), command)
