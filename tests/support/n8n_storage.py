"""A small database in the form in which n8n keeps its own."""

import json
import os
import sqlite3
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import md5

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

KEY = "the key of n8n"
BEGAN = 1_700_000_000_000
FOREVER = 32_503_680_000_000

TABLES = {
    "workflow_entity": "id text, name text, active boolean, nodes json, connections json, "
    """settings json, "staticData" json, "versionId" text, "activeVersionId" text""",
    "workflow_history": '"versionId" text, nodes json, connections json',
    "workflow_publish_history": 'id integer, "workflowId" text, "versionId" text, event text, '
    '"createdAt" timestamptz',
    "execution_entity": 'id integer, "workflowId" text, mode text, status text, '
    """"startedAt" timestamptz, "stoppedAt" timestamptz, "waitTill" timestamptz, """
    """"deletedAt" timestamptz, "storedAt" text, "createdAt" timestamptz""",
    "execution_data": '"executionId" integer, "workflowData" json, data text',
    "credentials_entity": "id text, name text, type text, data text",
    "deployment_key": "id text, type text, value text, algorithm text, status text",
    "variables": "id text, key text, value text",
    "processed_data": '"workflowId" text, context text, value json',
    "data_table": 'id text, name text, "createdAt" timestamptz',
    "data_table_column": '"dataTableId" text, name text, type text, "index" integer',
    "data_table_user_T1": 'id integer, "createdAt" timestamptz, "updatedAt" timestamptz, '
    "due timestamptz, paid boolean, total float",
}


def flatten(value):
    table = []

    def place(each):
        if not isinstance(each, str | list | dict):
            return each
        table.append(each)
        position = len(table) - 1
        if isinstance(each, list):
            table[position] = [*map(place, each)]
        elif isinstance(each, dict):
            table[position] = {name: place(member) for name, member in each.items()}
        return str(position)

    place(value)
    return json.dumps(table)


def encrypted(fields):
    salt, data, derived = os.urandom(8), json.dumps(fields).encode(), b""
    for _ in range(3):
        derived += md5(derived[-16:] + KEY.encode() + salt).digest()
    cipher = Cipher(algorithms.AES(derived[:32]), modes.CBC(derived[32:])).encryptor()
    padding = 16 - len(data) % 16
    return b64encode(b"Salted__" + salt + cipher.update(data + bytes([padding] * padding))).decode()


def moment(millis):
    return datetime.fromtimestamp(millis / 1000, UTC).isoformat(" ")


def task(source, *items, **more):
    """`source` is the node whose first run fed it. An item is its `json`, unless it has one."""
    items = [each if "json" in each else {"json": each, "pairedItem": 0} for each in items]
    sources = [{"previousNode": source}] if source else []
    return {"startTime": BEGAN, "source": sources, "data": {"main": [items]}} | more


class N8nStorage:
    """In the folder, or else with its tables in that PostgreSQL database."""

    def __init__(self, folder, url=None, prefix=""):
        self.folder, self._prefix = folder, prefix
        folder.mkdir()
        (folder / "config").write_text(json.dumps({"encryptionKey": KEY}))
        self.source = url or str(folder)
        self._is_sqlite = url is None
        with self.connect() as connection:
            for name, columns in TABLES.items():
                connection.execute(f'CREATE TABLE "{prefix}{name}" ({columns})')
        connection.close()

    def connect(self):
        if not self._is_sqlite:
            import psycopg

            return psycopg.connect(self.source, autocommit=True)
        connection = sqlite3.connect(self.folder / "database.sqlite", isolation_level=None)
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
        return connection

    def execute(self, statement, *values):
        connection = self.connect()
        connection.execute(statement if self._is_sqlite else statement.replace("?", "%s"), values)
        connection.close()

    def add(self, table, **cells):
        values = (json.dumps(v) if isinstance(v, list | dict) else v for v in cells.values())
        names, marks = ", ".join(f'"{name}"' for name in cells), ", ".join("?" * len(cells))
        self.execute(f'INSERT INTO "{self._prefix}{table}" ({names}) VALUES ({marks})', *values)

    def workflow(self, document, is_published=True, static_data=None):
        """Its draft is empty, so that only the published version can work."""
        name, version = document["name"], f"{document['name']}-1"
        graph = {key: document[key] for key in ("nodes", "connections")}
        self.add("workflow_history", versionId=version, **graph)
        self.add(
            "workflow_entity",
            id=name,
            name=name,
            nodes=[],
            connections={},
            versionId="draft",
            settings=document["settings"],
            staticData=static_data,
            activeVersionId=version if is_published else None,
        )

    def waiting(self, number, document, tasks, until=FOREVER, mode="webhook", **data):
        """The last of the tasks, which are by node, is the one that waits."""
        *_, (node, last) = tasks.items()
        job = {"node": {"name": node}, "data": last["data"], "source": {"main": last["source"]}}
        saved = {
            "resultData": {"runData": {name: [each] for name, each in tasks.items()}},
            "executionData": {"nodeExecutionStack": [job]},
            "resumeToken": f"token-{number}",
        }
        self.add(
            "execution_entity",
            id=number,
            workflowId=document["name"],
            mode=mode,
            status="waiting",
            createdAt=moment(BEGAN),
            startedAt=moment(BEGAN),
            stoppedAt=moment(BEGAN),
            waitTill=moment(until),
        )
        flat = flatten(saved | data)
        self.add("execution_data", executionId=number, workflowData=document, data=flat)

    def finished(self, number, document, *tasks, status="success", began=BEGAN, pins=None, **data):
        """The tasks are pairs of a node and one of its runs, in the order in which they ran."""
        by_node = {}
        for index, (node, each) in enumerate(tasks):
            by_node.setdefault(node, []).append(each | {"executionIndex": index})
        self.add(
            "execution_entity",
            id=number,
            workflowId=document["name"],
            mode="manual" if pins else "webhook",
            status=status,
            startedAt=moment(began),
            stoppedAt=moment(began),
        )
        flat = flatten({"resultData": {"runData": by_node, "pinData": pins}} | data)
        self.add("execution_data", executionId=number, workflowData=document, data=flat)
