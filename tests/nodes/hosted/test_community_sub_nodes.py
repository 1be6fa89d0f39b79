"""A community package's AI nodes, which borrow LangChain from n8n's AI package."""

from pathlib import Path

import pytest

from stepfold.nodes.hosted.index import INDEX
from stepfold.nodes.hosted.installation import folder_of, home
from stepfold.nodes.hosted.vendor_package import VENDORS
from support import chain, node
from support.agents import CALCULATOR, with_model
from support.command import Stepfold
from support.models import attach, calls, chat_model, in_turn
from support.vendors import require_vendors

PACKAGE = Path(__file__).with_name("community_ai")


@pytest.fixture(scope="module", autouse=True)
def refusal(tmp_path_factory):
    """Installs it into a folder of its own. Gives what was said while LangChain was missing."""
    require_vendors()
    real, lender, folder = home(), folder_of(VENDORS), tmp_path_factory.mktemp("nodes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPFOLD_NODES_DIR", str(folder))
        home().mkdir()
        for name in (INDEX, "node_modules"):
            (home() / name).symlink_to(real / name)
        command = Stepfold(folder)
        command.env["STEPFOLD_NODES_DIR"] = str(folder)
        said = command("nodes", "install", PACKAGE, status=None).stderr
        folder_of(VENDORS).symlink_to(lender)
        command("nodes", "install", PACKAGE)
        yield said


def test_installing_it_without_langchain_names_the_package_that_has_that(refusal):
    assert f"stepfold nodes install {VENDORS}" in refusal


def test_a_native_agent_uses_its_model_and_its_tool(services):
    model = node("Model", "n8n-nodes-parrot.parrotModel", 1, {"url": services.url})
    tool = node("Repeat", "n8n-nodes-parrot.parrotTool")
    services.chat = in_turn(calls(("repeat", {"word": "ha", "times": 3})), "Funny")
    done = services.run(with_model(model=model, tool=tool))
    assert (done.order, done.json()) == (["Start", "Repeat", "Agent"], [{"output": "Funny"}])
    assert services.chats[0]["model"] == "parrot"
    assert "hahaha" in services.chats[1]["messages"][-1]["content"]


def test_its_root_node_uses_a_native_model_and_tool(services):
    services.chat = in_turn(calls(("Calculator", {"input": "6*7"})))
    root = node("Root", "n8n-nodes-parrot.interpreter")
    done = services.run(attach(chain(root), "Root", model=chat_model(), tool=CALCULATOR))
    assert done.json() == [{"result": "42"}]
    assert len(services.chats) == 1
