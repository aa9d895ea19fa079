"""Every type in every encoding that we write, read by Iceberg's two readers and by Spark's own."""

import pyarrow.compute as pc
import pytest
from pyiceberg.io.pyarrow import pyarrow_to_schema, schema_to_pyarrow
from pyiceberg.schema import assign_fresh_schema_ids

from harness import jvm
from harness.parquet import (
    LEAVES,
    assert_same_rows,
    flat_table,
    nested_table,
    with_binary_uuids,
    write_ours,
)
from harness.spark import spark_session

RUNTIME = f"org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:{jvm.ICEBERG_VERSION}"

# Spark has no time type.
SPARK_LEAVES = [name for name in LEAVES if name != "time"]


@pytest.fixture(scope="module")
def spark():
    with spark_session([RUNTIME], {"spark.sql.codegen.maxFields": "1000"}) as session:
        yield session


def as_iceberg_table(spark, rows, folder):
    """Returns the location of a table whose one file is ours."""
    schema = assign_fresh_schema_ids(pyarrow_to_schema(rows.schema))
    path, summary = write_ours(rows.cast(schema_to_pyarrow(schema)), folder)
    iceberg = spark._jvm.org.apache.iceberg
    location = str(folder / "table")
    parsed = iceberg.SchemaParser.fromJson(schema.model_dump_json())
    table = iceberg.hadoop.HadoopTables().create(parsed, location)
    file = iceberg.DataFiles.builder(table.spec()).withPath(str(path)).withFormat("parquet")
    file = file.withFileSizeInBytes(summary["bytes"]).withRecordCount(len(rows))
    table.newAppend().appendFile(file.build()).commit()
    return location


@pytest.mark.parametrize("vectorized", [True, False])
def test_iceberg_reads_every_flat_column(spark, tmp_path, rng, vectorized):
    rows = flat_table(rng, 6000, SPARK_LEAVES)
    reader = spark.read.format("iceberg").option("vectorization-enabled", vectorized)
    frame = reader.load(as_iceberg_table(spark, rows, tmp_path))
    assert_same_rows(with_binary_uuids(frame.toArrow()), rows)
    assert ("ColumnarToRow" in frame._jdf.queryExecution().executedPlan().toString()) == vectorized


def test_iceberg_reads_nested_columns(spark, tmp_path, rng):
    rows = nested_table(rng, 1000)
    frame = spark.read.format("iceberg").load(as_iceberg_table(spark, rows, tmp_path))
    found = [row.asDict(recursive=True) for row in frame.collect()]
    assert found == rows.to_pylist(maps_as_pydicts="strict")


def test_spark_skips_pages_by_our_indexes_and_misses_no_row(spark, tmp_path, rng):
    rows = flat_table(rng, 3000, ["long", "double", "string", "decimal38"])
    path, _ = write_ours(rows, tmp_path)
    frame = spark.read.parquet(str(path))
    assert_same_rows(frame.toArrow(), rows)
    for name in (
        name for name in rows.column_names if name.endswith(("rising", "late", "growing"))
    ):
        value = rng.choice(rows[name].drop_null())
        assert_same_rows(
            frame.where(frame[name] == value.as_py()).toArrow(),
            rows.filter(pc.equal(rows[name], value)),
        )
