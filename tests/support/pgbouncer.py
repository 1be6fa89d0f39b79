"""A real PgBouncer on a free loopback port, in front of one of the tests' databases."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from .command import wait_until
from .postgres import PASSWORD, UNPRIVILEGED, USER, free_port

LEFT_IN_SESSION = """select
    array(select name from pg_settings where source = 'session' and name != 'application_name'),
    array(select name from pg_prepared_statements),
    array(select pg_listening_channels()),
    array(select objid from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())"""


@contextmanager
def pooled(url, mode, size):
    """The URL of the same database, through a pool of so many connections."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        give_up = pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip
        give_up("this test needs pgbouncer")
    port, server_port = free_port(), urlsplit(url).port
    with tempfile.TemporaryDirectory(prefix="stepfold-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = {mode}\ndefault_pool_size = {size}\n"
        )
        user = [f"--user={UNPRIVILEGED}"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "--quiet", *user, "settings"], cwd=folder) as process:
            try:
                wait_until(lambda: _is_listening(port))
                yield url.replace(f":{server_port}/", f":{port}/")
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
