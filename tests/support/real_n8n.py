"""A real n8n on loopback, set up through the API that its editor uses."""

import json as jsonlib
import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from .command import PATIENCE_S, wait_until
from .postgres import free_port
from .server import send

OWNER = {"email": "ada@example.com", "firstName": "A", "lastName": "L", "password": "Engine-1843"}
QUIET = {
    "N8N_DIAGNOSTICS_ENABLED": "false",
    "N8N_VERSION_NOTIFICATIONS_ENABLED": "false",
    "N8N_TEMPLATES_ENABLED": "false",
    "N8N_COMMUNITY_PACKAGES_ENABLED": "false",
    "N8N_LICENSE_AUTO_RENEW_ENABLED": "false",
    "N8N_DISABLED_MODULES": "mcp-registry",
}
"""So that it asks nothing of n8n's own servers."""


def require_n8n():
    if not os.environ.get("N8N_BIN"):
        pytest.skip("needs N8N_BIN, the path of the n8n command", allow_module_level=True)


def _settings_for(database):
    at = urlsplit(database)
    parts = {"HOST": at.hostname, "PORT": str(at.port), "DATABASE": at.path[1:]}
    parts |= {"USER": at.username, "PASSWORD": at.password}
    return {"DB_TYPE": "postgresdb"} | {f"DB_POSTGRESDB_{k}": v for k, v in parts.items()}


class RealN8n:
    def __init__(self, folder, database=None, **env):
        """`database` is the URL of a PostgreSQL database, in place of SQLite."""
        self.folder, self.database, self.settings = Path(folder), database, env
        self.source = database or str(folder)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {k: v for k, v in os.environ.items() if k in ("PATH", "HOME")}
        self._env = {
            "N8N_USER_FOLDER": str(folder),
            "N8N_LISTEN_ADDRESS": "127.0.0.1",
            "N8N_PORT": str(self.port),
            "N8N_RUNNERS_BROKER_PORT": str(free_port()),
            "N8N_WEBHOOK_URL": f"{self.url}/",
            "N8N_EXPRESSION_ENGINE": "legacy",  # which starts sooner
            "GENERIC_TIMEZONE": "UTC",
            **inherited | QUIET | (_settings_for(database) if database else {}) | env,
        }
        self._cookie = ""

    def __enter__(self):
        is_new = not (self.folder / ".n8n").exists()
        self.folder.mkdir(exist_ok=True)
        log = self.folder / "n8n.log"
        with log.open("w") as file:
            command = [os.environ["N8N_BIN"], "start"]
            self._process = subprocess.Popen(command, env=self._env, stdout=file, stderr=file)

        def is_ready():
            assert self._process.poll() is None, log.read_text()
            return "Editor is now accessible" in log.read_text()

        try:
            wait_until(is_ready)
            login = {"emailOrLdapLoginId": OWNER["email"], "password": OWNER["password"]}
            path, body = ("owner/setup", OWNER) if is_new else ("login", login)
            reply = send("POST", f"{self.url}/rest/{path}", json=body)
            self._cookie = reply.headers["set-cookie"].partition(";")[0]
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(PATIENCE_S)
        self._process.kill()

    def command(self, *words):
        done = subprocess.run(
            [os.environ["N8N_BIN"], *words], env=self._env, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def execute(self, statement):
        if self.database:
            import psycopg

            connection = psycopg.connect(self.database)
        else:
            connection = sqlite3.connect(self.folder / ".n8n/database.sqlite")
        with closing(connection):
            connection.execute(statement)
            connection.commit()

    def api_key(self):
        scopes = self.rest("GET", "api-keys/scopes")
        wanted = {"label": "Scripts", "expiresAt": None, "scopes": scopes}
        return self.rest("POST", "api-keys", wanted)["rawApiKey"]

    def edit(self, workflow_id, old, new):
        """Saves a draft with that word replaced in its nodes, and gives the draft's id."""
        saved = self.rest("GET", f"workflows/{workflow_id}")
        nodes = jsonlib.loads(jsonlib.dumps(saved["nodes"]).replace(old, new))
        draft = {"nodes": nodes} | {part: saved[part] for part in ("connections", "versionId")}
        return self.rest("PATCH", f"workflows/{workflow_id}", draft)["versionId"]

    def rest(self, method, path, json=None):
        reply = send(method, f"{self.url}/rest/{path}", None, {"Cookie": self._cookie}, json=json)
        assert reply.status == 200, reply.text
        return reply.json["data"]

    def publish(self, document):
        """Gives its id."""
        nodes = [
            {"id": each["name"].lower(), "position": [0, 100 * place]} | each
            for place, each in enumerate(document["nodes"])
        ]
        saved = self.rest("POST", "workflows", document | {"nodes": nodes})
        self.rest("POST", f"workflows/{saved['id']}/activate", {"versionId": saved["versionId"]})
        return saved["id"]
