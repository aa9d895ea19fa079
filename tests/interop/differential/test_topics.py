"""Creating, describing, growing and deleting topics."""

import uuid

import pytest

from harness.differential.messages import NO_ID
from harness.differential.twin import TIMEOUT_MS, codes_in
from harness.wire import batch

BAD_NAMES = ["", ".", "..", "a b", "a/b", "é", "a\0b", "x" * 250]
UNKNOWN_ID = uuid.UUID(int=0x1234 << 64)


def wanted(name, partitions=1, factor=1, placed=(), **fields):
    assignments = [{"partition_index": index, "broker_ids": ids} for index, ids in placed]
    fields |= {"num_partitions": partitions, "replication_factor": factor}
    return {"name": name, "assignments": assignments, **fields}


def create(twin, version, *topics, **fields):
    return twin.call("CreateTopics", version, topics=topics, **{"timeout_ms": TIMEOUT_MS} | fields)


def describe(twin, version, *names, create=False, **fields):
    topics = [{"name": name} for name in names]
    return twin.call("Metadata", version, topics=topics, allow_auto_topic_creation=create, **fields)


def delete(twin, version, *names, **fields):
    topics = [{"name": name} for name in names]
    fields |= {"topics": topics, "topic_names": names, "timeout_ms": TIMEOUT_MS}
    return twin.call("DeleteTopics", version, **fields)


def grow(twin, version, *topics, **fields):
    topics = [{"assignments": None} | topic for topic in topics]
    return twin.call("CreatePartitions", version, topics=topics, timeout_ms=TIMEOUT_MS, **fields)


def test_metadata(twin):
    one, other = twin.create_topic(1).name, twin.create_topic(3).name
    for version in twin.versions("Metadata"):
        assert len(describe(twin, version, other, one, other).topics) == 2
        describe(twin, version)
        describe(twin, version, *BAD_NAMES, one)
        describe(twin, version, *BAD_NAMES, create=True)
        if version >= 1:
            assert len(twin.call("Metadata", version, topics=None).topics) == 2
        if version >= 4:
            assert codes_in(describe(twin, version, twin.name())) == {3}


def test_metadata_with_authorized_operations(twin):
    names = [twin.create_topic().name, twin.name(), "a b"]
    flags = {"include_cluster_authorized_operations": True}
    flags |= {"include_topic_authorized_operations": True}
    for version in twin.versions("Metadata")[8:]:
        describe(twin, version, *names, **flags)
        twin.call("Metadata", version, topics=None, **flags)


def test_metadata_by_id(twin):
    one, other = twin.create_topic(), twin.create_topic(2)
    by_id = {"name": None, "topic_id": one.topic_id}
    for version in twin.versions("Metadata")[10:]:
        for topics in (
            [by_id],
            [by_id, by_id],
            [by_id | {"name": ""}],
            [by_id | {"name": other.name}],
            [by_id, {"name": other.name}],
            [{"name": None, "topic_id": UNKNOWN_ID}, by_id],
            [{"name": one.name, "topic_id": UNKNOWN_ID}],
            [{"name": None, "topic_id": NO_ID}, by_id],
        ):
            twin.call("Metadata", version, topics=topics, include_topic_authorized_operations=True)
        nameless = [{"name": None, "topic_id": NO_ID}]
        differs = "named-cause" if version >= 12 else ()
        assert codes_in(twin.call("Metadata", version, topics=nameless, differs=differs)) == {42}


def test_metadata_creates_a_topic(twin):
    for version in twin.versions("Metadata"):
        name = twin.name()
        assert not codes_in(describe(twin, version, name, create=True, differs="created-at-once"))
        assert len(describe(twin, version, name).topics[0].partitions) == 1


def test_metadata_creates_no_topic_whose_name_collides(twin):
    name = twin.create_topic(name=twin.name("a.b")).name
    answer = describe(twin, 12, name.replace(".", "_"), create=True, differs="created-at-once")
    assert codes_in(answer) == {17}
    assert codes_in(describe(twin, 12, name.replace(".", "_"))) == {3}


def test_internal_topics(twin):
    describe(twin, 12, "__consumer_offsets", "__transaction_state", differs="internal-topics")
    create(twin, 7, wanted("__cluster_metadata"), differs="internal-topics")


def test_create_topics(twin):
    for version in twin.versions("CreateTopics"):
        topics = [
            wanted(twin.name(), 3),
            wanted(twin.name(), -1, -1),
            wanted(twin.name(), -1, -1, [(1, [1]), (0, [1])]),
            wanted(twin.name(), configs=[{"name": "retention.ms", "value": " +5000"}]),
            wanted(twin.name().ljust(249, "x")),
        ]
        names = [topic["name"] for topic in topics]
        assert not codes_in(create(twin, version, *topics, validate_only=True))
        assert codes_in(describe(twin, 12, *names)) == {3}
        assert not codes_in(create(twin, version, *topics))
        assert not codes_in(describe(twin, 12, *names))
        assert codes_in(create(twin, version, *topics)) == {36}
        create(twin, version)


def test_create_topics_refusals(twin):
    taken = twin.create_topic(name=twin.name("a.b")).name
    for version in twin.versions("CreateTopics"):
        for validate_only in (False, True):
            twice = twin.name()
            topics = [
                *map(wanted, BAD_NAMES),
                wanted(taken.replace(".", "_")),
                wanted(twice),
                wanted(twice, 2),
                *(wanted(twin.name(), count) for count in (0, -2)),
                *(wanted(twin.name(), 1, factor) for factor in (0, -2)),
                wanted(twin.name(), 1, -1, [(0, [1])]),
                wanted(twin.name(), -1, 1, [(0, [1])]),
                wanted(twin.name(), -1, -1, [(1, [1])]),
                wanted(twin.name(), -1, -1, [(-1, [1])]),
                wanted(twin.name(), -1, -1, [(0, [1]), (0, [1])]),
                wanted(twin.name(), -1, -1, [(0, [])]),
                wanted(twin.name(), -1, -1, [(0, [1, 1])]),
                wanted(twin.name(), configs=[{"name": "no.such", "value": "1"}]),
                wanted(twin.name(), configs=[{"name": "retention.ms", "value": "soon"}]),
                wanted(twin.name(), configs=[{"name": "retention.ms", "value": None}]),
            ]
            answer = create(twin, version, *topics, validate_only=validate_only)
            assert all(topic.error_code for topic in answer.topics)


def test_create_topics_with_several_faults_in_one_topic(twin, rng):
    taken = twin.create_topic(name=twin.name("a.b")).name
    for _ in range(150):
        topic = wanted(
            rng.choice([twin.name(), twin.name(), taken, taken.replace(".", "_"), "a b"]),
            rng.choice([1, -1, -1, 0]),
            rng.choice([1, -1, -1, 0]),
            rng.choice([(), (), [(0, [1])], [(1, [1])], [(0, [])]]),
            configs=[{"name": "retention.ms", "value": rng.choice(["1", "1", "soon", None])}],
        )
        create(twin, rng.choice(twin.versions("CreateTopics")), topic, validate_only=True)


def test_create_topics_with_too_many_partitions(twin):
    assert codes_in(create(twin, 7, wanted(twin.name(), 2**31 - 1))) == {44}
    create(twin, 7, wanted(twin.name(), 10_001), validate_only=True, differs="more-partitions")


def test_create_topics_with_more_replicas_than_brokers(twin):
    create(twin, 7, wanted(twin.name(), 1, 3), differs="any-replicas")
    create(twin, 7, wanted(twin.name(), -1, -1, [(0, [7, 8])]), differs="any-replicas")
    topic = {"name": twin.create_topic().name, "count": 2, "assignments": [{"broker_ids": [7]}]}
    grow(twin, 3, topic, validate_only=True, differs="any-replicas")


@pytest.mark.parametrize("version", [0, 1])
def test_create_topics_in_a_retired_version(twin, version):
    assert not codes_in(create(twin, version, wanted(twin.name()), differs="older-versions"))


def test_create_partitions(twin):
    name, placed = twin.create_topic().name, [{"broker_ids": [1]}]
    count = 1
    for version in twin.versions("CreatePartitions"):
        for validate_only in (True, False):
            for topics in (
                [],
                [{"name": twin.name(), "count": 2}, {"name": "a b", "count": 2}],
                *([{"name": name, "count": each}] for each in (-1, 0, count - 1, count)),
                [{"name": name, "count": count + 1}] * 2,
                [{"name": name, "count": count, "assignments": placed}],
                [{"name": name, "count": count + 2, "assignments": placed}],
                [{"name": name, "count": count + 1, "assignments": []}],
                [{"name": name, "count": count + 1, "assignments": [{"broker_ids": []}]}],
                [{"name": name, "count": count + 1, "assignments": [{"broker_ids": [1, 1]}]}],
                [{"name": name, "count": count + 1, "assignments": placed}],
                [{"name": name, "count": count + 3}],
            ):
                grow(twin, version, *topics, validate_only=validate_only)
        count += 3
        assert len(describe(twin, 12, name).topics[0].partitions) == count


def test_delete_topics_by_name(twin):
    for version in twin.versions("DeleteTopics"):
        one, other = twin.create_topic().name, twin.create_topic().name
        delete(twin, version)
        assert codes_in(delete(twin, version, one, one, twin.name(), *BAD_NAMES)) == {3, 42}
        assert not codes_in(delete(twin, version, one, other))
        assert codes_in(describe(twin, 12, one, other)) == {3}


def test_delete_topics_by_id(twin):
    one, other = twin.create_topic(), twin.create_topic()
    by_id = {"name": None, "topic_id": one.topic_id}
    for topics in (
        [{"name": None, "topic_id": NO_ID}] * 2,
        [{"name": None, "topic_id": UNKNOWN_ID}],
        [by_id | {"name": one.name}],
        [by_id | {"name": one.name}, {"name": other.name}],
        [by_id] * 3,
        [by_id, {"name": one.name}],
        [by_id],
        [by_id],
    ):
        twin.call("DeleteTopics", 6, topics=topics, timeout_ms=TIMEOUT_MS)
        describe(twin, 12, one.name, other.name)


@pytest.mark.parametrize("tiered", [False, True])
def test_a_topic_that_is_created_again_shares_nothing_with_the_first(twin, tiered):
    first, group = twin.create_topic(2, {"max.message.bytes": 500}), twin.name()
    name = first.name
    producer = twin.call("InitProducerId", 4, transactional_id=None).producer_id
    for sequence in range(3):
        twin.produce(first, batch([b"old"], producer=(producer, 5, sequence)))
    offsets = [{"name": name, "partitions": [{"partition_index": 0, "committed_offset": 2}]}]
    assert not codes_in(twin.call("OffsetCommit", 8, group_id=group, topics=offsets))
    if tiered:
        twin.server.flush(name)
    delete(twin, 6, name)
    second = twin.create_topic(1, name=name)
    assert second.topic_id != first.topic_id
    assert twin.produce(second, batch([b"x" * 900], producer=(producer, 0, 0))).base_offset == 0

    for _ in range(2):
        assert twin.produce(first, batch([b"late"])).error_code == 100
        assert twin.produce(second, batch([b"beyond"]), partition=1).error_code == 3
        for topic, values in ((first, []), (second, [b"x" * 900])):
            partitions = [{"partition": 0, "partition_max_bytes": 10_000}]
            topics = [{"topic_id": topic.topic_id, "partitions": partitions}]
            found = twin.call("Fetch", 13, topics=topics).responses[0].partitions[0].records
            assert [record.value for record in found] == values
        assert twin.call("OffsetFetch", 7, group_id=group, topics=None).topics == []
        resource = {"resource_type": 2, "resource_name": name, "configuration_keys": None}
        twin.call("DescribeConfigs", 4, resources=[resource])
        twin.restart_tarn(kill=True)


def test_seeded_changes_to_a_few_topics(twin, rng):
    names = [twin.name() for _ in range(4)]

    def version(api):
        return rng.choice(twin.versions(api))

    for _ in range(120):
        some, dry = rng.choices(names, k=rng.randint(1, 3)), rng.random() < 0.2
        match rng.randrange(4):
            case 0:
                topics = [wanted(name, rng.randint(0, 3)) for name in some]
                create(twin, version("CreateTopics"), *topics, validate_only=dry)
            case 1:
                topics = [{"name": name, "count": rng.randint(1, 5)} for name in some]
                grow(twin, version("CreatePartitions"), *topics, validate_only=dry)
            case 2:
                delete(twin, version("DeleteTopics"), *some[:2])
            case 3:
                describe(twin, max(version("Metadata"), 4), *names)
    twin.restart_tarn()
    twin.call("Metadata", 13, topics=None)
