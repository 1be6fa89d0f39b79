"""One n8n's storage: its database, the files beside it, and its key."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from ....engine.errors import Refusal
from ....nodes.sdk.json_input import parse_json
from ....store.location import is_url
from .database import Database
from .executions import Execution, find_executions
from .files import Files
from .keys import Keys
from .shared import (
    SavedCredential,
    SavedTable,
    SeenKeys,
    read_credentials,
    read_seen_keys,
    read_tables,
)
from .sqlite import open_sqlite
from .workflows import SavedWorkflow, read_workflows

DATABASE_FILE = "database.sqlite"


class N8nSource:
    def __init__(self, database: Database, folder: Path | None, key: str | None) -> None:
        self.database = database
        self.keys = Keys(database, key or _key_in(folder))
        self._files = Files(database, folder)

    def workflows(self) -> list[SavedWorkflow]:
        return read_workflows(self.database)

    def executions(
        self, statuses: Sequence[str], workflow_id: str | None = None, limit: int | None = None
    ) -> Iterator[Execution]:
        """The newest come first. The statuses are n8n's, such as `success` and `waiting`."""
        return find_executions(self.database, self._files, statuses, workflow_id, limit)

    def execution(self, execution_id: str) -> Execution | None:
        row = self.database.row("execution_entity", "id", int(execution_id))
        return Execution(row, self.database, self._files) if row else None

    def credentials(self) -> list[SavedCredential]:
        return read_credentials(self.database, self.keys)

    def seen_keys(self) -> list[SeenKeys]:
        return read_seen_keys(self.database)

    def tables(self) -> list[SavedTable]:
        return read_tables(self.database)

    def variables(self) -> list[tuple[str, str]]:
        """Each of n8n's projects may have its own variable of one name."""
        rows = self.database.rows("variables", "ORDER BY id")
        return [(row["key"], row["value"] or "") for row in rows]


@contextmanager
def open_source(
    source: str, key: str | None = None, folder: Path | None = None
) -> Generator[N8nSource]:
    """The source is n8n's data folder, its SQLite file, or the URL of its PostgreSQL database.

    The data folder has the key and the files, so `folder` names it if the source does not. n8n may
    be running: all that is read is as it was when the block began.
    """
    if is_url(source):
        opening = _open_postgres(source)
    else:
        path = Path(source)
        path = _data_folder(path) / DATABASE_FILE if path.is_dir() else path
        opening, folder = open_sqlite(path), folder or path.parent
    with opening as database:
        yield N8nSource(database, folder and _data_folder(folder), key)


def _open_postgres(url: str) -> AbstractContextManager[Database]:
    if find_spec("psycopg") is None:
        raise Refusal("reading PostgreSQL needs an extra: pip install 'stepfold[postgres]'")
    from .postgres import open_postgres

    return open_postgres(url)


def _data_folder(folder: Path) -> Path:
    """What n8n calls its user folder holds the data folder."""
    return folder / ".n8n" if (folder / ".n8n").is_dir() else folder


def _key_in(folder: Path | None) -> str | None:
    with suppress(OSError, Refusal):  # whatever needs the key says so
        match folder and parse_json((folder / "config").read_bytes()):
            case {"encryptionKey": str(key)}:
                return key
            case _:
                pass
    return None
