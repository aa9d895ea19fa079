"""DuckDB and Arrow turning JSON Lines into Parquet, and the check of every side's output."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.json
import pyarrow.parquet

from bench.events import Shape
from harness.engines import duckdb_connect, sql_text

PARQUET = "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"


@dataclass(frozen=True)
class Setup:
    threads: int
    given_schema: bool

    def __str__(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{threads}, schema {'given' if self.given_schema else 'inferred'}"


SETUPS = [
    Setup(threads, given_schema)
    for threads in sorted({1, len(os.sched_getaffinity(0))})
    for given_schema in (True, False)
]

# Each converts the first path into the second, and returns the CPU-seconds that it took.
Converter = Callable[[Shape, Setup, Path, Path], float]


def sql_types(shape: Shape) -> dict[str, str]:
    with duckdb.connect() as connection:
        empty = connection.from_arrow(shape.schema.empty_table())
        return dict(zip(empty.columns, map(str, empty.types), strict=True))


def json_scan(shape: Shape, source: Path, given_schema: bool = True) -> str:
    types = ", ".join(f"{sql_text(name)}: {sql_text(t)}" for name, t in sql_types(shape).items())
    columns = f", columns = {{{types}}}" if given_schema else ""
    return f"read_json({sql_text(str(source))}, format = 'newline_delimited'{columns})"


def convert_with_duckdb(shape: Shape, setup: Setup, source: Path, target: Path) -> float:
    scan = json_scan(shape, source, setup.given_schema)
    with duckdb.connect(config={"threads": setup.threads}) as connection:
        connection.execute("SET enable_progress_bar = false")
        started = time.process_time()
        connection.execute(f"COPY (FROM {scan}) TO {sql_text(str(target))} {PARQUET}")
        return time.process_time() - started


def convert_with_arrow(shape: Shape, setup: Setup, source: Path, target: Path) -> float:
    pyarrow.set_cpu_count(setup.threads)
    read = pyarrow.json.ReadOptions(use_threads=setup.threads > 1)
    parse = pyarrow.json.ParseOptions(explicit_schema=shape.schema if setup.given_schema else None)
    started = time.process_time()
    table = pyarrow.json.read_json(source, read_options=read, parse_options=parse)
    pyarrow.parquet.write_table(table, target, compression="zstd", compression_level=1)
    return time.process_time() - started


CONVERTERS: dict[str, Converter] = {"DuckDB": convert_with_duckdb, "Arrow": convert_with_arrow}
VERSIONS = {"DuckDB": duckdb.__version__, "Arrow": pyarrow.__version__}


def parquet_scan(path: Path) -> str:
    return f"read_parquet({sql_text(str(path))})"


def table_scan(folder: Path) -> str:
    return f"iceberg_scan({sql_text(str(folder))})"


def fingerprint(shape: Shape, scan: str, with_times: bool = False) -> tuple[int, int]:
    """The number of rows and a hash of their values, whatever their order."""
    values = ", ".join(
        f'"{name}" IS NULL'
        if name in shape.time_columns and not with_times
        else f'"{name}"::{sql_type}'
        for name, sql_type in sql_types(shape).items()
    )
    with duckdb_connect() as connection:
        query = f"SELECT count(*), sum(hash({values})) FROM {scan}"
        ((rows, digest),) = connection.execute(query).fetchall()
    return rows, digest


def duckdb_copy_bytes(folder: Path, target: Path) -> int:
    """The size of DuckDB's Parquet of a cold table, with the Kafka columns and in log order."""
    rows = f"FROM {table_scan(folder)} ORDER BY kafka_partition, kafka_offset"
    with duckdb_connect() as connection:
        connection.execute(f"COPY ({rows}) TO {sql_text(str(target))} {PARQUET}")
    return target.stat().st_size
