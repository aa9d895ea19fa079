"""Reading the container files that fastavro writes."""

import io
import json
import subprocess
import zlib
from base64 import b64decode

import fastavro
import pytest
import snappy
import zstandard

from harness import TOOLS
from harness.avro_samples import Sample, encode, long, mapping, sized

SYNC = b"0123456789abcdef"


def read(file):
    done = subprocess.run([TOOLS / "avro_records"], input=file, capture_output=True)
    assert done.returncode == bool(done.stderr), done.stderr
    return list(map(b64decode, done.stdout.splitlines())), done.stderr.decode()


def container(codec, count, block):
    header = encode(mapping("bytes"), {"avro.schema": b'"long"', "avro.codec": codec})
    return b"Obj\1" + header + SYNC + long(count) + sized(block) + SYNC


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_each_record_comes_out_as_it_went_in(rng, codec):
    for _ in range(5):
        sample = Sample(rng)
        values = [sample.value() for _ in range(rng.choice([0, 60, 60]))]
        file = io.BytesIO()
        fastavro.writer(file, sample.parsed, values, codec, sync_interval=rng.choice([1, 999]))
        (schema, *payloads), error = read(file.getvalue())
        assert (payloads, error) == (list(map(sample.encode, values)), "")
        canonical = fastavro.schema.to_parsing_canonical_form
        assert canonical(json.loads(schema)) == canonical(sample.schema)


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (lambda: b"PAR1....", "the Avro header: it does not start as an Avro container file does"),
        (lambda: container(b"bzip2", 0, b""), 'compressed with "bzip2"'),
        (lambda: container(b"xz", 0, b""), 'compressed with "xz"'),
        (lambda: container(b"null", 1, b"\2")[:-1] + b"x", "block 1: it does not end with the"),
        (lambda: container(b"null", 1, b"\2\2"), "block 1: it has 1 bytes after its last record"),
        (lambda: container(b"null", 2, b"\2"), "record 2: the payload ends early"),
        (lambda: container(b"null", 2**60, b""), "block 1: it counts"),
        (lambda: container(b"deflate", 1, zlib.compress(b"\2" * 99)[2:-6]), "data is damaged"),
        (lambda: container(b"snappy", 1, snappy.compress(b"\2") + b"1234"), "fails its checksum"),
        (lambda: container(b"snappy", 1, b"\xff\xff\xff\x7f1234"), "data is damaged"),
        (lambda: container(b"zstandard", 1, zstandard.compress(b"\2")[:-1]), "block 1: "),
    ],
)
def test_a_bad_file_is_refused_with_its_place(file, reason):
    assert reason in read(file())[1]
