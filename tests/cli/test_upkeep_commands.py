"""`prune`, `erase`, `backup` and `token`, also beside a real server."""

import json
import os
import threading
from contextlib import closing

import pytest
from click.testing import CliRunner

from stepfold.cli.main import main
from stepfold.nodes.sdk.json_input import items_from
from stepfold.store import open_store
from stepfold.store.rows import RunFilter, Write
from support import Finished, chain, code, complete, node, plan_of, run, running, wait_until
from support.rows import stored_run
from support.server import Served

SECRET = "Marguerite-Okonkwo"
WAITS = chain(node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"}))


@pytest.fixture
def here(stepfold):
    """Runs a command that drives no run in this process, which is quicker."""

    def call(*words, status=0):
        done = CliRunner().invoke(main, [*map(str, words), "--db", str(stepfold.db)])
        assert done.exit_code == status, (done.output, done.exception)
        return done

    return call


def on_disk(stepfold):
    files = stepfold.folder.glob("stepfold.db*")
    return b"".join(path.read_bytes() for path in files if path.is_file())


def test_prune_needs_a_limit_and_a_dry_run_deletes_nothing(stepfold, here):
    names = [run(chain(node("A")), db=stepfold.db).id for _ in range(3)]
    assert "--older-than" in here("prune", status=2).stderr
    assert "not an age" in here("prune", "--older-than", "soon", status=2).stderr
    assert names[0] in here("prune", "--keep", 2, "--dry-run").stdout
    assert json.loads(here("prune", "--keep", 2, "--json").stdout)["pruned"] == names[:1]
    assert "Pruned 0 runs" in here("prune", "--older-than", "9999d").stderr
    assert len(json.loads(here("runs", "--json").stdout)) == 2


@pytest.mark.parametrize("ending", ["return $input.all()", "throw new Error($json.who)"])
def test_an_erased_run_is_off_the_disk_and_still_reads(stepfold, here, ending):
    source = f"""console.log($json.who); $execution.customData.set("who", $json.who); {ending}"""
    document = chain(code("Code", source, retryOnFail=True, maxTries=2))

    async def go():
        async with running(stepfold.db) as runtime:  # stays open, so that there is a WAL
            items = items_from([{"who": SECRET}, {"who": "else"}])
            name, _ = await runtime.start(plan_of(document), items, key=f"key-{SECRET}")
            await runtime.settled(name)
            salt, trace = runtime.row(name).identity.salt, here("replay", name, "--trace").stdout
            assert SECRET.encode() in on_disk(stepfold)
            erased = here("erase", name)
            assert "is erased" in erased.stdout
            assert "static data" in erased.stderr
            assert SECRET.encode() not in on_disk(stepfold)
            assert salt not in on_disk(stepfold)
            return trace

    trace = complete(go())
    assert here("replay", "last", "--trace").stdout == trace
    for command in (["show"], ["history"], ["replay"], ["replay", "--step", 1]):
        for form in ([], ["--json"]):
            done = here(*command, "last", *form)
            assert "has been erased" in done.stderr
            assert "Start" in done.stdout or "Code" in done.stdout
    shown = json.loads(here("show", "last", "--json").stdout)
    (items,) = shown["data"]["resultData"]["runData"]["Start"][0]["data"]["main"]
    assert (shown["erased"], items) == (True, [{"json": {"erased": True}}] * 2)
    (listed,) = json.loads(here("runs", "--json").stdout)
    assert (listed["erased"], listed["key"]) == (True, None)


def test_a_backup_shows_its_runs_as_held_and_names_the_key(stepfold, here):
    name = run(WAITS, db=stepfold.db).id
    done = here("backup", stepfold.folder / "copy.db")
    assert "1 unfinished run held" in done.stderr
    assert "stepfold.db.key" in done.stderr
    assert "(held)" not in here("runs").stdout
    stepfold.db = stepfold.folder / "copy.db"
    assert "(held)" in here("runs").stdout
    assert f"stepfold release {name}" in here("show", name).stdout


def test_the_token_comes_from_the_key_unless_it_is_set(stepfold, here):
    first = here("token")
    assert "no key file" in first.stderr
    assert (here("token").stdout, here("token").stderr) == (first.stdout, "")
    assert here("token", "--key-file", stepfold.folder / "other").stdout != first.stdout
    assert here("token", "--token", "t" * 20).stdout == "t" * 20 + "\n"
    assert "20 or more" in here("token", "--token", "short", status=2).stderr
    assert not stepfold.db.exists()


def test_upkeep_beside_a_busy_server_and_a_follower(stepfold, here):
    followed = run(WAITS, db=stepfold.db).id
    with closing(open_store(str(stepfold.db), "write")) as store:
        store.write([Write([stored_run("ancient")])], 5)
    token = here("token").stdout.strip()
    headers, statuses, wal_sizes = {"Authorization": f"Bearer {token}"}, [], []
    follower = stepfold.start("history", followed, "--follow")

    def load(count):
        for _ in range(count):
            body = {"workflow": chain(node("A")), "input": {"text": os.urandom(200_000).hex()}}
            statuses.append(server.request("POST", "/api/v1/runs", None, headers, json=body).status)
            wal_sizes.append(stepfold.db.with_name("stepfold.db-wal").stat().st_size)

    def while_loaded(*words):
        loader = threading.Thread(target=load, args=[10])
        loader.start()
        here(*words)
        loader.join()

    with Served(stepfold, "--verbose", "--prune-older-than", "9999d") as server:
        follower.stdout.readline()
        wait_until(lambda: "ancient" not in here("runs").stdout)
        load(50)
        assert max(wal_sizes) < 18 << 20 < 30 << 20 < stepfold.db.stat().st_size
        while_loaded("backup", stepfold.folder / "copy.db")
        while_loaded("prune", "--keep", 0)
        wait_until(lambda: here("prune", "--keep", 0) and len(on_disk(stepfold)) < 3 << 20)
        assert (set(statuses), follower.poll()) == ({200}, None)
        assert token not in json.dumps(server.log())

    with closing(open_store(str(stepfold.folder / "copy.db"), "read")) as copy:
        rows = copy.runs(RunFilter())
        assert len(rows) > 50
        for row in rows:
            assert Finished(copy, row.identity.id).state.seq == row.summary.seq
