"""A real n8n on loopback, set up through the API that its editor uses."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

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


class RealN8n:
    def __init__(self, folder, **env):
        self.folder = Path(folder)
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
            **inherited | QUIET | env,
        }
        self._cookie = ""

    def __enter__(self):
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
            reply = send("POST", f"{self.url}/rest/owner/setup", json=OWNER)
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
