"""JSON Schema through a server: from Confluent's serializers to tables, and back to consumers."""

import json
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness import engines
from harness.json_schema_samples import DRAFT_7, DRAFT_2020, closed, obj, ref, typed
from harness.kafka import Record, consume, produce
from harness.tables import cold_files, column, consume_values, scan
from harness.writers import Writer, framing, record_schema, register

INTEGER, NUMBER, STRING = map(typed, ["integer", "number", "string"])
ENGINES = ("pyiceberg", "duckdb")

CUSTOMER = closed(name=STRING, tier={"enum": ["FREE", "PAID"]}) | {"title": "Customer"}
KEY = closed(region=STRING, number=INTEGER) | {"title": "OrderKey"}
ORDER = obj(
    customer=ref("customer.json"),
    total=NUMBER | {"minimum": 0},
    placed=typed("string", format="date-time"),
    note=typed(["string", "null"]),
    tags=typed("array", items=STRING),
    details={},
) | {"title": "Order", "required": ["customer", "total"]}


def order(number):
    return {
        "customer": {"name": f"Zoë {number}", "tier": ["FREE", "PAID"][number % 2]},
        "total": number * 9.99,
        "placed": f"2026-01-{number + 1:02}T13:00:00.005+01:00",
        "note": "fragile" if number % 3 else None,
        "tags": ["gift"] * (number % 3),
        "details": [{"n": number}, "text"][number % 2],
    }


@pytest.mark.parametrize("draft", [DRAFT_7, DRAFT_2020])
def test_confluents_serializers_work_unchanged(server, draft):
    server.create_topic("orders")
    client = SchemaRegistryClient({"url": server.url})
    client.register_schema("customer", Schema(json.dumps(CUSTOMER), "JSON"))
    links = [SchemaReference("customer.json", "customer", 1)]
    schema = Schema(json.dumps(ORDER | {"$schema": draft}), "JSON", links)
    of_key = SerializationContext("orders", MessageField.KEY)
    of_value = SerializationContext("orders", MessageField.VALUE)
    write_key, write_value = JSONSerializer(json.dumps(KEY), client), JSONSerializer(schema, client)
    keys = [{"region": "europe", "number": number} for number in range(20)]
    values = [order(number) for number in range(20)]
    sent = [
        Record(write_value(value, of_value), write_key(key, of_key))
        for key, value in zip(keys, values, strict=True)
    ]
    produce(server, "orders", sent)

    read = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": server.url}))
    for _ in ("hot", "cold"):
        for engine in ENGINES:
            rows = scan(server, "default.orders", engine)
            for name in ("customer", "total", "note", "tags"):
                assert column(rows, name) == column(values, name)
            assert column(rows, "placed") == [
                datetime(2026, 1, day, 12, 0, 0, 5000, UTC) for day in range(1, 21)
            ]
            assert list(map(json.loads, column(rows, "details"))) == column(values, "details")
            assert column(rows, "kafka_decoded_key") == keys
        got = consume(server, "orders")
        assert [(one.key, one.value) for one in got] == [(one.key, one.value) for one in sent]
        assert [read(one.key, of_key) for one in got] == keys
        assert [read(one.value, of_value) for one in got] == values
        server.flush("orders")
    (file,) = cold_files(server, "orders")
    assert pq.read_table(file)["_tarn_residual"].null_count == len(sent)


def test_an_invalid_record_is_a_dead_letter_and_a_misfit_is_rescued(server):
    server.create_topic("t")
    schema_id = register(server, "t-value", obj(n=INTEGER | {"minimum": 0}), "JSON")
    payloads = [b'{ "n": 1.0 }', b'{"n":-1}', b'{"n":', b'{"n":99999999999999999999,"more":[1]}']
    sent = [framing(schema_id) + payload for payload in payloads]
    produce(server, "t", sent)
    for _ in ("hot", "cold"):
        for engine in ENGINES:
            rows = scan(server, "default.t", engine)
            assert column(rows, "n") == [1, None]
            assert column(rows, "_rescued") == [None, payloads[3].decode()]
            first, second = scan(server, "deadletter.t", engine)
            assert [first["kafka_value"], second["kafka_value"]] == sent[1:3]
            assert "n: -1 is less than the minimum 0 (#/properties/n)" in first["reason"]
            assert "invalid JSON at line 1, column 6" in second["reason"]
        assert consume_values(server, "t") == sent
        server.flush("t")


def test_writers_with_other_fields_and_orders_share_a_table_and_replay(server):
    server.create_topic("t")
    avro = Writer(server, record_schema(("extra", "string"), ("b", "string")))
    old = framing(register(server, "t-value", obj(a=INTEGER, b=STRING), "JSON"))
    early = [avro(extra="x", b="0"), old + b'{"a": 1, "b": "1", "extra": "unlisted"}']
    produce(server, "t", early)
    server.flush("t")
    new = framing(register(server, "t-value", obj(c=obj(d=NUMBER), b=STRING, a=INTEGER), "JSON"))
    late = [new + b'{"c":{"d":2.50},"b":"2","a":2}', old + b'{"b":"3","a":3}']
    produce(server, "t", late)
    for step in (lambda: None, lambda: server.flush("t"), server.restart):
        step()
        rows = scan(server, "default.t")
        assert [(row["a"], row["b"], row["c"], row["extra"]) for row in rows] == [
            (None, "0", None, "x"),
            (1, "1", None, None),
            (2, "2", {"d": 2.5}, None),
            (3, "3", None, None),
        ]
        assert rows[1]["_rescued"] == '{"extra":"unlisted"}'
        assert consume_values(server, "t") == early + late


def test_the_registry_refuses_what_is_invalid_or_incompatible(server):
    client = SchemaRegistryClient({"url": server.url})

    def propose(schema):
        return client.register_schema("s", Schema(json.dumps(schema), "JSON"))

    assert propose(closed(a=INTEGER)) != propose(closed(a=NUMBER, b=STRING))
    for schema, status, words in [
        (closed(a=NUMBER), 409, "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL"),
        (closed(a=typed("float")), 422, "#/properties/a/type"),
    ]:
        with pytest.raises(SchemaRegistryError, match=words) as refusal:
            propose(schema)
        assert refusal.value.http_status_code == status


def test_free_form_parts_are_variants_on_v3(server):
    server.create_topic("t", settings={"tarn.table.iceberg.version": 3})
    prefix = framing(register(server, "t-value", obj(n=INTEGER, free={}, next=ref("#")), "JSON"))
    values = [
        {"n": 1, "free": {"a": [1, "é"]}, "next": {"n": 2}},
        {"n": 3, "free": 4, "next": {"free": True}},
    ]
    sent = [prefix + json.dumps(value).encode() for value in values]
    produce(server, "t", sent)
    query = "SELECT n, free, next, typeof(free) FROM tarn.default.t ORDER BY n"
    for _ in ("hot", "cold"):
        with engines.duckdb_connect(server.url) as duckdb:
            rows = duckdb.execute(query).fetchall()
        assert rows == [(*value.values(), "VARIANT") for value in values]
        assert consume_values(server, "t") == sent
        server.flush("t")
