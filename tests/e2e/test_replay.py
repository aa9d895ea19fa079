"""Consumers get the same records, byte for byte, hot and cold."""

import json

import pyarrow.parquet
import pytest
from confluent_kafka import TopicPartition

from harness.kafka import Record, consume, open_consumer, produce
from harness.tables import cold_files, column, consume_values, produce_json, scan

NUMBERS = [
    *("0", "-0", "1", "-1", "10", "1.0", "1.50", "0.1", "-0.0", "1e3", "1E+3", "1.5e-7", "2.5E10"),
    *("1e400", "1e-400", "0.30000000000000004", *map(str, (2**53 + 1, 2**63 - 1, 2**63, 10**30))),
]
STRING_PARTS = [
    *(
        "a",
        "Zürich",
        "東京",
        "😀",
        "/",
        "<",
        r"\n",
        r"\t",
        r"\"",
        r"\\",
        r"\/",
        r"\u00e9",
        r"\u00E9",
    ),
    *(r"\ud83d\ude00", r"\ud800", r"\u0000", r"\u003c", r"\u2028"),
]
KEYS = ["a", "A", "b", "a.b", "", "kafka_offset", "_rescued", "é", r"\u0061", "list", "deep"]


def random_json(rng, depth, is_object=False):
    def space():
        return rng.choice(["", "", "", "", " ", "\n  ", "\t", "\r\n"])

    kind = "object" if is_object else rng.choice(["number", "string", "word", "array", "object"])
    if kind == "number":
        return rng.choice([*NUMBERS, repr(rng.random()), str(rng.getrandbits(40))])
    if kind == "string":
        return '"' + "".join(rng.choices(STRING_PARTS, k=rng.randrange(4))) + '"'
    if kind == "word" or depth == 0:
        return rng.choice(["true", "false", "null"])
    items = [space() + random_json(rng, depth - 1) + space() for _ in range(rng.randrange(5))]
    if kind == "array":
        return "[" + ",".join(items) + "]"
    return "{" + ",".join(f'{space()}"{rng.choice(KEYS)}"{space()}:{i}' for i in items) + "}"


def random_bytes(rng):
    return rng.choice([None, b"", rng.randbytes(rng.randrange(40))])


def random_record(rng, partitions):
    value = random_json(rng, 3, is_object=rng.random() < 0.9).encode()
    if rng.random() < 0.1:
        at = rng.randrange(len(value))
        value = value[:at] + rng.randbytes(rng.randrange(2)) + value[at + 1 :]
    return Record(
        value=random_bytes(rng) if rng.random() < 0.1 else value,
        key=random_bytes(rng),
        headers=[(rng.choice(["h", "", "é"]), random_bytes(rng)) for _ in range(rng.randrange(3))],
        timestamp=rng.choice([1, 1_700_000_000_000 + rng.randrange(1000), 2**62, 2**53]),
        partition=rng.randrange(partitions),
    )


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_arbitrary_records_replay_exactly(server, rng, codec):
    rng.seed(f"{rng.random()} {codec}")
    server.create_topic("t", partitions=3)
    sent = []
    for _ in range(3):
        records = [random_record(rng, 3) for _ in range(1500)]
        places = produce(server, "t", records, compression_type=codec)
        for record, (_, offset) in zip(records, places, strict=True):
            record.offset = offset
        sent = sorted(sent + records, key=lambda record: (record.partition, record.offset))
        assert consume(server, "t") == sent
        assert len(scan(server, "default.t", "duckdb")) == len(sent)
        server.flush("t")
    server.restart()
    assert consume(server, "t") == sent
    server.run("topic", "rebuild", "t")
    assert consume(server, "t", max_partition_fetch_bytes=5000) == sent
    assert column(scan(server, "default.t"), "kafka_key") == [record.key for record in sent]


def test_ordinary_json_is_stored_once(server):
    server.create_topic("t")
    events = [{"id": n, "price": n / 8, "tags": ["é"] * (n % 3), "none": None} for n in range(500)]
    values = produce_json(server, "t", events)
    server.flush("t")
    [path] = cold_files(server, "t")
    stored = pyarrow.parquet.read_table(path)
    for name in ("_tarn_residual", "kafka_value", "_rescued"):
        assert stored[name].null_count == 500
    assert len(stored["_tarn_layout"].unique()) <= 3
    assert consume_values(server, "t") == values


def test_a_fetch_limit_below_one_record_still_advances(server):
    server.create_topic("t")
    values = produce_json(server, "t", [{"n": n, "pad": "x" * 3000} for n in range(30)])
    server.flush("t")
    limits = {"max_partition_fetch_bytes": 100, "fetch_max_bytes": 1000, "message_max_bytes": 1000}
    assert [record.value for record in consume(server, "t", **limits)] == values


def test_a_record_that_came_compressed_and_is_huge_replays(server):
    server.create_topic("t")
    value = json.dumps({"text": "long " * 4_000_000}).encode()
    produce(server, "t", [value], compression_type="zstd", message_max_bytes=50_000_000)
    server.flush("t")
    assert consume_values(server, "t") == [value]


def test_offsets_by_time_are_the_same_hot_and_cold(server, rng):
    server.create_topic("t")
    times = [1000 + n * 10 + rng.randrange(-200, 200) for n in range(4000)]
    asked = [1, *rng.sample(times, 15), *(t + 1 for t in rng.sample(times, 15)), max(times) + 1]
    expected = [next((n for n, t in enumerate(times) if t >= at), -1) for at in asked]
    consumer = open_consumer(server)

    def found():
        answers = [consumer.offsets_for_times([TopicPartition("t", 0, at)], 30) for at in asked]
        return [answer[0].offset for answer in answers]

    produce(server, "t", [Record(b"{}", timestamp=t) for t in times[:2500]], batch_size=2000)
    server.flush("t")
    produce(server, "t", [Record(b"{}", timestamp=t) for t in times[2500:]], batch_size=2000)
    assert found() == expected
    server.flush("t")
    assert found() == expected
    consumer.close()


@pytest.mark.parametrize("damage", ["flipped", "missing"])
def test_a_damaged_file_is_an_error_that_names_it_and_never_other_records(server, rng, damage):
    server.create_topic("t")
    produce_json(server, "t", [{"noise": rng.randbytes(50).hex()} for _ in range(500)])
    server.flush("t")
    [path] = cold_files(server, "t")
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.unlink()
    if damage == "flipped":
        path.write_bytes(content)
    assert server.run("consume", "t", status=1).stdout == b""
    assert path.name in server.log()
