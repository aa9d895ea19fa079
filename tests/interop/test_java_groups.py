"""Apache Kafka's Java consumer and admin client, in both group protocols."""

import pytest

from harness import java_peers, jvm
from harness.groups import fill, quick_server


@pytest.fixture
def quick(tmp_path):
    yield from quick_server(tmp_path)


def peer(server, *arguments):
    return jvm.run(
        java_peers.SOURCES / "GroupPeer.java", jvm.KAFKA, server.kafka, *arguments
    ).stdout


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_group_resumes_rebalances_and_is_deleted(quick, protocol):
    for start in (100, 200):
        values = fill(quick, start)
        assert sorted(peer(quick, protocol, "read", 40).split()) == values
        quick.kill()
        quick.start()
    assert peer(quick, protocol, "share").lower().split() == [protocol.encode(), b"stable", b"true"]
    assert peer(quick, protocol, "delete").split() == [b"3", b"1", b"0"]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("t|a", b"4 partitions"),
        ("t(", b"missing closing parenthesis"),
        ("(a+)+[bc]", b"many steps"),
    ],
)
def test_a_pattern_matches_whole_names_or_is_refused_with_the_cause(quick, pattern, words):
    quick.create_topic("a" * 60)
    assert words in peer(quick, "consumer", "pattern", pattern)
