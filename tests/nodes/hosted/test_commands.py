"""Each command of a node's own driver is a call: a crash repeats one, and a retry the failed."""

import gzip
import json
from pathlib import Path

import pytest

from stepfold.engine.events import CallStarted
from support import apps, chain, code, run
from support.brokers import PASSWORD, mariadb, redis_command
from support.hosted import (
    Mailbox,
    database_with,
    hosted,
    items_of,
    kill_when,
    redis_server,
    run_hosted,
)
from support.hosted_cases import GO_ON, email
from support.http import Server, exported, request_node, with_credentials
from support.proxy import Proxy
from support.sub_nodes import mongo_server

pytestmark = pytest.mark.usefixtures("installed")

RETRY = {"retryOnFail": True, "maxTries": 2, "waitBetweenTries": 1}
ADA, BOB, CY = ADDRESSES = [f"{name}@example.test" for name in ("ada", "bob", "cy")]
PEOPLE = [{"to": address} for address in ADDRESSES]
MAIL = email(emailFormat="text", text="=No. {{ $itemIndex }} of {{ $execution.id }} at {{ $now }}")
ROWS = [{"id": 1}, {"id": 2}, {"id": 3}]


def calls_of(done):
    return [(each.item, each.nature) for each in done.events if isinstance(each, CallStarted)]


@pytest.fixture
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


def test_a_kill_repeats_only_the_mail_in_flight_and_sends_it_as_it_was(stepfold, mailbox):
    attach = "return items.map((item) => ({ ...item, binary: { scan: { data: '/9j/4A==' } } }))"
    mail = email(**MAIL["parameters"], options={"fileAttachments": "scan"})
    mailbox.stalls_at = 2
    database_with(stepfold.folder, smtp=mailbox.credential)
    kill_when(
        lambda: len(mailbox.messages) == 2, stepfold, chain(code("Add", attach), mail), PEOPLE
    )
    items = items_of(stepfold.json("resume", "last"))

    assert mailbox.recipients == [ADA, BOB, BOB, CY]
    first, again = (
        (each.get_body().get_content(), next(each.iter_attachments()).get_payload(decode=True))
        for each in mailbox.messages[1:3]
    )
    assert first == again
    assert first[0].startswith("No. 1 of ")
    assert first[1] == b"\xff\xd8\xff\xe0"
    assert [(each["json"]["accepted"], each["pairedItem"]) for each in items] == [
        ([address], {"item": index}) for index, address in enumerate(ADDRESSES)
    ]


def test_retries_send_only_the_mail_that_has_not_gone(stepfold, mailbox):
    mailbox.refused = {BOB}
    database_with(stepfold.folder, smtp=mailbox.credential)
    stepfold("run", stepfold.file(chain(MAIL | RETRY)), "--input", json.dumps(PEOPLE), status=1)
    assert mailbox.recipients == [ADA]
    mailbox.refused = set()
    assert len(items_of(stepfold.json("retry", "last"))) == 3
    assert mailbox.recipients == ADDRESSES


@pytest.mark.parametrize("on_error", ["continueRegularOutput", "continueErrorOutput"])
def test_a_node_that_goes_on_retries_only_its_failed_item(tmp_path, mailbox, on_error):
    mailbox.refused = {BOB}
    mail = MAIL | RETRY | {"onError": on_error}
    done = run_hosted(tmp_path, mail, PEOPLE, smtp=mailbox.credential)
    assert mailbox.recipients == [ADA, CY]
    assert calls_of(done) == [(0, "acts"), (1, "acts"), (2, "acts"), (1, "acts")]
    failed = [each for output in (0, 1) for each in done.items("App", output) if "451" in str(each)]
    assert {"item": 1} in [each["pairedItem"] for each in failed if "error" in each["json"]]


def test_runs_that_format_1_left_in_a_drivers_node_go_on(stepfold, mailbox):
    packed = Path(__file__).with_name("format_1") / "mail.db.gz"
    stepfold.db.write_bytes(gzip.decompress(packed.read_bytes()))
    database_with(stepfold.folder, smtp=mailbox.credential)
    runs = {row["key"]: row["id"] for row in stepfold.json("runs")}

    answered = stepfold.json("resume", runs["finished"], "--data", '{"approved": true}')
    assert (answered["status"], mailbox.recipients) == ("success", [])
    # The old log does not say which of the mails had gone, so the operator is asked.
    assert "may or may not" in stepfold.json("resume", runs["in flight"])["held"]
    stepfold("release", runs["in flight"])
    assert len(items_of(stepfold.json("resume", runs["in flight"]))) == 3
    assert mailbox.recipients == ADDRESSES

    mailbox.messages, mailbox.refused = [], {BOB}
    stepfold("retry", runs["failed"])
    stepfold("release", "last")
    stepfold("resume", "last", status=1)
    mailbox.refused = set()
    stepfold("retry", "last")
    assert mailbox.recipients == ADDRESSES


def test_a_driver_does_not_carry_off_an_echoed_key_that_has_allowed_domains(tmp_path, mailbox):
    key = {
        "token": "sk-5e3c7e7",
        "allowedHttpRequestDomains": "domains",
        "allowedDomains": "127.0.0.1",
    }
    db = database_with(tmp_path, smtp=mailbox.credential)
    with_credentials(db, exported("httpBearerAuth", **key))
    mail = MAIL | {
        "parameters": MAIL["parameters"] | {"toEmail": ADA, "subject": "={{ $json.echo }}"}
    }
    with Server(lambda request: {"echo": request.headers["authorization"]}) as server:
        done = run(chain(request_node(server.url, credential="httpBearerAuth"), mail), db=db)
    assert ("has allowed domains" in done.error, mailbox.recipients) == (True, [])


def test_redis_counts_each_item_once_on_one_connection(tmp_path):
    def connections():
        stats = redis_command(port, "info", "stats")
        return int(stats.partition("total_connections_received:")[2].split()[0])

    count = hosted("redis", 1, {"operation": "incr", "key": "={{ $json.key }}"}, "redis")
    keys = [{"key": key} for key in ("n", "text", "n")]
    with redis_server(PASSWORD) as port:
        redis_command(port, "set", "text", "no number")
        before, login = connections(), {"host": "127.0.0.1", "port": port, "password": PASSWORD}
        done = run_hosted(tmp_path, count | RETRY | GO_ON, keys, redis=login)
        assert connections() - before == 3  # one for each try, and this question's
        assert redis_command(port, "get", "n") == "2"
    assert [each.get("n") for each in done.json()] == [1, None, 2]


def test_mongodb_inserts_nothing_twice_and_has_a_call_for_each_items_update(tmp_path):
    def mongo(items, settings=None, **parameters):
        node = hosted("mongoDb", 1.2, {"collection": "t", **parameters}, "mongoDb")
        return run_hosted(tmp_path, node | (settings or {}), items, mongoDb=login)

    with mongo_server(tmp_path / "mongo") as port:
        login = {"configurationType": "connectionString", "database": "shop"}
        login["connectionString"] = f"mongodb://127.0.0.1:{port}"
        rows = [{"id": 1}, {"id": 2, "_id": "b"}, {"id": 3, "_id": "b"}]
        assert "duplicate key" in mongo(rows, RETRY, operation="insert", fields="id,_id").error
        changes = [{"id": 1, "n": "one"}, {"id": 2, "n": "two"}]
        done = mongo(changes, operation="update", fields="n")
        assert calls_of(done) == [(0, "repeatable"), (1, "repeatable")]
        assert [each["n"] for each in mongo([{}]).json()] == ["one", "two"]


@pytest.fixture(scope="module")
def mysql_server(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def mysql(mysql_server):
    mysql_server.query("create or replace database shop; create table shop.t (id int not null)")
    return mysql_server


def mysql_node(operation, **parameters):
    given = {"operation": operation, "table": apps.locator("t"), **parameters}
    return hosted("mySql", 2.5, given, "mySql")


@pytest.mark.parametrize(
    ("batching", "query", "rows"),
    [
        ("single", "insert into t values ({{ $json.id }})", ["1"]),
        ("independently", "set @id = {{ $json.id }}; insert into t values (@id)", ["1"]),
        ("transaction", "insert into t values ({{ $json.id }})", []),
        ("single", "insert into t values (7); insert into t values (null)", ["7"]),
    ],
)
def test_mysql_never_repeats_the_half_of_a_batch_that_it_kept(
    tmp_path, mysql, batching, query, rows
):
    node = mysql_node("executeQuery", query=query, options={"queryBatching": batching})
    done = run_hosted(tmp_path, node | RETRY, [{"id": 1}, {"id": "null"}], mySql=mysql.credential)
    assert "cannot be null" in done.error
    assert mysql.query("select id from shop.t") == rows


def test_a_bulk_insert_in_doubt_holds_the_run_until_the_operator_says_it_arrived(stepfold, mysql):
    workflow = stepfold.file(chain(mysql_node("insert") | RETRY | GO_ON))
    with Proxy(mysql.port, b"INSERT", arrives=True, hangs_up=True) as proxy:
        database_with(stepfold.folder, mySql=mysql.credential | {"port": proxy.port})
        stepfold("run", workflow, "--input", json.dumps(ROWS), status=None)
        assert len(stepfold.json("runs", "--held")) == 1
        stepfold("release", "last", "--arrived")
        items = items_of(stepfold.json("resume", "last"))
    assert [each["json"] for each in items] == [{"success": True}]
    assert mysql.query("select id from shop.t") == ["1", "2", "3"]


def test_a_node_that_cannot_connect_again_does_not_go_on_past_a_bulk_write(stepfold, mysql):
    with Proxy(mysql.port, b"INSERT", arrives=True) as proxy:
        database_with(stepfold.folder, mySql=mysql.credential | {"port": proxy.port})
        kill_when(lambda: proxy.has_cut, stepfold, chain(mysql_node("insert") | GO_ON), ROWS)
    stepfold("resume", "last", status=None)
    assert len(stepfold.json("runs", "--held")) == 1
