"""The layers, each of which may import only those below it."""

import ast
from pathlib import Path

import pytest

import stepfold
from stepfold import scheduler

ROOT = Path(__file__).parents[1]

MAY_IMPORT = {
    "engine": set(),
    "store": {"engine"},
    "nodes": {"engine"},
    "runs": {"engine", "store", "nodes"},
    "audit": {"engine", "store", "nodes", "runs"},
    "scheduler": {"engine", "store", "nodes", "runs", "audit"},
    "server": {"engine", "store", "nodes", "runs", "audit", "scheduler"},
    "library": {"engine", "store", "nodes", "runs", "audit", "scheduler"},
    "cli": {"engine", "store", "nodes", "runs", "audit", "scheduler", "server", "library"},
}
ABOVE_THE_DOOR = ["cli", "library", "server"]
BEHIND_THE_DOOR = {"services", "ownership", "writer", "drivers", "watcher", "vault"}
WAYS_TO_WRITE = {"Write", "Append", "Change", "Claim", "Post"}
PURE = {
    "bisect",
    "collections",
    "dataclasses",
    "difflib",
    "hashlib",
    "enum",
    "functools",
    "itertools",
    "msgspec",
    "re",
    "typing",
}


def imports_of(folder):
    """Each import as the file it is in, and the full name of what it imports."""
    for path in (ROOT / folder).rglob("*.py"):
        package = ("stepfold", *path.relative_to(ROOT).parts[:-1])
        for found in ast.walk(ast.parse(path.read_text())):
            if isinstance(found, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in found.names)
            elif isinstance(found, ast.ImportFrom):
                base = package[: len(package) + 1 - found.level] if found.level else ()
                module = found.module.split(".") if found.module else []
                yield from ((path, [*base, *module, alias.name]) for alias in found.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(folder):
    ours = [(path, name[1]) for path, name in imports_of(folder) if name[0] == "stepfold"]
    assert ours
    assert [each for each in ours if each[1] not in {folder, *MAY_IMPORT[folder]}] == []


def test_the_engine_imports_nothing_that_could_reach_outside():
    assert {name[0] for _, name in imports_of("engine")} <= PURE | {"stepfold"}


@pytest.mark.parametrize("folder", sorted(MAY_IMPORT.keys() - {"store"}))
def test_only_the_store_knows_its_kinds(folder):
    kinds = (["stepfold", "store", "sqlite"], ["stepfold", "store", "postgres"])
    assert [path for path, name in imports_of(folder) if name[:3] in kinds] == []


@pytest.mark.parametrize("folder", ABOVE_THE_DOOR)
def test_only_what_the_scheduler_lists_is_imported_from_it(folder):
    listed = [["stepfold", "scheduler", name] for name in scheduler.__all__]
    used = [each for each in imports_of(folder) if each[1][:2] == ["stepfold", "scheduler"]]
    assert used
    assert [each for each in used if each[1] not in listed] == []


@pytest.mark.parametrize("folder", ABOVE_THE_DOOR)
def test_nothing_reaches_past_the_runtime_or_writes_for_itself(folder):
    reaches = [
        f"{path}:{found.lineno}"
        for path in (ROOT / folder).rglob("*.py")
        for found in ast.walk(ast.parse(path.read_text()))
        if isinstance(found, ast.Attribute) and found.attr in BEHIND_THE_DOOR
    ]
    assert reaches == []
    assert [each for each in imports_of(folder) if each[1][-1] in WAYS_TO_WRITE] == []


@pytest.mark.parametrize("package", [stepfold, scheduler])
def test_each_listed_name_can_be_imported(package):
    assert "Runtime" in package.__all__
    for name in package.__all__:
        getattr(package, name)
