"""DeleteRecords and DescribeLogDirs."""

import pytest

from harness.differential.twin import TIMEOUT_MS, codes_in
from harness.wire import batch


def cut(twin, version, *topics):
    """Each topic is a name and a list of (partition, offset)."""
    topics = [
        {"name": name, "partitions": [{"partition_index": i, "offset": at} for i, at in places]}
        for name, places in topics
    ]
    return twin.call("DeleteRecords", version, topics=topics, timeout_ms=TIMEOUT_MS)


def start_of(twin, topic):
    topics = [{"name": topic.name, "partitions": [{"partition_index": 0, "timestamp": -2}]}]
    return twin.call("ListOffsets", 7, topics=topics).topics[0].partitions[0].offset


def fetch(twin, topic, offset):
    partitions = [{"partition": 0, "fetch_offset": offset, "partition_max_bytes": 2**20}]
    answer = twin.call("Fetch", 12, topics=[{"topic": topic.name, "partitions": partitions}])
    return answer.responses[0].partitions[0]


def test_delete_records(twin):
    for version in twin.versions("DeleteRecords"):
        topic = twin.create_topic(2)
        for _ in range(4):
            twin.produce(topic, batch([b"a", b"b", b"c"]))
        for offset, start in ((0, 0), (4, 4), (2, 4), (13, 4), (-2, 4), (6, 6), (-1, 12), (12, 12)):
            cut(twin, version, (topic.name, [(0, offset), (1, offset)]))
            assert start_of(twin, topic) == start
            assert fetch(twin, topic, start - 1).error_code == 1
            assert fetch(twin, topic, 12).log_start_offset == start
        assert twin.produce(topic, batch([b"d"])).log_start_offset == 12


def test_delete_records_refusals(twin):
    topic = twin.create_topic()
    twin.produce(topic, batch([b"a", b"b", b"c"]))
    for version in twin.versions("DeleteRecords"):
        cut(twin, version)
        cut(twin, version, (topic.name, []))
        missing = [(topic.name, [(1, 0), (-1, 0)]), (twin.name(), [(0, 0)]), ("a b", [(0, 0)])]
        assert codes_in(cut(twin, version, *missing)) == {3}
    cut(twin, 2, (topic.name, [(0, 2), (0, 1)]))
    assert start_of(twin, topic) == 1


@pytest.mark.parametrize("policy", ["compact", "compact,delete", ""])
def test_delete_records_under_other_policies(twin, policy):
    topic = twin.create_topic()
    twin.produce(topic, batch([b"a", b"b"]))
    configs = [{"name": "cleanup.policy", "value": policy}]
    resource = {"resource_type": 2, "resource_name": topic.name, "configs": configs}
    twin.call("AlterConfigs", 2, resources=[resource])
    for offset in (1, 5, -1):
        answer = cut(twin, 2, (topic.name, [(0, offset)]))
        assert (codes_in(answer) == {44}) == (policy == "compact")


def test_seeded_cuts_through_tiering_and_restarts(twin, rng):
    topic, end = twin.create_topic(), 0
    for step in range(60):
        count = rng.randint(1, 4)
        end = twin.produce(topic, batch([b"x"] * count)).base_offset + count
        offset = rng.randint(end - 12, end + 1)
        cut(twin, rng.choice(twin.versions("DeleteRecords")), (topic.name, [(0, offset)]))
        if rng.random() < 0.2:
            twin.server.flush(topic.name)
        if step % 20 == 19:
            twin.restart_tarn(kill=True)
        assert fetch(twin, topic, start_of(twin, topic) - 1).error_code == 1


def test_describe_log_dirs(twin):
    one, other = twin.create_topic(3), twin.create_topic()
    twin.produce(one, batch([b"x" * 1000]), partition=1)
    some = [{"topic": one.name, "partitions": [1, 1, 2, 3, -1]}]
    some += [{"topic": other.name, "partitions": []}, {"topic": twin.name(), "partitions": [0]}]
    for version in twin.versions("DescribeLogDirs"):
        for topics in (None, [], some):
            assert len(twin.call("DescribeLogDirs", version, topics=topics).results) == 1
    assert twin.call("DescribeLogDirs", 0, topics=None, differs="older-versions").results
    twin.server.flush(one.name)
    twin.call("DescribeLogDirs", 5, topics=None, differs="partition-size")
