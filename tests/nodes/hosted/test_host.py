"""The host itself, through a community package that misbehaves on request."""

import asyncio
import json
import os
from pathlib import Path
from uuid import UUID

import pytest

from stepfold.engine.events import CallStarted
from stepfold.nodes.hosted import limits
from stepfold.nodes.hosted.index import INDEX
from stepfold.nodes.hosted.installation import folder_of, home
from stepfold.scheduler.clock import SystemClock
from support import Stepfold, chain, complete, node, run, run_node
from support.deployed import deploy, runs_of
from support.hosted import database_with, hosted, kill_during_request, require_packages, run_hosted
from support.http import Answer, Server, exported, with_credentials
from support.listening import connection, heard, listener, until, working
from support.running import Finished, plan_of, running
from support.server import InProcess

PACKAGE = Path(__file__).with_name("community")


@pytest.fixture(scope="module", autouse=True)
def installation(tmp_path_factory):
    """Into a folder of its own, which borrows n8n's packages."""
    require_packages()
    real, folder = home(), tmp_path_factory.mktemp("nodes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPFOLD_NODES_DIR", str(folder))
        patch.setenv("STEPFOLD_TOKEN", "not-for-nodes")
        home().mkdir()
        for name in (INDEX, "node_modules"):
            (home() / name).symlink_to(real / name)
        command = Stepfold(folder)
        command.env |= {"STEPFOLD_NODES_DIR": str(folder), "npm_config_offline": "true"}
        command("nodes", "install", PACKAGE.with_name("community_trigger"))
        command("nodes", "install", PACKAGE.with_name("community_driver"))
        yield command("nodes", "install", PACKAGE, "--json")


def probe(operation, value="", credential=None, **settings):
    parameters = {"operation": operation, "value": value}
    return hosted("n8n-nodes-probe.probe", 1, parameters, credential, **settings)


def host_id():
    return run_node(probe("identify")).json()[0]["pid"]


def test_installing_names_the_licence_and_the_trust_and_runs_no_script(installation):
    assert "Sustainable Use License" in installation.stderr
    assert "trusted code" in installation.stderr
    package = next(each for each in json.loads(installation.stdout) if each["version"] == "1.2.3")
    assert (package["name"], package["version"], package["nodes"]) == (
        "n8n-nodes-probe",
        "1.2.3",
        1,
    )
    assert not list(folder_of("n8n-nodes-probe").rglob("script-has-run"))


def test_what_is_no_package_of_nodes_is_refused(stepfold):
    assert "n8n-nodes-" in stepfold("nodes", "install", "left-pad", status=2).stderr


def test_a_host_is_kept_and_has_none_of_the_environment():
    first, second = (run_node(probe("identify")).json()[0] for _ in range(2))
    assert first["pid"] == second["pid"] != os.getpid()
    assert "not-for-nodes" not in json.dumps(first["env"])


ZONES = ["Asia/Tokyo", "America/Lima", "Europe/Oslo"]


def beside_waiting_runs(folder, count, tested):
    """Runs the node while runs of other workflows wait for a reply. Gives its run, and their items.

    Each of those has a credential of its own, whose key is longer than the one before.
    """
    keys = (exported("probeApi", key="k" * (20 + n)) | {"id": f"key-{n}"} for n in range(count))
    db = with_credentials(folder / "stepfold.db", *(k | {"name": k["id"]} for k in keys))

    def waiting(server, n):
        own = {"credentials": {"probeApi": {"id": f"key-{n}", "name": f"key-{n}"}}}
        settings = {"timezone": ZONES[n % len(ZONES)]}
        return chain(probe("wait", server.url) | own, id=f"slow-{n}", settings=settings)

    async def scenario(server):
        async with running(db, SystemClock()) as runtime:

            async def finished(document):
                run_id, _ = await runtime.start(plan_of(document), None)
                await runtime.settled(run_id)
                return Finished(runtime.store, run_id)

            slow = asyncio.gather(*(finished(waiting(server, n)) for n in range(count)))
            await until(lambda: len(server.requests) == 2 * count)
            done = await finished(chain(tested))
            server.closing.set()
            return done, [each.json()[0] for each in await slow]

    with Server(lambda request: request.path == "/slow" and server.closing.wait()) as server:
        done, items = complete(scenario(server))
    assert len(server.requests) == 2 * count
    assert [(each["zone"], each["size"]) for each in items] == [
        (ZONES[n % len(ZONES)], 20 + n) for n in range(count)
    ]
    return done, items


def test_nodes_that_wait_share_a_host_and_keep_their_own_credentials_and_zones(tmp_path):
    quick, items = beside_waiting_runs(tmp_path, 16, probe("identify"))
    assert {each["pid"] for each in items} == {quick.json()[0]["pid"]}


@pytest.mark.parametrize(
    ("operation", "message"), [("exit", "host died"), ("throwLater", "crashed")]
)
def test_a_node_that_crashes_fails_no_other_and_its_host_is_replaced(operation, message, tmp_path):
    before = host_id()
    done, _ = beside_waiting_runs(tmp_path, 1, probe(operation))
    assert message in done.error
    assert not Path(f"/proc/{before}").exists()


def test_a_node_that_keeps_a_shared_host_busy_is_moved_to_one_of_its_own(tmp_path, monkeypatch):
    before = host_id()
    monkeypatch.setattr(limits, "MAX_STUCK_S", 0.2)
    done, (other,) = beside_waiting_runs(tmp_path, 1, probe("spinIn", str(before)))
    assert done.status == "success"
    assert other["pid"] != before


def test_a_host_that_hangs_fails_one_attempt_and_is_stopped(monkeypatch):
    before = host_id()
    monkeypatch.setenv("STEPFOLD_NODE_TIMEOUT", "1")
    assert "no sign of life for 1 s" in run_node(probe("spin")).error
    assert not Path(f"/proc/{before}").exists()


def test_the_time_limit_of_a_run_stops_a_node_that_never_answers():
    before = host_id()
    done = run(chain(probe("stall"), settings={"executionTimeout": 0.5}), clock=SystemClock())
    assert done.status == "canceled"
    assert host_id() != before


def test_a_result_that_is_not_json_fails_the_node():
    assert "not JSON" in run_node(probe("circle", "={{ {} }}")).error


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("={{ $('Start').item.json.text }}", "={{ 6 * 7 }}"),
        ("={{ $json.n * 2 }}", 4),
        ("={{ DateTime.fromISO('2020-01-02', {zone: 'UTC+2'}) }}", "2020-01-02T00:00:00.000+02:00"),
    ],
)
def test_a_workflows_expressions_are_evaluated_once_and_in_the_sandbox(expression, expected):
    done = run_node(probe("echo", expression), [{"n": 2, "text": "={{ 6 * 7 }}"}] * 3)
    assert [each["value"] for each in done.json()] == [expected] * 3


def test_an_expression_that_fails_names_its_item():
    done = run_node(probe("echo", "={{ $json.n ? 1 : $('Nobody').item.json }}"), [{"n": 1}, {}])
    assert "Nobody" in done.error
    assert done.execution["data"]["resultData"]["error"]["itemIndex"] == 1


def test_the_disk_and_the_shell_are_closed_until_they_are_allowed(tmp_path):
    (file := tmp_path / "note.txt").write_text("hello")
    assert "--allow-files" in run_node(probe("read", str(file))).error
    assert "--allow-commands" in run_node(probe("shell")).error
    allow = {"files": (tmp_path,), "commands": True}
    assert run_node(probe("read", str(file)), allow=allow).json() == [{"text": "hello"}]
    assert run_node(probe("shell"), allow=allow).json() == [{"text": "hello\n"}]


def test_n8ns_helpers_reach_the_allowed_files_and_no_link_leads_out(tmp_path):
    def copy(*names):
        paths = {"paths": [str(allowed / name) for name in names]}
        return run_node(probe("copy", "={{ $json.paths }}"), [paths], {"files": (allowed,)})

    (allowed := tmp_path / "allowed").mkdir()
    (allowed / "a").write_bytes(b"\0\xff")
    (allowed / "link").symlink_to(tmp_path / "closed")
    assert copy("a", "b").status == "success"
    assert (allowed / "b").read_bytes() == b"\0\xff"
    assert "outside the folders" in copy("a", "link").error


def test_a_temporary_file_needs_no_permission():
    """FTP, SSH and Edit Image make theirs in the same way."""
    assert "stepfold-host-" in run_node(probe("temporary")).json()[0]["path"]


def test_the_fonts_are_found_where_edit_image_may_run():
    if not (font := next(Path("/usr/share/fonts").rglob("*.ttf"), None)):
        pytest.skip("no font is installed")
    assert str(font) in run_node(probe("fonts"), allow={"commands": True}).json()[0]["fonts"]


def test_an_app_trigger_gets_the_files_of_a_request_at_each_of_its_addresses(tmp_path):
    door = node("Door", "n8n-nodes-ear.doorTrigger", 1, {}, webhookId="door")
    parts = [("to", "Ada"), ("parcel", b"\0\xff", "a.bin", "application/x-parcel")]
    with InProcess(tmp_path / "test.db", chain(node("Next"), start=door)) as ours:
        for path, name in [("front", "default"), ("back", "setup")]:
            assert ours.request("POST", f"/webhook/door/{path}", parts=parts).status == 200
            (item,) = ours.runs()[-1].items("Door")
            facts, file = item["json"], item["binary"]["parcel"]
            assert (facts["to"], facts["at"]) == ("Ada", name)
            assert (file["fileName"], file["data"]) == ("a.bin", "AP8=")
            assert not Path(facts["filepath"]).exists()


def test_a_node_gets_no_credential_but_its_own(tmp_path):
    node = probe("credential", "githubApi", "probeApi")
    done = run_hosted(tmp_path, node, probeApi={"key": "k"}, githubApi={"accessToken": "theirs"})
    assert "does not have any credentials" in done.error


def test_a_credentials_key_is_masked_and_its_choices_are_not(tmp_path):
    with Server(lambda request: {"said": f"production {request.headers['x-key']}"}) as server:
        fields = {"key": "key-5e3c7e7", "stage": "production"}
        done = run_hosted(tmp_path, probe("get", server.url, "probeApi"), probeApi=fields)
    assert done.json() == [{"said": "production ********"}]


def test_a_token_from_a_login_at_any_path_stays_out_of_the_log(tmp_path):
    def script(request):
        return {"data": "5e3c7e7-t"} if request.path == "/hello" else {"by": request.query["s"]}

    with Server(script) as server:
        shaking = probe("shakeHands", server.url, "probeApi")
        assert run_hosted(tmp_path, shaking, probeApi={"key": "pass"}).json() == [
            {"by": "********"}
        ]
    assert server.requests[1].target == "/do/5e3c7e7-t?s=5e3c7e7-t"
    files = filter(Path.is_file, tmp_path.iterdir())
    assert [file.name for file in files if b"5e3c7e7" in file.read_bytes()] == []


def test_fetch_is_a_recorded_call_too():
    with Server(lambda _: {"n": 1}) as server:
        done = run_node(probe("fetch", server.url))
    assert done.json() == [{"n": 1}]
    assert [each.kind for each in done.events if isinstance(each, CallStarted)] == ["http"]


def test_fetch_reads_text_in_the_encoding_of_the_reply():
    kind = {"Content-Type": "application/json; charset=euc-kr"}
    with Server(lambda _: Answer('{"a": "똠"}'.encode("cp949"), headers=kind)) as server:
        assert run_node(probe("fetch", server.url)).json() == [{"a": "똠"}]


def test_after_a_kill_a_node_logs_in_anew_and_draws_the_same_ids(stepfold):
    def script(request):
        session = f"session-5e3c7e7-{len(server.requests)}"
        return {"data": {"sessionId": session}} if request.path == "/v2/login" else {}

    with Server(script) as server:
        database_with(stepfold.folder, probeApi={"key": "pass"})
        kill_during_request(2, server, stepfold, chain(probe("order", server.url, "probeApi")))
        done = stepfold.json("resume", "last")

    _, first, _, again, payment = (each.json for each in server.requests)
    assert again == first | {"session": "session-5e3c7e7-3"}
    (task,) = done["data"]["resultData"]["runData"]["App"]
    made = task["data"]["main"][0][0]["json"]
    assert made == {"id": first["id"], "luck": first["luck"]}
    assert UUID(payment["id"]).version == 4 and payment["id"] == first["id"]
    stored = b"".join(
        path.read_bytes() for path in stepfold.folder.glob("stepfold.db*") if path.is_file()
    )
    assert b"5e3c7e7" not in stored


def test_each_run_draws_ids_of_its_own(tmp_path):
    with Server(lambda _: {"data": {}}) as server:
        order = probe("order", server.url, "probeApi")
        runs = [run_hosted(tmp_path, order, [{}, {}], probeApi={"key": "pass"}) for _ in range(2)]
    assert len({made["id"] for each in runs for made in each.json()}) == 4


def test_static_data_lasts_from_run_to_run(tmp_path):
    counts = [run_hosted(tmp_path, probe("count")).json() for _ in range(2)]
    assert counts == [[{"count": 1}], [{"count": 2}]]


def test_a_trigger_is_told_how_its_runs_end_and_is_connected_again_after_each_fault(
    tmp_path, monkeypatch
):
    spells = [["emit", "emit", "complain"], ["circle"], ["emit", "spin"]]
    output = "={{ $json.before ? $json : 'no JSON' }}"
    fails_once = node("Check", "set", 3.4, {"mode": "raw", "jsonOutput": output})

    def script(request):
        if request.path == "/deeds":
            return [{"deed": each} for each in spells.pop(0)]
        if not spells:
            monkeypatch.setenv("STEPFOLD_NODE_TIMEOUT", "1")
        return {}

    async def scenario(server):
        async with working(tmp_path / "test.db") as runtime:
            ear = node("Ear", "n8n-nodes-ear.earTrigger", 1, {"url": server.url})
            await deploy(runtime, listener(ear, fails_once))
            await until(lambda: connection(runtime).problem == "The line is down")
            await until(lambda: "circular" in (connection(runtime).problem or ""))
            await until(lambda: "no sign of life" in (connection(runtime).problem or ""))
            assert [each["before"] for each in await heard(runtime, 3)] == [0, 1, 2]
            assert len(runs_of(runtime)) == 3

    with Server(script) as server:
        complete(scenario(server))
    said = [each.path for each in server.requests if each.path != "/deeds"]
    assert said == ["/ended-error", "/ended-success", "/closed", "/ended-success"]


PARCELS = [{"n": 1}, {"n": 2}, {"n": 3}]


def courier(server, by_itself, **settings):
    parameters = {"url": server.url, "byItself": by_itself}
    return hosted("n8n-nodes-courier.courier", 1, parameters, **settings)


def parcels_at(server):
    return [json.loads(request.body)["n"] for request in server.requests]


def test_a_package_that_has_used_only_stepfolds_client_goes_on_after_a_kill(stepfold):
    with Server(lambda _: {}) as server:
        kill_during_request(2, server, stepfold, chain(courier(server, False)), PARCELS)
        assert stepfold.json("resume", "last")["status"] == "success"
    assert parcels_at(server) == [1, 2, 2, 3]


def test_a_package_that_has_connected_by_itself_is_held_after_a_kill(stepfold):
    with Server(lambda _: {}) as server:
        kill_during_request(2, server, stepfold, chain(courier(server, True)), PARCELS)
        stepfold("resume", "last", status=None)
        assert len(stepfold.json("runs", "--held")) == 1
        stepfold("release", "last", "--arrived")
        assert stepfold.json("resume", "last")["status"] == "success"
    assert parcels_at(server) == [1, 2]


def test_a_retry_never_repeats_what_a_package_may_have_done():
    def retried(by_itself):
        answers = [{}, {}, Answer(status=500), {}]
        with Server(lambda _: answers.pop()) as server:
            done = run_node(courier(server, by_itself, retryOnFail=True), PARCELS)
        return parcels_at(server), bool(done.state.held)

    assert retried(by_itself=False) == ([1, 2, 2, 3], False)
    assert retried(by_itself=True) == ([1, 2], True)
