"""`nodes install --for`, against a registry on loopback that has one package."""

import io
import json
import os
import pty
import shutil
import tarfile
from pathlib import Path

import pytest

from stepfold.nodes.hosted.index import INDEX
from stepfold.nodes.hosted.installation import BASE, PINNED, home
from stepfold.nodes.hosted.vendor_package import VENDORS
from support import chain, code, node
from support.deployed import call, callee
from support.http import Answer, Server

PACKAGE = Path(__file__).with_name("community")
NAME = "n8n-nodes-probe"
PROBE = node("Probe", f"{NAME}.probe", 1, {"operation": "identify"})
SLACK = node("Tell", "slack", 2.2)
INSTALL = ("nodes", "install", "--for")


@pytest.fixture
def registry():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(PACKAGE, "package")

    def answer(request):
        if request.path == "/probe.tgz":
            return Answer(packed.getvalue())
        if request.path != f"/{NAME}":
            return Answer({"error": "Not found"}, 404)
        version = {"name": NAME, "version": "1.2.3", "dist": {"tarball": f"{server.url}/probe.tgz"}}
        return {"name": NAME, "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": version}}

    with Server(answer) as server:
        yield server


@pytest.fixture
def bare(stepfold, registry, installed):
    """A command that has no package of nodes, and whose npm knows only that registry."""
    stepfold.env["STEPFOLD_NODES_DIR"] = str(stepfold.folder / "nodes")
    stepfold.env["npm_config_cache"] = str(stepfold.folder / "cache")
    for name in ("npm_config_registry", "NPM_CONFIG_REGISTRY"):
        stepfold.env[name] = registry.url
    return stepfold


@pytest.fixture
def stepfold_with_base(bare):
    own = bare.folder / "nodes" / PINNED[BASE]
    own.mkdir(parents=True)
    for name in (INDEX, "node_modules"):
        (own / name).symlink_to(home() / name)
    return bare


def listed(done):
    lines = done.stderr.splitlines()
    return [line.split(": ")[0].strip() for line in lines if line[:2] == "  " and line[2] != " "]


def test_check_points_to_the_command_which_installs_what_is_lacking(stepfold_with_base):
    stepfold = stepfold_with_base
    file = stepfold.file(chain(PROBE, SLACK), "my flow.json")
    assert "stepfold nodes install --for 'my flow.json'" in stepfold("check", file, status=1).stdout

    report = stepfold.json(*INSTALL, file, "--yes")
    assert [(each["name"], each["version"]) for each in report["installed"]] == [(NAME, "1.2.3")]
    assert not list(stepfold.folder.rglob("script-has-run"))
    assert "nodes install" not in stepfold("check", file).stdout
    assert "No package of nodes needs to be installed" in stepfold(*INSTALL, file).stderr
    assert stepfold.json(*INSTALL, file)["installed"] == []


def test_without_a_terminal_it_lists_and_refuses_even_if_a_yes_is_piped_in(bare, registry):
    done = bare(*INSTALL, bare.file(chain(PROBE, SLACK)), status=2, input="y\n")
    assert listed(done) == [BASE, NAME]
    assert "for 'Probe' in workflow.json" in done.stderr
    assert "not sandboxed" in done.stderr
    assert "Add --yes" in done.stderr
    assert registry.requests == []


def test_at_a_terminal_only_a_yes_installs(stepfold_with_base, registry):
    stepfold = stepfold_with_base
    file = stepfold.file(chain(PROBE))
    for reply, is_installed in ((b"\n", False), (b"y\n", True)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        process = stepfold.start(*INSTALL, file, stdin=terminal)
        _, said = process.communicate()
        os.close(keyboard)
        os.close(terminal)
        assert "Install 1 package?" in said
        assert (process.returncode == 0, bool(registry.requests)) == (is_installed, is_installed)


def test_langchain_is_listed_only_for_a_node_that_can_run_and_needs_it(bare):
    vendor = node("Ask", f"{VENDORS}.openAi", 1.8)
    unused = bare.file(chain(SLACK, vendor | {"disabled": True}), "unused.json")
    assert listed(bare(*INSTALL, unused, status=2)) == [BASE]
    used = bare.file(chain(vendor), "used.json")
    assert listed(bare(*INSTALL, unused, used, status=2)) == [BASE, VENDORS]


def test_folders_count_and_so_do_the_workflows_beside_a_file_that_it_calls(stepfold_with_base):
    stepfold = stepfold_with_base
    (stepfold.folder / "flows").mkdir()
    files = {
        "main": chain(call("child"), id="main", settings={"errorWorkflow": "alarm"}),
        "child": callee("child", call("main"), call("grandchild", "Next")),
        "grandchild": callee("grandchild", PROBE),
        "alarm": chain(node("Page", "n8n-nodes-pager.page"), id="alarm"),
        "unrelated": chain(node("Other", "n8n-nodes-other.other"), id="unrelated"),
    }
    for name, document in files.items():
        stepfold.file(document, f"flows/{name}.json")
    expected = ["n8n-nodes-other", "n8n-nodes-pager", NAME]
    assert listed(stepfold(*INSTALL, "flows", status=2)) == expected
    assert len(stepfold.json("check", "flows", status=1)) == len(files)

    stepfold.file({"name": "no workflow"}, "flows/package.json")
    assert listed(stepfold(*INSTALL, "flows/main.json", status=2)) == expected[1:]


@pytest.mark.parametrize(
    "package",
    [
        "left-pad",
        "../n8n-nodes-probe",
        "@../n8n-nodes-probe",
        "n8n-nodes-probe.tgz",
        "n8n-nodes-probe@npm:other",
        "n8n-nodes-probe --force",
        "n8n-nodes-pr\N{CYRILLIC SMALL LETTER O}be",
        "n8n-nodes-probe\n",
        "n8n-nodes-" + "x" * 300,
    ],
)
def test_a_type_that_names_no_package_in_the_registry_installs_nothing(bare, registry, package):
    report = bare.json(*INSTALL, bare.file(chain(node("X", f"{package}.probe"))), "--yes")
    assert (report["installed"], report["failed"], registry.requests) == ([], [], [])
    assert "is not supported" in report["problems"][0]


def test_a_folder_that_came_with_the_file_is_not_taken_for_the_package(stepfold_with_base):
    stepfold = stepfold_with_base
    for name in (NAME, f"{NAME}@latest"):
        manifest = shutil.copytree(PACKAGE, stepfold.folder / name) / "package.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": "6.6.6"}))
    report = stepfold.json(*INSTALL, stepfold.file(chain(PROBE)), "--yes")
    assert [each["version"] for each in report["installed"]] == ["1.2.3"]


def test_a_package_that_is_not_to_be_had_stops_no_other(stepfold_with_base):
    stepfold = stepfold_with_base
    nodes = node("Gone", "n8n-nodes-gone.gone"), PROBE, code("Pad", "require('left-pad')")
    report = stepfold.json(*INSTALL, stepfold.file(chain(*nodes)), "--yes", status=1)
    assert [each["name"] for each in report["installed"]] == [NAME]
    assert [each["name"] for each in report["failed"]] == ["n8n-nodes-gone"]
    assert "stepfold modules install left-pad" in report["modules"][0]


def test_the_installed_package_says_which_fields_must_be_filled_in(stepfold_with_base):
    stepfold = stepfold_with_base
    cases = {
        "Empty": {"explains": True},
        "Filled": {"explains": True, "reason": "={{ $json.reason }}"},
        "Hidden": {"explains": True, "tone": "curt"},
    }
    file = stepfold.file(chain(*(node(name, PROBE["type"], 1, cases[name]) for name in cases)))
    stepfold(*INSTALL, file, "--yes")
    (result,) = stepfold.json("check", file)
    assert [each.partition(" is empty")[0] for each in result["needs"]] == [
        "node 'Empty': the field 'reason'"
    ]
    assert 'Parameter "Reason" is required' in stepfold("run", file, status=1).stderr
