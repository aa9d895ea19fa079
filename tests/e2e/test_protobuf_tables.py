"""confluent-kafka's Protobuf serializers, and the tables that their records become."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format, message_factory

from harness.kafka import produce
from harness.protobufs import Case, check_row, random_case
from harness.registry import Registry, framed
from harness.tables import consume_values, load, scan

ENGINES = ("pyiceberg", "duckdb")


def context(topic):
    return SerializationContext(topic, MessageField.VALUE)


def serialize(server, topic, messages, **settings):
    serializer = ProtobufSerializer(type(messages[0]), Registry(server).client(), settings)
    return [serializer(message, context(topic)) for message in messages]


def check_hot_and_cold(server, topic, messages, values):
    produce(server, topic, values)
    for _ in ("hot", "cold"):
        for engine in ENGINES:
            for message, row in zip(
                messages, scan(server, f"default.{topic}", engine), strict=True
            ):
                check_row(message, row)
        assert consume_values(server, topic) == values
        server.flush(topic)


SHOP = {
    "money.proto": """syntax = "proto3"; package common; import "google/type/money.proto";
        message Price { google.type.Money amount = 1; optional string note = 2; }""",
    "shop.proto": """syntax = "proto3"; package shop; import "money.proto";
        import "google/protobuf/timestamp.proto"; option java_package = "com.shop";
        message Unused {}
        message Order { map<string, int32> stock = 1;
          message Line { string sku = 1; common.Price price = 2; map<int32, string> tags = 3;
            google.protobuf.Timestamp at = 4;
            oneof how { bool pickup = 5; string street = 6; } } }""",
}


def test_a_nested_message_with_imports_goes_through_both_serializers(server, rng):
    case = Case(SHOP)
    case.type = message_factory.GetMessageClass(case.pool.FindMessageTypeByName("shop.Order.Line"))
    messages = case.sample(rng, 20)
    server.create_topic("lines")
    values = serialize(server, "lines", messages)
    assert values[0][5:8] == b"\x04\x02\x02"  # the path [1, 1]: a map's entry comes first
    assert serialize(server, "lines", messages, **{"auto.register.schemas": False}) == values
    check_hot_and_cold(server, "lines", messages, values)

    deserializer = ProtobufDeserializer(case.type, {}, Registry(server).client())
    read = [deserializer(value, context("lines")) for value in consume_values(server, "lines")]
    assert read == messages
    assert Registry(server).client().get_versions("lines-value") == [1]


def test_a_schema_registered_as_text_is_the_serializers_own(server, rng):
    case = Case(SHOP)
    client = Registry(server).client()
    client.register_schema("money.proto", Schema(SHOP["money.proto"], "PROTOBUF"))
    references = [SchemaReference("money.proto", "money.proto", 1)]
    number = client.register_schema("t-value", Schema(case.text, "PROTOBUF", references))
    for settings in ({"auto.register.schemas": False}, {}):
        assert serialize(server, "t", [case.type()], **settings) == [framed(number, b"\0")]


def test_random_schemas_give_tables_of_googles_values(server, rng):
    for turn in range(5):
        case, topic = random_case(rng), f"t{turn}"
        messages = case.sample(rng, 20)
        server.create_topic(topic)
        naming = {"reference.subject.name.strategy": lambda ctx, file: f"{ctx.topic}-{file.name}"}
        values = serialize(server, topic, messages, **naming)
        check_hot_and_cold(server, topic, messages, values)
        deserializer = ProtobufDeserializer(case.type, {}, Registry(server).client())
        check_row(deserializer(values[0], context(topic)), scan(server, f"default.{topic}")[0])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_recursive_message_a_struct_and_an_empty_message(server, engine):
    text = """syntax = "proto3"; import "google/protobuf/struct.proto";
        message Node { string name = 1; Node child = 2; google.protobuf.Struct more = 3;
        Flag flag = 4; } message Flag {}"""
    case = Case({"node.proto": text})
    full = {"name": "a", "child": {"child": {"name": "c"}}, "more": {"k": [1, None]}, "flag": {}}
    values = serialize(server, "t", [json_format.ParseDict(full, case.type()), case.type()])
    server.create_topic("t")
    produce(server, "t", values)
    for _ in ("hot", "cold"):
        first, second = scan(server, "default.t", engine)
        assert json.loads(first["child"]) == {"name": "", "child": {"name": "c"}}
        assert json.loads(first["more"]) == {"k": [1, None]}
        assert first["flag"] is not None
        assert (second["child"], second["more"], second["flag"]) == (None, None, None)
        assert consume_values(server, "t") == values
        server.flush("t")


def test_a_renamed_field_keeps_its_columns_and_unknown_fields_replay(server):
    def version(fields):
        head = 'syntax = "proto3"; import "google/protobuf/timestamp.proto";'
        return Case({"m.proto": f"{head} message M {{ {fields} }}"}).type

    old = version("int32 n = 1; google.protobuf.Timestamp at = 2;")
    new = version("int64 total = 1; google.protobuf.Timestamp seen = 2; string more = 3;")
    server.create_topic("t")
    relayed = old.FromString(new(total=1, seen={"nanos": 1001}, more="x").SerializeToString())
    values = serialize(server, "t", [relayed])
    produce(server, "t", values)
    server.flush("t")
    before = load(server, "default.t").schema()
    values += serialize(server, "t", [new(total=2**40, more="y")])
    produce(server, "t", values[1:])
    server.flush("t")
    after = load(server, "default.t").schema()
    for was, name in [("n", "total"), ("at", "seen"), ("at_nanos", "seen_nanos")]:
        assert after.find_field(name).field_id == before.find_field(was).field_id
    rows = [(row["total"], row["seen_nanos"], row["more"]) for row in scan(server, "default.t")]
    assert rows == [(1, 1, None), (2**40, None, "y")]
    assert consume_values(server, "t") == values
