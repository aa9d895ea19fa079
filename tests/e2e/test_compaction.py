"""cleanup.policy=compact, on the one stored copy."""

import json
import time

import pytest
from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, TopicPartition

from harness.kafka import Record, consume, open_consumer, produce, send
from harness.retention import (
    HOUR_MS,
    alter,
    delete_records,
    offsets,
    stored_files,
    table_offsets,
    transactional,
)
from harness.server import Server
from harness.tables import scan
from harness.waiting import wait_until

COMPACT = {"cleanup.policy": "compact"}


def keyed(text):
    """ "a1 b" is key a with value 1, then a tombstone for key b."""
    return [
        Record(b'{"v": %s}' % word[1:].encode() if word[1:] else None, word[:1].encode())
        for word in text.split()
    ]


def put(server, text):
    produce(server, "t", keyed(text))
    server.flush("t")


def test_each_key_keeps_its_latest_record_with_its_offset_and_bytes(server):
    server.create_topic("t", settings=COMPACT)
    put(server, "a1 b1 c1 a2")
    produce(server, "t", keyed("b2 d1"))
    before = {record.offset: record for record in consume(server, "t")}
    assert [*before] == [1, 2, 3, 4, 5]
    server.flush("t")
    server.restart()
    assert consume(server, "t") == [before[offset] for offset in (2, 3, 4, 5)]
    assert table_offsets(server, "t") == table_offsets(server, "t", "duckdb") == [2, 3, 4, 5]
    assert server.run("consume", "t", "--from", 1, "--limit", 1).stdout == before[2].value + b"\n"


def test_a_key_is_compacted_within_its_partition_only(server):
    server.create_topic("t", 2, COMPACT)
    produce(server, "t", [Record(b"{}", b"k", partition=number) for number in (0, 0, 0, 1)])
    server.flush("t")
    assert [(record.partition, record.offset) for record in consume(server, "t")] == [
        (0, 2),
        (1, 0),
    ]


def test_a_tombstone_stays_for_its_time_and_then_the_key_is_gone(server):
    server.create_topic("t", settings=COMPACT | {"tarn.table.snapshot.ms": 1000})
    put(server, "a1 b1")
    put(server, "a")
    server.restart()
    server.flush("t")
    assert offsets(server, "t") == [1, 2]
    alter(server, "t", {"delete.retention.ms": 1})
    wait_until(lambda: offsets(server, "t") == [1], "the tombstone goes")
    wait_until(lambda: len(stored_files(server, "t")) == 1, "the replaced files go")
    assert server.run("consume", "t").stdout == b'{"v": 1}\n'
    produce(server, "t", keyed("c1"))
    assert offsets(server, "t") == table_offsets(server, "t") == [1, 3]


def test_compaction_runs_unasked_once_enough_is_dirty_or_has_waited(server):
    settings = {"tarn.table.commit.ms": 1, "min.cleanable.dirty.ratio": 0.99}
    server.create_topic("t", settings=COMPACT | settings)
    produce(server, "t", keyed("a1 a2 b1"), linger_ms=100)
    wait_until(lambda: offsets(server, "t") == [1, 2], "the first file is compacted")
    produce(server, "t", keyed("a3"))
    wait_until(
        lambda: server.report("topic", "describe", "t")["topic"]["cold_files"] == 2, "tiered"
    )
    assert offsets(server, "t") == [1, 2, 3]
    alter(server, "t", {"max.compaction.lag.ms": 1})
    wait_until(lambda: offsets(server, "t") == [2, 3], "it has waited long enough")


def test_young_records_are_left_alone(server):
    server.create_topic("t", settings=COMPACT | {"min.compaction.lag.ms": HOUR_MS})
    old = int(time.time() * 1000) - 2 * HOUR_MS
    produce(server, "t", [Record(b"{}", b"a", timestamp=old)] * 2)
    server.flush("t")
    put(server, "a3 a4")
    assert offsets(server, "t") == [1, 2, 3]


def test_records_without_a_key_from_before_the_policy_stay(server):
    server.create_topic("t")
    produce(server, "t", [Record(b"{}"), Record(None), Record(b"{}", b""), Record(b"{}", b"")])
    alter(server, "t", COMPACT | {"delete.retention.ms": 0})
    server.flush("t")
    assert offsets(server, "t") == [0, 1, 3]


def test_a_table_with_its_own_retention_keeps_the_history_that_the_topic_drops(server):
    settings = {"tarn.table.retention.ms": -1, "delete.retention.ms": 0}
    server.create_topic("t", settings=COMPACT | settings)
    put(server, "a1 b1 a2")
    put(server, "b")
    server.run("topic", "rebuild", "t")
    assert offsets(server, "t") == [2]
    assert [row["v"] for row in scan(server, "default.t", "duckdb")] == [1, 1, 2, None]
    server.run("topic", "alter", "t", "--unset", "tarn.table.retention.ms")
    server.flush("t")
    assert offsets(server, "t") == table_offsets(server, "t") == [2]


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
@pytest.mark.parametrize("tombstone_ms", [0, HOUR_MS])
def test_a_consumer_reaches_the_end_of_compacted_transactions(server, isolation, tombstone_ms):
    server.create_topic("t", settings=COMPACT | {"delete.retention.ms": tombstone_ms})
    with transactional(server) as producer:
        for text, end in [
            ("a1 b1", producer.commit_transaction),
            ("a2", producer.commit_transaction),
            ("b9", producer.abort_transaction),
        ]:
            producer.begin_transaction()
            send(producer, "t", keyed(text))
            end()
    server.flush("t")
    assert offsets(server, "t", isolation_level=isolation) == [1, 3]
    consumer = open_consumer(server, isolation_level=isolation)
    consumer.assign([TopicPartition("t", 0, 0)])
    while consumer.poll(60).error() is None:
        pass
    assert consumer.position([TopicPartition("t", 0)])[0].offset == 7
    consumer.close()
    assert table_offsets(server, "t") == [1, 3]


def test_log_append_time_is_the_same_hot_cold_and_in_the_table(server):
    def stamps():
        consumer = open_consumer(server)
        consumer.assign([TopicPartition("t", 0, 0)])
        seen = [consumer.poll(60).timestamp() for _ in range(4)]
        consumer.close()
        return seen

    server.create_topic("t")
    produce(server, "t", [Record(b"{}", timestamp=5)])
    alter(server, "t", {"message.timestamp.type": "LogAppendTime"})
    began = int(time.time() * 1000)
    produce(server, "t", [Record(b"{}", timestamp=6), Record(b"{}", timestamp=7)])
    produce(server, "t", [Record(b"{}", timestamp=8)])
    hot = stamps()
    assert hot[0][1] == 5
    assert all(kind == TIMESTAMP_LOG_APPEND_TIME and when >= began for kind, when in hot[1:])
    server.flush("t")
    assert stamps() == hot
    times = [round(row["kafka_timestamp"].timestamp() * 1000) for row in scan(server, "default.t")]
    assert times == [when for _, when in hot]


class Model:
    """Every record that was sent to each partition, and where each partition starts."""

    def __init__(self, partitions):
        self.sent = [[] for _ in range(partitions)]
        self.starts = [0] * partitions

    def live(self):
        """The latest record of each key that was neither deleted nor is a tombstone."""
        latest = {
            (partition, record.key): (partition, offset, record.key, record.value)
            for partition, sent in enumerate(self.sent)
            for offset, record in enumerate(sent)
            if offset >= self.starts[partition]
        }
        return sorted(record for record in latest.values() if record[3] is not None)


def flushed(server):
    server.flush("t")
    return [(r.partition, r.offset, r.key, r.value) for r in consume(server, "t")]


def test_no_mix_of_compaction_deletion_and_kills_loses_or_revives_a_value(tmp_path, rng):
    settings = {
        "cleanup.policy": "compact,delete",
        "delete.retention.ms": 0,
        "min.cleanable.dirty.ratio": 0.1,
        "tarn.table.commit.ms": 20,
    }
    model = Model(3)
    with Server(tmp_path, {"tier.bytes": "64K"}) as server:
        server.create_topic("t", 3, settings)
        for turn in range(25):
            records = []
            for _ in range(rng.choice([1, 30, 1500])):
                value = json.dumps({"turn": turn, "noise": rng.randbytes(30).hex()}).encode()
                key = b"%d" % rng.randrange(rng.choice([5, 2000]))
                value = None if rng.random() < 0.2 else value
                records.append(Record(value, key, partition=rng.randrange(3)))
                model.sent[records[-1].partition].append(records[-1])
            produce(server, "t", records, batch_size=16_000)
            action = rng.choice(["kill", "kill", "flush", "delete"])
            if action == "kill":
                time.sleep(rng.random() / 10)
                server.kill()
                server.start()
            elif action == "delete":
                partition = rng.randrange(3)
                start = rng.randint(0, len(model.sent[partition]) // 2)
                model.starts[partition] = delete_records(server, "t", start, partition)
            else:
                assert flushed(server) == model.live()
        assert flushed(server) == model.live()
        for engine in ("pyiceberg", "duckdb"):
            rows = scan(server, "default.t", engine)
            assert [(row["kafka_partition"], row["kafka_offset"]) for row in rows] == [
                record[:2] for record in model.live()
            ]
