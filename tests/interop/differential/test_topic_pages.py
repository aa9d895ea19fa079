"""DescribeTopicPartitions."""

from harness.differential.twin import codes_in


def page(twin, names, limit, cursor=None):
    fields = {"topics": [{"name": name} for name in names], "response_partition_limit": limit}
    return twin.call("DescribeTopicPartitions", 0, cursor=cursor, **fields)


def places(answer):
    return [(t.name, each.partition_index) for t in answer.topics for each in t.partitions]


def test_pages_hold_each_partition_once(twin, rng):
    topics = [twin.create_topic(rng.randint(1, 5)) for _ in range(4)]
    expected = [(t.name, each.partition_index) for t in topics for each in t.partitions]
    names = [topic.name for topic in topics] * 2 + [twin.name(), twin.name("z"), "a b"]
    for limit in (-1, 0, 1, 2, 3, 5, len(expected), 2**31 - 1):
        rng.shuffle(names)
        answer = page(twin, names, limit)
        found = places(answer)
        while answer.next_cursor:
            answer = page(twin, names, limit, answer.next_cursor)
            found += places(answer)
        assert found == expected


def test_pages_of_all_topics(twin):
    """Kafka has other topics before and after these, so every page starts and ends among them."""
    names = [twin.create_topic(count).name for count in (2, 1, 1, 1, 9)]
    for name in (*names, names[0][:-1]):
        for index in (0, 1, 2):
            for limit in (1, 2, 4):
                assert places(page(twin, [], limit, {"topic_name": name, "partition_index": index}))


def test_odd_cursors(twin):
    names = [twin.create_topic(2).name, twin.create_topic(2).name]
    for name, index, codes in ((names[0], -1, {42}), (twin.name(), 0, {42}), (names[0], 7, set())):
        cursor = {"topic_name": name, "partition_index": index}
        assert codes_in(page(twin, names, 10, cursor)) == codes
    assert page(twin, [], 10, {"topic_name": names[0], "partition_index": -1}).topics == []
