"""A real PostgreSQL of the tests' own, on a free loopback port.

`new_database()` gives the URL of an empty database, and skips the test where there is no server
to start. `Postgres()` is a server that a test may stop and start.
"""

import atexit
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

USER = "stepfold"
PASSWORD = "hush-hush-4711"
UNPRIVILEGED = "nobody"
"""PostgreSQL refuses to run as root."""


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH, or POSTGRES_BIN."""
    if chosen := os.environ.get("POSTGRES_BIN"):
        return Path(chosen)
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(each).resolve().parent for each in reversed(found) if each), None)


def has_extra():
    return find_spec("psycopg") and find_spec("procrastinate")


def require():
    """Skips the test, unless REQUIRE_POSTGRES is set: then it fails."""
    import pytest  # the benchmarks start a server too, without it

    give_up = pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip
    if not has_extra():
        give_up("the PostgreSQL tests need the extra `postgres`")
    if programs() is None:
        give_up("the PostgreSQL tests need the server's programs (initdb and pg_ctl)")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """Commits outlive a crash of the server with or without `fsync`, which is slow."""

    def __init__(self, fsync=False, standby_of=None, **settings):
        if not (programs() and has_extra()):
            require()
        self.folder = Path(tempfile.mkdtemp(prefix="stepfold-postgres-"))
        self.data = self.folder / "data"
        self._names = count()
        self._user, self._wrapper = {}, []
        if os.geteuid() == 0:
            user = pwd.getpwnam(UNPRIVILEGED)
            try:
                os.chown(self.folder, user.pw_uid, user.pw_gid)
                self._user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            except OSError:  # `make bench` is root in a namespace that has no other user
                self._wrapper = ["unshare", f"--map-user={user.pw_uid}"]
        (self.folder / "password").write_text(PASSWORD)
        if standby_of:
            self._run(
                *("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf"),
                f"--dbname={standby_of.url()}",
            )
        else:
            self._run(
                *("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=md5"),
                *(f"--username={USER}", "--pwfile=password"),
            )
        self.port = free_port()
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
            file.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\n"
                f"unix_socket_directories = ''\nfsync = {fsync}\n"
            )
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self):
        """As in a crash: without a checkpoint, or a word to any client."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def set_read_only(self, is_read_only):
        """As a managed service fences a primary: its connections stay open."""
        value = "on" if is_read_only else "off"
        query(self.url(), f"alter system set default_transaction_read_only = {value}")
        query(self.url(), "select pg_reload_conf()")
        while query(self.url(), "show default_transaction_read_only") != [(value,)]:
            time.sleep(0.01)

    def close(self):
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(self._names)}"
        query(self.url(), f"create database {name}")
        return self.url(name)

    def _run(self, *words):
        done = subprocess.run(
            [*self._wrapper, programs() / words[0], *words[1:], f"--pgdata={self.data}"],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
            **self._user,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def shared_server():
    """Started on first use, for all of a process's tests. None may stop it."""
    server = Postgres()
    atexit.register(server.close)
    return server


def new_database():
    return shared_server().new_database()


def query(url, statement, *values):
    """The rows of one statement. It sees the store's tables without their schema's name."""
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=stepfold") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


def drop_connections(url):
    """Ends every other connection to that database."""
    query(
        url,
        """select pg_terminate_backend(pid, 60000) from pg_stat_activity
        where datname = current_database() and pid != pg_backend_pid()""",
    )
