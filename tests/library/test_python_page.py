"""Runs the code of the docs on Python."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import stepfold as package
from support import chain, node
from support.command import PATIENCE_S

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / f"{name}.md").read_text() for name in ("python", "builder", "plugins"))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture
def shell(stepfold):
    """In a folder with the page's files."""
    for code in blocks("python"):
        (stepfold.folder / code.partition("\n")[0].removeprefix("# ")).write_text(code)

    def output_of(command):
        env = stepfold.env | {"PATH": f"{Path(sys.executable).parent}:{stepfold.env['PATH']}"}
        return subprocess.check_output(
            command, shell=True, cwd=stepfold.folder, env=env, text=True, timeout=PATIENCE_S
        )

    return output_of


def test_the_commands_print_what_the_page_shows(shell):
    for each in blocks("console"):
        command, shown = each.removeprefix("$ ").split("\n", 1)
        assert shell(command) == shown


def test_the_built_workflow_gives_its_result(shell, stepfold):
    given = '[{"number": "I-7", "reminders": 2}]'
    printed = stepfold("run", "chase", "--app", "invoices", "--input", given).stdout
    assert json.loads(printed) == [["I-7: a fee of 10"]]


def test_the_tests_pass(shell):
    assert "2 passed" in shell("python -m pytest test_workflows.py")


def test_the_node_calls_the_function(shell, stepfold):
    given = {"name": "Who", "type": "stepfold.function", "parameters": {"function": "who"}}
    (stepfold.folder / "who.py").write_text(
        "from stepfold import step\n@step\ndef who(_): return 'Di'"
    )
    file = stepfold.file(chain(given, json.loads(*blocks("json"))))
    assert "Welcome, Di" in stepfold("run", file, "--app", "signups", "--app", "who").stdout


def test_a_package_adds_a_node_type(shell, stepfold):
    ((group, entries),) = tomllib.loads(*blocks("toml"))["project"]["entry-points"].items()
    entries |= {"acme.broken": "acme_gone:Node", "n8n-nodes-base.noOp": "acme_nodes:Count"}
    (info := stepfold.folder / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    lines = [f"[{group}]", *(f"{kind} = {name}" for kind, name in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    stepfold.env["PYTHONPATH"] = str(stepfold.folder)

    file = stepfold.file(chain(node("Pass"), node("Count", "acme.count")))
    assert json.loads(stepfold("run", file, "--input", "[{}, {}]").stdout) == [{"count": 2}]
    listed = stepfold("nodes", "list")
    assert "acme.count" in listed.stdout
    assert "acme_gone:Node cannot be loaded" in listed.stderr


def test_the_public_names_are_those_listed():
    table = PAGE.partition("## Public names")[2].partition("| --- |")[2].partition("##")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(package.__all__)
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


@pytest.mark.parametrize(
    ("module", "loaded"),
    [
        ("stepfold.library.pytest_plugin", ["stepfold.library", "stepfold.library.pytest_plugin"]),
        ("stepfold.cli.running.run", []),
    ],
)
def test_the_library_is_not_loaded_until_it_is_used(shell, module, loaded):
    found = shell(f"python -c 'import sys, {module}; print(*sys.modules)'").split()
    assert sorted(name for name in found if name.startswith("stepfold.library")) == loaded
