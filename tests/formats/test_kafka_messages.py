from importlib.resources import files

from harness.kafka_definitions import check_tables


def test_tables_match_the_definitions_that_kafka_python_ships():
    folder = files("kafka.protocol.schemas.resources")
    unchecked = check_tables(lambda name: (folder / name).read_text())
    newer = {(f"ConsumerGroup{api}", n) for api in ("Heartbeat", "Describe") for n in (0, 1)}
    assert unchecked == newer | {
        ("ApiVersions", 5),
        ("DeleteGroups", 3),
        ("TxnOffsetCommit", 6),
    }  # which `make interop` checks
