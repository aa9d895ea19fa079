"""What a broker says of itself, and how it treats requests that it cannot read."""

import pytest

from harness.differential.compare import CLOSED
from harness.differential.messages import valid_versions

SOFTWARE = {"client_software_name": "twin", "client_software_version": "1.0-a"}


def test_api_versions(twin):
    for version in twin.versions("ApiVersions"):
        assert twin.call("ApiVersions", version, **SOFTWARE).error_code == 0


def test_api_versions_from_the_future(twin):
    assert twin.call("ApiVersions", 99, **SOFTWARE).error_code == 35
    assert twin.call("ApiVersions", 0).error_code == 0


@pytest.mark.parametrize("bad", ["", "two words", "-dash", "dot.", "é"])
def test_api_versions_with_a_bad_name_for_the_software(twin, bad):
    for version in twin.versions("ApiVersions")[3:]:
        for key in SOFTWARE:
            assert twin.call("ApiVersions", version, **SOFTWARE | {key: bad}).error_code == 42


def test_api_versions_for_a_certain_broker(twin):
    cluster = twin.call("DescribeCluster", 0).cluster_id
    for cluster_id in (None, cluster, "another"):
        for node_id in (-1, 1, 2):
            twin.call("ApiVersions", 5, **SOFTWARE, cluster_id=cluster_id, node_id=node_id)


def test_describe_cluster(twin):
    for version in twin.versions("DescribeCluster"):
        for endpoint_type in (0, 1, 2, 3):
            for flag in (False, True):
                flags = {"include_cluster_authorized_operations": flag}
                flags |= {"include_fenced_brokers": flag}
                twin.call("DescribeCluster", version, endpoint_type=endpoint_type, **flags)


def test_list_partition_reassignments(twin):
    names = (twin.create_topic().name, twin.name())
    for topics in (None, [], [{"name": name, "partition_indexes": [0, 5]} for name in names]):
        assert twin.call("ListPartitionReassignments", 0, topics=topics).topics == []


def test_elect_leaders(twin):
    names = (twin.create_topic(2).name, twin.name())
    named = [{"topic": name, "partitions": [-1, 0, 1, 1, 2]} for name in names]
    for version in twin.versions("ElectLeaders"):
        for kind in (0, 1, 2):
            for topics in (None, [], named, [{"topic": names[0], "partitions": []}]):
                twin.call("ElectLeaders", version, election_type=kind, topic_partitions=topics)


def test_a_version_beyond_the_last_closes_the_connection(twin):
    for api in set(twin.scenario.advertised) - {"ApiVersions", "Produce"}:
        assert twin.call(api, valid_versions(api).stop) == CLOSED


def test_a_request_that_is_cut_short_closes_the_connection(twin):
    for version in twin.versions("Metadata"):
        topics = [{"name": twin.name()}]
        for size in (1, 7, 12, -12, -1):
            cut = {"damage": lambda data, size=size: data[:size]}
            assert twin.call("Metadata", version, topics=topics, **cut) == CLOSED


def test_a_null_where_none_may_be_closes_the_connection(twin):
    assert twin.call("Metadata", 0, topics=None) == CLOSED
    assert twin.call("Metadata", 9, topics=[{"name": None}]) == CLOSED
    assert twin.call("CreateTopics", 7, topics=None) == CLOSED


def test_unknown_tags_and_bytes_after_the_end_are_passed_over(twin):
    for damage in (lambda data: data[:-1] + b"\1\x63\2ab", lambda data: data + b"more"):
        assert twin.call("Metadata", 12, topics=[], damage=damage).controller_id == 1
