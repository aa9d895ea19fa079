"""Record batches against kafka-python's builder and reader."""

import struct
import subprocess

import pytest
from kafka import codec as kafka_codec
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import calc_crc32c

from harness import TOOLS

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
HEADER_BYTES = 61
PRODUCER = (2**40, 3, 17)


def random_records(rng, count):
    """Each is (offset, timestamp, key, value, headers), and compresses well."""

    def some_bytes():
        return rng.choice([None, b"", rng.randbytes(20) * rng.choice([1, 10, 300])])

    def headers():
        return [(rng.choice(["", "id", "größe"]), some_bytes()) for _ in range(rng.randrange(3))]

    def timestamp():
        return rng.choice([-1, 0, rng.randrange(2**41), 2**60])

    records = [(i, timestamp(), some_bytes(), some_bytes(), headers()) for i in range(count)]
    return [*records, (count, timestamp(), None, b"x" * 1000, [])]


def build(records, codec=0, transactional=False):
    builder = DefaultRecordBatchBuilder(2, codec, transactional, *PRODUCER, batch_size=2**30)
    for record in records:
        builder.append(*record)
    batch = bytes(builder.build())
    assert batch[22] & 7 == codec
    return batch


def read(data, codec):
    run = MemoryRecords(data)
    batches = []
    while batch := run.next_batch():
        assert batch.validate_crc()
        assert batch.compression_type == codec
        assert (batch.producer_id, batch.producer_epoch, batch.base_sequence) == PRODUCER
        batches.append([(r.offset, r.timestamp, r.key, r.value, r.headers) for r in batch])
    return batches


def recode(tmp_path, data, codec=0):
    (tmp_path / "batches").write_bytes(data)
    command = [TOOLS / "batch_recode", str(codec), tmp_path / "batches"]
    done = subprocess.run(command, capture_output=True, check=True)
    return done.stdout, done.stderr.decode().splitlines()


@pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
def test_each_side_reads_what_the_other_builds(tmp_path, rng, codec):
    batches = [random_records(rng, count) for count in (0, 1, 5, 20, 130)]
    ours, summaries = recode(tmp_path, b"".join(build(batch, codec) for batch in batches), codec)
    assert read(ours, codec) == batches
    assert summaries == [
        f"{len(batch)} {len(build(batch)) - HEADER_BYTES} {max(record[1] for record in batch)}"
        for batch in batches
    ]


def test_an_uncompressed_batch_is_built_byte_for_byte_alike(tmp_path, rng):
    theirs = build(random_records(rng, 100))
    assert recode(tmp_path, theirs)[0] == theirs


FRAMINGS = {
    "gzip members": (1, kafka_codec.gzip_encode, 3),
    "raw snappy": (2, lambda part: kafka_codec.snappy_encode(part, xerial_compatible=False), 1),
    "xerial streams": (2, kafka_codec.snappy_encode, 3),
    "lz4 frames": (3, kafka_codec.lz4_encode, 3),
    "zstd frames": (4, kafka_codec.zstd_encode, 3),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_other_framings_give_the_same_records(tmp_path, rng, framing):
    codec, compress, pieces = FRAMINGS[framing]
    plain = build(random_records(rng, 50))
    records = plain[HEADER_BYTES:]
    step = len(records) // pieces + 1
    packed = b"".join(compress(records[at : at + step]) for at in range(0, len(records), step))

    def around(body):
        checked = struct.pack(">h", codec) + plain[23:HEADER_BYTES] + body
        return struct.pack(">qiibI", 0, len(checked) + 9, 0, 2, calc_crc32c(checked)) + checked

    ours, (_, cut_short) = recode(tmp_path, around(packed) + around(packed[:-1]))
    assert ours == plain
    assert "malformed" in cut_short


def test_a_transactional_batch_is_taken_like_any_other(tmp_path, rng):
    records = random_records(rng, 3)
    ours, _ = recode(tmp_path, build(records, transactional=True))
    assert read(ours, 0) == [records]


def test_old_batches_are_refused_by_name(tmp_path):
    data = b""
    for magic in (0, 1):
        builder = LegacyRecordBatchBuilder(magic, 0, 2**20)
        builder.append(0, timestamp=1, key=None, value=b"x" * 100)
        data += bytes(builder.build())
    assert recode(tmp_path, data) == (
        b"",
        [
            "message format version 0 is not supported",
            "message format version 1 is not supported",
        ],
    )
