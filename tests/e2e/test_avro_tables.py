"""Avro records through a server: from Confluent's serializers to tables, and back to consumers."""

import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pyiceberg.expressions import EqualTo

from harness import engines
from harness.avro_samples import Sample, array, enum, logical, record
from harness.kafka import Record, consume, produce
from harness.tables import cold_files, column, consume_values, load, scan
from harness.writers import Writer, framing, register

CUSTOMER = record("shop.Customer", name="string", tier=enum("FREE", "PAID", name="Tier"))
KEY = record("shop.OrderKey", region="string", number="long")
ORDER = record(
    "shop.Order",
    customer="shop.Customer",
    total=logical("decimal", "bytes", precision=12, scale=2),
    placed=logical("timestamp-millis"),
    note=["null", "string"],
    tags=array("string"),
)


@pytest.mark.parametrize("id_in_header", [False, True])
def test_confluents_serializers_work_unchanged(server, id_in_header):
    server.create_topic("orders")
    client = SchemaRegistryClient({"url": server.url})
    client.register_schema("customer", Schema(json.dumps(CUSTOMER), "AVRO"))
    order = Schema(json.dumps(ORDER), "AVRO", [SchemaReference("shop.Customer", "customer", 1)])
    settings = {"schema.id.serializer": header_schema_id_serializer} if id_in_header else {}
    write_key = AvroSerializer(client, json.dumps(KEY), conf=settings)
    write_value = AvroSerializer(client, order, conf=settings)
    # The deserializer refuses a payload of under six bytes, even if a header has the id.
    keys = [{"region": "europe", "number": number} for number in range(20)]
    values = [
        {
            "customer": {"name": f"Zoë {number}", "tier": ["FREE", "PAID"][number % 2]},
            "total": Decimal(number * 999 - 5000).scaleb(-2),
            "placed": datetime(2026, 1, 1 + number, 12, 0, 0, 5000, UTC),
            "note": "fragile" if number % 3 else None,
            "tags": ["gift"] * (number % 3),
        }
        for number in range(20)
    ]
    sent = []
    for key, value in zip(keys, values, strict=True):
        headers = []
        key_bytes = write_key(key, SerializationContext("orders", MessageField.KEY, headers))
        context = SerializationContext("orders", MessageField.VALUE, headers)
        sent.append(Record(write_value(value, context), key_bytes, headers))
        assert len(headers) == 2 * id_in_header
    produce(server, "orders", sent)

    read = AvroDeserializer(SchemaRegistryClient({"url": server.url}))
    for _ in ("hot", "cold"):
        for engine in ("pyiceberg", "duckdb"):
            rows = scan(server, "default.orders", engine)
            assert [{name: row[name] for name in values[0]} for row in rows] == values
            assert column(rows, "kafka_decoded_key") == keys
        got = consume(server, "orders")
        assert [(r.key, r.value, r.headers) for r in got] == [
            (r.key, r.value, r.headers) for r in sent
        ]
        for one, key, value in zip(got, keys, values, strict=True):
            for field, content, expected in [("key", one.key, key), ("value", one.value, value)]:
                context = SerializationContext("orders", MessageField(field), one.headers)
                assert read(content, context) == expected
        server.flush("orders")


def test_random_schemas_agree_with_fastavro_hot_and_cold_and_replay_exactly(server, rng):
    total = residuals = 0
    for index in range(25):
        topic, sample = f"t{index}", Sample(rng)
        server.create_topic(topic)
        prefix = framing(register(server, f"{topic}-value", json.dumps(sample.schema)))
        values = [sample.value() for _ in range(30)]
        payloads = list(map(sample.encode, values))
        sent = [prefix + payload for payload in payloads]
        produce(server, topic, sent)
        for _ in ("hot", "cold"):
            for checked in zip(values, payloads, scan(server, f"default.{topic}"), strict=True):
                sample.check(*checked)
            server.flush(topic)
        assert consume_values(server, topic) == sent
        (file,) = cold_files(server, topic)
        stored = pq.read_table(file)
        total += len(stored)
        residuals += len(stored) - stored["_tarn_residual"].null_count
    assert residuals < total / 100


def test_a_uuid_has_16_bytes_and_an_equality_filter_finds_it(server, rng):
    server.create_topic("t")
    write = Writer(server, record(id=logical("uuid"), n="int"))
    ids = [uuid.UUID(bytes=rng.randbytes(16)) for _ in range(200)]
    sent = [write(id=str(one).upper() if n % 2 else str(one), n=n) for n, one in enumerate(ids)]
    produce(server, "t", sent[:100])
    server.flush("t")
    produce(server, "t", sent[100:])

    (stored,) = [
        one for one in pq.ParquetFile(cold_files(server, "t")[0]).schema if one.name == "id"
    ]
    assert (stored.physical_type, stored.length) == ("FIXED_LEN_BYTE_ARRAY", 16)
    assert stored.logical_type.type == "UUID"
    table = load(server, "default.t")
    with engines.duckdb_connect(server.url) as duckdb:
        for n in (0, 1, ids.index(min(ids)), ids.index(max(ids)), 198, 199):
            assert table.scan(EqualTo("id", ids[n])).to_arrow()["n"].to_pylist() == [n]
            query = f"SELECT n FROM tarn.default.t WHERE id = '{ids[n]}'"
            assert duckdb.execute(query).fetchall() == [(n,)]
    assert consume_values(server, "t") == sent
