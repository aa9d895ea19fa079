"""Produce, plain and idempotent."""

import struct

import pytest

from harness.differential.compare import CLOSED
from harness.differential.messages import NO_ID, Struct
from harness.differential.twin import TIMEOUT_MS
from harness.wire import GZIP, LZ4, SNAPPY, ZSTD, batch, patched

PLAIN = batch([b"one", b"two"])
PACKED = batch([b"one" * 99, b"two" * 99], GZIP)


def int32(number):
    return struct.pack(">i", number)


# Null records are not among them, since Kafka never answers those.
BAD_RECORDS = {
    "empty": b"",
    "a few bytes": PLAIN[:10],
    "half a header": PLAIN[:40],
    "cut short": PLAIN[:-1],
    "two batches": PLAIN * 2,
    "a tail": PLAIN + b"tail",
    "checksum": PLAIN[:-1] + b"\1",
    "small length": PLAIN[:8] + int32(5) + PLAIN[12:],
    "negative length": PLAIN[:8] + int32(-1) + PLAIN[12:],
    "format 1": PLAIN[:16] + b"\1" + PLAIN[17:],
    "format 3": PLAIN[:16] + b"\3" + PLAIN[17:],
    "base offset": struct.pack(">q", 5) + PLAIN[8:],
    "codec": patched(PLAIN, 22, b"\7"),
    "not gzip": patched(PLAIN, 22, b"\1"),
    "log append time": patched(PLAIN, 22, b"\x08"),
    "control": patched(PLAIN, 22, b"\x20"),
    "last offset": patched(PLAIN, 23, int32(5)),
    "no records": patched(patched(PLAIN, 23, int32(-1)), 57, int32(0)),
    "more records": patched(patched(PLAIN, 23, int32(2)), 57, int32(3)),
    "fewer records": patched(patched(PLAIN, 23, int32(0)), 57, int32(1)),
    "more records, compressed": patched(patched(PACKED, 23, int32(2)), 57, int32(3)),
    "record length": patched(PLAIN, 61, b"\x7e"),
    "offset delta": patched(PLAIN, 64, b"\x04"),
    "no sequence": batch([b"x"], producer=(7, 0, -1)),
    "no epoch": patched(batch([b"x"], producer=(7, 0, 0)), 51, b"\xff\xff"),
    "too large": batch([bytes(2000)]),
}

UNFORESEEN = {"codec", "not gzip"}
LET_THROUGH = {"a tail", "log append time", "offset delta", "no epoch"}


def fetch_all(twin, topic, partition=0):
    partitions = [{"partition": partition, "partition_max_bytes": 2**20}]
    answer = twin.call("Fetch", 12, topics=[{"topic": topic.name, "partitions": partitions}])
    return answer.responses[0].partitions[0].records


def test_every_version_with_every_codec_and_acks(twin):
    topic = twin.create_topic()
    stored = 0
    for version in twin.versions("Produce"):
        for codec in (0, GZIP, SNAPPY, LZ4, ZSTD):
            for acks in (-1, 0, 1):
                twin.produce(topic, batch([b"x" * 500, None], codec), version=version, acks=acks)
                stored += 2 * (codec != ZSTD or version >= 7)
    assert len(fetch_all(twin, topic)) == stored


@pytest.mark.parametrize("version", [0, 1, 2])
def test_a_retired_version(twin, version):
    twin.produce(twin.create_topic(), PLAIN, version=version, differs="older-versions")


def test_a_place_that_is_not_there(twin):
    topic = twin.create_topic()
    for version in twin.versions("Produce"):
        for acks in (-1, 0, 2, -2):
            options = {"version": version, "acks": acks}
            for partition in (-1, 1):
                answer = twin.produce(topic, PLAIN, partition, **options)
                assert answer == CLOSED or answer.base_offset == -1
            for name in (twin.name(), "a b"):
                twin.produce(Struct(name=name, topic_id=NO_ID), PLAIN, **options)
        assert twin.produce(topic, PLAIN, version=version, acks=2).error_code == 21


@pytest.mark.parametrize("fault", BAD_RECORDS)
def test_bad_records(twin, fault):
    differs = "named-cause" if fault in UNFORESEEN else ()
    differs = "stricter-batches" if fault in LET_THROUGH else differs
    topic = twin.create_topic(configs={"max.message.bytes": 1000})
    for version in (3, 8, 13):
        answer = twin.produce(topic, BAD_RECORDS[fault], version=version, differs=differs)
        assert answer.error_code != 0 and answer.base_offset == -1
    if fault not in LET_THROUGH:
        assert twin.produce(topic, PLAIN).base_offset == 0


def test_the_limit_on_a_decompressed_record(twin):
    topic = twin.create_topic(configs={"max.decompressed.message.bytes": 1000})
    for codec in (0, GZIP, SNAPPY, LZ4, ZSTD):
        batches = [batch([bytes(900), bytes(size)], codec) for size in range(990, 1001)]
        codes = {twin.produce(topic, each).error_code for each in batches}
        assert codes == ({0, 87} if codec else {0})


def test_a_batch_that_names_a_leader_epoch(twin):
    topic = twin.create_topic()
    twin.produce(topic, PLAIN[:12] + int32(5) + PLAIN[16:])
    assert [record.leader_epoch for record in fetch_all(twin, topic)] == [0, 0]


def test_partitions_of_one_request_succeed_and_fail_by_themselves(twin, rng):
    topics = [twin.create_topic(3) for _ in range(3)]
    choices = [PLAIN, PLAIN, PACKED, BAD_RECORDS["checksum"]]
    for _ in range(60):
        data = [
            {
                "name": topic.name,
                "topic_id": topic.topic_id,
                "partition_data": [
                    {"index": index, "records": rng.choice(choices)}
                    for index in rng.sample(range(4), rng.randint(0, 4))
                ],
            }
            for topic in rng.sample(topics, rng.randint(0, 3))
        ]
        version = rng.choice(twin.versions("Produce"))
        twin.call("Produce", version, acks=-1, timeout_ms=TIMEOUT_MS, topic_data=data)
    assert fetch_all(twin, topics[0])


def test_seeded_idempotent_producers(twin, rng):
    """Most batches are the next one. The rest repeat one, skip some, or change the epoch."""
    topic = twin.create_topic(2)
    ids = [twin.call("InitProducerId", 4, transactional_id=None).producer_id for _ in range(3)]
    stored = {(id, partition): [] for id in ids for partition in range(2)}
    codes = set()
    for step in range(400):
        (id, partition), history = rng.choice(list(stored.items()))
        epoch, sequence, count = history[-1] if history else (0, 0, 0)
        following = (epoch, sequence + count, rng.randint(1, 3))
        odd = [
            (epoch, sequence + count + 1, 1),
            (epoch, sequence, count + 1),
            (epoch + 1, 0, 1),
            (epoch + 1, 1, 1),
            (max(epoch - 1, 0), 0, 1),
            *history[-7:],
        ]
        epoch, sequence, count = sent = following if rng.random() < 0.6 else rng.choice(odd)
        data = batch([b"%d" % step] * count, producer=(id, epoch, sequence))
        answer = twin.produce(topic, data, partition, rng.choice(twin.versions("Produce")))
        codes.add(answer.error_code)
        if answer.error_code == 0 and sent not in history:
            history.append(sent)
        if step == 250:
            twin.server.flush(topic.name)
        if step % 150 == 149:
            twin.restart_tarn(kill=True)
    assert codes == {0, 45, 47}


def test_sequences_wrap_around(twin):
    topic = twin.create_topic()
    producer = twin.call("InitProducerId", 4, transactional_id=None).producer_id
    twin.produce(topic, PLAIN)
    for sequence in (2**31 - 3, 2**31 - 1, 2**31 - 1, 0, 1):
        twin.produce(topic, batch([b"a", b"b"], producer=(producer, 0, sequence)))
    assert len(fetch_all(twin, topic)) == 8
