"""Records that cannot become rows: their table, their counts, rebuilds, and validation."""

import pytest
from confluent_kafka import KafkaError, KafkaException

from harness import engines, web
from harness.kafka import Record, consume, produce, send
from harness.retention import alter, delete_records, offsets, table_offsets, transactional
from harness.tables import cold_files, column, consume_values, load, scan
from harness.waiting import wait_until
from harness.writers import Writer, framing, record_schema

SCHEMA = record_schema(("n", "int"), ("s", "string"))


def dead_letters(server, engine="pyiceberg"):
    return scan(server, "deadletter.t", engine)


def described(server):
    return server.report("topic", "describe", "t")["topic"]


def count(server):
    return described(server)["dead_letters"]


def test_each_has_its_offset_reason_and_bytes_hot_and_cold_and_stays_in_the_topic(server):
    server.create_topic("t")
    writer = Writer(server, SCHEMA)
    good = writer(n=1, s="text")
    bad = {
        good[:-2]: f"schema {writer.id}",
        good + b"!": f"schema {writer.id}",
        framing(999) + b"\x02": "schema 999 is not in the registry",
        b"garbage": "magic byte",
        b"": "magic byte",
        b'{"n": ': "bad JSON",
    }
    sent = [good, *bad, good]
    produce(server, "t", [Record(value, b"key", [("h", b"v")]) for value in sent])
    for step in (lambda: None, lambda: server.flush("t"), server.restart):
        step()
        assert count(server) == len(bad)
        for engine in ("pyiceberg", "duckdb"):
            assert table_offsets(server, "t", engine) == [0, len(sent) - 1]
            rows = dead_letters(server, engine)
            assert column(rows, "kafka_offset") == [*range(1, len(bad) + 1)]
            assert column(rows, "kafka_value") == [*bad]
            assert set(column(rows, "kafka_key")) == {b"key"}
            for row, words in zip(rows, bad.values(), strict=True):
                assert words in row["reason"]
        assert consume_values(server, "t") == sent
    assert (
        f'tarn_topic_dead_letters{{topic="t"}} {len(bad)}'
        in web.ask(server, "GET", "/metrics").body.decode()
    )


def test_a_topic_with_a_subject_has_dead_letters_before_its_first_good_record(server):
    Writer(server, SCHEMA)
    produce(server, "t", [b"garbage"])
    assert table_offsets(server, "t") == []
    assert len(dead_letters(server)) == 1


def test_a_topic_without_schemas_has_rows_even_for_bytes_that_look_framed(server):
    text = Writer(server, {"type": "string"}, "elsewhere")
    record = Writer(server, SCHEMA, "elsewhere")
    sent = [b"garbage", framing(999), text.framed("ab"), framing(record.id) + b"\xff"]
    produce(server, "t", sent)
    assert column(scan(server, "default.t"), "kafka_value") == sent
    assert dead_letters(server) == dead_letters(server, "duckdb") == []


def test_a_format_takes_only_its_own_records(server):
    server.create_topic("t", settings={"tarn.value.format": "protobuf"})
    produce(server, "t", [Writer(server, SCHEMA, "elsewhere")(n=1, s=""), b"{}"])
    first, second = column(dead_letters(server), "reason")
    assert "it is AVRO, but tarn.value.format is protobuf" in first
    assert "magic byte" in second


def test_a_rebuild_after_a_fix_turns_dead_letters_into_rows(server):
    server.create_topic("t", 2, {"tarn.table.evolution": ""})
    old = Writer(server, SCHEMA)
    # Under another subject, so that the table is not asked.
    added = Writer(server, record_schema(("n", "int"), ("s", "string"), ("c", "int")), "other")
    clashing = Writer(server, record_schema(("n", "string")), "other")
    unknown = framing(clashing.id + 1) + b"\x08"
    sent = [old(n=1, s=""), added(n=2, s="", c=0), clashing(n="x"), unknown]
    produce(server, "t", [Record(value, partition=0) for value in sent])
    server.flush("t")
    produce(server, "t", [Record(added(n=5, s="", c=0), partition=1)])
    server.flush("t")
    before = consume(server, "t")
    reasons = column(dead_letters(server), "reason")
    assert 'field "c" is added, which tarn.table.evolution does not allow' in reasons[0]
    assert 'field "n" is of type string, but its column is of type int' in reasons[1]
    assert count(server) == 4

    assert Writer(server, record_schema(("n", "int")), "late").id == clashing.id + 1
    server.run("topic", "alter", "t", "--unset", "tarn.table.evolution")
    served = load(server, "deadletter.t")
    server.run("topic", "rebuild", "t")
    assert column(scan(server, "default.t", "duckdb"), "n") == [1, 2, 4, 5]
    assert column(dead_letters(server), "reason") == [reasons[1]]
    assert count(server) == 1
    assert consume(server, "t") == before
    server.restart()
    assert len(served.scan().to_arrow()) == 4


def test_a_served_snapshot_of_hot_dead_letters_outlasts_tiering_and_a_restart(server):
    server.create_topic("t", settings={"tarn.value.format": "avro"})
    produce(server, "t", [b"bad"])
    served = load(server, "deadletter.t")
    server.flush("t")
    server.restart()
    assert column(engines.rows(served.scan().to_arrow()), "kafka_value") == [b"bad"]


def test_dead_letters_follow_transactions_compaction_and_deletion(server):
    server.create_topic("t", settings={"cleanup.policy": "compact,delete"})
    good = Writer(server, SCHEMA)(n=1, s="")
    with transactional(server) as producer:
        for records, end in [
            ([(b"a", good), (b"b", b"bad"), (b"c", b"bad")], producer.commit_transaction),
            ([(b"d", b"aborted")], producer.abort_transaction),
            ([(b"a", b"bad"), (b"b", good), (b"e", good)], producer.commit_transaction),
        ]:
            producer.begin_transaction()
            send(producer, "t", [Record(value, key) for key, value in records])
            end()
    assert column(dead_letters(server), "kafka_offset") == [1, 2, 6]
    server.flush("t")
    assert offsets(server, "t") == [2, 6, 7, 8]
    assert table_offsets(server, "t") == [7, 8]
    delete_records(server, "t", 3)
    server.flush("t")
    [row] = dead_letters(server)
    assert row["kafka_offset"] == 6
    assert "magic byte" in row["reason"]


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_validation_refuses_what_would_be_a_dead_letter(server, codec):
    server.create_topic("t", settings={"tarn.value.validate": "true"})
    good = Writer(server, SCHEMA)(n=1, s="x" * 200)
    for bad in (good[:-1], framing(999), b"garbage", b'{"a": '):
        with pytest.raises(KafkaException) as refusal:
            produce(server, "t", [bad], compression_type=codec)
        assert refusal.value.args[0].code() == KafkaError.INVALID_RECORD
    sent = [good, None, b'{"json": true}']
    produce(server, "t", sent, compression_type=codec)
    assert consume_values(server, "t") == sent
    assert count(server) == 0
    alter(server, "t", {"tarn.value.validate": "false"})
    produce(server, "t", [b"garbage"])
    assert count(server) == 1


def test_rows_deleted_during_a_rebuild_do_not_return_with_their_dead_letters(server, tmp_path):
    server.create_topic("t")
    typed = Writer(server, SCHEMA)(n=1, s="text")
    for values in ([typed, b'{"x": 1}', b"garbage"], [b'{"x": 2}']):
        produce(server, "t", values)
        server.flush("t")
    last = max(cold_files(server, "t"), key=lambda path: path.stat().st_mtime_ns)
    away = last.rename(tmp_path / "away")
    produce(server.restart(), "t", [b'{"x": 0.5}'])
    server.flush("t")
    wait_until(lambda: "problem" in described(server), "the rebuild is stuck")
    assert count(server) == 1
    delete_records(server, "t", 2)
    wait_until(lambda: described(server)["cold_records"] == 2, "the first file of rows goes")
    away.rename(last)
    wait_until(lambda: not described(server)["rebuilding"], "it is rebuilt")
    assert table_offsets(server, "t") == [3, 4]
    assert offsets(server, "t") == [2, 3, 4]


def test_a_list_is_weighed_with_the_columns_that_other_writers_gave_its_elements(server):
    def writer(*fields):
        items = record_schema(*fields, name="Item")
        return Writer(server, record_schema(("items", {"type": "array", "items": items})))

    wide = writer(("blob", {"type": "fixed", "name": "Blob", "size": 100_000}))
    narrow = writer()
    sent = [wide(items=[]), narrow(items=[{}] * 3000), narrow(items=[{}] * 2)]
    produce(server, "t", sent)
    server.flush("t")
    assert table_offsets(server, "t") == [0, 2]
    assert "256 MiB in the table's columns" in dead_letters(server)[0]["reason"]
    assert consume_values(server, "t") == sent
