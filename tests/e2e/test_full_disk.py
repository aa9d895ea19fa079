"""The server on a small tmpfs, which really fills up."""

import errno
import json
import os
import shutil
import subprocess

import pytest
from confluent_kafka import KafkaException, Producer

from harness.groups import beat, commit, committed
from harness.kafka import PATIENCE_SECONDS, client_config, consume, produce
from harness.retention import alter, delete_records
from harness.server import Server
from harness.tables import cold_files, column, produce_json, scan
from harness.waiting import wait_until
from harness.wire import Wire

MIB = 2**20
DISK_BYTES = 32 * MIB
COORDINATOR_NOT_AVAILABLE = 15
KAFKA_STORAGE_ERROR = 56


@pytest.fixture
def cramped(tmp_path):
    """A running server with a topic "events", whose data folder is a disk of its own."""
    server = Server(tmp_path)
    server.data.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", server.data]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    try:
        with server:
            server.create_topic("events")
            yield server
    finally:
        subprocess.run(["umount", server.data], check=True)


def fill(server):
    """Takes all free space, and returns the file that has it."""
    filler = server.data / "filler"
    with filler.open("ab", buffering=0) as file, pytest.raises(OSError) as failure:
        while True:
            file.write(bytes(MIB))
    assert failure.value.errno == errno.ENOSPC
    return filler


def events(start, end, padding=""):
    return [json.dumps({"id": i, "padding": padding}).encode() for i in range(start, end)]


def values(server):
    return [record.value for record in consume(server, "events")]


def assert_refused(server):
    with pytest.raises(KafkaException) as refusal:
        produce(server, "events", [b"refused"], retries=0)
    assert refusal.value.args[0].code() == KAFKA_STORAGE_ERROR


def test_a_full_disk_refuses_writes_and_serves_reads_through_restarts(cramped):
    produce(cramped, "events", events(0, 100))
    cramped.flush("events")
    produce(cramped, "events", events(100, 200))
    for end in (None, cramped.kill, cramped.stop):
        if end:
            end()
        filler = fill(cramped)
        if end:
            cramped.start()
        assert_refused(cramped)
        assert values(cramped) == events(0, 200)
    fill(cramped)
    assert b"space" in cramped.run("topic", "flush", "events", status=1).stderr.lower()

    filler.unlink()
    produce(cramped, "events", events(200, 300))
    cramped.flush("events")
    assert values(cramped.restart()) == events(0, 300)


def test_an_idempotent_producer_rides_out_a_full_disk(cramped):
    settings = {"enable_idempotence": True, "batch_num_messages": 10, "retry_backoff_max_ms": 100}
    producer = Producer(client_config(cramped, **settings))
    producer.list_topics("events", timeout=PATIENCE_SECONDS)
    outcomes = []

    def send(batch):
        for value in batch:
            producer.produce("events", value, on_delivery=lambda error, _: outcomes.append(error))

    send(events(0, 50))
    assert producer.flush(PATIENCE_SECONDS) == 0
    filler = fill(cramped)
    send(events(50, 150))
    for _ in range(PATIENCE_SECONDS * 10):
        if "appends are refused" in cramped.log():
            break
        producer.poll(0.1)
    assert len(producer) == 100
    filler.unlink()
    assert producer.flush(PATIENCE_SECONDS) == 0
    producer.close()
    assert outcomes == [None] * 150
    assert values(cramped) == events(0, 150)


def test_tiering_lets_more_through_than_the_disk_could_hold(cramped):
    sent = events(0, 2 * DISK_BYTES // 4096, padding="x" * 4096)
    produce(cramped, "events", sent, enable_idempotence=True, retry_backoff_max_ms=100)
    assert values(cramped) == sent


def test_a_disk_that_the_topic_itself_fills_loses_nothing(cramped, rng):
    acknowledged = []
    refusals = []

    def note(error, message):
        if error:
            refusals.append(error.code())
        else:
            acknowledged.append(message.value())

    # A refusal is final only if it comes with nothing left to tier.
    refused_when_cold = False
    while not refused_when_cold:
        before = len(acknowledged)
        refusals.clear()
        producer = Producer(client_config(cramped, retries=0, linger_ms=0))
        producer.list_topics("events", timeout=PATIENCE_SECONDS)
        while not refusals:
            producer.produce("events", rng.randbytes(MIB // 4), on_delivery=note)
            assert producer.flush(PATIENCE_SECONDS) == 0
        producer.close()
        assert refusals == [KAFKA_STORAGE_ERROR]
        cramped.flush("events")
        cramped.restart()
        refused_when_cold = len(acknowledged) == before
    assert len(acknowledged) * MIB // 4 > DISK_BYTES * 3 // 4
    assert values(cramped) == acknowledged


def test_a_rebuild_that_would_fill_the_disk_waits_and_leaves_producers_their_room(cramped, rng):
    for _ in range(6):
        produce_json(
            cramped, "events", [{"x": 1, "s": rng.randbytes(999).hex()} for _ in range(1000)]
        )
        cramped.flush("events")
    ballast = cramped.data / "ballast"
    ballast.write_bytes(bytes(15 * MIB))
    produce_json(cramped, "events", [{"x": 1.5}])
    assert column(scan(cramped, "hotset.events"), "_rescued") == ['{"x":1.5}']
    assert b"cannot be rebuilt" in cramped.run("status", status=1).stdout
    assert len(cold_files(cramped, "events")) == 6
    produce_json(cramped, "events", [{"x": 2}], retries=0)
    ballast.unlink()
    wait_until(lambda: column(scan(cramped, "hotset.events"), "x") == [1.5, 2], "it is rebuilt")


def test_deleting_records_frees_a_disk_that_is_too_full_to_tier(cramped, rng):
    sent = [rng.randbytes(MIB // 8) for _ in range(80)]
    produce(cramped, "events", sent[:48])
    cramped.flush("events")
    produce(cramped, "events", sent[48:])
    cramped.stop()  # so that the WAL has no spare room left to give back
    filler = fill(cramped)
    os.truncate(filler, filler.stat().st_size - MIB)
    cramped.start().run("topic", "flush", "events", status=1)
    alter(cramped, "events", {"tarn.table.snapshot.ms": 1000})
    delete_records(cramped, "events", 48)
    wait_until(lambda: cramped.run("status", status=None).returncode == 0, "tiering resumes")
    assert values(cramped) == sent[48:]


def test_a_table_is_fresh_on_a_disk_too_full_for_a_new_column(cramped):
    produce_json(cramped, "events", [{"new": 1}])
    filler = fill(cramped)
    [row] = scan(cramped, "default.events")
    assert row.get("new") == 1 or row["_rescued"] == '{"new":1}'
    filler.unlink()
    cramped.flush("events")
    assert column(scan(cramped, "default.events"), "new") == [1]


def test_a_group_rebalances_and_is_saved_once_there_is_room(cramped):
    with Wire(cramped) as wire:
        beat(wire, "g", "a", topic="events")
        beat(wire, "g", "b", topic="events")
        filler = fill(cramped)
        assert commit(wire, "other", "events", {0: 1}) == [COORDINATOR_NOT_AVAILABLE]
        for member in "ab":
            assert beat(wire, "g", member, -1) == -1
        epoch = beat(wire, "g", "c", topic="events")
        filler.unlink()
        wait_until(lambda: commit(wire, "other", "events", {0: 1}) == [0], "commits resume")
        beat(wire, "g", "c", epoch, topic="events")
    cramped.kill()
    described = cramped.start().report("group", "describe", "g")
    assert [each["id"] for each in described["members"]] == ["c"]
    assert [row["member"] for row in described["positions"]] == ["c"]


def test_a_commit_is_refused_and_the_last_one_stands(cramped):
    with Wire(cramped) as wire:
        assert commit(wire, "g", "events", {0: 1}) == [0]
        filler = fill(cramped)
        assert commit(wire, "g", "events", {0: 2}) == [COORDINATOR_NOT_AVAILABLE]
        deleted = wire.call("DeleteGroups", 2, groups_names=["g"]).results[0]
        assert deleted.error_code == COORDINATOR_NOT_AVAILABLE
        assert committed(wire, "g") == {("events", 0): 1}
        filler.unlink()
        wait_until(lambda: commit(wire, "g", "events", {0: 3}) == [0], "commits resume")
        assert committed(wire, "g") == {("events", 0): 3}
