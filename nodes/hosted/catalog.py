"""Which types are hosted, which could be, and what each is allowed."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Literal

from ...engine.workflow import Node
from ..processes.nodejs import node_program
from ..sdk.errors import NotInstalledError, UnsupportedError
from ..sdk.node_type import NodeType
from ..sdk.permissions import Permission
from .ai import stores
from .index import (
    CredentialType,
    Description,
    Package,
    credential_type,
    is_community,
    packages,
    read_package,
)
from .installation import BASE, install_command, is_outdated
from .vendor_package import VENDOR_CREDENTIALS, VENDORS, VENDORS_NEVER_RUN

DriverUse = Literal["reads", "commands", "unknown"] | None
"""A driver only reads; each of its commands is recorded; or it is a community package's."""

_CLASSES = {
    "action": "action:Action",
    "connection": "relay:ConnectionTrigger",
    "poll": "polling:Poll",
    "supplier": "ai.supplier:Supplier",
    "webhook": "app_trigger:AppTrigger",
}

_WITH_DRIVERS: dict[str, tuple[str, ...]] = {
    "amqp": (),
    "crateDb": (),
    "emailSend": (),
    "ftp": ("download", "list"),
    "git": ("listConfig", "log", "reflog", "status"),
    "kafka": (),
    "ldap": ("compare", "search"),
    "microsoftSql": (),
    "mongoDb": ("find", "listSearchIndexes"),
    "mqtt": (),
    "mySql": ("select",),
    "oracleDatabase": ("select",),
    "postgres": ("select",),
    "questDb": (),
    "rabbitmq": (),
    "redis": ("get", "info", "keys", "llen"),
    "snowflake": (),
    "ssh": ("download",),
    "timescaleDb": (),
}
"""Each with those of its operations that only read. `js/commands/` knows their drivers."""

_ACTING_BY_GET = frozenset((
    "awsElb", "awsIam", "awsSns", "awsSqs", "beeminder", "humanticAi", "invoiceNinja", "msg91",
    "yourls",
))  # fmt: skip

_PERMISSIONS: dict[str, tuple[Permission, ...]] = {
    "editImage": ("commands",),
    "git": ("commands", "files"),
    "localFileTrigger": ("files",),
}


def class_for(node: Node) -> type[NodeType]:
    """For a type that is not native. Raises `UnsupportedError`."""
    return resolve_name(f"{__package__}.{_CLASSES[description_of(node).kind]}")


def has_type(kind: str) -> bool:
    """Whether an installed package has a type of just that name."""
    name, _, own = kind.rpartition(".")
    package = read_package(name) if name == VENDORS or is_community(name) else None
    return package is not None and own in package.nodes


def description_of(node: Node) -> Description:
    package, name = _package_of(node), node.type.rpartition(".")[2]
    versions = package.versions(name)
    if node.version not in versions and is_outdated() and not is_community(package.name):
        subject = f"a newer {package.name}, which may have version {node.version:g} of {node.type},"
        raise NotInstalledError(subject, install_command(package.name), package.name)
    if package.is_partial and (not versions or node.parameters.get("resource") == "assistant"):
        raise _lacking_langchain(node)
    if not versions:
        raise UnsupportedError(f"{package.name} {package.version} has no node type {node.type}")
    if (description := versions.get(node.version)) is None:
        raise UnsupportedError(f"version {node.version:g} of {node.type} is not supported")
    if reason := _obstacle(node.type, node.version, description):
        raise UnsupportedError(f"the node type {node.type} is not supported: {reason}")
    if description.supplies and ((lender := read_package(VENDORS)) is None or lender.is_partial):
        raise _lacking_langchain(node)
    _check_options(node)
    return description


def _check_options(node: Node) -> None:
    given = node.parameters
    if _is_sql_agent(node) and given.get("dataSource", "sqlite") == "sqlite":
        raise UnsupportedError("the SQL agent's driver for SQLite needs an install script")
    if _vendors_name(node.type) == "mcpClient" and given.get("serverTransport") == "sse":
        raise UnsupportedError("MCP Client supports only the transport HTTP Streamable")


def _lacking_langchain(node: Node) -> NotInstalledError:
    subject = f"LangChain, which {node.type} needs,"
    return NotInstalledError(subject, install_command(VENDORS), VENDORS)


def hosted_types() -> Iterator[tuple[str, str, list[float]]]:
    """Each installed type that can run, with its title and versions."""
    for package in packages():
        for name in sorted(package.nodes):
            kind, versions = f"{package.name}.{name}", package.versions(name)
            if usable := sorted(v for v, each in versions.items() if not _obstacle(kind, v, each)):
                yield kind, versions[usable[-1]].title, usable


def _obstacle(kind: str, version: float, description: Description) -> str | None:
    if _base_name(kind) == "kafkaTrigger" and version >= 2:
        return "from version 2 on, its driver needs an install script"
    if name := _vendors_name(kind):
        return VENDORS_NEVER_RUN.get(name)
    if description.supplies:
        is_parser = description.supplies == ["ai_outputParser"]
        return "an output parser must be native" if is_parser else None
    if description.inputs == description.outputs == 0:
        return "it neither takes nor gives items"
    if None in (description.inputs, description.outputs):
        return "its inputs and outputs are not a fixed number for items"
    return None


def _package_of(node: Node) -> Package:
    name = node.type.rpartition(".")[0]
    if not (name in (BASE, VENDORS) or is_community(name)):
        raise UnsupportedError(f"the node type {node.type} is not supported")
    if reason := VENDORS_NEVER_RUN.get(_vendors_name(node.type)):
        raise UnsupportedError(f"the node type {node.type} is not supported: {reason}")
    return _installed(name, f"the node type {node.type}")


def _installed(name: str, subject: str) -> Package:
    if (package := read_package(name)) is None or node_program() is None:
        raise NotInstalledError(subject, install_command(name), name)
    return package


def described_credential(kind: str) -> CredentialType:
    _installed(VENDORS if kind in VENDOR_CREDENTIALS else BASE, f"the credential type {kind}")
    if (described := credential_type(kind)) is None:
        raise UnsupportedError(
            f"the credential type {kind} is not supported by any installed package of nodes"
        )
    return described


def require_signer(kind: str) -> None:
    if not described_credential(kind).signs:
        raise UnsupportedError(f"the credential type {kind} works only in its own nodes")


def driver_use(node: Node, operation: object) -> DriverUse:
    """What it does other than through stepfold's HTTP client, if it may do anything."""
    package, name = read_package(node.type.rpartition(".")[0]), _base_name(node.type)
    if package and is_community(package.name) and not package.has_dependencies:
        return None
    if stores.has_driver(node):
        return "reads" if stores.only_searches(node) else "unknown"
    if package and is_community(package.name):
        return "unknown"
    if name == "editImage" or operation in _WITH_DRIVERS.get(name, ()):
        return "reads"
    return "commands" if name in _WITH_DRIVERS or _is_sql_agent(node) else None


def gets_only_read(node: Node) -> bool:
    """Some services take a GET for an order, such as to send a message."""
    return _base_name(node.type) not in _ACTING_BY_GET


def permissions_for(node: Node) -> tuple[Permission, ...]:
    return _PERMISSIONS.get(_base_name(node.type), ())


def _is_sql_agent(node: Node) -> bool:
    return _vendors_name(node.type) == "agent" and node.parameters.get("agent") == "sqlAgent"


def _vendors_name(kind: str) -> str:
    package, _, name = kind.rpartition(".")
    return name if package == VENDORS else ""


def _base_name(kind: str) -> str:
    package, _, name = kind.rpartition(".")
    return name if package == BASE else ""
