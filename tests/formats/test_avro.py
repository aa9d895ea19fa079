"""Avro's outlines and codec, against fastavro."""

import json
import struct
import uuid
from base64 import b64decode
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.avro_samples import (
    Sample,
    array,
    encode,
    enum,
    fixed,
    logical,
    long,
    mapping,
    record,
    sized,
)
from harness.typed import Driver, RefusedError, shape

UUID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
MONEY = logical("decimal", "bytes", precision=4, scale=2)
CHAIN = record("node", n="int", next=["null", "node"])


@pytest.fixture(scope="module")
def avro():
    with Driver() as driver:
        yield lambda schema, *references: driver.schema(
            "AVRO", json.dumps(schema), [("other", one) for one in references]
        )


def test_random_values_agree_with_fastavro_and_replay_exactly(avro, rng):
    total = inexact = 0
    for index in range(250):
        sample = Sample(rng)
        values = [sample.value() for _ in range(12)]
        payloads = [sample.encode(value) for value in values]
        decoded = avro(sample.schema).decode(payloads, evolved=index % 3 == 0)
        assert decoded.errors == []
        for checked in zip(values, payloads, decoded.values, strict=True):
            sample.check(*checked)
        total += len(payloads)
        inexact += decoded.inexact
    print(f"{inexact} of {total} are inexact")
    assert inexact < total / 100


def test_random_values_go_to_json_and_back(avro, rng):
    for _ in range(120):
        sample = Sample(rng)
        schema = avro(sample.schema)
        values = [sample.value() for _ in range(6)]
        payloads = [sample.encode(value) for value in values]
        texts = schema.to_json(payloads)
        for checked in zip(values, payloads, texts, strict=True):
            sample.check_json(*checked)
        again = schema.from_json(texts)
        assert all(isinstance(payload, bytes) for payload in again), (sample.schema, again)
        if not has_choice(sample.schema):
            assert list(map(repr, map(sample.read, again))) == [
                repr(sample.read(payload)) for payload in payloads
            ]


def has_choice(schema):
    """Whether some value's text may suit two branches."""
    if isinstance(schema, list):
        return len(schema) - ("null" in schema) > 1 or any(map(has_choice, schema))
    if not isinstance(schema, dict):
        return False
    parts = [field["type"] for field in schema.get("fields", [])]
    return any(map(has_choice, [*parts, schema.get("items"), schema.get("values")]))


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        (logical("decimal", "bytes", precision=38, scale=38), "decimal(38, 38)"),
        (logical("decimal", "bytes", precision=39), "string"),
        (logical("decimal", "bytes", precision=1001), "binary"),
        (logical("decimal", "bytes", precision=2, scale=3), "binary"),
        (logical("decimal", "bytes", precision="9"), "binary"),
        (logical("decimal", "string", precision=9), "string"),
        (fixed(4, logicalType="decimal", precision=9), "decimal(9, 0)"),
        (fixed(4, logicalType="decimal", precision=10), "fixed[4]"),
        (fixed(15, logicalType="uuid"), "fixed[15]"),
        (fixed(11, logicalType="duration"), "fixed[11]"),
        (fixed(0), "binary"),
        (fixed(2**20 + 1), "binary"),
        (logical("date", "long"), "long"),
        (logical("unheard-of", "int"), "int"),
        (logical("timestamp-nanos"), "timestamptz_ns"),
        (logical("local-timestamp-nanos"), "timestamp_ns"),
        (logical("geometry", "bytes"), "geometry"),
        (logical("geography", "bytes"), "geography"),
        (["long"], "long"),
        (["long", "null"], "long"),
        (["null", "long", array("int")], {"long": "long", "array": ["int"]}),
        (
            [fixed(1, "a.x"), fixed(2, "b.x"), fixed(3, "b.y")],
            {"a.x": "fixed[1]", "b.x": "fixed[2]", "y": "fixed[3]"},
        ),
        (mapping("null"), ["string", "boolean"]),
        (record("empty"), {}),
        (CHAIN, {"n": "int", "next": "json"}),
    ],
)
def test_a_type_gets_its_column(avro, kind, column):
    assert avro(record(c=kind, nothing="null")).shape() == {"c": column}


def test_icebergs_array_of_keys_and_values_is_a_map(avro):
    schema = array(record(key="int", value=["null", "string"])) | {"logicalType": "map"}
    entries = [{"key": 2, "value": "b"}, {"key": 1, "value": None}]
    decoded = avro(schema).decode([encode(schema, entries), encode(schema, entries * 2)])
    assert decoded.rows[0].exact
    assert decoded.values == [{"value": [(2, "b"), (1, None)]}]
    assert decoded.errors == ["a map has a key twice"]


def test_top_level_types(avro):
    placed, paid = record("shop.placed", n="int"), record("shop.paid", sum="long")
    assert avro("string").shape() == {"value": "string"}
    assert avro(["null", placed]).shape() == {"n": "int"}
    assert avro([placed]).shape() == {"placed": {"n": "int"}}
    assert avro([placed, "int"]).shape() == {"value": {"placed": {"n": "int"}, "int": "int"}}
    events = avro(["shop.placed", "null", "shop.paid"], placed, paid)
    decoded = events.decode([b"\x00\x02", b"\x04\x06", b"\x02"])
    assert decoded.inexact == 0
    assert decoded.values == [
        {"placed": {"n": 1}, "paid": None},
        {"placed": None, "paid": {"sum": 3}},
        {"placed": None, "paid": None},
    ]
    decoded = avro([record(n=["null", "int"]), "null"]).decode([b"\x00\x00", b"\x02"])
    assert (decoded.inexact, decoded.values) == (0, [{"n": None}] * 2)


def test_outlines_have_aliases_defaults_and_what_is_required(avro):
    fields = [
        ("int", -2, struct.pack("<i", -2)),
        ("boolean", False, b"\0"),
        ("double", "-Infinity", struct.pack("<d", float("-inf"))),
        (["string", "null"], "é", "é".encode()),
        ("string", "", b""),
        ("bytes", "\xff\0", b"\xff\0"),
        (enum("A", "B"), "B", b"B"),
        (MONEY, "\xff", b"\xff" * 16),
        (logical("timestamp-millis"), 2, struct.pack("<q", 2000)),
        (logical("uuid"), UUID, uuid.UUID(UUID).bytes),
        (logical("uuid"), "", None),
        (["null", "int"], None, None),
        (array("int"), [1], None),
    ]
    listed = [
        {"name": f"c{index}", "type": kind, "default": default, "aliases": [f"was{index}"]}
        for index, (kind, default, _) in enumerate(fields)
    ]
    nodes = avro(record() | {"fields": listed}).outline()["children"]
    for index, (node, (kind, _, held)) in enumerate(zip(nodes, fields, strict=True)):
        assert (node["default"] if node["default"] is None else b64decode(node["default"])) == held
        assert node["aliases"] == [f"was{index}"]
        assert node["required"] == (not isinstance(kind, list))


@pytest.mark.parametrize("bottom", [record("t0"), record("t0", a="int", b="null")])
def test_types_that_multiply_out_stay_bounded(avro, bottom):
    schema = bottom
    for level in range(1, 14):
        repeats = {f"c{index}": f"t{level - 1}" for index in range(9)}
        schema = record(f"t{level}", first=schema, **repeats)
    decoded = avro(schema).decode([b""])
    assert json.dumps(decoded.outline).count('"type"') < 11_000
    assert "json" in json.dumps(shape(decoded.outline))
    assert "may hold 4194304 values" in decoded.errors[0] or "ends early" in decoded.errors[0]


def test_what_lies_too_deep_is_json(avro):
    schema, value = "int", 7
    for _ in range(30):
        schema, value = array(schema), [value]
    decoded = avro(schema).decode([encode(schema, value)])
    (got,) = decoded.values[0]["value"]
    for _ in range(13):
        (got,) = got
    assert (decoded.inexact, got) == (0, "[" * 16 + "7" + "]" * 16)


@pytest.mark.parametrize(
    ("kind", "payload", "value"),
    [
        (array("int"), b"\x02\x02\x04\x04\x06\x00", [1, 2, 3]),
        (array("int"), b"\x03\x04\x02\x04\x02\x06\x00", [1, 2, 3]),
        (array(array("int")), b"\x02\x01\x02\x02\x00\x01\x02\x00\x00", [[1], []]),
        (mapping("int"), b"\x01\x06\x02a\x02\x01\x06\x02b\x04\x00", [("a", 1), ("b", 2)]),
        (MONEY, sized(b"\xff" * 20 + b"\x80"), Decimal("-1.28")),
        (MONEY, sized(b""), Decimal("0.00")),
        (logical("decimal", "bytes", precision=50, scale=1), sized(b"\0\0\x0f"), "1.5"),
        (logical("uuid"), sized(UUID.upper().encode()), uuid.UUID(UUID)),
        (logical("uuid"), sized(UUID.replace("-", "").encode()), uuid.UUID(UUID)),
    ],
)
def test_other_ways_to_write_a_value_take_a_layout(avro, kind, payload, value):
    decoded = avro(kind).decode([payload])
    assert decoded.rows[0].exact
    assert decoded.rows[0].layout
    assert decoded.values == [{"value": value}]
    inside_json = record("node", next=["null", "node"], c=["null", kind])
    assert avro(inside_json).decode([b"\x02\x00\x02" + payload + b"\x00"]).inexact == 0


@pytest.mark.parametrize(
    ("kind", "payload", "value"),
    [
        ("long", b"\x82\x00", 1),
        ("long", b"\x82" + b"\x80" * 8 + b"\x00", 1),
        ("string", b"\x82\x00a", "a"),
        (["null", "int"], b"\x80\x00", None),
        (logical("uuid"), sized(UUID.title().encode()), uuid.UUID(UUID)),
        (logical("big-decimal"), sized(sized(b"\0\x0f") + long(1)), "1.5"),
        (array("null"), b"\x02" * 20_000 + b"\0", [None] * 20_000),
    ],
    ids=lambda given: str(given)[:20],
)
def test_stranger_ways_are_decoded_but_not_exact(avro, kind, payload, value):
    decoded = avro(kind).decode([payload])
    assert (decoded.inexact, decoded.values) == (1, [{"value": value}])


def test_a_nan_keeps_its_bits_or_is_not_exact(avro):
    signalling = [b"\x01\x00\x80\x7f"]
    assert avro("float").decode(signalling).inexact == 0
    assert avro("float").decode(signalling, evolved=True).inexact == 1
    inside_json = record("node", next=["null", "node"], c="float")
    assert avro(inside_json).decode([b"\x02\x00" + signalling[0] * 2]).inexact == 1


@pytest.mark.parametrize(
    ("kind", "payload", "reason"),
    [
        ("string", sized(b"a" * 16 + b"\xff"), "c: a string is not UTF-8"),
        ("string", long(-1), "c: a length is negative"),
        ("bytes", long(2**62), "c: the payload ends early"),
        ("int", long(2**31), "c: 2147483648 is too large for an int"),
        ("long", b"\xff" * 9 + b"\x02", "c: a number has more than 64 bits"),
        ("long", b"\x02\x02", "the value ends after 1 of the payload's 2 bytes"),
        ("boolean", b"\x02", "c: a boolean is 2"),
        (enum("A"), b"\x02", "c: index 1 is not among the 1 of the enum"),
        (["null", "int"], b"\x01", "c: index -1 is not among the 2 of the union"),
        ([], b"\x00", "c: index 0 is not among the 0 of the union"),
        (MONEY, sized(b"\x27\x10"), "c: a decimal has more than 4 digits"),
        (MONEY, sized(b"\x01" + b"\0" * 16), "c: a decimal has more than 4 digits"),
        (logical("big-decimal"), sized(b"\x02"), "c: a big-decimal is not"),
        (logical("big-decimal"), sized(sized(b"1" * 420) + b"\0"), "more than 1000 digits"),
        (logical("uuid"), sized(b"x" * 36), "c: a string of 36 bytes is not a UUID"),
        (logical("time-millis"), long(86_400_000), "c: 86400000 is out of range for a time-"),
        (logical("time-micros"), long(-1), "c: -1 is out of range"),
        (logical("timestamp-millis"), long(2**62), "is out of range for a timestamp-millis"),
        (mapping("null"), b"\x04\x02a\x02a\x00", 'c: a map has the key "a" twice'),
        (
            mapping("null"),
            long(12) + b"".join(b"\x02%c" % n for n in b"abcdefghijkb") + b"\0",
            "twice",
        ),
        (array(record("in", x="boolean")), b"\x04\x01\x07\x00", "c[1].x: a boolean is 7"),
        (array("null"), long(2**62) + b"\0", "c: a payload may hold 4194304 values"),
        (array("null"), long(-(2**63)) + b"\0\0", "c: a payload may hold 4194304 values"),
        (array(array("null")), long(9) + (long(2**20) + b"\0") * 9, "may hold 4194304 values"),
        (array(["null", fixed(2**20)]), long(300) + b"\0" * 301, "a row may take 256 MiB"),
        (array(enum("A" * 100_000)), long(3000) + b"\0" * 3001, "a row may take 256 MiB"),
        (CHAIN, b"\x00\x02" * 100_000, "next.n: values may be nested 100 deep"),
        (record("loop", again="loop"), b"", "values may be nested 100 deep"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_a_bad_payload_is_refused_with_its_place(avro, kind, payload, reason):
    (error,) = avro(record(c=kind)).decode([payload]).errors
    assert reason in error


def test_a_refused_payload_leaves_nothing_in_the_columns(avro, rng):
    for _ in range(40):
        sample = Sample(rng)
        values = [sample.value() for _ in range(6)]
        whole = [(value, payload) for value in values if (payload := sample.encode(value))]
        mixed = [one for _, good in whole for one in (good[: rng.randrange(len(good))], good)]
        decoded = avro(sample.schema).decode(mixed)
        assert [row.error is None for row in decoded.rows] == [False, True] * len(whole)
        for (value, payload), row in zip(whole, decoded.values, strict=True):
            sample.check(value, payload, row)


ORDER = record("order", id="long", note=["null", "string"], lines=array(record("line", n="int")))
ORDER["fields"][0]["aliases"] = ["number"]
ORDER["fields"][2]["default"] = [{"n": 5}]
PETS = [record("zoo.cat", name="string"), record("zoo.dog", name="string", tricks="int")]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (ORDER, ' {"number": "007"} ', {"id": 7, "note": None, "lines": [{"n": 5}]}),
        (ORDER, '{"lines":[],"note":1.50,"id":1e3}', {"id": 1000, "note": "1.50", "lines": []}),
        ("boolean", '"true"', True),
        ("double", "3", 3.0),
        (MONEY, '"-1.5"', Decimal("-1.50")),
        (MONEY, "1.2300e1", Decimal("12.30")),
        (logical("timestamp-millis"), '"1970-01-01 01:00:01.5+01:00"', 1500),
        (logical("timestamp-micros"), '"2020-02-29"', datetime(2020, 2, 29, tzinfo=UTC)),
        (logical("timestamp-nanos"), '"1969-12-31T23:59:59.99999999Z"', -10),
        (logical("date"), "3", 3),
        (["string", "double", "int", "long"], "5", ("int", 5)),
        (["string", "double", "int", "long"], "5000000000", ("long", 5_000_000_000)),
        (["long", "string"], '"5"', ("string", "5")),
        (["boolean", "double"], '"5"', ("double", 5.0)),
        (["float", "double"], "0.1", ("float", 0.1)),
        (["float", "double"], "0.123456789012", ("double", 0.123456789012)),
        (["int", "long"], '{"long": 5}', ("long", 5)),
        (["null", "string"], '{"string": "x"}', "x"),
        (["string", mapping("string")], '{"string": "x"}', ("map", {"string": "x"})),
        (PETS, '{"name": "Rex", "tricks": 2}', ("zoo.dog", {"name": "Rex", "tricks": 2})),
        (PETS, '{"zoo.cat": {"name": "Tom"}}', ("zoo.cat", {"name": "Tom"})),
        (PETS, '{"cat": {"name": 9}}', ("zoo.cat", {"name": "9"})),
    ],
)
def test_json_is_encoded_as_fastavro_encodes_its_value(avro, kind, text, value):
    assert avro(kind).from_json([text]) == [encode(kind, value)]


@pytest.mark.parametrize(
    ("kind", "text", "reason"),
    [
        (ORDER, "{}", "id: the field is missing, and has no default"),
        (ORDER, '{"id":1,"number":2}', 'the field "id" is given twice'),
        (ORDER, '{"id":1,"lines":[{"n":1},{"n":1.5}]}', "lines[1].n: expected an int, not 1.5"),
        (ORDER, '{"id":1,"note":[]}', "note: expected a string, not an array"),
        (ORDER, '{"id":1', "this is not JSON"),
        (ORDER, '{"id":1} 2', "text follows the JSON value"),
        ("int", "2147483648", "expected an int"),
        ("long", "9223372036854775808", "expected a long"),
        ("long", "null", "expected a long, not null"),
        ("float", "1e39", "expected a float"),
        (MONEY, "1.234", "expected a decimal(4, 2), not 1.234"),
        (MONEY, "100", "expected a decimal(4, 2)"),
        (MONEY, '"1x"', "expected a decimal(4, 2)"),
        (enum("A"), '"B"', 'expected a symbol of e, not "B"'),
        (fixed(2), '"AA=="', "expected 2 bytes in base64"),
        (logical("uuid"), '"x"', "expected a uuid"),
        (logical("time-millis"), '"10:00:00.0001"', "expected a time-millis"),
        (logical("timestamp-nanos"), '"2263-01-01T00:00:00Z"', "expected a timestamp-nanos"),
        (mapping("int"), '{"a":1,"a":2}', 'the key "a" is given twice'),
        (PETS, '{"name":"Rex","tricks":"many"}', 'tricks: expected an int, not "many"'),
        (["int", "boolean"], '"x"', "expected a value of one of the union's types"),
        (CHAIN, '{"n":1,"next":' * 200 + "null" + "}" * 200, "nested 100 deep"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_json_that_does_not_suit_is_refused_with_its_place(avro, kind, text, reason):
    (error,) = avro(kind).from_json([text])
    assert isinstance(error, RefusedError)
    assert reason in str(error)


def test_a_mistyped_field_gets_a_hint(avro):
    (error,) = avro(ORDER).from_json(['{"id":1,"ntoe":"x"}'])
    assert (str(error), error.hint) == ('order has no field "ntoe"', 'did you mean "note"?')


def test_unions_inside_unions_are_tried_only_so_far(avro):
    twins = record("a", x=["null", "a", record("b", x=["null", "a", "b"])])
    (error,) = avro(twins).from_json(['{"x":' * 60 + "1" + "}" * 60])
    assert "too many ways" in str(error)
