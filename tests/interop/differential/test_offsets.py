"""Committing, reading and deleting offsets, and the groups that hold nothing else."""

import uuid

from harness.differential.groups import commit, delete_offsets, fetch
from harness.differential.messages import Struct


def missing_topic(twin):
    return Struct(name=twin.name(), topic_id=uuid.uuid4())


def test_a_groups_coordinator_is_found_whatever_its_id(twin):
    for version in twin.versions("FindCoordinator"):
        for key in (twin.name(), "", "é" * 600):
            answer = twin.call("FindCoordinator", version, key=key, coordinator_keys=[key, key])
            assert (answer.coordinators[0] if version >= 4 else answer).error_code == 0


def test_each_version_reads_what_each_version_commits(twin):
    topic = twin.create_topic(partitions=3)
    for written in twin.versions("OffsetCommit"):
        group = twin.name()
        offsets = {0: written, 1: -5, 3: 1, -1: 1}
        assert commit(twin, group, topic, offsets, written, f"é{written}") == [0, 0, 3, 3]
        commit(twin, group, missing_topic(twin), {0: 1}, written)
        for read in twin.versions("OffsetFetch"):
            found = fetch(twin, group, topic, [0, 1, 2, 3, -1, 0], read).topics[0].partitions
            assert found[0].committed_offset == written
            fetch(twin, group, missing_topic(twin), [0], read)
            fetch(twin, twin.name(), topic, [0], read)
            if read >= 2:
                fetch(twin, group, version=read)
                fetch(twin, twin.name(), version=read)


def test_metadata_is_measured_in_utf16(twin):
    topic, group = twin.create_topic(), twin.name()
    for letter, most in (("a", 4096), ("€", 4096), ("😀", 2048)):
        assert commit(twin, group, topic, {0: 1}, metadata=letter * most) == [0]
        assert commit(twin, group, topic, {0: 2}, metadata=letter * most + "a") == [12]
        fetch(twin, group)
    commit(twin, group, topic, {0: 3}, metadata=None)
    assert fetch(twin, group).topics[0].partitions[0].metadata == ""


def test_a_generation_needs_a_group_and_a_member(twin):
    topic = twin.create_topic()
    for version in twin.versions("OffsetCommit"):
        group = twin.name()
        for _ in range(2):
            who = {"member_id": "m", "generation_id_or_member_epoch": 1}
            assert commit(twin, group, topic, {0: 1, 1: 1}, version, **who)[0] != 0
            assert commit(twin, group, topic, {0: 1}, version, member_id="m") == [0]


def test_requests_that_name_nothing(twin):
    topic, group = twin.create_topic(), twin.name()
    for version in twin.versions("OffsetCommit"):
        twin.call("OffsetCommit", version, group_id=group, topics=[])
        assert commit(twin, group, topic, {5: 1}, version) == [3]
    for version in twin.versions("OffsetFetch"):
        twin.call("OffsetFetch", version, group_id=group, topics=[], groups=[{"group_id": group}])
        fetch(twin, group, topic, [], version)
    twin.call("OffsetDelete", 0, group_id=group, topics=[])
    twin.call("DeleteGroups", 2, groups_names=[])
    twin.call("DescribeGroups", 5, groups=[])
    assert twin.call("DescribeGroups", 6, groups=[group]).groups[0].error_code == 69


def test_the_group_with_an_empty_id(twin):
    topic = twin.create_topic()
    assert commit(twin, "", topic, {0: 1}) == [0]
    fetch(twin, "", topic, [0])
    twin.call("DescribeGroups", 6, groups=[""])
    twin.call("ConsumerGroupDescribe", 1, group_ids=[""])
    assert delete_offsets(twin, "", topic, [0]).error_code == 24
    assert twin.call("DeleteGroups", 2, groups_names=[""]).results[0].error_code == 0


def test_groups_are_listed_described_and_deleted(twin):
    topic = twin.create_topic()
    for deleted in twin.versions("DeleteGroups"):
        group, missing = twin.name(), twin.name()
        commit(twin, group, topic, {0: 1})
        for version in twin.versions("ListGroups"):
            assert [each.group_id for each in twin.call("ListGroups", version).groups] == [group]
            for states in (["Empty"], [" eMpty ", "x"], ["Stable"], [""]):
                twin.call("ListGroups", version, states_filter=states)
            for types in (["CLASSIC"], ["consumer"], ["x"], ["x", "classic"], [" classic"]):
                twin.call("ListGroups", version, types_filter=types)
        for asked in ({"include_authorized_operations": each} for each in (False, True)):
            for version in twin.versions("DescribeGroups"):
                twin.call("DescribeGroups", version, groups=[group, missing, group], **asked)
            for version in twin.versions("ConsumerGroupDescribe"):
                twin.call("ConsumerGroupDescribe", version, group_ids=[group, missing], **asked)
        twin.call("DeleteGroups", deleted, groups_names=[group, missing, group])
        assert fetch(twin, group).topics == []


def test_a_recreated_topic_has_no_offsets(twin):
    topic, group = twin.create_topic(), twin.name()
    commit(twin, group, topic, {0: 7})
    twin.call("DeleteTopics", 5, topic_names=[topic.name], timeout_ms=30_000)
    assert fetch(twin, group).topics == []
    again = twin.create_topic(name=topic.name)
    assert commit(twin, group, topic, {0: 8}, version=10) == [100]
    for version in (9, 10):
        assert fetch(twin, group, again, [0], version).topics[0].partitions[0].committed_offset < 0
        assert fetch(twin, group, version=version).topics == []


def test_seeded_requests_about_offsets(twin, rng):
    topics = [twin.create_topic(partitions=2), twin.create_topic(), missing_topic(twin)]
    groups = [twin.name(), twin.name()]
    found = 0
    for _ in range(400):
        group, topic = rng.choice(groups), rng.choice(topics)
        partitions = rng.sample(range(-1, 3), rng.randint(1, 3))
        choice = rng.randrange(100)
        if choice < 35:
            offsets = {partition: rng.randrange(-2, 2**62) for partition in partitions}
            version = rng.choice(twin.versions("OffsetCommit"))
            commit(twin, group, topic, offsets, version, rng.choice([None, "", "m", "m" * 5000]))
        elif choice < 80:
            version = rng.choice(twin.versions("OffsetFetch"))
            topic = None if version >= 2 and choice < 55 else topic
            answer = fetch(twin, group, topic, partitions, version, rng.random() < 0.5)
            found += sum(p.committed_offset > 0 for t in answer.topics for p in t.partitions)
        elif choice < 94:
            delete_offsets(twin, group, topic, partitions)
        elif choice < 99:
            twin.call("DeleteGroups", 2, groups_names=[group])
        else:
            keep = [commit(twin, each, topics[0], {0: 1}) for each in groups]  # or Tarn sweeps them
            assert keep == [[0], [0]]
            twin.restart_tarn(kill=True)
    assert found > 0
