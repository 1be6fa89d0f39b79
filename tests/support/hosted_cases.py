"""Workflows of n8n's own nodes, each with its servers. `hosted_items.json` has what n8n 2.40.7
gave for them: the items of each node's first output, by case and node."""

import json
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import apps, postgres
from .hosted import Mailbox, hosted, redis_server
from .http import Answer, Server

RECORDED = Path(__file__).with_name("hosted_items.json")

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(0, 256, 5))
GO_ON = {"onError": "continueRegularOutput"}

CASES = {}

_VARYING = (
    *("ehlo", "envelopeTime", "messageId", "messageSize", "messageTime", "respondedAt"),
    *("bytes", "fileSize", "size"),
)


class Case(NamedTuple):
    nodes: list
    items: list
    credentials: dict
    """Fields by type."""


def case(function):
    CASES[function.__name__] = contextmanager(function)
    return CASES[function.__name__]


def recorded(name):
    return json.loads(RECORDED.read_text())[name]


def comparable(items):
    """Without what differs from run to run, or the wording of errors."""

    def steady(fields):
        kept = {name: value for name, value in fields.items() if name not in _VARYING}
        if "pairedItem" in kept:
            # n8n keeps a failed item's error beside its json too, and may list a single link.
            kept.pop("error", None)
            if isinstance(links := kept["pairedItem"], list) and len(links) == 1:
                kept["pairedItem"] = links[0]
        return kept | ({"error": True} if "error" in kept else {})

    return json.loads(json.dumps(items), object_hook=steady)


@case
def programmatic():
    with Server(apps.issues) as server:
        titles = [{"title": "one"}, {"title": "bad"}, {"title": "={{ 6 * 7 }}"}]
        node = apps.new_issue("={{ $json.title.trim() }}", settings=GO_ON)
        yield Case([node], titles, {"githubApi": apps.github_token(server)})


@case
def paged():
    with Server(apps.issues) as server:
        node = apps.github("getIssues", "repository", returnAll=True, getRepositoryIssuesFilters={})
        yield Case([node], [{}, {}], {"githubApi": apps.github_token(server)})


@case
def oauth2():
    with Server(apps.with_oauth(apps.issues)) as server:
        node = apps.new_issue(credential="githubOAuth2Api")
        titles = [{"title": "one"}, {"title": "two"}]
        yield Case([node], titles, {"githubOAuth2Api": apps.github_oauth(server)})


@case
def declarative():
    with Server(apps.metabase) as server:
        items = [{"id": 1}, {"id": 404}, {"id": 3}]
        yield Case([apps.question(**GO_ON)], items, {"metabaseApi": apps.metabase_login(server)})


@case
def file():
    with Server(lambda _: Answer(PICTURE)) as cloud, Server(apps.Telegram()) as chat:
        download = {"resource": "file", "operation": "download", "path": "/photos/cat.png"}
        send = {"operation": "sendDocument", "chatId": "7", "binaryData": True}
        nodes = [
            hosted("nextCloud", 1, download, "nextCloudApi", "Download"),
            hosted("telegram", 1.2, send | {"additionalFields": {}}, "telegramApi", "Send"),
        ]
        login = {"webDavUrl": f"{cloud.url}/remote.php/webdav", "user": "ada", "password": "hush"}
        yield Case(
            nodes, [{"n": 1}], {"nextCloudApi": login, "telegramApi": apps.telegram_bot(chat)}
        )


def sql(name, query, **options):
    parameters = {"operation": "executeQuery", "query": query, "options": options}
    return hosted("postgres", 2.6, parameters, "postgres", name)


def postgres_login():
    server = postgres.shared_server()
    database = server.new_database().rpartition("/")[2]
    login = {"user": postgres.USER, "password": postgres.PASSWORD}
    return {"host": "127.0.0.1", "port": server.port, "database": database, **login}


@case
def postgres_rows():
    table = "create table pets (id serial, name text, born timestamptz, tags jsonb, kg numeric)"
    values = "$1, '2020-02-03T04:05:06Z', '{\"a\": [1]}', {{ $itemIndex + 0.5 }}"
    nodes = [
        sql("Create", table) | {"executeOnce": True},
        sql("Names", "select unnest(array['Rex', 'O''Malley']) as name"),
        sql(
            "Insert",
            f"insert into pets (name, born, tags, kg) values ({values}) returning id",
            queryReplacement="={{ [$json.name] }}",
        ),
        hosted(
            "postgres",
            2.6,
            {
                "operation": "select",
                "schema": apps.locator("public"),
                "table": apps.locator("pets"),
                "where": {"values": [{"column": "id", "value": "={{ $json.id }}"}]},
                "options": {},
            },
            "postgres",
            "Select",
        ),
        sql("Wrong", "select * from no_such_table") | GO_ON,
    ]
    yield Case(nodes, [{}], {"postgres": postgres_login()})


@case
def redis():
    def command(name, **parameters):
        return hosted("redis", 1, {"operation": name.lower(), **parameters}, "redis", name)

    with redis_server("redis-5e3c7e7") as port:
        nodes = [
            command("Set", key="={{ $json.key }}", value="={{ $json.n }}", keyType="string"),
            command("Incr", key="={{ $json.key }}"),
            command("Get", key="={{ Object.keys($json)[0] }}", propertyName="value", options={}),
        ]
        login = {"host": "127.0.0.1", "port": port, "password": "redis-5e3c7e7"}
        yield Case(nodes, [{"key": "a", "n": "1"}, {"key": "b", "n": "41"}], {"redis": login})


def email(**parameters):
    given = {"fromEmail": "shop@example.test", "toEmail": "={{ $json.to }}", "subject": "Hello"}
    return hosted("emailSend", 2.1, given | parameters, "smtp")


@case
def smtp():
    with Mailbox() as mailbox:
        node = email(emailFormat="text", text="Hi", options={"appendAttribution": False})
        items = [{"to": "ada@example.test"}, {"to": "bob@example.test"}]
        yield Case([node], items, {"smtp": mailbox.credential})
