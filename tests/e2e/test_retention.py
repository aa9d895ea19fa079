"""Retention by time and size, DeleteRecords, and the table's own retention."""

import json
import time

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from harness import engines
from harness.kafka import Record, consume, open_consumer, produce, send
from harness.retention import (
    HOUR_MS,
    alter,
    delete_records,
    list_offset,
    offsets,
    start_of,
    stored_files,
    table_offsets,
    transactional,
)
from harness.server import Server
from harness.tables import cold_files, cold_folder, column, load, scan
from harness.waiting import wait_until


def produce_aged(server, ages_in_hours, partition=0):
    now = int(time.time() * 1000)
    records = [
        Record(
            json.dumps({"age": age}).encode(), timestamp=now - age * HOUR_MS, partition=partition
        )
        for age in ages_in_hours
    ]
    produce(server, "t", records, linger_ms=100)
    return records


def three_files(server, settings=None):
    """Offsets 0 and 1 are 50 hours old, 2 and 3 are 20 hours old, and 4 and 5 are new."""
    server.create_topic("t", settings=settings)
    for age in (50, 20, 0):
        produce_aged(server, [age, age])
        server.flush("t")


def test_old_records_leave_the_topic_the_table_and_then_the_disk(server):
    three_files(server, {"tarn.table.snapshot.ms": 1000})
    alter(server, "t", {"retention.ms": 24 * HOUR_MS})
    wait_until(lambda: len(stored_files(server, "t")) == 2, "the oldest file is deleted")
    for _ in range(2):
        assert offsets(server, "t") == [2, 3, 4, 5]
        assert start_of(server, "t") == 2
        for engine in ("pyiceberg", "duckdb"):
            assert table_offsets(server, "t", engine) == [2, 3, 4, 5]
        server.kill()
        server.start()


def test_records_expire_unasked_even_from_the_hot_part_and_offsets_go_on(server):
    server.create_topic("t", settings={"retention.ms": 500})
    produce_aged(server, [0, 0, 0])
    wait_until(lambda: start_of(server, "t") == 3, "all have expired")
    wait_until(lambda: table_offsets(server, "t") == [], "the table is empty")
    alter(server, "t", {"retention.ms": -1})
    server.restart()
    assert produce(server, "t", [b"{}"]) == [(0, 3)]
    assert offsets(server, "t") == table_offsets(server, "t", "duckdb") == [3]


def test_a_young_record_keeps_the_older_ones_after_it_but_only_in_its_partition(server):
    server.create_topic("t", 2)
    produce_aged(server, [0], partition=0)
    produce_aged(server, [50], partition=1)
    server.flush("t")
    produce_aged(server, [50], partition=0)
    alter(server, "t", {"retention.ms": HOUR_MS})
    server.flush("t")
    assert [(record.partition, record.offset) for record in consume(server, "t")] == [
        (0, 0),
        (0, 1),
    ]
    assert table_offsets(server, "t") == [0, 1]


def test_a_record_without_a_timestamp_ages_from_when_it_was_tiered(server):
    server.create_topic("t", settings={"retention.ms": HOUR_MS})
    produce(server, "t", [Record(b"{}", timestamp=-1)])
    server.flush("t")
    assert [record.timestamp for record in consume(server, "t")] == [-1]


def test_a_partition_is_cut_to_its_size_and_keeps_its_latest_records(server, rng):
    server.create_topic("t", 2, {"retention.bytes": 100_000})
    produce(server, "t", [Record(b"small", partition=1)])
    values = [rng.randbytes(1000) for _ in range(500)]
    for first in range(0, 500, 250):
        produce(server, "t", [Record(value, partition=0) for value in values[first : first + 250]])
        server.flush("t")
    *kept, small = consume(server, "t")
    assert small.value == b"small"
    assert 85 <= len(kept) <= 100
    assert [record.value for record in kept] == values[-len(kept) :]
    topic = server.report("topic", "describe", "t")["topic"]
    assert topic["cold_records"] == len(kept) + 1
    assert topic["cold_bytes"] < 110_000


def test_the_footers_of_small_files_do_not_count_towards_the_size(server):
    server.create_topic("t", settings={"retention.bytes": 1000})
    for _ in range(4):
        produce(server, "t", [b"{}"])
        server.flush("t")
    server.restart()
    server.flush("t")
    assert offsets(server, "t") == [0, 1, 2, 3]


def test_the_table_outlives_the_topic_in_the_same_files(server):
    three_files(server, {"tarn.table.retention.ms": 24 * HOUR_MS, "tarn.table.snapshot.ms": 1000})
    alter(server, "t", {"retention.ms": HOUR_MS})
    wait_until(lambda: len(stored_files(server, "t")) == 2, "the oldest file is deleted")
    files = stored_files(server, "t")
    server.flush("t")
    assert offsets(server, "t") == [4, 5]
    assert table_offsets(server, "t") == [2, 3, 4, 5]
    assert stored_files(server, "t") == files
    server.run("topic", "alter", "t", "--unset", "tarn.table.retention.ms")
    wait_until(lambda: table_offsets(server, "t") == [4, 5], "the table follows the topic again")


def test_the_topic_outlives_the_table_in_the_same_files(server):
    three_files(server)
    files = stored_files(server, "t")
    before = consume(server, "t")
    alter(server, "t", {"tarn.table.retention.ms": HOUR_MS, "tarn.table.snapshot.ms": 1000})
    server.flush("t")
    server.restart()
    server.flush("t")
    assert table_offsets(server, "t") == table_offsets(server, "t", "duckdb") == [4, 5]
    assert consume(server, "t") == before
    assert stored_files(server, "t") == files
    assert server.report("topic", "describe", "t")["topic"]["side_bytes"] > 0
    server.run("topic", "rebuild", "t")
    assert table_offsets(server, "t") == [4, 5]
    assert consume(server, "t") == before


@pytest.mark.parametrize("tiered", [False, True])
def test_deleted_records_are_gone_at_once_and_for_good(server, tiered):
    server.create_topic("t")
    records = produce_aged(server, [1, 9, 8, 3, 7])
    if tiered:
        server.flush("t")
    assert delete_records(server, "t", 2) == 2
    assert delete_records(server, "t", 1) == 2
    server.kill()
    server.start()
    assert offsets(server, "t") == [2, 3, 4]
    wait_until(lambda: table_offsets(server, "t") == [2, 3, 4], "the table follows")
    assert list_offset(server, "t", OffsetSpec.max_timestamp()) == 3
    consumer = open_consumer(server)
    consumer.assign([TopicPartition("t", 0, 1)])
    assert "out of range" in str(consumer.poll(60).error()).lower()
    consumer.close()
    assert delete_records(server, "t", -1) == len(records)
    assert offsets(server, "t") == []


def test_records_that_were_deleted_in_an_open_transaction_do_not_stay_in_the_table(server):
    server.create_topic("t")
    with transactional(server) as producer:
        producer.begin_transaction()
        send(producer, "t", [b"{}"] * 3)
        delete_records(server, "t", 2)
        server.flush("t")
        producer.commit_transaction()
    wait_until(lambda: table_offsets(server, "t") == [2], "the table follows")


@pytest.mark.parametrize("part", ["hot", "cold"])
def test_times_are_looked_up_among_the_records_that_are_left(server, part):
    # The table keeps its rows, so no file is trimmed. An open transaction keeps records hot.
    server.create_topic("t", settings={"tarn.table.retention.ms": -1})
    with transactional(server) as producer:
        producer.begin_transaction()
        times = [9000, 1000, 2000, 5000, 3000]
        send(producer, "t", [Record(b"{}", timestamp=time) for time in times])
        if part == "cold":
            producer.commit_transaction()
            server.flush("t")
        delete_records(server, "t", 2)
        assert list_offset(server, "t", OffsetSpec.for_timestamp(500)) == 2
        assert list_offset(server, "t", OffsetSpec.for_timestamp(4000)) == 3
        # After the commit, its marker is the latest.
        assert (
            list_offset(server, "t", OffsetSpec.for_timestamp(6000)) == {"hot": -1, "cold": 5}[part]
        )
        assert list_offset(server, "t", OffsetSpec.max_timestamp()) == {"hot": 3, "cold": 5}[part]


def test_delete_records_refuses_as_kafka_does(server):
    server.create_topic("t")
    server.create_topic("compacted", settings={"cleanup.policy": "compact"})
    for topic, offset, code in [
        ("t", 1, KafkaError.OFFSET_OUT_OF_RANGE),
        ("compacted", 0, KafkaError.POLICY_VIOLATION),
    ]:
        with pytest.raises(KafkaException) as refusal:
            delete_records(server, topic, offset)
        assert refusal.value.args[0].code() == code


def test_a_served_snapshot_outlasts_the_deletion_of_its_hot_and_cold_records(server):
    server.create_topic("t")
    produce_aged(server, [3, 2])
    server.flush("t")
    produce_aged(server, [1, 0])
    table = load(server, "default.t")
    delete_records(server, "t", -1)
    server.flush("t")
    server.restart()
    assert table_offsets(server, "t") == []
    assert column(engines.rows(table.scan().to_arrow()), "age") == [3, 2, 1, 0]


def test_the_published_table_says_what_each_commit_did(server):
    three_files(server)
    delete_records(server, "t", 3)
    server.flush("t")
    server.stop()
    table = engines.cold_table(cold_folder(server, "t"))
    operations = [snapshot.summary.operation.value for snapshot in table.snapshots()]
    assert operations == ["append", "append", "append", "delete", "overwrite"]
    assert column(engines.rows(table.scan().to_arrow()), "kafka_offset") == [3, 4, 5]


def test_retention_goes_on_during_a_rebuild_that_is_stuck(tmp_path, rng):
    with Server(tmp_path, {"tier.bytes": "64K"}) as server:
        server.create_topic("t")
        events = [json.dumps({"n": n, "noise": rng.randbytes(20).hex()}) for n in range(5000)]
        produce(server, "t", [event.encode() for event in events], batch_size=16_000)
        server.flush("t")
        last = max(cold_files(server, "t"), key=lambda path: path.stat().st_mtime_ns)
        away = last.rename(tmp_path / "away")
        produce(server, "t", [b'{"n": 0.5}'])
        server.flush("t")
        wait_until(lambda: "problem" in server.report("topic", "describe", "t")["topic"], "stuck")
        delete_records(server, "t", 2500)
        wait_until(
            lambda: server.report("topic", "describe", "t")["topic"]["cold_records"] < 4000,
            "files go",
        )
        away.rename(last)
        wait_until(
            lambda: not server.report("topic", "describe", "t")["topic"]["rebuilding"], "done"
        )
        server.flush("t")
        assert column(scan(server, "default.t"), "n") == [*range(2500, 5000), 0.5]
        assert offsets(server, "t") == [*range(2500, 5001)]


def test_describe_says_how_long_each_keeps_data(server):
    def described(settings):
        alter(server, "t", settings)
        lines = server.run("topic", "describe", "t").stdout.decode().splitlines()
        return [" ".join(line.split()) for line in lines if " keeps " in line]

    server.create_topic("t")
    assert described({"retention.ms": -1}) == [
        "Topic keeps records for ever",
        "Table keeps the same: records for ever",
    ]
    limits = {
        "retention.ms": 168 * HOUR_MS,
        "retention.bytes": 2**30,
        "tarn.table.retention.ms": -1,
    }
    assert described(limits) == [
        "Topic keeps records for 7 days, up to 1.0 GiB a partition",
        "Table keeps every row for ever",
    ]
    assert described({"cleanup.policy": "compact", "tarn.table.retention.ms": 90 * 60_000}) == [
        "Topic keeps each key's latest record for ever; tombstones for 1 day",
        "Table keeps every row for 90 minutes",
    ]
