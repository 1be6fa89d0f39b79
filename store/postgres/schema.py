"""Sets up the schema `stepfold`, and knows it again."""

from pathlib import Path

from ...engine.errors import Refusal
from .connections import Connection, script

FORMAT_VERSION = 1
OLDEST_SERVER = 13

_SETUP_LOCK = 0x53544644  # "STFD"
_TABLES = "select relname::text from pg_class where relnamespace = to_regnamespace('stepfold')"


def is_set_up(connection: Connection, name: str) -> bool:
    """A schema that is not ours, or of a newer format, is refused untouched."""
    (tables,) = script(connection, _TABLES)
    if not tables:
        return False
    if ("format",) not in tables:
        raise Refusal(f"{name} has a schema named stepfold that stepfold did not make")
    (((version,),),) = script(connection, "select version from format")
    if version > FORMAT_VERSION:
        raise Refusal(
            f"{name} has format {version}, which is newer than this stepfold's "
            f"(format {FORMAT_VERSION}). Upgrade stepfold to open it"
        )
    return True


def set_up(connection: Connection, name: str) -> None:
    from procrastinate.schema import SchemaManager

    if connection.info.server_version < OLDEST_SERVER * 10_000:
        raise Refusal(f"{name} is too old: stepfold needs PostgreSQL {OLDEST_SERVER} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Refusal(f"{name} has the encoding {encoding}, and stepfold needs UTF8")

    # Only a transaction that begins once the lock is ours is sure to see another's schema.
    script(connection, f"select pg_advisory_lock({_SETUP_LOCK})")
    if not is_set_up(connection, name):
        (((schema,),),) = script(connection, "select to_regnamespace('stepfold')")
        statements = (
            "" if schema else "create schema stepfold",
            SchemaManager.get_schema(),
            Path(__file__).with_name("schema.sql").read_text(),
            f"insert into format values ({FORMAT_VERSION})",
        )
        script(connection, ";\n".join(statements))  # one message is one transaction
    script(connection, f"select pg_advisory_unlock({_SETUP_LOCK})")
