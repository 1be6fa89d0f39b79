"""A refresh token that is good for one use is never lost once its successor has arrived."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from stepfold.scheduler.runtime import Runtime
from stepfold.scheduler.settings import Settings
from stepfold.scheduler.vault.credentials import Label
from stepfold.store import open_store
from stepfold.store.interface import StoreError
from support import apps, chain, complete, plan_of, run, running, wait_until
from support.hosted import database_with
from support.http import Answer, Server, request_node

pytestmark = pytest.mark.usefixtures("installed")

RENEWAL = "/login/oauth/access_token"
HOSTED, NATIVE = KINDS = "githubOAuth2Api", "oAuth2Api"
SECOND = "second-refresh-token"


def prepared(folder, server, kind):
    """Stores a credential whose token has expired, and gives a workflow that uses it."""
    client = apps.github_oauth(server) | {"accessTokenUrl": f"{server.url}{RENEWAL}"}
    database_with(folder, **{kind: client})
    native = request_node(f"{server.url}/issues", credential=kind)
    return chain(native if kind == NATIVE else apps.new_issue("one", credential=kind))


def renewing_with(act):
    """A service that does that before it gives a new token, or gives what that returns."""
    usual = apps.with_oauth(apps.issues)
    return Server(lambda request: (request.path == RENEWAL and act(request)) or usual(request))


def stored_refresh_token(folder, kind):
    async def read():
        async with running(folder / "stepfold.db") as runtime:
            return runtime.services.vault.fields(Label(kind, "Mine", kind))

    return complete(read())["oauthTokenData"]["refresh_token"]


def credential_record(stepfold):
    with closing(sqlite3.connect(stepfold.db)) as database:
        return database.execute("select * from records where scope = 'credentials'").fetchall()


def host_of(process):
    asked = ["pgrep", "-P", str(process.pid), "-f", "hosted/js/main.js"]
    return int(subprocess.run(asked, capture_output=True, check=True).stdout.split()[0])


def test_the_token_is_on_disk_before_the_host_sees_it_so_a_kill_loses_nothing(stepfold):
    with renewing_with(lambda _: os.kill(host_of(process), signal.SIGSTOP)) as server:
        file = stepfold.file(prepared(stepfold.folder, server, HOSTED))
        before = credential_record(stepfold)
        process = stepfold.start("run", file)
        server.wait_for(2)
        host = host_of(process)
        try:
            wait_until(lambda: credential_record(stepfold) != before)
        finally:
            process.kill()
            os.kill(host, signal.SIGKILL)
        process.wait()
        assert stored_refresh_token(stepfold.folder, HOSTED) == SECOND
        assert stepfold.json("resume", "last")["status"] == "success"
    assert [each.path for each in server.requests].count(RENEWAL) == 1
    assert all(
        SECOND.encode() not in each.read_bytes()
        for each in stepfold.folder.glob("*.db*")
        if each.is_file()
    )


def test_a_token_that_arrives_after_the_host_has_died_is_stored(stepfold):
    def kill_host(_):
        os.kill(host := host_of(process), signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{host}"))  # noqa: PTH110

    with renewing_with(kill_host) as server:
        process = stepfold.start("run", stepfold.file(prepared(stepfold.folder, server, HOSTED)))
        assert process.wait(90) == 1
    assert stored_refresh_token(stepfold.folder, HOSTED) == SECOND


def test_a_process_that_is_stopping_waits_for_the_token(tmp_path):
    may_answer = threading.Event()

    async def scenario(document):
        db = str(tmp_path / "stepfold.db")
        # `running` would share its resources with other tests, and never close them.
        async with Runtime(Settings(db), open_store(db, "write")) as runtime:
            await runtime.start(plan_of(document))
            await asyncio.to_thread(server.wait_for, 2)
            close = runtime.services.resources.close

            async def closing_resources():
                asyncio.get_running_loop().call_later(0.05, may_answer.set)
                await close()

            runtime.services.resources.close = closing_resources

    with renewing_with(lambda _: may_answer.wait(90) and None) as server:
        complete(scenario(prepared(tmp_path, server, NATIVE)))
    assert stored_refresh_token(tmp_path, NATIVE) == SECOND


@pytest.mark.parametrize("kind", KINDS)
def test_a_store_that_is_down_when_the_token_arrives_is_waited_for(tmp_path, kind):
    outages = []

    def failing(name, method):
        def call(*given, **options):
            if name in outages and "credential" in repr(given):
                outages.remove(name)
                raise StoreError("the database is down")
            return method(*given, **options)

        return call

    async def scenario(document):
        async with running(tmp_path / "stepfold.db") as runtime:
            for name in ("record", "write"):
                setattr(runtime.store, name, failing(name, getattr(runtime.store, name)))
            await runtime.settled((await runtime.start(plan_of(document)))[0])

    with renewing_with(lambda _: outages.extend(["record", "write", "write"])) as server:
        complete(scenario(prepared(tmp_path, server, kind)))
    assert (outages, stored_refresh_token(tmp_path, kind)) == ([], SECOND)


@pytest.mark.parametrize("kind", KINDS)
def test_a_reply_with_half_a_token_loses_neither_refresh_token(tmp_path, kind):
    as_form = {"Content-Type": "application/x-www-form-urlencoded"}
    replies = {
        "first-refresh-token": Answer(
            f"access_token=&refresh_token={SECOND}".encode(), 200, as_form
        ),
        SECOND: {"access_token": "fresh-access-token", "refresh_token": ""},
    }
    with renewing_with(lambda request: replies.pop(request.form["refresh_token"])) as server:
        document = prepared(tmp_path, server, kind)
        statuses = [run(document, db=tmp_path / "stepfold.db").status for _ in range(2)]
    assert (statuses, stored_refresh_token(tmp_path, kind)) == (["error", "success"], SECOND)


def test_a_spent_token_is_not_sent_again_when_only_the_refresh_token_has_changed(stepfold):
    both_are_refused, spent = threading.Barrier(2, timeout=90), []

    def script(request):
        if request.path == RENEWAL:
            spent.append(request.form["refresh_token"])
            return {"access_token": "stale-access-token", "refresh_token": SECOND}
        if not spent:
            both_are_refused.wait()
        return Answer({"message": "Bad credentials"}, 401)

    with Server(script) as server:
        file = stepfold.file(prepared(stepfold.folder, server, HOSTED))
        assert [each.wait(90) for each in [stepfold.start("run", file) for _ in "AB"]] == [1, 1]
    assert spent == ["first-refresh-token", SECOND]
