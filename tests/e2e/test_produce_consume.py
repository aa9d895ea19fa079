"""`tarn produce` and `tarn consume`, each against another client."""

import base64
import contextlib
import json
import select
import subprocess

import pytest
from kafka.partitioner.default import murmur2

from harness import TARN
from harness.kafka import Record, consume, produce, send
from harness.retention import transactional
from harness.server import Server
from harness.wire import Wire, records_in


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared")) as running:
        yield running


def values_in(server, topic):
    return [record.value for record in consume(server, topic)]


def lines(values):
    return b"".join(value + b"\n" for value in values)


@contextlib.contextmanager
def running(server, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([TARN, *arguments, "--server", server.url], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_files_and_stdin_go_in_unchanged_and_in_order(shared, tmp_path):
    array = tmp_path / "array.json"
    array.write_bytes(b'\xef\xbb\xbf[\r\n  {\r\n    "a": 1.50\r\n  },\r\n  [2]\r\n]\r\n')
    many = [b'{"n":  %d, "pad": "%s"}' % (n, b"\\u00e9" * (n % 50)) for n in range(20_000)]
    large = tmp_path / "large.jsonl"
    large.write_bytes(lines(many))
    done = shared.run("produce", "files", array, "-", large, "--json", stdin=b'{}{"b":2}\n\n7')
    assert json.loads(done.stdout) == {"topic": "files", "records": 20_005}
    expected = [b'{\r\n    "a": 1.50\r\n  }', b"[2]", b"{}", b'{"b":2}', b"7", *many]
    assert values_in(shared, "files") == expected


def test_keys_pick_partitions_as_in_java(shared):
    shared.create_topic("keyed", partitions=7)
    keys = ["", "é", 12, *("k" * size for size in range(1, 30))] * 2
    rows = [json.dumps({"n": n, "user": {"id": key}}).encode() for n, key in enumerate(keys)]
    shared.run("produce", "keyed", "--key", "user.id", stdin=lines(rows))
    expected = [
        ((murmur2(str(key).encode()) & 0x7FFFFFFF) % 7, str(key).encode(), row)
        for key, row in zip(keys, rows, strict=True)
    ]
    found = [(record.partition, record.key, record.value) for record in consume(shared, "keyed")]
    assert found == sorted(expected, key=lambda item: item[0])


def test_a_partition_can_be_chosen(shared):
    shared.create_topic("chosen", partitions=3)
    shared.run("produce", "chosen", "--partition", 2, "--format", "jsonl", stdin=b"[1]\n[2]\n")
    found = [(record.partition, record.value) for record in consume(shared, "chosen")]
    assert found == [(2, b"[1]"), (2, b"[2]")]
    refused = shared.run("produce", "chosen", "--partition", 3, stdin=b"{}", status=1)
    assert b"has no partition 3" in refused.stderr


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"[1]\n[2]\n", "stdin:2: more follows the array"),
        (b'\n{"a":1},\n{"a":2}\n', "stdin:2: bad JSON: a comma follows"),
        (b'{"a": NaN}', "NaN is not a JSON number"),
        (b'{"a": -Infinity}', "Infinity is not a JSON number"),
        (b'{"a": [1, ]}', "a comma follows the last item"),
        (b"// rows\n{}", "JSON has no comments"),
        (b'{"a":"\xe9"}\n', "UTF-8"),
    ],
)
def test_other_input_is_refused_before_anything_goes_in(shared, data, words):
    message = shared.run("produce", "never", stdin=data, status=1).stderr.decode()
    assert words in message and "no records went in" in message
    with Wire(shared) as wire:
        assert wire.describe("never").error_code == 3


def test_a_missing_file_is_found_before_the_others_go_in(shared, tmp_path):
    done = shared.run("produce", "unsent", "-", tmp_path / "absent", stdin=b"{}", status=1)
    assert b"absent: No such file" in done.stderr
    assert b'there is no topic "unsent"' in shared.run("consume", "unsent", status=1).stderr


@pytest.mark.parametrize(
    ("name", "bad", "words"),
    [
        ("syntax", b'{"id": 1', "in.jsonl:1002: bad JSON in the record that starts on line 1001"),
        ("key", b"{}", 'in.jsonl:1001: the record has no field "id"'),
        ("size", b'{"id": "%s"}' % (b"x" * 5000), "max.message.bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_exactly_the_records_before_a_bad_one_go_in(shared, tmp_path, name, bad, words):
    shared.create_topic(name, settings={"max.message.bytes": 4000})
    good = [b'{"id": %d}' % n for n in range(1000)]
    (tmp_path / "in.jsonl").write_bytes(lines([*good, bad, *good]))
    done = shared.run("produce", name, tmp_path / "in.jsonl", "--key", "id", status=1)
    assert words in done.stderr.decode()
    assert b"the first 1000 records went in" in done.stderr
    assert values_in(shared, name) == good


def test_a_slow_stream_flows_through_both_commands_and_a_crash(server):
    server.create_topic("t")
    with (
        running(server, "produce", "t") as writer,
        running(server, "consume", "t", "--follow", "--limit", "3") as reader,
    ):
        for n in range(3):
            writer.stdin.write(b'{"n":%d}\n' % n)
            assert select.select([reader.stdout], [], [], 60)[0]
            assert reader.stdout.readline() == b'{"n":%d}\n' % n
            if n == 0:
                server.kill()
                server.start()
        writer.stdin.close()
        assert (writer.wait(60), reader.wait(60)) == (0, 0)
        assert writer.stdout.read() == b"Produced 3 records to t\n"
    with Wire(server) as wire:
        assert len(records_in(wire.fetch("t", 0).records)) == 3


def test_consume_selects_records(shared):
    shared.create_topic("select", partitions=3)
    first = [b"a%d" % n for n in range(10)]
    records = [Record(value, partition=0) for value in first] + [Record(b"c0", partition=2)]
    produce(shared, "select", records, compression_type="lz4")

    def printed(*flags):
        return shared.run("consume", "select", *flags).stdout.splitlines()

    assert printed() == printed("--from", "beginning") == [*first, b"c0"]
    assert printed("--from", 7) == first[7:]
    assert printed("--from", 2, "--limit", 3) == first[2:5]
    assert printed("--partition", 2) == [b"c0"]
    assert printed("--from", "end") == printed("--limit", 0) == printed("--partition", 1) == []
    assert b"past the end" in shared.run("consume", "select", "--from", 11, status=1).stderr
    assert b"--from must be" in shared.run("consume", "select", "--from", "x", status=2).stderr


def test_consume_json_keeps_every_byte(shared, rng):
    def bytes_of(member):
        if isinstance(member, dict):
            return base64.b64decode(member["base64"])
        return None if member is None else member.encode()

    samples = [None, b"", 'é"\\\n\0\x1b'.encode(), b"\xff\xfe", rng.randbytes(500_000)]
    records = [
        Record(v, k, [("h", v and v[:9]), ("h", None)]) for v in samples for k in samples[:4]
    ]
    produce(shared, "bytes", records * 3)
    rows = map(json.loads, shared.run("consume", "bytes", "--json").stdout.splitlines())
    assert consume(shared, "bytes") == [
        Record(
            bytes_of(row["value"]),
            bytes_of(row["key"]),
            [(each["key"], bytes_of(each["value"])) for each in row["headers"]],
            row["timestamp"],
            row["partition"],
            row["offset"],
        )
        for row in rows
    ]


def test_consume_prints_only_committed_records_unless_asked(server):
    server.create_topic("t")
    with transactional(server, "one") as one, transactional(server, "two") as two:
        for value, end in [(b"a", one.abort_transaction), (b"b", one.commit_transaction)] * 2:
            one.begin_transaction()
            send(one, "t", [value])
            end()
        two.begin_transaction()
        send(two, "t", [b"open"])
        for _ in ("hot", "cold"):
            assert server.run("consume", "t").stdout.split() == [b"b", b"b"]
            assert server.run("consume", "t", "--uncommitted").stdout == b"a\nb\na\nb\nopen\n"
            server.flush("t")
