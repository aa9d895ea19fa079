"""Spark, set up by `tarn connect spark`."""

import json

import pytest

from harness import connect, kafka, main_job
from harness.server import Server
from harness.spark import spark_session


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("spark")) as running:
        yield running


@pytest.fixture(scope="module")
def spark(shared_server):
    settings = connect.properties(connect.printed(shared_server, "spark"))
    with spark_session(settings.pop("spark.jars.packages").split(","), settings) as session:
        yield session


@pytest.mark.parametrize("source", ["generated", "public"])
def test_nested_rows_are_right_hot_half_tiered_and_cold(shared_server, spark, source):
    def scan(topic):
        query = connect.printed_query(shared_server, "spark", topic)
        return spark.sql(query).toArrow().to_pylist()

    main_job.check_engine(shared_server, source, scan)


def test_the_vectorized_reader_takes_every_flat_type_and_encoding(shared_server, spark, rng):
    hints = "at timestamptz, day date, price decimal(12,2), big decimal(30,4), id uuid"
    shared_server.create_topic("flat", settings={"tarn.table.columns": hints})
    events = [
        {
            "rising": 1_700_000_000_000 + number * 3,
            "noise": rng.getrandbits(63) - 2**62,
            "few": rng.choice([1, 5, None]),
            "ratio": rng.random(),
            "step": rng.choice([0.5, 1.5, None]),
            "flag": rng.choice([True, False, None]),
            "word": rng.choice(["eu", "us", "", None]),
            "text": f"{rng.getrandbits(128):x}",
            # Few values and then many, for a column that outgrows its dictionary.
            "growing": f"{rng.getrandbits(2 if number % 20_000 < 5000 else 400):x}",
            "at": f"2024-01-02 03:04:{number % 60:02}.{rng.randrange(10**5):05}1Z",
            "day": f"{1960 + number % 99}-01-02",
            "price": f"{rng.randrange(-(10**9), 10**9)}.25",
            "big": f"{rng.randrange(-(10**25), 10**25)}.0625",
            "id": f"{rng.getrandbits(32):08x}-0000-4000-8000-{number:012x}",
        }
        for number in range(40_000)
    ]
    values = [json.dumps(event).replace("02 03", "02T03").encode() for event in events]
    kafka.produce(shared_server, "flat", values[:20_000])
    shared_server.flush("flat")
    kafka.produce(shared_server, "flat", values[20_000:])

    as_text = {name: f"string({name})" for name in ("day", "price", "big")}
    as_text["at"] = "concat(string(at), 'Z')"
    columns = ", ".join(f"{as_text.get(name, name)} AS {name}" for name in events[0])
    frame = spark.sql(f"SELECT {columns}, kafka_offset, kafka_timestamp FROM tarn.default.flat")
    rows = frame.toArrow().sort_by("kafka_offset").select(list(events[0])).to_pylist()
    assert "ColumnarToRow" in frame._jdf.queryExecution().executedPlan().toString()
    assert len(rows) == len(events)
    for row, event in zip(rows, events, strict=True):
        assert row == event


def test_a_polled_table_is_fresh(shared_server, spark):
    shared_server.create_topic("polled")
    for number in range(1, 6):
        kafka.produce(shared_server, "polled", [b'{"n": %d}' % number])
        found = spark.sql("SELECT count(*), max(n) FROM tarn.default.polled").first()
        assert tuple(found) == (number, number)
