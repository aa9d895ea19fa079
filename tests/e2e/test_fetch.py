"""Reading by isolation level, in sessions and under leader epochs."""

import contextlib
import select
import socket
import struct
import time

import pytest
from kafka import KafkaConsumer, TopicPartition

from harness.server import Server
from harness.transactions import Transactor, read
from harness.waiting import wait_until
from harness.wire import Wire, batch, fetch_fields, records_in

FOREVER = {"max_wait_ms": 300_000}
COMMITTED = {"isolation_level": 1}
LATEST, MAX_TIMESTAMP = -1, -3
SESSION_NOT_FOUND = 70


@pytest.fixture
def wire(server):
    server.create_topic("t", partitions=2)
    with Wire(server) as connection:
        yield connection


def is_waiting(wire):
    return not select.select([wire.socket], [], [], 0.1)[0]


def listed(wire, timestamp, **fields):
    topics = [{"name": "t", "partitions": [{"partition_index": 0, "timestamp": timestamp}]}]
    answer = wire.call("ListOffsets", 11, replica_id=-1, topics=topics, **fields)
    return answer.topics[0].partitions[0].offset


def test_an_open_transaction_hides_what_follows_it_on_its_partition_only(server, wire):
    wire.produce("t", batch([b"before"], timestamps=[5]))
    producer = Transactor(wire, "p").started()
    producer.write("t", [b"undecided"])
    wire.produce("t", batch([b"after"], timestamps=[int(time.time() + 60) * 1000]))
    wire.produce("t", batch([b"elsewhere"]), partition=1)
    for _ in range(2):
        with Wire(server) as reader:
            found = reader.fetch("t", 0, **COMMITTED)
            assert records_in(found.records) == [(0, b"before")]
            assert (found.last_stable_offset, found.high_watermark) == (1, 3)
            assert records_in(reader.fetch("t", 1).records) == [(1, b"undecided"), (2, b"after")]
            assert len(records_in(reader.fetch("t", 0, partition=1, **COMMITTED).records)) == 1
            beyond = reader.fetch("t", 2, **COMMITTED)
            assert (beyond.error_code, beyond.records) == (0, b"")
            asked = LATEST, 0, 6, MAX_TIMESTAMP
            assert [listed(reader, each, **COMMITTED) for each in asked] == [1, 0, -1, -1]
            assert [listed(reader, each) for each in asked] == [3, 0, 1, 2]
        server.flush("t")
        server.kill()
        server.start()


def test_a_committed_poll_waits_for_the_marker_and_counts_only_stable_bytes(server, wire):
    wire.produce("t", batch([b"small"]))
    producer = Transactor(wire, "p").started()
    with Wire(server) as careful, Wire(server) as eager:
        fields = fetch_fields("t", {0: 0}, min_bytes=1000, **FOREVER)
        careful.send("Fetch", 12, **fields, **COMMITTED)
        eager.send("Fetch", 12, **fields)
        producer.write("t", [b"x" * 1000])
        assert len(records_in(eager.receive().responses[0].partitions[0].records)) == 2
        assert is_waiting(careful)
        assert producer.end(False) == 0
        found = careful.receive().responses[0].partitions[0]
    assert [offset for offset, _ in records_in(found.records)] == [0, 1, 2]
    aborted = [(each.producer_id, each.first_offset) for each in found.aborted_transactions]
    assert (aborted, found.last_stable_offset) == ([(producer.id, 1)], 3)


@pytest.mark.parametrize("fetch_bytes", [1, 2**20])
def test_consumers_drop_exactly_the_aborted_records(server, wire, rng, fetch_bytes):
    pending = {Transactor(wire, f"p{i}", bumps=i % 2).started(): [] for i in range(3)}
    sent, kept = [], set()
    for step in range(80):
        producer = rng.choice(list(pending))
        if pending[producer] and rng.randrange(3) == 0:
            commits = rng.random() < 0.5
            assert producer.end(commits) == 0
            kept.update(pending[producer] if commits else ())
            pending[producer] = []
        else:
            sent.append(b"%d" % step)
            pending[producer].append(sent[-1])
            producer.write("t", sent[-1:])
    assert all(producer.end(False) == 0 for producer, values in pending.items() if values)
    expected = [value for value in sent if value in kept]
    assert 0 < len(expected) < len(sent)
    assert read(server, "t") == expected
    assert read(server, "t", "read_uncommitted") == sent

    # Unlike librdkafka, this one fetches in a session.
    options = {"isolation_level": "read_committed", "max_partition_fetch_bytes": fetch_bytes}
    consumer = KafkaConsumer(bootstrap_servers=server.kafka, **options)
    with contextlib.closing(consumer):
        partition, values, end = TopicPartition("t", 0), [], listed(wire, LATEST)
        consumer.assign([partition])
        consumer.seek(partition, 0)

        def has_read_all():
            values.extend(record.value for record in consumer.poll(50).get(partition, []))
            return consumer.position(partition) == end

        wait_until(has_read_all, "kafka-python reaches the end")
    assert values == expected


def in_session(session_id, epoch, **fields):
    return {"session_id": session_id, "session_epoch": epoch, "min_bytes": 1, "topics": []} | fields


def open_session(wire, offsets, version=12, **fields):
    fields = fetch_fields("t", offsets, session_epoch=0, **fields)
    return wire.call("Fetch", version, **fields).session_id


@pytest.mark.parametrize("version", [7, 13])
def test_a_session_wakes_for_what_it_follows_and_tells_only_that(server, wire, version):
    with Wire(server) as reader:
        topic_id = wire.describe("t").topic_id
        session_id = open_session(reader, {0: 0, 1: 0}, version, topic_id=topic_id)
        reader.send("Fetch", version, **in_session(session_id, 1, **FOREVER))
        assert is_waiting(reader)
        wire.produce("t", batch([b"x"]), partition=1)
        (found,) = reader.receive().responses[0].partitions
        assert (found.partition_index, records_in(found.records)) == (1, [(0, b"x")])
        assert reader.call("Fetch", version, **in_session(session_id, 1)).error_code == 71
    server.restart()
    with Wire(server) as reader:
        answer = reader.call("Fetch", version, **in_session(session_id, 2))
        assert answer.error_code == SESSION_NOT_FOUND


def test_a_full_partition_does_not_starve_the_others_of_a_session(wire):
    session_id = open_session(wire, {0: 0, 1: 0})
    for partition in (0, 1):
        wire.produce("t", batch([b"x"]), partition=partition)
    served = []
    for epoch in range(1, 5):
        (topic,) = wire.call("Fetch", 12, **in_session(session_id, epoch, max_bytes=1)).responses
        served += [each.partition_index for each in topic.partitions if each.records]
    assert served == [0, 1, 0, 1]


def test_clients_beyond_the_last_session_still_read(wire):
    wire.produce("t", batch([b"x"]))
    assert len({open_session(wire, {0: 1}) for _ in range(1000)} - {0}) == 1000
    answer = wire.call("Fetch", 12, **fetch_fields("t", {0: 0}, session_epoch=0))
    assert (answer.error_code, answer.session_id) == (0, 0)
    assert records_in(answer.responses[0].partitions[0].records) == [(0, b"x")]


def test_fetchers_that_vanish_give_back_their_records_and_sessions(tmp_path, rng):
    with Server(tmp_path, env={"TARN_MEMORY": "1G"}) as server, Wire(server) as wire:
        server.create_topic("t")
        for _ in range(20):
            wire.produce("t", batch([rng.randbytes(100_000)]))

        def used():
            return server.report("status")["memory_used_bytes"]

        before, session_ids = used(), []
        with contextlib.ExitStack() as stack:
            for _ in range(5):
                reader = stack.enter_context(Wire(server))
                reader.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                session_ids.append(open_session(reader, {0: 20}))
                more = in_session(session_ids[-1], 1, min_bytes=2**30, **FOREVER)
                del more["topics"]
                floor = used() + 1_000_000
                reader.send("Fetch", 12, **fetch_fields("t", {0: 0}, 2**30, **more))
                wait_until(lambda floor=floor: used() > floor, "the fetch holds its records")
        wait_until(lambda: used() < before + 1_000_000, "the records are given back")
        codes = {wire.call("Fetch", 12, **in_session(each, 2)).error_code for each in session_ids}
        assert codes == {SESSION_NOT_FOUND}


def test_there_is_one_leader_epoch_and_it_ends_at_the_end(wire):
    wire.produce("t", batch([b"a", b"b"]))
    assert wire.describe("t").partitions[0].leader_epoch == 0
    assert wire.list_offset("t", LATEST).leader_epoch == 0
    ends = []
    for current, asked in [(0, 0), (0, 1), (1, 0), (-2, 0)]:
        partitions = [{"partition": 0, "current_leader_epoch": current, "leader_epoch": asked}]
        topics = [{"topic": "t", "partitions": partitions}]
        end = wire.call("OffsetForLeaderEpoch", 4, topics=topics).topics[0].partitions[0]
        ends.append((end.error_code, end.leader_epoch, end.end_offset))
    assert ends == [(0, 0, 2), (0, -1, -1), (75, -1, -1), (74, -1, -1)]
    fields = fetch_fields("t", {0: 0}, **FOREVER)
    fields["topics"][0]["partitions"][0]["current_leader_epoch"] = 3
    assert wire.call("Fetch", 12, **fields).responses[0].partitions[0].error_code == 75


def test_producers_are_described_after_their_records_went_cold(server, wire):
    wire.produce("t", batch([b"a", b"b"], producer=(900, 2, 0)))
    producer = Transactor(wire, "p").started()
    producer.write("t", [b"c"])
    server.flush("t")
    server.restart()
    with Wire(server) as later:
        topics = [{"name": "t", "partition_indexes": [0, 1, 2]}]
        busy, quiet, absent = later.call("DescribeProducers", 0, topics=topics).topics[0].partitions
    described = {
        each.producer_id: (each.producer_epoch, each.last_sequence, each.current_txn_start_offset)
        for each in busy.active_producers
    }
    assert described == {900: (2, 1, -1), producer.id: (producer.epoch, 0, 2)}
    assert (quiet.active_producers, absent.error_code) == ([], 3)


def test_the_log_stamps_its_own_time_when_the_topic_says_so(server):
    server.create_topic("t", settings={"message.timestamp.type": "LogAppendTime"})
    with Wire(server) as wire:
        before_ms = int(time.time() * 1000)
        stamp = wire.produce("t", batch([b"a", b"b"], timestamps=[1, 2**60])).log_append_time_ms
        assert before_ms <= stamp <= time.time() * 1000
        assert wire.list_offset("t", MAX_TIMESTAMP).timestamp == stamp
    consumer = KafkaConsumer("t", bootstrap_servers=server.kafka, auto_offset_reset="earliest")
    with contextlib.closing(consumer):
        polled = wait_until(lambda: consumer.poll(50), "the records arrive")
    times = [(each.timestamp_type, each.timestamp) for each in polled[TopicPartition("t", 0)]]
    assert times == [(1, stamp)] * 2
