"""Which nodes are hosted, what `check` says of them, and what happens without the packages."""

import subprocess

import pytest

from stepfold.engine.errors import Refusal
from stepfold.engine.workflow import Node, Workflow
from stepfold.nodes.catalog import CLASSES, class_for
from stepfold.nodes.hosted.catalog import hosted_types
from stepfold.nodes.hosted.index import INDEX, read_package
from stepfold.nodes.hosted.installation import BASE, home
from stepfold.nodes.hosted.job import HostJob
from stepfold.nodes.hosted.pool import HostPool
from stepfold.nodes.hosted.vendor_package import VENDORS
from stepfold.nodes.program import Program
from stepfold.nodes.sdk.errors import UnsupportedError
from stepfold.nodes.sdk.resources import Resources
from stepfold.scheduler.plans import Plan
from stepfold.scheduler.triggers.context import TriggerContext
from support import apps, chain, code, complete, node, plan_of, run, run_node, running, setter
from support.hosted import database_with
from support.http import request_node
from support.vendors import messaging

SLACK = node("Post", "slack", 2.3)
MIXED = chain(SLACK, node("Own", "n8n-nodes-acme.widget"), node("Odd", "acme.widget"))


@pytest.fixture
def nothing_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPFOLD_NODES_DIR", str(tmp_path / "none"))


def standings(stepfold):
    (verdict,) = stepfold.json("check", stepfold.file(MIXED), status=1)
    return {each["name"]: (each["support"], each.get("command", "")) for each in verdict["nodes"]}


def test_check_names_the_command_that_installs_a_node(nothing_installed, stepfold):
    found = standings(stepfold)
    assert (found["Start"], found["Odd"]) == (("native", ""), ("unsupported", ""))
    assert found["Post"][0] == found["Own"][0] == "installable"
    assert found["Post"][1].endswith("stepfold nodes install")
    assert found["Own"][1].endswith("stepfold nodes install n8n-nodes-acme")


def test_without_the_packages_a_workflow_is_refused_before_it_starts(nothing_installed):
    predefined = {"authentication": "predefinedCredentialType", "nodeCredentialType": "slackApi"}
    for each in (SLACK, request_node("http://127.0.0.1:1", **predefined)):
        with pytest.raises(
            Refusal, match=r"is not installed. Add it with .*stepfold nodes install"
        ):
            plan_of(chain(each))


def test_what_is_in_n8ns_second_package_names_that(nothing_installed):
    predefined = {"authentication": "predefinedCredentialType", "nodeCredentialType": "xAiApi"}
    for each in (messaging(), request_node("http://127.0.0.1:1", **predefined)):
        with pytest.raises(Refusal, match=f"stepfold nodes install {VENDORS}`"):
            plan_of(chain(each))


def test_a_run_of_native_nodes_starts_no_host(monkeypatch):
    asked, get = [], Resources.get
    monkeypatch.setattr(Resources, "get", lambda self, kind: asked.append(kind) or get(self, kind))
    assert run(chain(setter("Set", {"a": "1"}), code("Code", "return $input.all()"))).json()
    assert asked
    assert HostPool not in asked


@pytest.mark.usefixtures("installed")
class TestInstalled:
    def test_check_says_hosted_and_names_the_credential(self, stepfold):
        assert standings(stepfold)["Post"] == ("hosted", "")
        said = stepfold("check", stepfold.file(chain(SLACK))).stdout
        assert "hosted: Post" in said
        assert "names no slackApi credential" in said

    def test_a_node_whose_credential_type_is_in_the_vendors_package_asks_for_that(self, stepfold):
        (base_only := stepfold.folder / "nodes" / home().name).mkdir(parents=True)
        (base_only / INDEX).symlink_to(home() / INDEX)
        stepfold.env["STEPFOLD_NODES_DIR"] = str(base_only.parent)
        said = stepfold("check", stepfold.file(chain(node("Read", "mistralAi"))), status=1).stdout
        assert "stepfold nodes install @n8n/n8n-nodes-langchain" in said

    def test_native_nodes_win_whatever_their_version(self):
        assert "set" in read_package(BASE).nodes
        assert not class_for(Node("Set", f"{BASE}.set", 3.4)).is_hosted
        with pytest.raises(Refusal, match="version 99"):
            plan_of(chain(node("Set", "set", 99)))

    @pytest.mark.parametrize(
        ("given", "message"),
        [
            (node("A", "slack", 99), "version 99"),
            (node("A", "slak"), "has no node type"),
            (node("A", "slack", 2.3, {"operation": "shout"}), "operation 'shout'"),
        ],
    )
    def test_what_cannot_be_done_is_refused_by_name(self, given, message):
        with pytest.raises(Refusal, match=message):
            plan_of(chain(given))

    def test_a_parameter_that_is_missing_is_named(self, tmp_path):
        db = database_with(tmp_path, githubApi={"server": "http://127.0.0.1:1"})
        assert '"Title" is required' in run(chain(apps.new_issue("")), db=db).error

    def test_git_needs_the_shell_and_a_folder_that_is_allowed(self, tmp_path):
        (allowed := tmp_path / "allowed").mkdir()
        git = node("Git", "git", 1, {"operation": "status", "repositoryPath": str(tmp_path)})
        assert "--allow-commands" in run_node(git).error
        allow = {"commands": True, "files": (allowed,)}
        assert "outside the folders" in run_node(git, allow=allow).error

        subprocess.run(["git", "init", "--quiet", "--initial-branch=trunk", allowed], check=True)
        git["parameters"]["repositoryPath"] = str(allowed)
        assert run_node(git, allow=allow).json()[0]["current"] == "trunk"

    def test_a_run_is_held_where_the_packages_are_missing(self, stepfold):
        nodes = node("Wait", "wait", 1.1, {"unit": "days"}), node("Time", "timeSaved")
        stepfold("run", stepfold.file(chain(*nodes)))
        stepfold.env["STEPFOLD_NODES_DIR"] = str(stepfold.folder / "none")
        assert "nodes install" in stepfold("resume", "last", "--now", status=None).stderr
        assert stepfold.json("runs")[0]["status"] != "error"

    def test_every_version_of_every_type_is_native_or_hosted_but_two(self):
        package, refused = read_package(BASE), []
        for name in package.nodes:
            for version in package.versions(name):
                try:
                    class_for(Node("App", f"{BASE}.{name}", version))
                except UnsupportedError:
                    refused.append((name, version))
        assert sorted(refused) == [("kafkaTrigger", 2), ("stickyNote", 1)]

    def test_every_version_of_every_node_is_accepted_and_loads(self, tmp_path):
        nodes = [
            Node("App", kind, version)
            for kind, _, versions in hosted_types()
            if kind not in CLASSES and kind.startswith((BASE, VENDORS))
            for version in versions
        ]

        async def load(runtime, each):
            program = Program(Workflow("test", "test", {"App": each}, ()))
            assert not program.problems([each], listening=True)
            host = TriggerContext.of(runtime.services, Plan(program, "App", "UTC"), "cli")
            return await HostJob(host.context("App")).run("load", str)

        async def load_all():
            async with running(tmp_path / "test.db") as runtime:
                return [await load(runtime, each) for each in nodes]

        assert complete(load_all()) == [each.type.rpartition(".")[2] for each in nodes]
        assert len({each.type for each in nodes}) > 360
