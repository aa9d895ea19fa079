"""What happens across requests: order, long polls, restarts, and clients that misbehave."""

import contextlib
import os
import select
import socket
import struct

import pytest

from harness.server import Server
from harness.wire import (
    GZIP,
    Wire,
    batch,
    encode,
    fetch_fields,
    frame,
    header,
    produce_fields,
    records_in,
)

FOREVER = {"max_wait_ms": 300_000}


@pytest.fixture
def wire(server):
    server.create_topic("t", partitions=2)
    with Wire(server) as connection:
        yield connection


def unanswered(wire):
    return select.select([wire.socket], [], [], 0.1)[0] == []


def fetched(wire):
    return [records_in(each.records) for each in wire.receive().responses[0].partitions]


def test_pipelined_requests_take_effect_and_are_answered_in_order(wire, rng):
    """Compressed batches are checked on a pool, where the plain ones behind could pass them."""
    values = [b"%d " % index * rng.choice([1, 1, 1, 20, 3000]) for index in range(1500)]
    stream = b"".join(
        wire.prepare("Produce", 9, **produce_fields("t", batch([value], GZIP * (len(value) > 50))))
        for value in values
    )
    stream += wire.prepare("Fetch", 12, **fetch_fields("t", {0: 0}))
    wire.socket.sendall(stream)
    results = [wire.receive().responses[0].partition_responses[0] for _ in values]
    assert [result.base_offset for result in results] == list(range(len(values)))
    assert fetched(wire) == [list(enumerate(values))]


def test_a_request_sees_the_effect_of_the_one_before(wire):
    wanted = [{"name": "new", "num_partitions": 1, "replication_factor": 1}]
    stream = wire.prepare("CreateTopics", 7, topics=wanted)
    wire.socket.sendall(stream + wire.prepare("Produce", 9, **produce_fields("new", batch([b"x"]))))
    assert wire.receive().topics[0].error_code == 0
    assert wire.receive().responses[0].partition_responses[0].error_code == 0


def test_acks_0_is_stored_even_if_the_client_leaves_at_once(server, wire):
    with Wire(server) as hasty:
        fields = produce_fields("t", batch([b"x" * 100], GZIP), acks=0)
        hasty.socket.sendall(encode("Produce", 9, **fields) * 3000)
    assert len(records_in(wire.fetch("t", 0, **FOREVER).records)) > 0
    size = len(fields["topic_data"][0]["partition_data"][0]["records"])
    assert wire.fetch("t", 0, min_bytes=3000 * size, **FOREVER).high_watermark == 3000


def test_acks_0_has_no_answer_and_a_failure_closes_the_connection(server, wire):
    wire.send("Produce", 9, **produce_fields("t", batch([b"x"]), acks=0))
    assert wire.list_offset("t", -1).offset == 1
    wire.send("Produce", 9, **produce_fields("absent", batch([b"x"]), acks=0))
    assert wire.closed_by_server()
    assert "acks=0 failed with error 3" in server.log()


def test_a_long_poll_ends_with_a_record_in_any_of_its_partitions(server, wire):
    with Wire(server) as reader:
        reader.send("Fetch", 12, **fetch_fields("t", {0: 0, 1: 0}, **FOREVER))
        assert unanswered(reader)
        wire.produce("t", batch([b"x"]), partition=1)
        assert fetched(reader) == [[], [(0, b"x")]]


def test_a_long_poll_waits_for_min_bytes_or_for_its_time(server, wire):
    with Wire(server) as reader:
        reader.send("Fetch", 12, **fetch_fields("t", {0: 0}, min_bytes=1000, **FOREVER))
        wire.produce("t", batch([b"small"]))
        wire.produce("t", batch([b"y" * 1000]), partition=1)
        assert unanswered(reader)
        wire.produce("t", batch([b"x" * 1000]))
        assert fetched(reader) == [[(0, b"small"), (1, b"x" * 1000)]]
    assert len(records_in(wire.fetch("t", 0, min_bytes=10**6, max_wait_ms=50).records)) == 2
    assert wire.fetch("t", 2, max_wait_ms=50).records == b""


def test_a_long_poll_gives_way_to_a_request_behind_it(wire):
    wire.send("Fetch", 12, **fetch_fields("t", {0: 0}, **FOREVER))
    assert unanswered(wire)
    wire.send("Produce", 9, **produce_fields("t", batch([b"x"])))
    assert fetched(wire) == [[]]
    assert wire.receive().responses[0].partition_responses[0].base_offset == 0


def test_a_long_poll_ends_when_its_topic_is_deleted(server, wire):
    wire.send("Fetch", 12, **fetch_fields("t", {0: 0}, **FOREVER))
    assert unanswered(wire)
    server.run("topic", "delete", "t", "--yes")
    assert wire.receive().responses[0].partitions[0].error_code == 3


def test_a_replay_that_hangs_holds_up_no_other_connection(server, wire):
    wire.produce("t", batch([b"cold"]))
    server.flush("t")
    server.restart()
    (path,) = (server.data / "warehouse").rglob("*.parquet")
    path.unlink()
    os.mkfifo(path)  # opening it waits for a writer
    with Wire(server) as replayer, Wire(server) as other:
        replayer.send("Fetch", 12, **fetch_fields("t", {0: 0}))
        try:
            assert unanswered(replayer)
            assert other.produce("t", batch([b"hot"])).base_offset == 1
            assert records_in(other.fetch("t", 1).records) == [(1, b"hot")]
            assert unanswered(replayer)
        finally:
            writer = os.open(path, os.O_RDWR)
        failed = replayer.receive().responses[0].partitions[0]
        os.close(writer)
    assert failed.error_code in (2, 56) and failed.records == b""
    assert path.name in server.log()


def test_stopping_answers_a_long_poll_and_keeps_what_it_acknowledged(server, wire):
    with Wire(server) as reader, Wire(server) as partial:
        reader.send("Fetch", 12, **fetch_fields("t", {1: 0}, **FOREVER))
        partial.socket.sendall(b"\0\0\1\0abc")
        assert unanswered(reader)
        for _ in range(300):
            wire.send("Produce", 9, **produce_fields("t", batch([b"x" * 5000], GZIP)))
        offsets = [wire.receive().responses[0].partition_responses[0].base_offset]
        server.restart()
        assert fetched(reader) == [[]]
    with contextlib.suppress(ConnectionResetError):
        while wire.expected:
            offsets.append(wire.receive().responses[0].partition_responses[0].base_offset)
    assert offsets == list(range(len(offsets)))
    with Wire(server) as later:
        assert later.list_offset("t", -1).offset >= len(offsets)


@pytest.mark.parametrize("cold", [False, True])
def test_a_repeated_batch_is_stored_once_even_across_a_crash(server, wire, cold):
    producer = wire.call("InitProducerId", 4, transactional_id=None).producer_id

    def send(connection, sequence, epoch=1):
        result = connection.produce("t", batch([b"a", b"b"], producer=(producer, epoch, sequence)))
        return result.error_code, result.base_offset

    assert [send(wire, sequence) for sequence in (0, 2, 0, 2)] == [(0, 0), (0, 2)] * 2
    if cold:
        server.flush("t")
    server.kill()
    server.start()
    with Wire(server) as later:
        before = later.fetch("t", 0)
        assert (before.high_watermark, len(records_in(before.records))) == (4, 4)
        assert send(later, 2) == (0, 2)
        assert send(later, 6) == (45, -1)
        assert send(later, 4, epoch=0) == (47, -1)
        assert send(later, 4) == (0, 4)
        assert later.call("InitProducerId", 4, transactional_id=None).producer_id != producer


BAD_FRAMES = {
    "outside 1 to 104857600": struct.pack(">i", 100 * 2**20 + 1),
    "size is 4294967295": struct.pack(">i", -1),
    "size is 0": struct.pack(">i", 0),
    "looks like HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "looks like TLS": b"\x16\x03\x01\x02\x00",
    "ends inside its header": frame(b"\0\3\0"),
    "API 9999 is not supported": frame(header(9999, 0)),
    "Fetch version 3 is not supported": frame(header(1, 3)),
    "Metadata version -1 is not supported": frame(header(3, -1)),
    "topics has a length of 2147483647": frame(header(3, 1) + b"\x7f\xff\xff\xff"),
    "ends inside field acks": frame(header(0, 3) + b"\xff\xff\0"),
    "too large to decode": frame(header(3, 1) + struct.pack(">i", 2**21) + bytes(2**22)),
}


def test_a_bad_frame_closes_only_its_connection_with_one_line(server, wire):
    for cause, data in BAD_FRAMES.items():
        before = server.log()
        with Wire(server) as bad:
            bad.socket.sendall(data)
            assert bad.closed_by_server()
        (line,) = server.log().removeprefix(before).splitlines()
        assert cause in line
        assert wire.describe("t").error_code == 0


def test_requests_before_a_bad_one_are_answered(wire):
    good = wire.prepare("Produce", 9, **produce_fields("t", batch([b"x"])))
    wire.socket.sendall(good + frame(header(9999, 0)) + good)
    assert wire.receive().responses[0].partition_responses[0].base_offset == 0
    assert wire.closed_by_server()


def test_damaged_requests_get_an_answer_or_a_closed_connection(server, wire, rng):
    wire.produce("t", batch([b"x"]))
    by_time = [{"name": "t", "partitions": [{"partition_index": 0, "timestamp": 5}]}]
    configs = [{"name": "tarn.table.commit.ms", "value": "1000"}]
    wanted = [{"name": "u", "num_partitions": 1, "replication_factor": 1, "configs": configs}]
    requests = [
        *(encode("Produce", v, **produce_fields("t", batch([b"y" * 99], GZIP))) for v in (3, 12)),
        *(encode("Fetch", v, **fetch_fields("t", {0: 0, 1: 0})) for v in (4, 12)),
        *(encode("ListOffsets", v, topics=by_time) for v in (1, 11)),
        *(encode("CreateTopics", v, topics=wanted, validate_only=True) for v in (1, 7)),
        encode("Metadata", 13, topics=[{"name": "t"}], allow_auto_topic_creation=False),
    ]
    outcomes = set()
    for _ in range(600):
        data = bytearray(rng.choice(requests))
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(4, len(data))] = rng.choice([0, 1, 2, 0x7F, 0x80, 0xFF])
        with Wire(server) as client:
            client.socket.sendall(data)
            # It may have become a long poll, or a request that has no answer.
            if select.select([client.socket], [], [], 0.05)[0]:
                outcomes.add(client.closed_by_server())
    assert outcomes == {True, False}
    assert records_in(wire.fetch("t", 0).records)[0] == (0, b"x")


def test_readers_that_stall_hold_bounded_memory_and_nobody_up(tmp_path, rng):
    memory = 128 * 2**20
    with (
        Server(tmp_path, env={"TARN_MEMORY": str(memory)}) as server,
        contextlib.ExitStack() as stack,
    ):
        server.create_topic("t")
        wire = stack.enter_context(Wire(server))
        large = batch([rng.randbytes(100_000)])
        for _ in range(160):
            wire.produce("t", large)
        greedy = encode("Fetch", 12, **fetch_fields("t", {0: 0}, 2**30))
        for _ in range(12):
            stalled = stack.enter_context(Wire(server))
            stalled.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stalled.socket.sendall(greedy * 50)
            assert stalled.socket.recv(1)
        assert wire.produce("t", batch([b"last"])).base_offset == 160
        assert records_in(wire.fetch("t", 160, **FOREVER).records) == [(160, b"last")]
        assert server.report("status")["memory_used_bytes"] < memory // 2
