"""Which types are hosted, which could be, and what each is allowed."""

from collections.abc import Iterator
from pkgutil import resolve_name

from ...engine.workflow import Node
from ..errors import NotInstalledError, UnsupportedError
from ..node_type import NodeType
from ..permissions import Permission
from .index import (
    CredentialType,
    Description,
    Package,
    credential_type,
    is_community,
    packages,
    read_package,
)
from .installation import BASE, install_command, node_program

_CLASSES = {"action": "action:Action", "poll": "polling:Poll", "webhook": "app_trigger:AppTrigger"}

_NEEDS_N8N = "it is a part of n8n itself"
_STAYS_CONNECTED = "it listens on a connection that stays open"

_UNSUPPORTED = {
    **dict.fromkeys(("dataTable", "messageAnAgent"), _NEEDS_N8N),
    **dict.fromkeys(
        ("evaluation", "evaluationTrigger", "n8nTrigger", "workflowTrigger"), _NEEDS_N8N
    ),
    **dict.fromkeys(("amqpTrigger", "emailReadImap", "kafkaTrigger"), _STAYS_CONNECTED),
    **dict.fromkeys(("localFileTrigger", "mqttTrigger", "postgresTrigger"), _STAYS_CONNECTED),
    **dict.fromkeys(("rabbitmqTrigger", "redisTrigger", "sseTrigger"), _STAYS_CONNECTED),
}

_WITH_DRIVERS = frozenset((
    "amqp", "crateDb", "editImage", "emailSend", "ftp", "git", "kafka", "ldap", "microsoftSql",
    "mongoDb", "mqtt", "mySql", "oracleDatabase", "postgres", "questDb", "rabbitmq", "redis",
    "snowflake", "ssh", "timescaleDb",
))  # fmt: skip

_PERMISSIONS: dict[str, tuple[Permission, ...]] = {
    "editImage": ("commands",),
    "git": ("commands", "files"),
}


def class_for(node: Node) -> type[NodeType]:
    """For a type that is not native. Raises `UnsupportedError`."""
    return resolve_name(f"{__package__}.{_CLASSES[description_of(node).kind]}")


def description_of(node: Node) -> Description:
    package, name = _package_of(node), node.type.rpartition(".")[2]
    if not (versions := package.versions(name)):
        raise UnsupportedError(f"{package.name} {package.version} has no node type {node.type}")
    if (description := versions.get(node.version)) is None:
        raise UnsupportedError(f"version {node.version:g} of {node.type} is not supported")
    if reason := _obstacle(node.type, node.version, description):
        raise UnsupportedError(f"the node type {node.type} is not supported: {reason}")
    return description


def hosted_types() -> Iterator[tuple[str, str, list[float]]]:
    """Each installed type that can run, with its title and versions."""
    for package in packages():
        for name in sorted(package.nodes):
            kind, versions = f"{package.name}.{name}", package.versions(name)
            if usable := sorted(v for v, each in versions.items() if not _obstacle(kind, v, each)):
                yield kind, versions[usable[-1]].title, usable


def _obstacle(kind: str, version: float, description: Description) -> str | None:
    if reason := _UNSUPPORTED.get(_base_name(kind)):
        return reason
    if _base_name(kind) == "kafka" and version >= 2:
        return "from version 2 on, its driver needs an install script"
    if description.kind == "connection":
        return _STAYS_CONNECTED
    if description.inputs is None or description.outputs is None:
        return "its inputs and outputs are not a fixed number for items"
    return None


def _package_of(node: Node) -> Package:
    name = node.type.rpartition(".")[0]
    reason = _UNSUPPORTED.get(_base_name(node.type))
    if reason or not (name == BASE or is_community(name)):
        because = f": {reason}" if reason else ""
        raise UnsupportedError(f"the node type {node.type} is not supported{because}")
    if (package := read_package(name)) is None or node_program() is None:
        raise NotInstalledError(
            f"the node type {node.type}",
            install_command(name),
        )
    return package


def described_credential(kind: str) -> CredentialType:
    if node_program() is None or read_package(BASE) is None:
        raise NotInstalledError(
            f"the credential type {kind}",
            install_command(BASE),
        )
    if (described := credential_type(kind)) is None:
        raise UnsupportedError(f"the credential type {kind} is not supported")
    return described


def require_signer(kind: str) -> None:
    if not described_credential(kind).signs:
        raise UnsupportedError(f"the credential type {kind} works only in its own nodes")


def has_own_driver(node: Node) -> bool:
    """Whether it may reach the outside other than through stepfold's HTTP client."""
    package = _package_of(node)
    return (
        _base_name(node.type) in _WITH_DRIVERS if package.name == BASE else package.has_dependencies
    )


def permissions_for(node: Node) -> tuple[Permission, ...]:
    return _PERMISSIONS.get(_base_name(node.type), ())


def _base_name(kind: str) -> str:
    package, _, name = kind.rpartition(".")
    return name if package == BASE else ""
