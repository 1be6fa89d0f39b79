"""Nodes with their own driver, where they need more of the host than a socket."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from stepfold.nodes.hosted.installation import home
from stepfold.nodes.processes.nodejs import node_program
from support import run_node
from support.hosted import free_port, hosted, run_hosted
from support.hosted_cases import postgres_login, sql

pytestmark = pytest.mark.usefixtures("installed")


def test_git_clones_only_from_and_into_allowed_folders(tmp_path):
    def clone(source, target):
        paths = {"sourceRepository": str(source), "repositoryPath": str(target)}
        git = hosted("git", 1.1, {"operation": "clone", **paths})
        return run_node(git, allow={"commands": True, "files": (allowed,)})

    allowed = tmp_path / "allowed"
    for source in (allowed / "source", tmp_path / "closed"):
        subprocess.run(["git", "init", "--quiet", source], check=True)
    assert clone(allowed / "source", allowed / "new" / "copy").json() == [{"success": True}]
    assert (allowed / "new" / "copy" / ".git").is_dir()
    assert "outside the folders" in clone(allowed / "source", tmp_path / "copy").error
    assert "outside the folders" in clone(tmp_path / "closed", allowed / "copy").error
    assert sorted(each.name for each in allowed.iterdir()) == ["new", "source"]


@contextmanager
def tunnel(port):
    """Gives the fields of a credential that uses it."""
    words = [node_program(), Path(__file__).with_name("tunnel_server.js"), home(), str(port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            login = {"sshUser": "ada", "sshPassword": "any"}
            yield {"sshTunnel": True, "sshHost": "127.0.0.1", "sshPort": port, **login}
        finally:
            server.kill()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("STEPFOLD_NODE_TIMEOUT", "30")


@pytest.mark.usefixtures("impatient")
def test_postgres_fails_at_once_if_its_tunnel_leads_nowhere(tmp_path):
    with tunnel(free_port()) as through:
        login = through | {"host": "127.0.0.1", "port": free_port()}
        done = run_hosted(tmp_path, sql("Ask", "select 1"), postgres=login)
    assert "Connection" in done.error


@pytest.mark.usefixtures("impatient")
def test_each_pool_that_shares_a_tunnel_outlives_its_restart(tmp_path):
    login, port = postgres_login(), free_port()
    pools = [sql(kind, "select 1 as n", largeNumbersOutput=kind) for kind in ("text", "numbers")]
    for _ in range(2):
        with tunnel(port) as through:
            assert run_hosted(tmp_path, pools, postgres=login | through).json() == [{"n": 1}]
