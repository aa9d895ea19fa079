"""How a table follows its topic's registered schemas."""

from datetime import date
from decimal import Decimal

import pytest

from harness import engines
from harness.kafka import Record, consume, produce
from harness.registry import Registry
from harness.retention import alter
from harness.tables import column, consume_values, load, scan
from harness.writers import Writer, framing, record_schema, register, try_register

OWN = [
    "kafka_partition",
    "kafka_offset",
    "kafka_timestamp",
    "kafka_key",
    "kafka_headers",
    "kafka_value",
]


def fields(server):
    """The value's columns: name, id and type."""
    found = load(server, "default.t").schema().fields
    return [(f.name, f.field_id, str(f.field_type)) for f in found if f.field_id > 100]


def values(server, engine):
    rows = scan(server, "default.t", engine)
    return [{name: row[name] for name in row if name not in OWN} for row in rows]


def check(server, sent, expected):
    """Hot, cold, and after a restart, in both engines and for consumers."""
    for step in (lambda: None, lambda: server.flush("t"), server.restart):
        step()
        assert values(server, "pyiceberg") == values(server, "duckdb") == expected
        assert consume_values(server, "t") == sent


def send(server, *records):
    produce(server, "t", records)
    return list(records)


@pytest.fixture(params=["hot", "tiered"])
def settle(request, server):
    """Makes the table meet the records so far, before any later ones."""
    server.create_topic("t")
    return lambda: server.flush("t") if request.param == "tiered" else load(server, "default.t")


def test_a_table_has_its_schemas_fields_and_no_others(server):
    one = Writer(server, record_schema(("id", "int"), ("name", ["null", "string"])))
    sent = send(server, one(id=1, name="a"), None, one(id=2, name=None))
    assert [field.name for field in load(server, "default.t").schema().fields] == [
        "id",
        "name",
        *OWN,
    ]
    check(
        server, sent, [{"id": 1, "name": "a"}, {"id": None, "name": None}, {"id": 2, "name": None}]
    )


def test_a_dropped_list_is_null_in_the_later_record(server, settle):
    old = Writer(
        server, record_schema(("id", "int"), ("tags", {"type": "array", "items": "string"}))
    )
    sent = send(server, old(id=1, tags=["x"]))
    settle()
    sent += send(server, Writer(server, record_schema(("id", "int")))(id=2))
    check(server, sent, [{"id": 1, "tags": ["x"]}, {"id": 2, "tags": None}])


def test_every_change_keeps_field_ids_with_old_and_new_writers_interleaved(server, settle):
    def money(precision):
        return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 0}

    inner = record_schema(("zip", "int"), name="Place")
    old = Writer(
        server, record_schema(("n", "int"), ("x", "float"), ("at", inner), ("m", money(3)))
    )
    sent = send(server, old(n=1, x=0.5, at={"zip": 7}, m=Decimal(5)))
    settle()
    ids = [field_id for _, field_id, _ in fields(server)]
    inner = record_schema(("code", "long", {"aliases": ["zip"]}), ("city", "string"), name="Place")
    new = Writer(
        server,
        record_schema(
            ("added", "boolean"),
            ("m", money(30)),
            ("place", inner, {"aliases": ["at"]}),
            ("x", ["null", "double"]),
            ("n", "long"),
        ),
    )
    big = Decimal(10**25)
    sent += send(
        server,
        new(added=True, m=big, place={"code": 2**40, "city": "c"}, x=0.1, n=2**40),
        old(n=3, x=1.5, at={"zip": 8}, m=Decimal(6)),
    )
    assert [(name, field_id) for name, field_id, _ in fields(server)][:4] == [
        *zip(["n", "x", "place", "m"], ids, strict=True)
    ]
    check(
        server,
        sent,
        [
            {"n": 1, "x": 0.5, "place": {"code": 7, "city": None}, "m": 5, "added": None},
            {"n": 2**40, "x": 0.1, "place": {"code": 2**40, "city": "c"}, "m": big, "added": True},
            {"n": 3, "x": 1.5, "place": {"code": 8, "city": None}, "m": 6, "added": None},
        ],
    )
    # Bounds that were written for the narrow types must not hide rows.
    assert len(load(server, "default.t").scan("n == 1 and x == 0.5").to_arrow()) == 1
    duckdb = engines.duckdb_connect(server.url)
    query = f"select n from {engines.sql_table('default.t')} where n = 1 and x = 0.5"
    assert duckdb.sql(query).fetchall() == [(1,)]


def test_an_old_writer_that_comes_late_finds_the_renamed_column(server, settle):
    old = Writer(server, record_schema(("a", "int")))
    new = Writer(server, record_schema(("b", "int", {"aliases": ["a"]})))
    sent = send(server, new(b=1))
    settle()
    sent += send(server, old(a=2))
    check(server, sent, [{"b": 1}, {"b": 2}])


def test_a_name_that_was_given_up_can_be_taken_by_a_new_field(server, settle):
    sent = send(server, Writer(server, record_schema(("a", "int")))(a=1))
    settle()
    renamed = [("b", "int", {"aliases": ["a"]}), ("a", "string")]
    sent += send(server, Writer(server, record_schema(*renamed))(b=2, a="x"))
    settle()
    sent += send(server, Writer(server, record_schema(*renamed, ("c", "int")))(b=3, a="y", c=0))
    check(
        server,
        sent,
        [{"b": 1, "a": None, "c": None}, {"b": 2, "a": "x", "c": None}, {"b": 3, "a": "y", "c": 0}],
    )


def test_protobuf_fields_follow_their_numbers(server, settle):
    def writer(text):
        proto = f'syntax = "proto3"; message M {{ {text} }}'
        return framing(register(server, "t-value", proto, "PROTOBUF")) + b"\0"

    old = writer("int32 a = 1; int32 b = 2; int32 c = 3;")
    sent = send(server, old + b"\x08\x01\x10\x02\x18\x03")
    settle()
    new = writer("int32 b = 1; int64 a = 2; string c = 4;")
    sent += send(server, new + b"\x08\x04\x10\x05\x22\x01x", old + b"\x08\x06")
    assert [name for name, _, _ in fields(server)] == ["b", "a", "c", "c__104"]
    check(
        server,
        sent,
        [
            {"b": 1, "a": 2, "c": 3, "c__104": None},
            {"b": 4, "a": 5, "c": None, "c__104": "x"},
            {"b": 6, "a": 0, "c": 0, "c__104": None},
        ],
    )


def test_a_topic_moves_from_plain_json_to_avro_and_takes_both(server, settle):
    sent = send(server, b'{"id": 1, "note": "j"}')
    settle()
    writer = Writer(server, record_schema(("id", "int"), ("more", "string")))
    sent += send(server, writer(id=2, more="a"), b'{"id": 0.5}')
    check(
        server,
        sent,
        [
            {"id": 1, "note": "j", "more": None, "_rescued": None},
            {"id": 2, "note": None, "more": "a", "_rescued": None},
            {"id": None, "note": None, "more": None, "_rescued": '{"id":0.5}'},
        ],
    )


def test_a_hint_makes_an_inferred_column_suit_a_schema(server):
    server.create_topic("t")
    sent = send(server, b'{"day": "2024-02-29"}')
    server.flush("t")
    schema = record_schema(("day", {"type": "int", "logicalType": "date"}))
    assert try_register(server, "t-value", schema)[0] == 409
    alter(server, "t", {"tarn.table.columns": "day date"})
    server.flush("t")
    sent += send(server, Writer(server, schema)(day=date(2025, 1, 1)))
    days = [{"day": day, "_rescued": None} for day in (date(2024, 2, 29), date(2025, 1, 1))]
    check(server, sent, days)


def test_a_hint_that_widens_a_typed_column_keeps_its_writer(server):
    sent = send(server, Writer(server, record_schema(("n", "int")))(n=1))
    server.flush("t")
    alter(server, "t", {"tarn.table.columns": "n long"})
    check(server, sent, [{"n": 1}])
    assert fields(server)[0][2] == "long"


def test_registered_keys_are_decoded_and_keys_that_only_look_so_are_not(server, settle):
    value = Writer(server, record_schema(("n", "int")))
    lookalike = value(n=9)
    records = [Record(value(n=1), lookalike)]
    produce(server, "t", records)
    settle()
    assert [name for name, _, _ in fields(server)] == ["n"]
    server.run("topic", "delete", "t", "--yes")
    key = Writer(server, record_schema(("id", "string"), name="Key"), "t-key")
    records = [
        Record(value(n=1), key(id="k")),
        Record(None, key(id="l")),
        Record(value(n=2), b"\0\0\0\0\x63?"),
    ]
    produce(server, "t", records)
    for step in (lambda: None, lambda: server.flush("t")):
        step()
        for engine in ("pyiceberg", "duckdb"):
            rows = scan(server, "default.t", engine)
            assert column(rows, "kafka_decoded_key") == [{"id": "k"}, {"id": "l"}, None]
            assert column(rows, "kafka_key") == [record.key for record in records]
        assert [(r.key, r.value) for r in consume(server, "t")] == [
            (r.key, r.value) for r in records
        ]


def test_the_schema_may_be_named_in_a_header_or_in_the_settings(server):
    writer = Writer(server, record_schema(("n", "int")), "shared")
    other = Writer(server, record_schema(("s", "string")), "shared")
    server.create_topic("t", settings={"tarn.value.schema": "shared:1"})
    produce(server, "t", [writer.payload({"n": 0}), other.with_header(s="h")])
    sent = [writer.payload({"n": 0}), other.payload({"s": "h"})]
    check(server, sent, [{"n": 0, "s": None}, {"n": None, "s": "h"}])


def test_an_unframed_protobuf_message_is_chosen_by_name(server):
    proto = 'syntax = "proto3"; package p; message A { int32 a = 1; } message B { string b = 1; }'
    register(server, "shared", proto, "PROTOBUF")
    server.create_topic("t", settings={"tarn.value.schema": "shared", "tarn.value.message": "p.B"})
    check(server, send(server, b"\x0a\x01x", b""), [{"b": "x"}, {"b": ""}])


def test_a_table_needs_the_registry_only_once_for_each_schema(server):
    writer = Writer(server, record_schema(("n", "int")))
    sent = send(server, writer(n=1))
    server.flush("t")
    for query in ("", "?permanent=true"):
        Registry(server).call("DELETE", f"/subjects/t-value{query}")
    check(server, sent + send(server, writer(n=2)), [{"n": 1}, {"n": 2}])


BEFORE = [("a", "int"), ("b", "int")]
CHANGES = {
    "add": ([*BEFORE, ("c", "int")], '"c" is added'),
    "drop": (BEFORE[:1], '"b" is dropped'),
    "rename": ([("z", "int", {"aliases": ["a"]}), BEFORE[1]], '"z" is renamed'),
    "reorder": (BEFORE[::-1], '"b" is moved'),
    "widen": ([("a", "long"), BEFORE[1]], '"a" is widened'),
    "relax": ([("a", ["null", "int"]), BEFORE[1]], '"a" is made optional'),
}


def test_the_policy_refuses_just_the_changes_that_it_leaves_out(server):
    for change, (after, words) in CHANGES.items():
        others = ",".join(other for other in CHANGES if other != change)
        server.create_topic(change, settings={"tarn.table.evolution": others})
        register(server, f"{change}-value", record_schema(*BEFORE))
        status, reply = try_register(server, f"{change}-value", record_schema(*after))
        assert status == 409
        assert words in reply["message"]
        alter(server, change, {"tarn.table.evolution": change})
        register(server, f"{change}-value", record_schema(*after))


@pytest.mark.parametrize("after", ["string", "double", {"type": "array", "items": "long"}])
def test_a_type_that_the_column_cannot_take_is_refused_at_registration(server, after):
    send(server, Writer(server, record_schema(("n", "long")))(n=1))
    status, reply = try_register(server, "t-value", record_schema(("n", after)))
    assert status == 409
    assert 'field "n"' in reply["message"]
    assert "its column is of type long" in reply["message"]
    assert reply["message"].count("cannot take it") == 1


def proto_prefix(server, fields, subject="t-value"):
    text = f'syntax = "proto3"; message M {{ {fields} }}'
    return framing(register(server, subject, text, "PROTOBUF")) + b"\0"


def test_plain_json_is_rescued_from_a_map_whose_keys_are_not_strings(server):
    typed = proto_prefix(server, "map<int32, bool> m = 1;") + b"\x0a\x04\x08\x07\x10\x01"
    sent = send(server, typed, b'{"m":{"abcdefg":true}}', typed)
    server.flush("t")
    row = {"m": [(7, True)], "_rescued": None}
    rescued = {"m": None, "_rescued": '{"m":{"abcdefg":true}}'}
    assert values(server, "pyiceberg") == [row, rescued, row]
    assert consume_values(server, "t") == sent


def test_plain_json_keeps_to_the_first_of_two_columns_for_one_name(server):
    old = proto_prefix(server, "message N { int32 x = 1; } N c = 1;")
    new = proto_prefix(server, "string c = 2;")
    sent = send(server, old, new, b'{"c":{"y":1}}', b'{"c":"s"}')
    server.flush("t")
    assert values(server, "pyiceberg")[2:] == [
        {"c": {"x": None, "y": 1}, "c__103": None, "_rescued": None},
        {"c": None, "c__103": None, "_rescued": '{"c":"s"}'},
    ]
    assert consume_values(server, "t") == sent


def test_a_protobuf_list_under_a_new_number_with_other_items_gets_a_second_column(server):
    old = proto_prefix(server, "repeated int32 c = 1;")
    sent = send(server, old + b"\x0a\x01\x07")
    sent += send(server, proto_prefix(server, "repeated string c = 2;") + b"\x12\x01x")
    check(server, sent, [{"c": [7], "c__103": None}, {"c": None, "c__103": ["x"]}])


@pytest.mark.parametrize("hint", ["n timestamptz", "n int"])
def test_a_hint_makes_no_dead_letters_of_a_schemas_rows(server, hint):
    sent = send(server, Writer(server, record_schema(("n", "long")))(n=1))
    server.flush("t")
    alter(server, "t", {"tarn.table.columns": hint})
    check(server, sent, [{"n": 1}])


def test_plain_json_replays_beside_a_decoded_key(server):
    key = Writer(server, record_schema(("id", "int"), name="Key"), "t-key")
    sent = [b'{"a":1,"b":2}', b"{}", b'{"a":null,"b":2}', b'{"b":1,"a":2}']
    produce(server, "t", [Record(value, key(id=n)) for n, value in enumerate(sent)])
    server.flush("t")
    assert column(scan(server, "default.t"), "kafka_decoded_key") == [{"id": n} for n in range(4)]
    assert consume_values(server, "t") == sent
