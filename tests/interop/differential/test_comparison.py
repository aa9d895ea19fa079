"""The comparison notices the differences that are planted here."""

import uuid

import pytest

from harness.differential.compare import ABSENT, CLOSED, Comparison
from harness.wire import Wire, batch


@pytest.fixture(autouse=True)
def stop_at_the_first_difference(monkeypatch):
    monkeypatch.delenv("TARN_ALL_DIFFERENCES", raising=False)


def describe(twin, topic, **options):
    return twin.call("Metadata", 12, topics=[{"name": topic.name}], **options)


def test_a_partition_that_only_tarn_has(twin):
    topic = twin.create_topic()
    twin.tarn.call(
        "CreatePartitions", 3, topics=[{"name": topic.name, "count": 2, "assignments": None}]
    )
    with pytest.raises(AssertionError, match=r"Metadata.topics.partitions .*Kafka '\(absent\)'"):
        describe(twin, topic)


def test_a_topic_id_that_changes_only_in_tarn(twin):
    topic = twin.create_topic()
    twin.tarn.call("DeleteTopics", 5, topic_names=[topic.name])
    twin.server.create_topic(topic.name)
    with pytest.raises(AssertionError, match="Metadata.topics.topic_id"):
        describe(twin, topic)


def test_a_record_that_only_tarn_has(twin):
    topic = twin.create_topic()
    with Wire(twin.server) as wire:
        wire.produce(topic.name, batch([b"extra"]))
    with pytest.raises(AssertionError, match="base_offset .*: Tarn 1, Kafka 0"):
        twin.produce(topic, batch([b"both"]))


def test_a_rule_that_is_named_and_not_needed(twin):
    with pytest.raises(AssertionError, match="older-versions is not there"):
        describe(twin, twin.create_topic(), differs="older-versions")


ONE, TWO, THREE = (uuid.UUID(int=number) for number in (1, 2, 3))


@pytest.mark.parametrize(
    ("tarn", "kafka", "expected"),
    [
        ({"topic_id": ONE}, {"topic_id": TWO}, []),
        ({"topic_id": ONE}, {"topic_id": THREE}, [(ONE, THREE)]),
        ({"topic_id": THREE}, {"topic_id": TWO}, [(THREE, TWO)]),
        ({"producer_id": -1}, {"producer_id": 7}, [(-1, 7)]),
        ({"timestamp": 1000}, {"timestamp": 1001}, [(1000, 1001)]),
        ({"error_message": "ours"}, {"error_message": "theirs"}, []),
        ({"error_message": None}, {"error_message": "theirs"}, [(None, "theirs")]),
        ({"all": [{"index": 0}, {"index": 1}]}, {"all": [{"index": 1}, {"index": 0}]}, []),
        ({"all": []}, {"all": [{"index": 0}]}, [(ABSENT, {"index": 0})]),
        ({"all": []}, {"all": None}, [([], None)]),
        ({"records": [{"a": 0}, {"a": 1}]}, {"records": [{"a": 1}, {"a": 0}]}, [(0, 1), (1, 0)]),
        ({}, CLOSED, [({}, CLOSED)]),
    ],
)
def test_what_counts_as_equal(tarn, kafka, expected):
    comparison = Comparison()
    comparison.pair("topic", ONE, TWO)
    found = comparison.differences("Api", 0, {}, tarn, kafka)
    assert [(each.tarn, each.kafka) for each in found] == expected
