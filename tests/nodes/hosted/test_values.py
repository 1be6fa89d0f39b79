"""Long numbers and dates on their way through hosted nodes."""

import pytest

from support import apps, chain, code, node, setter
from support.brokers import mariadb
from support.expressions import probe
from support.hosted import database_with, hosted, items_of, run_hosted
from support.hosted_cases import postgres_login, sql
from support.http import Server

pytestmark = pytest.mark.usefixtures("installed")

ITEMS = [{"id": 9123456789012345677}, {"id": 9123456789012345678}]
"""Both round to one double."""


def test_a_request_and_its_reply_keep_long_numbers(tmp_path):
    with Server(lambda request: {"id": request.json["title"]}) as server:
        issue = apps.new_issue("={{ $json.id }}")
        done = run_hosted(tmp_path, issue, ITEMS, githubApi=apps.github_token(server))
    assert done.json() == ITEMS


def test_postgres_keeps_long_numbers(tmp_path):
    schema = [{"id": "id", "displayName": "id", "type": "number", "display": True}]
    columns = {"mappingMode": "defineBelow", "value": {"id": "={{ $json.id }}"}, "schema": schema}
    table = {"schema": apps.locator("public"), "table": apps.locator("t"), "columns": columns}
    query = "select id, to_jsonb(id) as inner from t where id = $1"
    nodes = [
        sql("Make", "create table public.t (id bigint)") | {"executeOnce": True},
        code("Ids", "return $('Start').all()"),
        hosted("postgres", 2.6, {"operation": "insert", **table}, "postgres"),
        code("Again", "return $('Start').all()"),
        sql("Read", query, queryReplacement="={{ $json.id }}", largeNumbersOutput="numbers"),
    ]
    done = run_hosted(tmp_path, nodes, ITEMS, postgres=postgres_login())
    assert done.json() == [each | {"inner": each["id"]} for each in ITEMS]


@pytest.mark.parametrize("version", [1, 2.5])
def test_mysql_keeps_long_numbers_and_days(tmp_path, mysql_server, version):
    id, options = "{{ $json.id }}", {"queryBatching": "independently"}
    if version > 1:
        id, options = "$1", options | {"queryReplacement": "={{ $json.id }}, unused"}
    mysql_server.query("create database if not exists shop")
    query = f"=select {id} as id, date '2020-03-04' as due"
    parameters = {"operation": "executeQuery", "query": query, "options": options}
    select = hosted("mySql", version, parameters, "mySql")
    rows = run_hosted(tmp_path, select, ITEMS, mySql=mysql_server.credential).json()
    assert [{"id": int(row["id"])} for row in rows] == ITEMS
    assert rows[0]["due"].startswith("2020-03-04")


@pytest.fixture(scope="module")
def mysql_server(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


AS_A_DATE = {
    "$json.due < $now && $now - $json.due > 0 && $json.due instanceof Date": True,
    "Number($json.due) === $json.due.getTime() && +$json.due === $json.due.valueOf()": True,
    "$json.due.format('yyyy-MM-dd')": "2020-03-04",
    "$json.due.plus(1, 'day').format('d')": "5",
    "$json.due.toDateTime().day": 4,
    "DateTime.fromJSDate($json.days[0]).day": 4,
    "$json.due.toLocaleDateString('de-DE')": "4.3.2020",
    "$json.due.getDate()": 4,
    "new Date($json.due.setDate(9)).getDate()": 9,
    "$json.due.slice(0, 10)": "2020-03-04",
    "$json.copy.getFullYear()": 2020,
    "$json.dayInCode": 4,
    "$json.text.getFullYear?.() ?? 'only text'": "only text",
}


@pytest.mark.parametrize(
    ("machine", "zone"), [("Asia/Tokyo", "America/New_York"), ("America/Vancouver", "Europe/Rome")]
)
def test_a_postgres_date_is_that_day_in_a_later_process(stepfold, machine, zone):
    stepfold.env["TZ"] = machine
    database_with(stepfold.folder, postgres=postgres_login())
    nodes = [
        sql("Query", "select date '2020-03-04' as due, array[date '2020-03-04'] as days"),
        setter("Copy", {"copy": "={{ $json.due }}", "text": "2021-01-01T00:00:00.000Z"}),
        node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"}),
        code("Code", "return { ...$json, dayInCode: $json.due.getDate() }", each_item=True),
        probe(f"[{', '.join(AS_A_DATE)}]"),
    ]
    stepfold("run", stepfold.file(chain(*nodes, settings={"timezone": zone})))
    (item,) = items_of(stepfold.json("resume", "last", "--now"), "Probe")
    assert dict(zip(AS_A_DATE, item["json"]["value"], strict=True)) == AS_A_DATE
