"""What the installed packages offer, as js/describe.js wrote it down. Reading it needs no Node."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ..sdk.values import JsonObject, Value
from .installation import BASE, folder_of, home
from .vendor_package import VENDORS

INDEX = "index.json"

_COMMUNITY = re.compile(
    r"(?=.{,214}$)(?!.*\.(?i:tgz|tar|tar.gz)$)(@\w[\w.-]*/)?n8n-nodes-[\w.-]+", re.ASCII
)
"""A name in npm's registry, of at most 214 characters, that npm cannot take for an archive's."""


class Conditional(Struct, frozen=True, kw_only=True):
    """Something that counts only while other parameters have certain values."""

    name: str
    show: dict[str, list[Value]] = {}
    hide: dict[str, list[Value]] = {}

    def applies(self, values: JsonObject) -> bool:
        shown = all(values.get(name) in listed for name, listed in self.show.items())
        return shown and not any(values.get(name) in listed for name, listed in self.hide.items())


class Choice(Conditional, frozen=True):
    """A parameter that decides the operation or the credential."""

    default: Value = None
    options: list[Value] | None = None


class CredentialUse(Conditional, frozen=True):
    required: bool = False


class Webhook(Struct, frozen=True):
    name: str
    method: str
    path: str
    resumes: bool = False
    """It ends a wait, and starts no run."""


class Description(Struct, frozen=True):
    """One version of a node type."""

    title: str
    kind: Literal["action", "poll", "webhook", "connection", "supplier"]
    inputs: int | None
    """Those for items. None if their number depends on the parameters. So for outputs."""
    outputs: int | None
    choices: list[Choice]
    credentials: list[CredentialUse]
    webhooks: list[Webhook]
    required: list[Conditional] = []
    """The parameters that must be filled in, since their defaults are empty."""
    supplies: list[str] = []
    """The kinds of connection, such as `ai_tool`, by which it can be attached to another node."""

    def chosen(self, parameters: JsonObject) -> JsonObject:
        """The parameters, with the defaults of the choices, which may depend on one another."""
        values = parameters
        for _ in range(3):
            defaults = {each.name: each.default for each in self.choices if each.applies(values)}
            values = defaults | parameters
        return values


class CredentialType(Struct, frozen=True):
    parents: list[str]
    signs: bool
    """It says how to sign any request, and is not merely read by a node."""
    options: list[str]
    """What its lists offer, which is no secret."""


class Package(Struct, frozen=True, dict=True):
    name: str
    version: str
    has_dependencies: bool
    nodes: dict[str, msgspec.Raw]
    credentials: dict[str, CredentialType]
    described_by: str = ""
    """The hash of the script that wrote it. That of another stepfold may have left things out."""

    @property
    def is_partial(self) -> bool:
        """An earlier stepfold installed only the vendors' own nodes of it, without LangChain."""
        return self.name == VENDORS and "agent" not in self.nodes

    def versions(self, name: str) -> dict[float, Description]:
        if name not in self._decoded and name in self.nodes:
            self._decoded[name] = msgspec.json.decode(
                self.nodes[name], type=dict[float, Description]
            )
        return self._decoded.get(name, {})

    @cached_property
    def _decoded(self) -> dict[str, dict[float, Description]]:
        return {}


def is_community(package: str) -> bool:
    return package not in (BASE, VENDORS) and _COMMUNITY.fullmatch(package) is not None


def read_package(name: str) -> Package | None:
    """A running server finds a package as soon as it is installed."""
    return _read(folder_of(name) / INDEX)


def packages() -> Iterator[Package]:
    for path in [home() / INDEX, *sorted(home().glob(f"community/[!.]*/{INDEX}"))]:
        if package := _read(path):
            yield package


def credential_type(name: str) -> CredentialType | None:
    return next((each.credentials[name] for each in packages() if name in each.credentials), None)


def _read(path: Path) -> Package | None:
    try:
        return _decode(path, path.stat().st_mtime_ns)
    except (FileNotFoundError, NotADirectoryError):
        return None


@lru_cache
def _decode(path: Path, _changed_at: int) -> Package:
    return msgspec.json.decode(path.read_bytes(), type=Package)


def options_of(kind: str) -> Sequence[str]:
    """The choices that a credential type offers, such as `production`. They are no secrets."""
    described = credential_type(kind)
    return described.options if described else ()
