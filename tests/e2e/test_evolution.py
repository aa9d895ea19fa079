"""A table's columns follow its JSON, and no record can spoil it."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow.parquet
import pytest
from confluent_kafka import Producer

from harness import engines
from harness.kafka import Record, client_config, produce, send
from harness.server import Server
from harness.tables import cold_files, cold_folder, column, consume_values, load, produce_json, scan
from harness.waiting import wait_until

BOTH = ["pyiceberg", "duckdb"]


def rescued(rows):
    return [row["_rescued"] and json.loads(row["_rescued"]) for row in rows]


def is_rebuilding(server, topic):
    return server.report("topic", "describe", topic)["topic"]["rebuilding"]


def hot_then_cold(server, topic):
    """The table's rows by each engine, before and after a flush."""
    for _ in ("hot", "cold"):
        for engine in BOTH:
            yield scan(server, f"default.{topic}", engine)
        server.flush(topic)


def test_the_columns_are_the_fields_and_then_ours(server):
    server.create_topic("t")
    record = Record(b'{"a": 1}', b"k", [("h", b"v"), ("h", None)], timestamp=1_700_000_000_123)
    produce(server, "t", [record])
    for rows in hot_then_cold(server, "t"):
        assert list(rows[0].items()) == [
            ("a", 1),
            ("kafka_partition", 0),
            ("kafka_offset", 0),
            ("kafka_timestamp", datetime(2023, 11, 14, 22, 13, 20, 123000, UTC)),
            ("kafka_key", b"k"),
            ("kafka_headers", [{"key": "h", "value": b"v"}, {"key": "h", "value": None}]),
            ("kafka_value", None),
            ("_rescued", None),
        ]


def test_fields_appear_and_go_at_any_depth(server):
    server.create_topic("t")
    values = produce_json(server, "t", [{"user": {"id": 1}, "items": [{"sku": "a"}], "tags": [1]}])
    server.flush("t")
    values += produce_json(server, "t", [{"user": {"geo": {"x": 0.5}}, "items": [{"count": 2}]}])
    for rows in hot_then_cold(server, "t"):
        assert column(rows, "user") == [{"id": 1, "geo": None}, {"id": None, "geo": {"x": 0.5}}]
        assert column(rows, "items") == [[{"sku": "a", "count": None}], [{"sku": None, "count": 2}]]
        assert column(rows, "tags") == [[1], None]
    assert consume_values(server, "t") == values


def test_a_value_of_another_type_is_rescued(server):
    server.create_topic("t")
    values = produce_json(server, "t", [{"x": 1}, {"x": [1, 2]}, {"x": 2}, {"x": 2**64}])
    for rows in hot_then_cold(server, "t"):
        assert column(rows, "x") == [1, None, 2, None]
        assert rescued(rows) == [None, {"x": [1, 2]}, None, {"x": 2**64}]
    assert consume_values(server, "t") == values


def test_values_that_are_no_objects_and_tombstones_are_rows(server):
    server.create_topic("t")
    values = [b'{"a":1}', b"[1]", b"not json", b"\xff\x00", b"", None, b'{"a":']
    produce(server, "t", values)
    for rows in hot_then_cold(server, "t"):
        assert column(rows, "kafka_value") == [None, *values[1:]]
        assert column(rows, "a") == [1] + [None] * 6
    assert consume_values(server, "t") == values


@pytest.mark.parametrize("first_is", ["loaded", "tiered"])
@pytest.mark.parametrize("view", ["default", "coldset"])
def test_a_long_that_meets_a_fraction_is_a_double_at_the_next_load(server, first_is, view):
    server.create_topic("t")
    values = produce_json(server, "t", [{"price": 10, "at": {"xs": [1, 2]}}, {"price": 2**53 + 1}])
    if first_is == "tiered":
        server.flush("t")
    before = load(server, "default.t").schema().find_field("price")
    values += produce_json(server, "t", [{"price": 10.5, "at": {"xs": [0.5]}}])
    if view == "coldset":
        server.flush("t")
    for engine in BOTH:
        rows = scan(server, f"{view}.t", engine)
        assert column(rows, "price") == [10, None, 10.5]
        assert column(rows, "at") == [{"xs": [1, 2]}, None, {"xs": [0.5]}]
        assert rescued(rows) == [None, {"price": 2**53 + 1}, None]
    after = load(server, "default.t").schema().find_field("price")
    assert (str(before.field_type), str(after.field_type)) == ("long", "double")
    assert after.field_id != before.field_id
    server.flush("t")
    assert consume_values(server, "t") == values
    server.stop()
    for engine in engines.FOLDER_SCANS.values():
        assert column(engines.rows(engine(cold_folder(server, "t"))), "price") == [10, None, 10.5]


def test_a_large_table_is_rebuilt_in_the_background_and_shows_every_value_meanwhile(tmp_path, rng):
    with Server(tmp_path, {"tier.bytes": "64K"}) as server:
        server.create_topic("t")
        events = [{"price": n, "noise": rng.randbytes(20).hex()} for n in range(5000)]
        values = produce_json(server, "t", events, batch_size=16_000)
        server.flush("t")
        # While its last file is away, the rebuild cannot end.
        last = max(cold_files(server, "t"), key=lambda path: path.stat().st_mtime_ns)
        away = last.rename(tmp_path / "away")
        values += produce_json(server, "t", [{"price": 0.5}])
        assert rescued(scan(server, "hotset.t")) == [{"price": 0.5}]
        assert is_rebuilding(server, "t")
        values += produce_json(server, "t", [{"price": 7, "newer": True}])
        server.flush("t")
        server.kill()
        away.rename(last)
        server.start()
        wait_until(lambda: not is_rebuilding(server, "t"), "it is done")
        for engine in BOTH:
            rows = scan(server, "default.t", engine)
            assert column(rows, "price") == [*range(5000), 0.5, 7]
            assert rows[-1]["newer"] is True
            assert not any(rescued(rows))
        assert consume_values(server, "t") == values


def test_a_rebuild_follows_a_hint_that_changes_meanwhile_and_gains_on_tiering(tmp_path, rng):
    with Server(tmp_path, {"tier.bytes": "64K"}) as server:
        server.create_topic("t", settings={"tarn.table.columns": "x string"})
        events = [{"x": {"a": 1, "b": n}, "noise": rng.randbytes(20).hex()} for n in range(5000)]
        produce_json(server, "t", events, batch_size=16_000)
        server.flush("t")
        last = max(cold_files(server, "t"), key=lambda path: path.stat().st_mtime_ns)
        away = last.rename(tmp_path / "away")
        server.run("topic", "alter", "t", "--set", "tarn.table.columns=x struct<a long>")
        wait_until(lambda: "cannot be rebuilt" in server.log(), "all other files are rewritten")
        hints = "tarn.table.columns=x struct<a long, b long>"
        server.run("topic", "alter", "t", "--set", hints, "--set", "tarn.table.commit.ms=1")
        away.rename(last)

        producer = Producer(client_config(server, linger_ms=0))

        def done_although_records_keep_coming():
            for _ in range(20):
                send(producer, "t", [b"{}"])
            return not is_rebuilding(server, "t")

        wait_until(done_although_records_keep_coming, "it is done")
        producer.close()
        rows = scan(server, "default.t", "duckdb")[:5000]
        assert column(rows, "x") == column(events, "x")


def test_a_parquet_name_is_never_given_to_another_field_id(server):
    server.create_topic("t")
    for event in ({"p": 1}, {"p": 1.5}, {"p__102": 1, "P": 2}):
        produce_json(server, "t", [event])
        server.flush("t")
    pairs = {
        (field.name, field.metadata[b"PARQUET:field_id"])
        for path in cold_files(server, "t")
        for field in pyarrow.parquet.read_schema(path)
    }
    assert len({name for name, _ in pairs}) == len({id_ for _, id_ in pairs}) == len(pairs)


def test_names_that_clash_get_distinct_columns(server):
    server.create_topic("t")
    event = {"id": 1, "ID": 2, "kafka_offset": 3, "_rescued": 4, "a.b": 5, "a": {"b": 6}, "": 7}
    values = produce_json(server, "t", [event])
    for [row] in hot_then_cold(server, "t"):
        values_shown = [list(v.values()) if isinstance(v, dict) else v for v in row.values()]
        assert values_shown[:7] == [1, 2, 3, 4, 5, [6], 7]
        assert (row["kafka_offset"], row["_rescued"]) == (0, None)
    assert consume_values(server, "t") == values


def test_keys_that_engines_use_for_themselves_do_not_spoil_the_table(server):
    server.create_topic("t")
    keys = [
        "__filename",
        "__fragment_index",
        "__batch_index",
        "__last_in_fragment",
        "_file",
        "_pos",
    ]
    produce_json(server, "t", [dict.fromkeys(keys, "mine")])
    for [row] in hot_then_cold(server, "t"):
        assert list(row.values())[: len(keys)] == ["mine"] * len(keys)


def test_fields_past_the_column_limit_are_rescued(server):
    server.create_topic("t")
    values = produce_json(server, "t", [{f"k{n}": n, f"j{n}": n} for n in range(510)])
    server.flush("t")
    rows = scan(server, "default.t", "duckdb")
    assert rows[499]["j499"] == 499
    assert rescued(rows)[499:501] == [None, {"k500": 500, "j500": 500}]
    assert consume_values(server, "t") == values


def test_hints_give_types_that_json_lacks(server):
    hints = "at timestamptz, day date, price decimal(12,2), id uuid, counts map<string,long>"
    server.create_topic("t", settings={"tarn.table.columns": hints})
    uuid = UUID("123e4567-e89b-12d3-a456-426614174000")
    event = {
        "at": "2024-03-01T02:00:00+02:00",
        "day": "2024-02-29",
        "price": 12.5,
        "id": str(uuid),
        "counts": {"a": 1},
    }
    values = produce_json(server, "t", [event, {"at": "soon", "price": 0.001}])
    for rows in hot_then_cold(server, "t"):
        assert rows[0]["at"] == datetime(2024, 3, 1, tzinfo=UTC)
        assert (rows[0]["day"], rows[0]["price"]) == (date(2024, 2, 29), Decimal("12.50"))
        assert (str(rows[0]["id"]), rows[0]["counts"]) == (str(uuid), [("a", 1)])
        assert rescued(rows) == [None, {"at": "soon", "price": 0.001}]
    with engines.duckdb_connect(server.url) as duck:
        assert duck.execute(
            "SELECT count(*) FROM tarn.default.t WHERE id = ?", [uuid]
        ).fetchone() == (1,)
    assert consume_values(server, "t") == values


def test_a_hint_that_comes_late_converts_history(server):
    server.create_topic("t")
    values = produce_json(server, "t", [{"day": "2024-01-01"}])
    server.flush("t")
    values += produce_json(server, "t", [{"day": "2024-01-02"}])
    assert column(scan(server, "default.t"), "day") == ["2024-01-01", "2024-01-02"]
    server.run("topic", "alter", "t", "--set", "tarn.table.columns=day date")
    for rows in hot_then_cold(server, "t"):
        assert column(rows, "day") == [date(2024, 1, 1), date(2024, 1, 2)]
    assert consume_values(server, "t") == values


def test_bytes_stay_bytes_until_the_format_is_changed_and_the_table_rebuilt(server):
    server.create_topic("t", settings={"tarn.value.format": "bytes"})
    values = produce_json(server, "t", [{"n": 1}])
    for [row] in hot_then_cold(server, "t"):
        assert row["kafka_value"] == values[0]
        assert "n" not in row and "_rescued" not in row
    server.run("topic", "alter", "t", "--set", "tarn.value.format=json")
    server.run("topic", "rebuild", "t")
    for [row] in hot_then_cold(server, "t"):
        assert (row["n"], row["kafka_value"]) == (1, None)
    assert consume_values(server, "t") == values
