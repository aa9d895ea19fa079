"""Schemas, against protoc."""

from base64 import b64decode

import pytest
from google.protobuf import descriptor_pb2, message_factory

from harness.protobufs import Case, compile_files, pool_of, random_case, serialized
from harness.typed import Driver, RefusedError

OPTIONS = """syntax = "proto2"; package corp.opts; import "google/protobuf/descriptor.proto";
message Rule { optional int32 min = 1; repeated string in = 2; optional Rule not = 3;
  optional Level level = 4; map<string, double> weights = 5; extensions 100 to max;
  optional group Extra = 6 { optional bool on = 1; } }
enum Level { LOW = 1; HIGH = 2; }
extend Rule { optional sint64 more = 100; }
extend google.protobuf.FieldOptions { optional Rule rule = 50001; repeated float marks = 50002; }
extend google.protobuf.FileOptions { optional bytes stamp = 50001; }
extend google.protobuf.MessageOptions { optional uint64 id = 50001; }
extend google.protobuf.OneofOptions { optional bool needed = 50001; }
extend google.protobuf.MethodOptions { optional string route = 50001; }
"""

EVERYTHING = {
    "options.proto": OPTIONS,
    "relay.proto": 'syntax = "proto3"; import public "options.proto";',
    "main.proto": r"""/* Starts with é. */ syntax = 'proto2';
option java_package = "com." 'corp'; option optimize_for = CODE_SIZE;
import "relay.proto"; import "confluent/meta.proto"; import public "google/protobuf/any.proto";
option (corp.opts.stamp) = "\0\x7f\377\n\u00e9\U0001F600\ud83d\ude00\'";;
package corp.shop;
message Order {
  option (opts.id) = 0xFFFFFFFFFFFFFFFF; option deprecated = true;
  message First {}
  map<sint32, Order> by_rank = 030;
  required int64 id = 1 [default = -0x8000000000000000, (opts.rule).min = -3,
                         (opts.rule).not.in = "a", (opts.rule).not.in = "b"];
  optional double d = 2 [default = 1e-7, (.corp.opts.marks) = 1.5, (opts.marks) = -inf];
  optional float f = 3 [default = .1]; optional double n = 4 [default = nan];
  optional bytes b = 5 [default = "\1é\"", json_name = "B"];
  optional string s = 6 [default = "é\t", (opts.rule) = { in: ["x", "y"] in: "z"; not < min: 1 >,
    level: HIGH weights { key: "w" value: 2 } [corp.opts.more]: -9 Extra { on: true } }];
  optional Kind kind = 7 [default = message, (confluent.field_meta).tags = "PII"];
  message Second { optional First first = 1; optional Order.Second second = 2; }
  repeated group Line = 8 [deprecated = true] { optional uint32 option = 1 [default = 017]; }
  oneof pay { option (opts.needed) = true; string card = 9; group Cash = 10 {} }
  repeated Kind kinds = 11 [packed = true]; optional map odd = 12; message map {}
  enum Kind { option allow_alias = true; reserved -5 to -2, 100 to max; reserved "OLD";
    NONE = 1; message = -1 [deprecated = true]; SAME = 1; }
  reserved 15, 17 to 19; reserved "old", "older"; extensions 1000 to 1999, 5000 to max;
  extend Order { optional int32 inside = 1000; }
  message Last {}
}
extend Order { repeated Order.Kind outside = 1001; optional group Note = 1002 {} }
message Reply { optional google.protobuf.Any any = 1; }
service Shop { option deprecated = true; rpc Put (Order) returns (stream .corp.shop.Reply);
  rpc Get (stream Order) returns (Reply) { option (opts.route) = "/x";
    option idempotency_level = IDEMPOTENT; } }
""",
}

SYNTHETIC = {
    "main.proto": """syntax = "proto3"; message M { optional int32 a = 1; oneof _b { bool c = 2; }
    optional M b = 3; optional string _d = 4; map<string, bytes> snake_2_case = 5; }"""
}


@pytest.fixture(scope="module")
def driver():
    with Driver() as running:
        yield running


def comparable(case, file):
    """With custom options read, and with the JSON names that protoc adds."""
    pool = pool_of([*case.files[:-1], file])
    kind = pool.FindMessageTypeByName("google.protobuf.FileDescriptorProto")
    read = message_factory.GetMessageClass(kind).FromString(file.SerializeToString())

    def name_fields(scope, messages):
        for field in [*scope.extension, *getattr(scope, "field", [])]:
            first, *rest = field.name.split("_")
            field.json_name = field.json_name or first + "".join(
                x[:1].upper() + x[1:] for x in rest
            )
        for message in messages:
            name_fields(message, message.nested_type)

    name_fields(read, read.message_type)
    read.ClearField("name")
    return str(read)


def check_schema(driver, case):
    schema = case.open(driver)
    theirs = comparable(case, case.files[-1])
    ours = descriptor_pb2.FileDescriptorProto.FromString(b64decode(schema.print("serialized")))
    assert comparable(case, ours) == theirs

    canonical, normalized = schema.print(), schema.print("normalized")
    assert comparable(case, Case(case.texts | {"main.proto": canonical}).files[-1]) == theirs
    assert compile_files(case.texts | {"main.proto": normalized})

    described = [(file.name, serialized(file)) for file in case.files[:-1]]
    for text, references in [
        (serialized(case.files[-1]), case.references[:1] + described[1:]),
        (canonical, described),
    ]:
        same = driver.schema("PROTOBUF", text, references)
        assert (same.print(), same.print("normalized")) == (canonical, normalized)
    sorted_schema = driver.schema("PROTOBUF", normalized, case.references)
    assert sorted_schema.print("normalized") == normalized
    assert schema.compare(sorted_schema) == sorted_schema.compare(schema) == []


@pytest.mark.parametrize("texts", [EVERYTHING, SYNTHETIC])
def test_every_construct_gives_protocs_descriptor(driver, texts):
    check_schema(driver, Case(texts))


def test_random_schemas_give_protocs_descriptors(driver, rng):
    for _ in range(25):
        check_schema(driver, random_case(rng))


def test_normalizing_ignores_order_but_keeps_the_indexes_of_messages(driver):
    one = """syntax = "proto3"; import "confluent/meta.proto"; import "google/type/date.proto";
        enum F { Z = 0; } enum E { A = 0; B = 1; C = 2; } message M { reserved 8, 9;
        map<bool, E> a = 1; message N {} map<bool, F> b = 2;
        oneof o { bool c = 3; bool d = 4; } }"""
    other = """syntax = "proto3"; import "google/type/date.proto"; import "confluent/meta.proto";
        message M { oneof o { bool d = 4; bool c = 3; } map<bool, .F> b = 2; message N {}
        map<bool, E> a = 1; reserved 8 to 9; } enum E { A = 0; C = 2; B = 1; } enum F { Z = 0; }"""
    schemas = [driver.schema("PROTOBUF", text) for text in (one, other)]
    assert schemas[0].print() != schemas[1].print()
    assert schemas[0].print("normalized") == schemas[1].print("normalized")
    [file] = compile_files({"main.proto": schemas[1].print("normalized")})
    assert [message.name for message in file.message_type[0].nested_type][1] == "N"


def test_what_confluents_java_client_writes_is_taken(driver):
    spelled_out = """syntax = "proto3";
        message M { repeated .M.TagsEntry tags = 1 [(some.rule).a = 1];
        message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }"""
    short = 'syntax = "proto3"; message M { map<string, int32> tags = 1 [(some.rule).a = 1]; }'
    assert (
        driver.schema("PROTOBUF", spelled_out).print() == driver.schema("PROTOBUF", short).print()
    )
    assert "[(some.rule).a = 1]" in driver.schema("PROTOBUF", short).print()


def test_tokens_that_are_dropped_or_swapped_are_judged_as_protoc_does(driver, rng, capfd):
    disagreements = []
    for _ in range(6):
        case = random_case(rng, ["proto2", "proto3"])
        for _ in range(25):
            words = case.text.replace("// a comment", "").replace(";", " ;").split()
            at = rng.randrange(len(words))
            words[at] = rng.choice(["", rng.choice(words), rng.choice(words)])
            text = " ".join(words)
            try:
                taken = bool(driver.schema("PROTOBUF", text, case.references).print())
            except RefusedError as error:
                taken = False
                assert str(error).startswith("line 1, column ")
            if taken != bool(compile_files(case.texts | {"main.proto": text})):
                disagreements.append(
                    (taken, words[max(at - 6, 0) : at + 6], capfd.readouterr().err)
                )
            capfd.readouterr()
    assert disagreements == []


ONEOF = "oneof o { int32 a = 1; int32 b = 2; }"


@pytest.mark.parametrize(
    ("written", "read", "changes"),
    [
        ("int32 a = 1; string b = 2;", "E z = 1; repeated bytes b = 2; M c = 3;", []),
        ("int32 a = 1;", "", []),
        ("int32 a = 1;", "sint32 a = 1;", ["FIELD_SCALAR_KIND_CHANGED"]),
        ("float a = 1;", "double a = 1;", ["FIELD_SCALAR_KIND_CHANGED"]),
        ("map<int32, bool> a = 1;", "map<int64, E> b = 1;", []),
        ("map<int32, bool> a = 1;", "map<string, bool> a = 1;", ["FIELD_SCALAR_KIND_CHANGED"]),
        ("bytes a = 1;", "M a = 1;", ["FIELD_KIND_CHANGED"]),
        ("N a = 1;", "M a = 1;", ["FIELD_NAMED_TYPE_CHANGED"]),
        ("optional int32 a = 1;", "repeated int32 a = 1;", ["FIELD_NUMERIC_LABEL_CHANGED"]),
        ("message Inner {} enum F { F0 = 0; }", "", ["MESSAGE_REMOVED"]),
        ("int32 a = 1;", ONEOF, []),
        ("int32 a = 1; int32 b = 2;", ONEOF, ["MULTIPLE_FIELDS_MOVED_TO_ONEOF"]),
        ("oneof o { int32 a = 1; } int32 b = 2;", ONEOF, ["FIELD_MOVED_TO_EXISTING_ONEOF"]),
        (ONEOF, "oneof o { int32 a = 1; }", ["ONEOF_FIELD_REMOVED"]),
        (ONEOF, "int32 a = 1; int32 b = 2;", []),
        (ONEOF, "", []),
    ],
)
def test_compatibility(driver, written, read, changes):
    frame = 'syntax = "proto3"; message M {{ {} }} message N {{}} enum E {{ E0 = 0; }}'
    reader, writer = (driver.schema("PROTOBUF", frame.format(body)) for body in (read, written))
    assert [sentence.split(":")[0] for sentence in reader.compare(writer)] == changes


def test_compatibility_of_packages_required_fields_and_imports(driver):
    def schema(package, field, imported):
        text = f'package {package}; import "n.proto"; message M {{ {field} optional N n = 9; }}'
        inner = f"message N {{ optional N n = 1; optional {imported} x = 2; }}"
        return driver.schema("PROTOBUF", text, [("n.proto", inner)])

    reader = schema("p", "required bool a = 1;", "string")
    assert reader.compare(schema("q", "required bool b = 2;", "int32")) == [
        'PACKAGE_CHANGED: the package is "p" for the reader and "q" for the writer',
        "REQUIRED_FIELD_ADDED: the writer lacks the reader's field p.M.a (#1), which is required",
        "REQUIRED_FIELD_REMOVED: the reader lacks the writer's field q.M.b (#2), which is required",
        "FIELD_SCALAR_KIND_CHANGED: field N.x (#2) has string for the reader "
        "and int32 for the writer",
    ]
