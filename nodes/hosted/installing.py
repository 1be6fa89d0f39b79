"""Fetches packages from npm, and writes down what node types they have."""

import fcntl
import os
import shutil
import tarfile
from collections.abc import Collection, Generator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import msgspec

from ...engine.errors import Refusal
from ..processes.nodejs import Progress, require_node, run_npm, run_script
from ..sdk.values import JsonObject
from .index import INDEX, Package, is_community, packages, read_package
from .installation import BASE, PINNED, SCRIPTS, folder_of, home, is_outdated, pinned_home
from .vendor_package import VENDORS, VENDORS_NEVER_USE, VENDORS_SHARE, VENDORS_VERSION

BASE_FETCHES = 1470
"""About how many downloads npm reports for n8n's packages."""

_NEVER_USED = (
    # Only by nodes that are native here.
    *("@mozilla/readability", "alasql", "isolated-vm", "jsdom", "pdfjs-dist", "vm2"),
    # Only by n8n's agents, editor, file storage and error reports.
    *("@langchain/core", "@n8n/blob-storage", "@n8n/workflow-sdk"),
    *("@sentry/core", "@sentry/node", "@sentry/node-native", "@sentry/profiling-node"),
    # It works only after its install script has run.
    "@confluentinc/kafka-javascript",
)
"""An empty package stands in for each, which saves a third of the download."""

_EMPTY_PACKAGE = {"version": "0.0.0", "exports": {".": "./index.js", "./*": "./index.js"}}

_FOR_EDITORS = (
    *(".js.map", ".cjs.map", ".mjs.map", ".ts.map"),
    *(".ts", ".cts", ".mts", ".tsbuildinfo"),
)

_DESCRIBE = SCRIPTS / "describe.js"

_NPM_OPTIONS = ("--omit=dev", "--omit=optional", "--legacy-peer-deps", "--prefer-offline")


def up_to_date(name: str) -> Package | None:
    """One of n8n's two packages, if it is installed in the pinned version."""
    package = read_package(name)
    pinned = VENDORS_VERSION if name == VENDORS else PINNED[name]
    return package if package and package.version == pinned and not package.is_partial else None


def install_base(progress: Progress) -> Package:
    """Does nothing if it is there already. An earlier pin's other packages come along."""
    with _staging() as staged:
        if installed := up_to_date(BASE):
            return installed
        _install_pinned(staged, PINNED, _NEVER_USED, progress)
        _drop_what_only_editors_read(staged)
        if is_outdated():
            for each in home().glob("community/[!.]*"):
                shutil.copytree(each, staged / "community" / each.name, symlinks=True)
        return _adopt(staged, staged, BASE)


def install_vendors(progress: Progress) -> Package:
    """Unpacked and not installed, so that it gets no second copy of n8n's first package."""
    with _staging(home() / "community") as staged:
        if installed := up_to_date(VENDORS):
            return installed
        staged.mkdir()
        _npm("pack", staged, progress, f"{VENDORS}@{VENDORS_VERSION}")
        (packed,) = staged.glob("*.tgz")
        with tarfile.open(packed) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from 3.11.4 on
            archive.extractall(staged)
        packed.unlink()
        manifest = msgspec.json.decode((staged / "package" / "package.json").read_bytes())
        left_out = (*VENDORS_SHARE, *VENDORS_NEVER_USE)
        _install_pinned(staged, manifest["dependencies"], left_out, progress)
        for name in VENDORS_SHARE:
            (staged / "node_modules" / name).unlink()
        (staged / "package").rename(staged / "node_modules" / VENDORS)
        _drop_what_only_editors_read(staged)
        return _adopt(staged, home(), VENDORS)


def install_community(wanted: str, progress: Progress) -> Package:
    """`wanted` is a name, perhaps with `@VERSION`, or the path of a packed or unpacked package."""
    if wanted.startswith(f"{VENDORS}@"):
        raise Refusal(f"{VENDORS} is pinned to {VENDORS_VERSION}: name it without a version")
    local = Path(wanted).resolve() if Path(wanted).exists() else None
    if not (local or is_community(wanted[:1] + wanted[1:].partition("@")[0])):
        raise Refusal(f"{wanted!r} is no package of nodes: their names begin with n8n-nodes-")
    return _install_community(str(local or wanted), progress)


def install_from_registry(name: str, progress: Progress) -> Package:
    """For a name out of a workflow file. It is never taken for a path, whatever is on the disk."""
    assert is_community(name)
    return _install_community(f"{name}@latest", progress)


def _install_community(source: str, progress: Progress) -> Package:
    with _staging(home() / "community") as staged:
        _write(staged / "package.json", {})
        _npm("install", staged, progress, "--install-links", "--", source)
        (name,) = msgspec.json.decode((staged / "package.json").read_bytes())["dependencies"]
        if not is_community(name):
            raise Refusal(f"{name!r} is no package of nodes: their names begin with n8n-nodes-")
        return _adopt(staged, home(), name)


def with_old_index() -> list[str]:
    """The packages that another version of stepfold has described."""
    script = sha256(_DESCRIBE.read_bytes()).hexdigest()
    return [each.name for each in packages() if each.described_by != script and not each.is_partial]


def describe_again(name: str) -> None:
    """It fetches nothing, so a community package keeps its version."""
    with _staging() as staged:
        staged.mkdir()
        _describe(name, folder_of(name).resolve(), home(), staged)
        (staged / INDEX).replace(folder_of(name) / INDEX)


@contextmanager
def _staging(parent: Path | None = None) -> Generator[Path]:
    """A package appears whole or not at all, and one install runs at a time."""
    require_node()
    staged = (parent or home().parent) / ".staged"
    try:
        staged.parent.mkdir(parents=True, exist_ok=True)
        with (home().parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(staged, ignore_errors=True)
            try:
                yield staged.resolve()
            finally:
                shutil.rmtree(staged, ignore_errors=True)
    except OSError as error:
        raise Refusal(f"cannot install into {staged.parent}: {error.strerror or error}") from None


def _install_pinned(
    folder: Path, pinned: dict[str, str], never_used: Collection[str], progress: Progress
) -> None:
    _write(folder / "empty" / "package.json", _EMPTY_PACKAGE)
    shutil.copy(SCRIPTS / "empty.js", folder / "empty" / "index.js")
    manifest = {
        "dependencies": pinned | dict.fromkeys(never_used, "file:empty"),
        "overrides": {name: f"${name}" for name in never_used},
    }
    _write(folder / "package.json", manifest)
    _npm("install", folder, progress)


def _npm(command: str, folder: Path, progress: Progress, *arguments: str) -> None:
    run_npm(command, folder, *_NPM_OPTIONS, *arguments, progress=progress)


def _drop_what_only_editors_read(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            if name.endswith(_FOR_EDITORS):
                Path(parent, name).unlink()


def _describe(name: str, folder: Path, base: Path, staged: Path) -> None:
    """Writes the index of the package that is in `folder` into `staged`."""
    arguments = (folder / "node_modules" / name, staged / INDEX)
    env = {"STEPFOLD_PACKAGES": str(base.resolve()), "HOME": str(staged)}
    run_script(_DESCRIBE, *arguments, failure=f"{name} cannot be loaded", env=env)


def _adopt(staged: Path, base: Path, name: str) -> Package:
    _describe(name, staged, base, staged)
    folder = pinned_home() if name == BASE else folder_of(name)
    shutil.rmtree(folder, ignore_errors=True)
    staged.rename(folder)
    package = read_package(name)
    assert package is not None
    return package


def _write(path: Path, manifest: JsonObject) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(manifest))
