"""Kafka clients administer topics."""

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from harness.groups import QUICK, Member, poll_until
from harness.kafka import Record, client_config, consume, produce
from harness.server import Server
from harness.tables import cold_folder, column, produce_json, scan
from harness.wire import Wire


@pytest.fixture
def admin(server):
    return AdminClient(client_config(server))


def result(futures):
    (future,) = futures.values()
    return future.result(60)


def refusal(futures):
    with pytest.raises(KafkaException) as caught:
        result(futures)
    return caught.value.args[0].code(), caught.value.args[0].str()


def own_configs(admin, topic):
    entries = result(admin.describe_configs([ConfigResource("topic", topic)]))
    return {name: entry.value for name, entry in entries.items() if not entry.is_default}


def alter(admin, topic, changes, **options):
    entries = [
        ConfigEntry(
            name,
            value,
            incremental_operation=AlterConfigOpType["DELETE" if value is None else "SET"],
        )
        for name, value in changes.items()
    ]
    resource = ConfigResource("topic", topic, incremental_configs=entries)
    return admin.incremental_alter_configs([resource], **options)


def test_a_deleted_topic_takes_its_table_and_leaves_nothing_to_the_next(server, admin):
    server.create_topic("t")
    produce_json(server, "t", [{"old": 1}])
    server.flush("t")
    produce_json(server, "t", [{"old": 2}])
    result(admin.delete_topics(["t"]))
    assert not cold_folder(server, "t").exists()
    assert refusal(admin.delete_topics(["t"]))[0] == KafkaError.UNKNOWN_TOPIC_OR_PART
    result(admin.create_topics([NewTopic("t", 1)]))
    produce_json(server, "t", [{"new": 1}])
    server.kill()
    server.start()
    [row] = scan(server, "default.t")
    assert (row["new"], row["kafka_offset"], "old" in row) == (1, 0, False)


def test_added_partitions_take_records_and_outlast_a_kill(server, admin):
    server.create_topic("t", partitions=2)
    produce(server, "t", [Record(b'{"n":1}', partition=1)])
    server.flush("t")
    result(admin.create_partitions([NewPartitions("t", 9)], validate_only=True))
    code, message = refusal(admin.create_partitions([NewPartitions("t", 2)]))
    assert code == KafkaError.INVALID_PARTITIONS and "has 2 partitions" in message
    result(admin.create_partitions([NewPartitions("t", 5)]))
    produce(server, "t", [Record(b'{"n":2}', partition=1), Record(b'{"n":3}', partition=4)])
    for _ in ("hot", "cold"):
        server.kill()
        server.start()
        places = [(record.partition, record.offset) for record in consume(server, "t")]
        assert places == [(1, 0), (1, 1), (4, 0)]
        assert column(scan(server, "default.t"), "n") == [1, 2, 3]
        server.flush("t")


def test_configs_are_changed_all_together_or_not_at_all(server, admin):
    given = {"min.insync.replicas": "2", "segment.bytes": "52428800", "max.message.bytes": "2000"}
    result(admin.create_topics([NewTopic("t", 1, config=given)]))
    assert own_configs(admin, "t") == given

    for bad in ({"tarn.table.colums": "a long"}, {"segment.ms": "soon"}, {"retention.ms": "-5"}):
        code, message = refusal(alter(admin, "t", {"flush.ms": "1"} | bad))
        assert code == KafkaError.INVALID_CONFIG and next(iter(bad)) in message
    result(alter(admin, "t", {"flush.ms": "1"}, validate_only=True))
    assert own_configs(admin, "t") == given

    result(alter(admin, "t", {"tarn.table.columns": "day date", "segment.bytes": None}))
    produce_json(server, "t", [{"day": "2024-01-01"}])
    assert str(scan(server, "default.t")[0]["day"].year) == "2024"
    server.restart()
    assert set(own_configs(admin, "t")) == {*given, "tarn.table.columns"} - {"segment.bytes"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_older_api_replaces_every_config(server, admin):
    server.create_topic("t", settings={"flush.ms": 5})
    result(admin.alter_configs([ConfigResource("topic", "t", set_config={"segment.ms": "9"})]))
    assert own_configs(admin, "t") == {"segment.ms": "9"}


def test_the_broker_describes_itself_and_cannot_be_altered(server, admin):
    entries = result(admin.describe_configs([ConfigResource("broker", "1")]))
    assert (entries["num.partitions"].value, entries["num.partitions"].is_read_only) == ("1", True)
    entry = ConfigEntry("num.partitions", "2", incremental_operation=AlterConfigOpType.SET)
    broker = ConfigResource("broker", "1", incremental_configs=[entry])
    assert refusal(admin.incremental_alter_configs([broker]))[0] == KafkaError.INVALID_REQUEST
    with Wire(server) as wire:
        for version in range(3):
            cluster = wire.call("DescribeCluster", version)
            assert cluster.cluster_id == admin.list_topics(timeout=60).cluster_id
            assert [f"{node.host}:{node.port}" for node in cluster.brokers] == [server.kafka]


def test_topics_are_deleted_by_id_but_not_if_they_are_named_twice(server):
    server.create_topic("t")
    with Wire(server) as wire:
        twice = wire.call("DeleteTopics", 5, topic_names=["t", "t"], timeout_ms=1000)
        assert {response.error_code for response in twice.responses} == {KafkaError.INVALID_REQUEST}
        [topic] = wire.call("Metadata", 12, topics=None).topics
        by_id = {"topics": [{"name": None, "topic_id": topic.topic_id}], "timeout_ms": 1000}
        [deleted] = wire.call("DeleteTopics", 6, **by_id).responses
        assert (deleted.name, deleted.error_code) == ("t", 0)
        [gone] = wire.call("DeleteTopics", 6, **by_id).responses
        assert gone.error_code == KafkaError.UNKNOWN_TOPIC_ID


def test_the_requests_that_kafka_fails_to_answer_are_refused(server):
    server.create_topic("t")
    resource = {"resource_type": 2, "resource_name": "t", "configs": []}
    unknown = {"configs": [{"name": "flush.ms", "config_operation": 4, "value": "1"}]}
    with Wire(server) as wire:
        twice = wire.call("AlterConfigs", 2, resources=[resource] * 2).responses
        odd = wire.call("IncrementalAlterConfigs", 1, resources=[resource | unknown]).responses
        assert [each.error_code for each in twice + odd] == [KafkaError.INVALID_REQUEST] * 3
        assert wire.produce("t", None).error_code == KafkaError.INVALID_RECORD


def test_deleting_an_unknown_config_is_refused_only_if_it_passes_for_tarns(server, admin):
    server.create_topic("t")
    result(alter(admin, "t", {"message.format.version": None}))
    code, message = refusal(alter(admin, "t", {"tarn.table.colums": None}))
    assert code == KafkaError.INVALID_CONFIG and 'did you mean "tarn.table.columns"' in message


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_running_group_is_given_added_partitions(tmp_path, protocol):
    with Server(tmp_path, QUICK) as server:
        server.create_topic("t")
        settings = {"group_protocol": protocol, "topic_metadata_refresh_interval_ms": 100}
        with Member(server, "g", ["t"], **settings) as member:
            poll_until([member], lambda: len(member.owned()) == 1, "it has the partition")
            admin = AdminClient(client_config(server))
            result(admin.create_partitions([NewPartitions("t", 3)]))
            poll_until([member], lambda: len(member.owned()) == 3, "it has all three")
