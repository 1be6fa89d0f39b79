"""What an earlier stepfold has installed stays in use until the pinned packages are there."""

import json
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.hosted import installing
from stepfold.nodes.hosted.index import INDEX, read_package
from stepfold.nodes.hosted.installation import BASE, EARLIER_PINS, PINNED, folder_of, home
from stepfold.nodes.processes import nodejs
from support import chain, node, plan_of, run
from support.hosted import hosted, require_packages

PROBE = hosted("n8n-nodes-probe.probe", 1, {"operation": "identify"})


@pytest.fixture
def real():
    require_packages()
    return home()


@pytest.fixture
def earlier(real, tmp_path, monkeypatch):
    """It borrows n8n's packages, under an index that lacks one node type."""
    (folder := tmp_path / "nodes" / EARLIER_PINS[0]).mkdir(parents=True)
    (folder / "node_modules").symlink_to(real / "node_modules")
    index = json.loads((real / INDEX).read_text()) | {"version": folder.name}
    del index["nodes"]["databricks"]
    (folder / INDEX).write_text(json.dumps(index))
    monkeypatch.setenv("STEPFOLD_NODES_DIR", str(folder.parent))
    monkeypatch.setenv("npm_config_offline", "true")
    return folder


def test_a_node_that_the_earlier_packages_lack_is_refused_with_the_command(earlier):
    with pytest.raises(Refusal, match=r"a newer n8n-nodes-base.*`stepfold nodes install`"):
        plan_of(chain(node("App", "databricks")))


def test_workflows_run_before_and_after_the_install_with_their_community_packages(
    real, earlier, monkeypatch
):
    def borrow(staged, *_):
        staged.mkdir()
        (staged / "node_modules").symlink_to(real / "node_modules")

    installing.install_community(str(Path(__file__).with_name("community")), lambda: None)
    flow = chain(node("Time", "timeSaved"), PROBE)
    assert (run(flow).status, home()) == ("success", earlier)

    monkeypatch.setattr(installing, "_install_pinned", borrow)
    monkeypatch.setattr(nodejs.subprocess, "run", describing_as(real))
    assert installing.install_base(lambda: None).version == PINNED[BASE]
    assert folder_of("n8n-nodes-probe").parents[1].name == PINNED[BASE]
    assert "databricks" in read_package(BASE).nodes
    assert run(flow).status == "success"
    assert (earlier / "community" / "n8n-nodes-probe" / INDEX).exists()


def describing_as(real):
    """Describing all of n8n's nodes anew would take many seconds."""

    def describe(words, **_):
        words[3].symlink_to(real / INDEX)
        return CompletedProcess(words, 0)

    return describe


def test_install_describes_a_package_again_that_an_earlier_stepfold_described(
    real, stepfold, tmp_path, monkeypatch
):
    (own := tmp_path / "nodes" / PINNED[BASE]).mkdir(parents=True)
    (own / "node_modules").symlink_to(real / "node_modules")
    monkeypatch.setenv("STEPFOLD_NODES_DIR", str(own.parent))
    stepfold.env["STEPFOLD_NODES_DIR"] = str(own.parent)
    (own / INDEX).write_bytes((real / INDEX).read_bytes())
    new = installing.install_community(str(Path(__file__).with_name("community")), lambda: None)
    base = json.loads((own / INDEX).read_text()) | {"described_by": new.described_by}
    (own / INDEX).write_text(json.dumps(base))

    index = folder_of(new.name) / INDEX
    whole = index.read_text()
    earlier = {name: each for name, each in json.loads(whole).items() if name != "described_by"}
    index.write_text(json.dumps(earlier | {"nodes": {}}))
    assert f"node types of {new.name} again" in stepfold("nodes", "install").stderr
    assert index.read_text() == whole
    assert "again" not in stepfold("nodes", "install").stderr
