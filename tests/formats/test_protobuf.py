"""Payloads, against Google's protobuf."""

import json
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry.confluent.type import decimal_pb2, decimal_utils
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from harness.protobufs import Case, builtins, check_payloads, check_row, random_case
from harness.typed import EXTRA, Driver, RefusedError


@pytest.fixture(scope="module")
def driver():
    with Driver() as running:
        yield running


def case_of(body, *imports, syntax="proto3"):
    paths = [name if "/" in name else f"google/protobuf/{name}" for name in imports]
    head = f'syntax = "{syntax}"; ' + "".join(f'import "{path}.proto"; ' for path in paths)
    return Case({"main.proto": head + body})


def payloads_of(case, rng, size):
    return [message.SerializeToString() for message in case.sample(rng, size)]


def test_random_records_have_googles_values_and_replay_exactly(driver, rng):
    for turn in range(40):
        case = random_case(rng)
        assert check_payloads(driver, case, payloads_of(case, rng, 25), evolved=turn % 2 == 1) == 0


def test_records_in_the_usual_form_need_no_layout(driver, rng):
    for _ in range(5):
        case = random_case(rng, ["proto3"])
        rows = case.open(driver).decode(payloads_of(case, rng, 20)).rows
        assert [row.layout for row in rows] == [None] * 20


def test_records_that_are_joined_merge_as_googles_do(driver, rng):
    inexact = 0
    for _ in range(15):
        case = random_case(rng)
        parts = payloads_of(case, rng, 12)
        joined = [b"".join(rng.sample(parts, 2)) for _ in range(12)]
        valid = [payload for payload in joined if not has_opposed_duration(case, payload)]
        inexact += check_payloads(driver, case, valid)
    assert inexact > 50


def has_opposed_duration(case, payload):
    """Merging can give one duration's seconds the nanos of another."""

    def search(message):
        if message.DESCRIPTOR.name == "Duration":
            return message.seconds * message.nanos < 0
        inner = [v for f, v in message.ListFields() if f.message_type and not f.is_repeated]
        return any(map(search, inner))

    return search(case.type.FromString(payload))


def test_damaged_records_are_refused_or_read_as_google_does(driver, rng):
    case = case_of(
        """message M { int32 a = 1; sint32 b = 2; uint32 c = 3; bool d = 4; string e = 5;
        repeated int64 f = 6; repeated fixed32 g = 7 [packed = false]; N h = 8; repeated N i = 9;
        oneof o { N j = 10; uint64 k = 11; } M l = 12; double m = 13; E n = 14; }
        message N { float a = 1; repeated string b = 2; } enum E { A = 0; B = 1; }"""
    )
    payloads = []
    for payload in payloads_of(case, rng, 150) * 10:
        damaged = bytearray(payload or b"\0")
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(min(len(damaged), rng.choice([30, 1000])))
            damaged[at] ^= 1 << rng.randrange(8)
        payloads.append(bytes(damaged))
    decoded = case.open(driver).decode(payloads)
    rows = iter(decoded.values)
    for payload, row in zip(payloads, decoded.rows, strict=True):
        try:
            message = case.type.FromString(payload)
        except DecodeError:
            assert row.error, payload
        else:
            assert not row.error, payload
            check_row(message, next(rows))
    assert 100 < len(decoded.errors) < len(payloads) - 100


@pytest.mark.parametrize(
    ("payload", "exact"),
    [
        ("1001 0805", True),  # out of order, as Go writes a oneof
        ("0800", True),  # a zero that need not be written
        ("1801 1802", True),  # not packed
        ("1a00", True),
        ("2202 1001", True),  # an entry with no key
        ("2205 1001 0a0161", True),
        ("f807 01 0805 fb07 0801 fc07", True),  # unknown fields
        ("0d 01000000", True),  # a known number with another wire type
        ("2a05 1001 a206 00", True),
        ("3a04 1005 0801", True),  # nanos before seconds
        ("3a04 0801 1000", True),
        ("3a04 0801 0802", False),
        ("4209 49 010000000000f87f", True),  # Go's NaN, in a recursive part
        ("420a 3a04 1005 0801 1001 0805", True),
        ("4203 f807 01", False),  # an unknown field there
        ("0805 0806", False),
        ("1001 3001", False),  # two members of a oneof
        ("1801 0805 1802", False),
        ("2205 0a0161 1001 2205 0a0161 1002", False),
        ("088500", False),  # a varint that is too long
        ("08ffffffff0f", False),  # -1 in five bytes
    ],
)
def test_what_other_serializers_may_write(driver, payload, exact):
    case = case_of(
        """message M { int32 a = 1; oneof o { int32 b = 2; int32 f = 6; } repeated int32 c = 3;
        map<string, int32> d = 4; N e = 5; google.protobuf.Timestamp t = 7; M m = 8;
        double x = 9; }
        message N { int32 a = 1; bool b = 2; }""",
        "timestamp",
    )
    assert check_payloads(driver, case, [bytes.fromhex(payload)]) == (not exact)


def test_json_has_googles_values_and_gives_the_record_back(driver, rng):
    for _ in range(15):
        case = random_case(rng)
        messages = case.sample(rng, 12)
        texts = case.open(driver).to_json([message.SerializeToString() for message in messages])
        again = case.open(driver).from_json(texts)
        for message, text, payload in zip(messages, texts, again, strict=True):
            check_row(message, json.loads(text), in_json=True)
            written = case.type.FromString(payload).SerializeToString(deterministic=True)
            assert written == message.SerializeToString(deterministic=True)


def test_googles_json_is_read(driver, rng):
    case = case_of(
        """package p; import "google/protobuf/wrappers.proto";
        message M { int64 big_id = 1; E e = 2; bytes b = 3 [json_name = "raw"]; float f = 4;
        map<bool, google.protobuf.Duration> m = 5; repeated google.protobuf.Timestamp t = 6;
        google.protobuf.UInt64Value w = 7; } enum E { A = 0; B = 1; }""",
        "duration",
        "timestamp",
    )
    messages = case.sample(rng, 60)
    payloads = case.open(driver).from_json(map(json_format.MessageToJson, messages))
    for message, payload in zip(messages, payloads, strict=True):
        assert json_format.MessageToDict(case.type.FromString(payload)) == (
            json_format.MessageToDict(message)
        )


def test_json_is_taken_freely_and_its_faults_are_named(driver):
    case = case_of(
        """message M { optional string s = 1; repeated N n = 2; optional bool b = 3;
        oneof o { int32 x = 4; int32 y = 5; } } message N { required uint32 u = 1; }""",
        syntax="proto2",
    )
    [payload] = case.open(driver).from_json(
        ['{"b":"true","n":[{"u":"7"},{"u":1e3}],"s":12,"x":null}']
    )
    assert payload == case.type(s="12", b=True, n=[{"u": 7}, {"u": 1000}]).SerializeToString()
    faults = {
        '{"n":[{"u":1},{"u":-1}]}': "field n[1].u: expected uint32, but found -1",
        '{"n":[{"u":1.5}]}': "field n[0].u: expected uint32, but found 1.5",
        '{"n":[{}]}': "field n[0].u: it is required, but missing",
        '{"n":{}}': "field n: expected a list",
        '{"z":1}': 'M has no field "z"',
        '{"x":1,"y":2}': "field y: oneof o already has x",
        "{} x": "invalid JSON at byte 2: text follows the value",
    }
    assert list(map(str, case.open(driver).from_json(faults))) == list(faults.values())


def test_the_columns_of_every_type(driver):
    case = case_of(
        """package p; message M { int32 a = 1; uint32 b = 2; fixed64 c = 3; sint64 d = 4;
        float e = 5; bytes f = 6; E g = 7; map<uint64, bool> h = 8; repeated M i = 9;
        google.protobuf.Timestamp at = 10; string at_nanos = 11;
        repeated google.protobuf.Timestamp j = 12; google.protobuf.Duration k = 13;
        google.protobuf.Int32Value l = 14; google.protobuf.Struct m = 15;
        google.protobuf.Any n = 16; google.protobuf.Empty o = 17; } enum E { A = 0; }""",
        *["timestamp", "duration", "wrappers", "struct", "any", "empty"],
    )
    schema = case.open(driver)
    assert schema.shape() == {
        "a": "int",
        "b": "long",
        "c": "decimal(20, 0)",
        "d": "long",
        "e": "float",
        "f": "binary",
        "g": "string",
        "h": ["decimal(20, 0)", "boolean"],
        "i": ["json"],
        "at": "timestamptz",
        "at_nanos_": "int",
        "at_nanos": "string",
        "j": [{"time": "timestamptz", "nanos": "int"}],
        "k": "decimal(21, 9)",
        "l": "int",
        "m": "json",
        "n": {"type_url": "string", "value": "binary"},
        "o": {},
    }
    aliases = {child["name"]: child["aliases"] for child in schema.outline()["children"]}
    assert (aliases["at"], aliases["at_nanos_"]) == (["p.M#10"], ["p.M#10.nanos"])
    rows = schema.decode([b"", case.type(o={}).SerializeToString()]).values
    assert [row["o"] for row in rows] == [None, {EXTRA: None}]


def test_parts_past_the_limits_of_an_outline_are_json(driver, rng):
    chain = "".join(
        f"message M{i} {{ M{i + 1} next = 1; repeated int32 r = 2; map<int32, string> m = 3; "
        "repeated google.protobuf.Timestamp t = 4; }"
        for i in range(20)
    )
    case = case_of(chain + "message M20 {}", "timestamp")
    deepest = case.open(driver).shape()
    for _ in range(15):
        deepest = deepest["next"]
    assert deepest == dict.fromkeys(["next", "r", "m", "t"], "json")
    level = {}
    for i in range(19):
        level = {"next": level, "r": [i] * (i % 3), "m": {1: "a"}, "t": [{"nanos": 5}]}
    assert check_payloads(driver, case, [case.type(**level).SerializeToString()]) == 0

    wide = " ".join(f"M%d f{n} = {n};" for n in range(1, 31))
    doubling = "".join(f"message M{i} {{ {wide % ((i + 1,) * 30)} }}" for i in range(10))
    assert len(str(case_of(doubling + "message M10 {}").open(driver).shape())) < 100_000


def test_times_that_protobuf_forbids_are_refused(driver):
    case = case_of(
        "message M { repeated google.protobuf.Timestamp t = 1; google.protobuf.Duration d = 2; }",
        "timestamp",
        "duration",
    )
    faults = [
        {"t": [{}, {"seconds": 253402300800}]},
        {"t": [{"nanos": -1}]},
        {"d": {"seconds": 1, "nanos": -1}},
    ]
    decoded = case.open(driver).decode([case.type(**fault).SerializeToString() for fault in faults])
    assert decoded.errors == [
        "field t[1]: the timestamp is outside the years 1 to 9999",
        "field t[0]: the timestamp's nanos are outside 0 to 999999999",
        "field d: the duration's nanos make a second, or have another sign than its seconds",
    ]


def test_confluents_decimal_has_the_type_that_its_field_declares(driver):
    params = 'params: [{key: "precision", value: "38"}, {key: "scale", value: "2"}]'
    case = case_of(
        f"""message M {{ confluent.type.Decimal a = 1 [(confluent.field_meta) = {{ {params} }}];
        confluent.type.Decimal b = 2; }}""",
        "confluent/meta",
        "confluent/type/decimal",
    )
    texts = ["0.00", "1.28", "-1.28", "-1.29", "5", "1E+3", "1.500", "9" * 36 + ".99"]
    texts += ["-" + texts[-1], "0.001", "1E+36", "1" * 60]
    parts = [decimal_utils.to_proto_decimal(Decimal(text)) for text in texts]
    parts.insert(0, decimal_pb2.Decimal(value=b"\x07", precision=38, scale=2))
    bodies = [part.SerializeToString() for part in parts]
    decoded = case.open(driver).decode([bytes([10, len(body)]) + body for body in bodies])
    assert [row["a"] for row in decoded.values] == list(map(Decimal, ["0.07", *texts[:-3]]))
    assert decoded.errors == ["field a: the value does not fit its declared decimal(38, 2)"] * 3
    assert decoded.inexact == 3
    assert case.open(driver).shape()["b"] == {
        "value": "binary",
        "precision": "long",
        "scale": "int",
    }


def test_built_in_files_declare_what_their_makers_do(driver, rng):
    for file in builtins().file:
        names = [message.name for message in file.message_type]
        if file.name.endswith("descriptor.proto"):  # whose options gain fields in every release
            names = ["FileDescriptorSet", "SourceCodeInfo", "UninterpretedOption"]
        names += [enum.name for enum in file.enum_type]
        fields = [f"repeated {file.package}.{name} f{i} = {i + 1};" for i, name in enumerate(names)]
        text = f'syntax = "proto2"; import "{file.name}"; message M {{ {" ".join(fields)} }}'
        case = Case({"main.proto": text})
        if not file.name.endswith("descriptor.proto"):
            assert check_payloads(driver, case, payloads_of(case, rng, 30)) == 0
            continue
        everything = case.type(f0=[{}])
        everything.f0[0].ParseFromString(builtins().SerializeToString())
        [ours] = case.open(driver).to_json([everything.SerializeToString()])
        read = json_format.Parse(ours, case.type())
        for one, other in zip(read.f0[0].file, everything.f0[0].file, strict=True):
            other.DiscardUnknownFields()
            assert one.name == file.name or one.message_type == other.message_type


def test_messages_are_found_by_index_and_by_name(driver):
    text = """syntax = "proto3"; package p; message A { int32 a = 1; }
        message B { map<int32, int32> m = 1; message A { int32 inner = 1; }
        message C { bool c = 1; } }"""

    def columns(message):
        return list(driver.schema("PROTOBUF", text, message=message).shape())

    assert columns([]) == columns([0]) == columns("p.A") == ["a"]
    assert columns([1, 1]) == columns("p.B.A") == columns([1, 0]) == ["inner"]
    assert columns([1, 2]) == columns("C") == ["c"]
    for message, words in [
        ([1, 3], "p.B has no message with index 3"),
        ("A", "several"),
        ("D", "no"),
    ]:
        with pytest.raises(RefusedError, match=words):
            columns(message)
