"""What `tarn connect` prints can be run as it is."""

from harness import connect, engines, kafka

# Its table, "eu-1"."select_2-b", is a syntax error unless it is quoted.
TOPIC = "eu-1.select.2-b"


def test_the_first_query_finds_the_topics_rows(server, capsys):
    server.create_topic(TOPIC)
    kafka.produce(server, TOPIC, [b'{"city": "Oslo"}'])
    with connect.fresh_duckdb() as connection:
        found = engines.duckdb_query(connection, connect.printed(server, "duckdb", TOPIC))
        assert found["city"].to_pylist() == ["Oslo"]
    for engine in ("pyiceberg", "polars"):
        connect.run_python(connect.printed(server, engine, TOPIC))
        assert "Oslo" in capsys.readouterr().out


def test_the_other_engines_get_the_address_and_the_quoted_name(server):
    server.create_topic(TOPIC)
    for engine, name in {
        "spark": "tarn.`eu-1`.`select_2-b`",
        "flink": "tarn.`eu-1`.`select_2-b`",
        "trino": 'tarn."eu-1"."select_2-b"',
        "clickhouse": "tarn.`eu-1.select_2-b`",
        "java": '("eu-1", "select_2-b")',
    }.items():
        setup, whole = connect.printed(server, engine), connect.printed(server, engine, TOPIC)
        assert server.url in setup and whole.startswith(setup)
        assert name in whole.removeprefix(setup)
