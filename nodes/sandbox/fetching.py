"""Fetches a package from npm and bundles it for the sandbox. None of its code runs meanwhile."""

import hashlib
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct

from ...engine.errors import Refusal
from ..processes.nodejs import run_npm, run_script
from .packages import LIBRARIES, Package, offered

ESBUILD = "esbuild@0.28.2"
PACK = Path(__file__).with_name("pack.mjs")
MAX_SCRIPT_MB = 32

_NPM_OPTIONS = ("--allow-git=none", "--install-links")
"""npm builds a package that comes from Git by running its scripts, whatever it is told."""


class _Packed(Package):
    source: str = ""


class _Outcome(Struct):
    packed: _Packed | None = None
    refusal: str = ""


def fetch(wanted: str) -> tuple[Package, str]:
    """The package and its script. `wanted` is a name, perhaps with `@VERSION`, or a path."""
    # A bare name means npm's package, even if a folder here has that name too.
    is_path = wanted.startswith((".", "/")) or wanted.endswith((".tgz", ".tar.gz"))
    if is_path and not Path(wanted).exists():
        raise Refusal("there is no such file or folder")
    with tempfile.TemporaryDirectory(prefix="stepfold-") as staged:
        folder, tools = Path(staged, "package").resolve(), Path(staged, "tools").resolve()
        name = _install(
            folder, str(Path(wanted).resolve()) if is_path else wanted, "--omit=optional"
        )
        if name in offered().modules:
            raise Refusal(f"{name} is built in, and cannot be replaced")
        _install(tools, ESBUILD, "--include=optional", "--prefer-offline")
        own = [module for module in offered().modules if module not in LIBRARIES]
        printed = run_script(PACK, tools, folder, name, *own, failure="it could not be bundled")
    outcome = msgspec.json.decode(printed, type=_Outcome)
    if (packed := outcome.packed) is None:
        raise Refusal(f"it cannot run in the sandbox: {outcome.refusal}")
    script = packed.source.encode()
    if len(script) > MAX_SCRIPT_MB * 2**20:
        raise Refusal(f"with its dependencies it is larger than {MAX_SCRIPT_MB} MB")
    digest = hashlib.sha256(script).hexdigest()
    return Package(packed.name, packed.version, packed.names, digest), packed.source


def _install(folder: Path, wanted: str, *options: str) -> str:
    """The name under which it was installed."""
    folder.mkdir()
    manifest = folder / "package.json"
    manifest.write_text("{}")
    run_npm("install", folder, *_NPM_OPTIONS, *options, "--", wanted)
    names = list(msgspec.json.decode(manifest.read_bytes()).get("dependencies", ()))
    if len(names) != 1:
        raise Refusal("npm could not install it: it names no package")
    return names[0]
