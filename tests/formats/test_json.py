"""The JSON codec against Python's json module, and against real serializers.

convert() itself compares every value and every replayed record.
"""

import json
import os
import subprocess
import uuid
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import ROOT
from harness.json_rows import check_serializer, convert, varied_records

HERE = Path(__file__).parent
GO_OFFLINE = {"GOCACHE": str(ROOT / "build" / "go"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}


def test_earthquakes_fit_their_columns_and_share_one_layout(public_data):
    table = convert((public_data / "earthquakes.jsonl").read_bytes().splitlines())
    assert table.types()["geometry"] == {"type": "string", "coordinates": ["double"]}
    properties = table.types()["properties"]
    assert [properties[name] for name in ("mag", "time", "felt")] == ["double", "long", "long"]
    assert all(row.rescued is None for row in table.rows)
    assert table.residual_rate() == 0
    assert len({row.layout for row in table.rows}) == 1


def test_a_list_in_a_long_field_is_rescued():
    table = convert([b'{"x":1}', b'{"x":[1,2]}', b'{"x":2}'])
    assert table.types() == {"x": "long"}
    assert [row.rescued for row in table.rows] == [None, b'{"x":[1,2]}', None]
    assert table.residual_rate() == 0


def test_a_fraction_makes_a_long_a_double():
    table = convert([b'{"price":10}', b'{"price":10.5}'])
    assert table.types() == {"price": "double"}
    assert [row.rescued for row in table.rows] == [None, None]
    assert table.residual_rate() == 0


def test_a_dropped_list_is_null():
    table = convert([b'{"id":1,"tags":["a"]}', b'{"id":2}'])
    assert [row.values[1] for row in table.rows] == [[b"a".hex()], None]
    assert table.residual_rate() == 0


def test_the_last_of_equal_keys_wins():
    records = [
        b'{"a":"x","a":1}',
        b'{"a":[1],"o":{"b":1,"c":2},"\\u0061":2,"o":{"b":3}}',
        b'{"e":[],"e":null}',
        b'{"m":{"k":1,"j":2,"k":3}}',
    ]
    table = convert(records, "m map<string,long>")
    assert table.types()["a"] == "long"
    assert [row.rescued for row in table.rows] == [None] * 4


def test_damaged_records_are_judged_as_python_judges_them(rng):
    records = [b"", b"null", b"[]", b'"x"', b"{}", b"\xef\xbb\xbf{}", b'{"a":NaN}', b"{}{}"]
    for value in varied_records(rng, 1500):
        record = bytearray(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        at = rng.randrange(len(record))
        record[at : at + rng.randint(0, 1)] = rng.sample(b'"\\{}[],:0-.e \0\xed', rng.randint(0, 1))
        records.append(bytes(record))
    decoded = sum(row.decoded for row in convert(records).rows)
    assert 300 < decoded < 1200


def test_hinted_values_are_typed_and_need_no_residual(rng):
    def record():
        zone = rng.choice([UTC, None, timezone(timedelta(minutes=rng.randint(-900, 900)))])
        at = datetime(2, 1, 1, tzinfo=zone) + timedelta(microseconds=rng.randrange(3 * 10**17))
        precision = rng.choice(["minutes", "seconds", "milliseconds", "microseconds"])
        text = at.isoformat(rng.choice("T "), precision)
        price = f"{rng.uniform(-1e6, 1e6):.{rng.randint(0, 2)}f}"
        identity = uuid.UUID(int=rng.getrandbits(128))
        value = {
            "at": rng.choice([text, text.replace("+00:00", "Z"), rng.randint(-(10**12), 10**13)]),
            "seen": [at.date().isoformat()] * rng.randint(0, 2),
            "clock": at.time().isoformat(precision),
            "user": {"id": rng.choice([str(identity), str(identity).upper(), identity.hex])},
            "tags": {f"k.{rng.random()}": rng.randint(-(2**31), 2**31 - 1) for _ in range(2)},
            "wide": f"{rng.randint(-(10**28) + 1, 10**28 - 1)}.{rng.randrange(10**10):010}",
            "price": "PRICE",
        }
        return json.dumps(value).replace('"PRICE"', rng.choice([price, f'"{price}"'])).encode()

    hints = """at timestamptz, seen list<date>, clock time, user.id uuid, tags map<string,int>,
               wide decimal(38,10), price decimal(12,2)"""
    table = convert([record() for _ in range(1500)], hints)
    assert all(row.rescued is None for row in table.rows)
    assert table.residual_rate() == 0


@pytest.mark.parametrize(
    "options", [{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 4}], ids=str
)
def test_pythons_records_rarely_need_a_residual(rng, options):
    def serialize(lines):
        texts = (json.dumps(json.loads(line), **options) + "\0" for line in lines.splitlines())
        return "".join(texts).encode(errors="replace")

    check_serializer(rng, serialize)


@pytest.mark.parametrize(
    "command",
    ["node reserialize.js", "node reserialize.js 2", "go run reserialize.go"],
)
def test_other_languages_records_rarely_need_a_residual(rng, command):
    def serialize(lines):
        return subprocess.check_output(
            command.split(), input=lines, cwd=HERE, env=os.environ | GO_OFFLINE
        )

    check_serializer(rng, serialize)
