"""Each Kafka client, with its default settings. Another client checks what it leaves behind."""

from collections import Counter

import pytest
from confluent_kafka import Producer

from harness import tables, tap
from harness.drivers import CLIENTS, Driver, record_for
from harness.groups import committed, quick_server
from harness.kafka import Record, client_config, consume, produce, send
from harness.wire import Wire

ALL = {0, 1, 2, 3}
BROKER_ASSIGNED = [name for name in CLIENTS if name.endswith("-consumer")]
ONE_PROTOCOL = [name for name in CLIENTS if name not in BROKER_ASSIGNED]

# The commands for which a client has no call.
LACKS = {"librdkafka-debian": {"trim", "forget"}, "aiokafka": {"forget"}}


@pytest.fixture
def broker(tmp_path):
    yield from quick_server(tmp_path)


def named(prefix, count=40):
    return [f"{prefix}{number}" for number in range(count)]


def spread(broker, keys):
    produce(broker, "t", [record_for(key, number % 4) for number, key in enumerate(keys)])
    return keys


def stored(broker, topic, **settings):
    """The records as a driver reports them."""
    return [
        Record(each.value, each.key, partition=each.partition, offset=each.offset)
        for each in consume(broker, topic, **settings)
    ]


def keys_of(records):
    return sorted(record.key.decode() for record in records)


def offsets(broker, group):
    with Wire(broker) as wire:
        return {partition: offset for (_, partition), offset in committed(wire, group).items()}


def read(driver, group, topic, last, isolation="default"):
    """All that a new member reads until it has the keys in `last`, by partition."""
    driver.join(group, topic, isolation)
    driver.wait_until(lambda: set(last) <= set(driver.keys()), f"{group} has read {topic}")
    return sorted(driver.leave(), key=lambda record: record.partition)


@pytest.mark.parametrize("client", ONE_PROTOCOL)
def test_it_produces_and_reads_cold_and_hot_records_after_a_restart(broker, client):
    keys = named("k", 2000)
    with tap.Tap(broker) as tapped, Driver(client, tapped) as driver:
        driver.ask("produce", "t", *keys[:1000])
        broker.flush("t")
        driver.ask("produce", "t", *keys[1000:])
        broker.restart()
        records = read(driver, "g", "t", keys)
    with Wire(broker) as wire:
        assert sum(wire.list_offset("t", -1, partition=p).offset for p in ALL) == len(keys)
        assert sum(wire.fetch("t", 0, partition=p).high_watermark for p in ALL) == len(keys)
    assert records == stored(broker, "t")
    assert keys_of(records) == sorted(keys)
    assert {record.partition for record in records} == ALL
    assert sorted(tables.column(tables.scan(broker, "default.t"), "key")) == sorted(keys)
    assert (tap.API_VERSIONS in tapped.apis) == (client != "sarama-2.8")


@pytest.mark.parametrize("client", CLIENTS)
def test_its_group_rebalances_and_resumes(broker, client):
    with (
        tap.Tap(broker) as tapped,
        Driver(client, tapped) as first,
        Driver(client, tapped) as second,
    ):

        def fill(prefix):
            keys = set(spread(broker, named(prefix)))
            first.wait_until(lambda: keys <= {*first.keys(), *second.keys()}, f"{prefix} is read")
            return keys

        first.join("g", "t")
        sent = fill("alone")
        second.join("g", "t")
        second.wait_until(
            lambda: len(first.owned) == 2 and second.owned == ALL - first.owned, "they share"
        )
        sent |= fill("shared")
        assert Counter(record.partition for record in second.records) == dict.fromkeys(
            second.owned, 10
        )
        first.leave()
        second.wait_until(lambda: second.owned == ALL, "the second owns all")
        sent |= fill("left")
        second.leave()
        assert sorted(first.keys() + second.keys()) == sorted(sent)
        assert offsets(broker, "g") == dict.fromkeys(ALL, 30)

        broker.flush("t")
        broker.kill()
        later = spread(broker.start(), named("later"))
        assert keys_of(read(first, "g", "t", later)) == sorted(later)
    joins = {tap.JOIN_GROUP, tap.CONSUMER_GROUP_HEARTBEAT} & tapped.apis
    assert joins == {tap.CONSUMER_GROUP_HEARTBEAT if client in BROKER_ASSIGNED else tap.JOIN_GROUP}


@pytest.mark.parametrize("client", ONE_PROTOCOL)
def test_it_administers_topics_and_groups(broker, client):
    lacks = LACKS.get(client, ())
    with Driver(client, broker) as driver, Wire(broker) as wire:
        driver.ask("create", "new", 2, "retention.ms", 987654321)
        assert sorted(driver.ask("topics")) == ["new", "t"]
        assert driver.ask("partitions", "new") == ["2"]
        assert driver.ask("setting", "new", "retention.ms") == ["987654321"]
        driver.ask("alter", "new", "max.message.bytes", 2000)
        assert driver.ask("setting", "new", "max.message.bytes") == ["2000"]
        driver.ask("grow", "new", 3)
        assert len(wire.describe("new").partitions) == 3

        keys = named("k", 10)
        produce(broker, "new", [record_for(key, 1) for key in keys])
        if "trim" not in lacks:
            driver.ask("trim", "new", 1, 4)
            del keys[:4]
        assert keys_of(read(driver, "g", "new", keys)) == keys
        assert driver.ask("groups") == ["g"]
        if "forget" not in lacks:
            driver.ask("forget", "g")
            assert (driver.ask("groups"), offsets(broker, "g")) == ([], {})
        driver.ask("delete", "new")
        assert driver.ask("topics") == ["t"]


@pytest.mark.parametrize("client", ONE_PROTOCOL)
def test_it_commits_aborts_and_reads_at_both_isolation_levels(broker, client):
    first, aborted, last = named("first"), named("aborted"), named("last")
    with Driver(client, broker) as driver:
        driver.ask("transact", "t", "commit", *first)
        driver.ask("transact", "t", "abort", *aborted)
        driver.ask("transact", "t", "commit", *last)
        levels = {"read_committed": first + last, "read_uncommitted": first + aborted + last}
        hot = {level: stored(broker, "t", isolation_level=level) for level in levels}
        for tier in ("hot", "cold"):
            for level, keys in levels.items():
                assert keys_of(hot[level]) == sorted(keys)
                assert read(driver, f"{tier}-{level}", "t", keys, level) == hot[level]
            rows = tables.scan(broker, "default.t")
            assert sorted(tables.column(rows, "key")) == sorted(first + last)
            broker.flush("t")


@pytest.mark.parametrize("client", CLIENTS)
def test_it_commits_a_groups_offsets_in_a_transaction(broker, client):
    broker.create_topic("out", partitions=2)
    keys = spread(broker, named("k"))
    with Driver(client, broker) as driver:
        driver.ask("relay", "t", "out", len(keys))
    assert keys_of(stored(broker, "out", isolation_level="read_committed")) == sorted(keys)
    assert offsets(broker, "relay") == dict.fromkeys(ALL, 10)


def compacted_topic(broker):
    """Partition 0 ends in a commit marker, 1 in an expired tombstone, and 2 in an aborted
    transaction. Of partition 3 nothing is left. Returns what is left, and the end offsets.
    """
    broker.create_topic("c", 4, {"cleanup.policy": "compact", "delete.retention.ms": 0})
    rewritten = [record_for(key, p) for p in range(3) for key in "ababcbd"]
    tombstones = [Record(key=b"d", partition=1), record_for("a", 3), Record(key=b"a", partition=3)]
    produce(broker, "c", rewritten + tombstones)
    producer = Producer(client_config(broker, transactional_id="filler"))
    producer.init_transactions()
    for partition, end in ((0, producer.commit_transaction), (2, producer.abort_transaction)):
        producer.begin_transaction()
        send(producer, "c", [record_for("c", partition)])
        end()
    producer.close()
    broker.flush("c")
    left = {
        0: {2: "a", 5: "b", 6: "d", 7: "c"},
        1: {2: "a", 4: "c", 5: "b"},
        2: {2: "a", 4: "c", 5: "b", 6: "d"},
    }
    records = [(p, offset, key) for p, keys in left.items() for offset, key in keys.items()]
    return records, {0: 9, 1: 8, 2: 9, 3: 2}


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
@pytest.mark.parametrize("client", ONE_PROTOCOL)
def test_it_reaches_the_end_of_a_compacted_topic_whose_tail_is_gone(broker, client, isolation):
    expected, ends = compacted_topic(broker)
    with tap.Tap(broker) as tapped, Driver(client, tapped) as driver:
        driver.join("g", "c", isolation)
        # A client that spins asks for the same offset again and again, and is answered at once.
        driver.wait_until(
            lambda: tapped.positions() == ends or len(tapped.fetches) > 1000, "it asks for the end"
        )
        assert tapped.positions() == ends
        produce(broker, "c", [record_for("new", partition) for partition in ends])
        driver.wait_until(lambda: driver.keys().count("new") == len(ends), "it has read on")
        records = driver.leave()
    found = [(each.partition, each.offset, each.key.decode()) for each in records]
    assert sorted(found) == sorted(expected + [(p, end, "new") for p, end in ends.items()])


@pytest.mark.parametrize(
    ("pattern", "words"),
    [("t|a", "4 partitions"), ("t(", "missing closing parenthesis"), ("(a+)+[bc]", "many steps")],
)
def test_a_pattern_matches_whole_names_or_is_refused_with_the_cause(broker, pattern, words):
    broker.create_topic("a" * 60)
    with Driver("java-consumer", broker) as driver:
        assert words in " ".join(driver.ask("match", pattern))
