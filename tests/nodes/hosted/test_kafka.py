"""The Kafka nodes, against librdkafka's mock cluster."""

import pytest

from support import complete
from support.brokers import kafka
from support.deployed import deploy
from support.hosted import database_with, hosted, run_hosted
from support.listening import heard, listener, working

pytestmark = pytest.mark.usefixtures("installed")

KEYS = ["a", "b", "a", "c", "dd", "a"]


@pytest.fixture
def broker():
    with kafka() as cluster:
        yield cluster


def send(folder, broker, **options):
    parameters = {"topic": "orders", "useKey": True, "key": "={{ $json.key }}", "options": options}
    parameters["headersUi"] = {"headerValues": [{"key": "from", "value": "shop"}]}
    items = [{"key": key, "n": n} for n, key in enumerate(KEYS)]
    sender = hosted("kafka", 2, parameters, "kafka")
    return run_hosted(folder, sender, items, kafka=broker.credential).json()


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_version_2_says_where_each_message_is_and_librdkafka_finds_it_there(
    tmp_path, broker, compression
):
    records = send(tmp_path, broker, acks=True, compression=compression)
    expected = [
        f'{record["partition"]} {record["baseOffset"]} {key} from=shop {{"key":"{key}","n":{n}}}'
        for n, (key, record) in enumerate(zip(KEYS, records, strict=True))
    ]
    assert sorted(broker.consume("orders", "%p %o %k %h %s")) == sorted(expected)

    broker.produce("theirs", [f"{key}:x" for key in KEYS], "-K:", "-X", "partitioner=murmur2")
    assert sorted(broker.consume("orders", "%k %p")) == sorted(broker.consume("theirs", "%k %p"))


def test_without_acknowledgement_a_message_has_no_offset(tmp_path, broker):
    records = send(tmp_path, broker)
    assert [(each["topicName"], "baseOffset" in each) for each in records] == [
        ("orders", False)
    ] * 6


def test_the_trigger_starts_a_run_for_each_message(tmp_path, broker):
    db = database_with(tmp_path, kafka=broker.credential)
    broker.produce("orders", ["1", "2"], "-p", 0)
    parameters = {"topic": "orders", "groupId": "shop", "options": {"fromBeginning": True}}

    async def scenario():
        async with working(db) as runtime:
            await deploy(runtime, listener(hosted("kafkaTrigger", 1.3, parameters, "kafka")))
            assert [each["message"] for each in await heard(runtime, 2)] == ["1", "2"]

    complete(scenario())
