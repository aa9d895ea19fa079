from importlib.resources import files

from harness.kafka_definitions import check_tables


def test_tables_match_the_definitions_that_kafka_python_ships():
    folder = files("kafka.protocol.schemas.resources")
    unchecked = check_tables(lambda name: (folder / name).read_text())
    assert unchecked == {("ApiVersions", 5), ("DeleteGroups", 3)}  # which `make interop` checks
