"""n8n and stepfold behind one interface: how to give each a workflow, and how to read its runs."""

import json
import os
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from servers import N8N_AT_ITS_FASTEST, STEPFOLD, Server, free_port, stepfold
from workflows import CREDENTIALS, Json

N8N_PEER = Path(os.environ.get("N8N_PEER", Path.home() / ".cache" / "n8n-peer"))
"""Where `serve-n8n` finds n8n."""
REGISTER_S = 30


class Engine(ABC):
    list_path: str
    """The API's list of the latest runs. It takes `workflow` and `limit`."""
    list_field: str
    run_path: str
    """One run with its data. It takes `run`."""

    def __init__(self, server: Server, folder: Path) -> None:
        self.server, self.folder = server, folder
        self.headers: dict[str, str] = {}
        """What the API needs to let a request in."""
        self._deployed: set[str] = set()

    def deploy(self, *workflows: Json) -> None:
        for workflow in workflows:
            if workflow["id"] not in self._deployed:
                self._deploy(workflow)
                self._deployed.add(workflow["id"])

    def ask(self, path: str, body: Any = None) -> Any:
        """A POST if it has a body, and otherwise a GET."""
        data = None if body is None else json.dumps(body).encode()
        headers = self.headers | {"Content-Type": "application/json"}
        with urlopen(Request(f"http://127.0.0.1:{self.server.port}{path}", data, headers)) as reply:
            if cookie := reply.headers["Set-Cookie"]:
                self.headers["Cookie"] = cookie.partition(";")[0]
            return json.load(reply)

    @abstractmethod
    def execute(self, workflow: Json) -> Json:
        """Runs a deployed workflow from the command line, and gives the run that is printed."""

    @abstractmethod
    def _deploy(self, workflow: Json) -> None: ...


class N8n(Engine):
    """It is set up as its editor would do it, since each of its commands takes seconds to start."""

    list_path = "/api/v1/executions?workflowId={workflow}&limit={limit}"
    list_field = "data"
    run_path = "/api/v1/executions/{run}?includeData=true"

    def __init__(self, server: Server, folder: Path) -> None:
        super().__init__(server, folder)
        name = {"firstName": "Bench", "lastName": "Mark"}
        self.ask("/rest/owner/setup", name | {"email": "a@example.com", "password": "Benchmark1"})
        key = {"label": "bench", "expiresAt": None, "scopes": ["execution:list", "execution:read"]}
        self.headers["X-N8N-API-KEY"] = self.ask("/rest/api-keys", key)["data"]["rawApiKey"]
        for credential in CREDENTIALS:
            self.ask("/rest/credentials", credential)

    def execute(self, workflow: Json) -> Json:
        variables = N8N_AT_ITS_FASTEST | {
            "PATH": f"{N8N_PEER}/node/bin:{N8N_PEER}/node_modules/.bin:{os.environ['PATH']}",
            "N8N_USER_FOLDER": str(self.folder),
            "N8N_RUNNERS_BROKER_PORT": str(free_port()),
            "N8N_DIAGNOSTICS_ENABLED": "false",
            "N8N_COMMUNITY_PACKAGES_ENABLED": "false",
            "N8N_LICENSE_AUTO_RENEW_ENABLED": "false",
            "NODE_OPTIONS": "",
        }
        # n8n exits without waiting until a pipe has taken all its output.
        with (self.folder / "printed").open("w+") as output:
            words = ["n8n", "execute", "--id", workflow["id"]]
            subprocess.run(words, env=os.environ | variables, stdout=output, check=True)
            output.seek(0)
            printed = output.read()
        return json.JSONDecoder().raw_decode(printed, printed.index("{\n"))[0]

    def _deploy(self, workflow: Json) -> None:
        version = self.ask("/rest/workflows", workflow)["data"]["versionId"]
        trigger = workflow["nodes"][0]
        if not trigger["type"].endswith(".manualTrigger"):
            self.ask(f"/rest/workflows/{workflow['id']}/activate", {"versionId": version})
        if path := trigger["parameters"].get("path"):
            self._wait_for_webhook(path)

    def _wait_for_webhook(self, path: str) -> None:
        """n8n registers it after it has replied. A GET shows when, without starting a run."""
        deadline = time.monotonic() + REGISTER_S
        while True:
            try:
                self.ask(f"/webhook/{path}")
            except HTTPError as error:
                if b"Did you mean to make a POST" in error.read():
                    return
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.05)


class Stepfold(Engine):
    list_path = "/api/v1/runs?workflow={workflow}&limit={limit}"
    list_field = "runs"
    run_path = "/api/v1/runs/{run}"

    def __init__(self, server: Server, folder: Path) -> None:
        super().__init__(server, folder)
        self.headers["Authorization"] = f"Bearer {self._printed('token').strip()}"
        import_credentials(folder)

    def execute(self, workflow: Json) -> Json:
        (self.folder / "workflow.json").write_text(json.dumps(workflow))
        return json.loads(self._printed("run", "workflow.json", "--json"))

    def _deploy(self, workflow: Json) -> None:
        self.ask("/api/v1/workflows", {"workflows": [workflow]})

    def _printed(self, *words: str) -> str:
        command = [STEPFOLD, *words]
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=True
        ).stdout


def import_credentials(folder: Path) -> None:
    known = [each | {"id": each["name"]} for each in CREDENTIALS]
    (folder / "credentials.json").write_text(json.dumps(known))
    stepfold(folder, "credentials", "import", "credentials.json")
