"""No module imports itself by way of others.

Every import counts, also one inside a function or under `TYPE_CHECKING`: those hide a cycle from
Python, but not from the reader. `test_imports.py` rules out cycles between folders.
"""

import ast
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ["audit", "cli", "engine", "library", "nodes", "runs", "scheduler", "server", "store"]


@cache
def imports_within(folder):
    """For each module of the folder, the modules of that folder that it imports."""
    paths = {
        name_of(path).removesuffix(".__init__"): path for path in (ROOT / folder).rglob("*.py")
    }
    return {name: set(imported_by(path, paths)) & paths.keys() for name, path in paths.items()}


def name_of(path):
    return ".".join(["stepfold", *path.relative_to(ROOT).with_suffix("").parts])


def imported_by(path, modules):
    package = name_of(path).rpartition(".")[0]
    for found in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(found, ast.Import):
            yield from (alias.name for alias in found.names)
        elif isinstance(found, ast.ImportFrom):
            origin = resolve_name("." * found.level + (found.module or ""), package)
            for alias in found.names:
                submodule = f"{origin}.{alias.name}"
                yield submodule if submodule in modules else origin


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_module_imports_itself_by_way_of_others(folder):
    imports = imports_within(folder)
    assert any(imports.values())
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_what_a_node_sees_imports_no_family_of_nodes():
    imports = imports_within("nodes")
    reached = [name for name in imports if name.startswith("stepfold.nodes.sdk.")]
    for name in reached:
        reached += imports[name].difference(reached)
    used = {name.split(".")[2] for name in reached}
    assert used <= {"expressions", "item_parts", "processes", "sandbox", "sdk", "secrets"}
