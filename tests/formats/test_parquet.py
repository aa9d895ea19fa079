"""Our Parquet against other programs'. Every file here goes from a peer through our reader and our
writer and back to a peer, so neither half can hide behind the other."""

import itertools
import math
import shutil
import struct
from decimal import Context, Decimal
from io import BytesIO

import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes
from pyiceberg.io.pyarrow import pyarrow_to_schema

from harness import SEED, thrift
from harness.engines import duckdb_connect, sql_text
from harness.parquet import (
    LEAVES,
    PAGE_ROWS,
    assert_same_rows,
    flat_table,
    nested_table,
    rewrite,
    run_tool,
    table_of,
    with_binary_uuids,
    write_ours,
)


@pytest.fixture(scope="module")
def duck():
    with duckdb_connect() as connection:
        yield connection


def read(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def read_in_duckdb(duck, path):
    return duck.execute(f"FROM read_parquet({sql_text(str(path))})").to_arrow_table()


def chunks(path):
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return [group.column(leaf) for group in groups for leaf in range(group.num_columns)]


def page_indexes(path):
    """For each chunk of the first row group, its column index or None, and its pages' places."""
    data = path.read_bytes()

    def struct_at(offset):
        stream = BytesIO(data)
        stream.seek(offset)
        return thrift.read(stream)

    footer = struct_at(len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    return [
        (struct_at(chunk[6]) if 6 in chunk else None, struct_at(chunk[4])[1])
        for chunk in footer[4][0][1]
    ]


@pytest.mark.parametrize("make", [flat_table, nested_table])
@pytest.mark.parametrize(("rows", "row_group_bytes"), [(0, 0), (1, 0), (750, 0), (750, 9000)])
def test_every_peer_reads_our_files(tmp_path, rng, duck, make, rows, row_group_bytes):
    table = make(rng, rows)
    path, summary = write_ours(table, tmp_path, row_group_bytes=row_group_bytes)
    assert summary["bytes"] == path.stat().st_size
    assert (len(summary["splits"]) > 1) == (row_group_bytes > 0)
    found = read(path)
    assert_same_rows(found, table)
    assert pyarrow_to_schema(found.schema) == pyarrow_to_schema(table.schema)
    assert pq.read_metadata(path).metadata[b"greeting"].decode() == "grüezi"

    assert_same_rows(with_binary_uuids(read_in_duckdb(duck, path)), table)
    assert polars.read_parquet(path).equals(polars.read_parquet(tmp_path / "table.parquet"))


def test_types_are_stored_as_iceberg_asks(tmp_path, rng):
    path, _ = write_ours(flat_table(rng, 1), tmp_path)
    leaves = list(pq.ParquetFile(path).schema)[: len(LEAVES)]
    stored = {leaf.name.removesuffix("_few"): leaf for leaf in leaves}
    decimals = [stored[f"decimal{precision}"] for precision in (9, 18, 19, 38)]
    assert [leaf.physical_type for leaf in decimals[:2]] == ["INT32", "INT64"]
    assert [leaf.length for leaf in decimals[2:]] == [9, 16]
    assert stored["uuid"].logical_type.type == "UUID"
    assert "isAdjustedToUTC=false" in str(stored["time"].logical_type)

    path, _ = write_ours(nested_table(rng, 1), tmp_path)
    paths = {chunk.path_in_schema for chunk in chunks(path)}
    assert {"grid.list.element.list.element", "routes.key_value.value.list.element.x"} <= paths


def test_the_encoding_suits_the_values(tmp_path, rng):
    path, _ = write_ours(
        flat_table(rng, 3000, ["long", "string", "double"]), tmp_path, page_rows=1000
    )
    used = {chunk.path_in_schema: set(chunk.encodings) - {"RLE"} for chunk in chunks(path)}
    assert used["long_rising"] == {"DELTA_BINARY_PACKED"}
    assert used["long_noise"] == used["double_noise"] == {"PLAIN"}
    assert (
        used["long_few"] == used["string_few"] == used["double_few"] == {"PLAIN", "RLE_DICTIONARY"}
    )


def test_no_values_precede_the_dictionary_encoded_ones(tmp_path, rng):
    """Spark misreads such a chunk."""
    path, _ = write_ours(flat_table(rng, 1500, ["long", "string"]), tmp_path)
    data, orders = path.read_bytes(), set()
    for index, pages in (pair for pair in page_indexes(path) if pair[0]):
        starts = [page[1] for page, all_null in zip(pages, index[1], strict=True) if all_null != 1]
        uses = [thrift.read(BytesIO(data[start : start + 50]))[5][2] == 8 for start in starts]
        orders.add(tuple(use for use, _ in itertools.groupby(uses)))
    assert orders == {(True,), (False,), (True, False)}


def test_a_dictionary_that_fills_up_gives_way(tmp_path, rng):
    texts = [f"{rng.getrandbits(8000):x}" if row % 2 else "usual" for row in range(3000)]
    unique = [f"{rng.getrandbits(64):x}" for _ in texts]
    table = table_of({"long_tail": (pa.string(), texts), "unique": (pa.string(), unique)})
    path, _ = write_ours(table, tmp_path, page_rows=1000)
    assert_same_rows(read(path), table)
    long_tail, unique = chunks(path)
    assert {"RLE_DICTIONARY", "DELTA_LENGTH_BYTE_ARRAY"} <= set(long_tail.encodings)
    assert not unique.has_dictionary_page


def test_a_value_that_seldom_changes_is_nearly_free(tmp_path, rng):
    layouts = [rng.randbytes(100) for _ in range(3)]
    table = table_of({"layout": (pa.binary(), [layouts[row // 3333 % 3] for row in range(50_000)])})
    path, summary = write_ours(table, tmp_path, page_rows=1000, unbounded=[1])
    assert_same_rows(read(path), table)
    assert summary["columns"][0]["bytes"] < 50 * 60


def test_statistics_are_pyarrows(tmp_path, rng):
    for table in flat_table(rng, 750), nested_table(rng, 750):
        path, summary = write_ours(table, tmp_path)
        theirs = chunks(tmp_path / "table.parquet")
        for ours, expected, stats in zip(chunks(path), theirs, summary["columns"], strict=True):
            name = ours.path_in_schema
            assert ours.num_values == expected.num_values == stats["values"], name
            assert ours.statistics.null_count == stats["nulls"], name
            assert ours.total_compressed_size == stats["bytes"], name
            assert ours.statistics.has_min_max == expected.statistics.has_min_max, name
            assert ours.statistics.min == expected.statistics.min, name
            assert ours.statistics.max == expected.statistics.max, name
            if ours.path_in_schema in table.column_names:
                assert stats["nulls"] == table[name].null_count
            elif ".list." in name or ".key_value." in name:
                assert stats["lower"] is stats["upper"] is None


def test_bounds_are_in_icebergs_form(tmp_path, rng):
    table = flat_table(rng, 750)
    path, summary = write_ours(table, tmp_path, row_group_bytes=9000)
    first_chunks = chunks(path)[:: table.num_columns]
    assert summary["splits"] == [chunk.data_page_offset for chunk in first_chunks]
    for field, stats in zip(
        pyarrow_to_schema(table.schema).fields, summary["columns"], strict=True
    ):
        assert stats["id"] == field.field_id
        column = table[field.name].combine_chunks()
        if pa.types.is_temporal(column.type):
            column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
        extremes = pc.min_max(column.storage if field.name.startswith("uuid") else column).as_py()
        for side, extreme in ("lower", extremes["min"]), ("upper", extremes["max"]):
            bound = None if stats[side] is None else bytes.fromhex(stats[side])
            assert (None if bound is None else from_bytes(field.field_type, bound)) == extreme
            if isinstance(extreme, Decimal):
                unscaled = int(extreme.scaleb(column.type.scale, Context(prec=38)))
                assert len(bound) == max(unscaled, ~unscaled).bit_length() // 8 + 1


def test_page_indexes_are_pyarrows(tmp_path, rng):
    table = flat_table(rng, 750)
    path, _ = write_ours(table, tmp_path)
    theirs = tmp_path / "theirs.parquet"
    options = {"max_rows_per_page": PAGE_ROWS, "store_decimal_as_integer": True}
    pq.write_table(table, theirs, write_page_index=True, use_dictionary=False, **options)
    indexes = zip(
        table.column_names, chunks(path), page_indexes(path), page_indexes(theirs), strict=True
    )
    for name, chunk, (index, pages), (expected, expected_pages) in indexes:
        assert [page[3] for page in pages] == [page[3] for page in expected_pages]
        ends = [page[1] + page[2] for page in pages]
        assert [page[1] for page in pages] == [chunk.data_page_offset, *ends[:-1]]
        if name.endswith("_null"):
            assert index is None
            continue
        assert [flag == 1 for flag in index[1]] == [flag == 1 for flag in expected[1]], name
        assert [index[part] for part in (2, 3, 4, 5)] == [
            expected[part] for part in (2, 3, 4, 5)
        ], name


@pytest.mark.parametrize(
    ("kind", "value", "lower", "upper"),
    [
        (pa.string(), "a" * 32, "a" * 32, "a" * 32),
        (pa.string(), "a" * 33, "a" * 32, "a" * 31 + "b"),
        (pa.string(), "a" * 31 + "é", "a" * 31, "a" * 30 + "b"),
        (pa.string(), "a" * 31 + "\x7fz", "a" * 31 + "\x7f", "a" * 30 + "b"),
        (pa.string(), "a" * 29 + "\ud7ffz", "a" * 29 + "\ud7ff", "a" * 29 + "\ue000"),
        (pa.string(), "a" + "\U0010ffff" * 9, "a" + "\U0010ffff" * 7, "b"),
        (pa.string(), "\U0010ffff" * 9, "\U0010ffff" * 8, None),
        (pa.binary(), b"\x01" + b"\xff" * 40, b"\x01" + b"\xff" * 31, b"\x02"),
        (pa.binary(), b"\xff" * 33, b"\xff" * 32, None),
        (pa.binary(33), b"a" * 33, None, None),
    ],
    ids=itertools.count(),
)
def test_long_bounds_are_shortened(tmp_path, kind, value, lower, upper):
    path, summary = write_ours(table_of({"value": (kind, [value] * 2)}), tmp_path, page_rows=1)
    lower, upper = (bound.encode() if isinstance(bound, str) else bound for bound in (lower, upper))
    (stats,), (chunk,), ((index, _),) = summary["columns"], chunks(path), page_indexes(path)
    assert (stats["lower"], stats["upper"]) == (lower and lower.hex(), upper and upper.hex())
    if upper is None:
        assert index is None and not chunk.statistics.has_min_max
    else:
        assert (chunk.statistics.min_raw, chunk.statistics.max_raw) == (lower, upper)
        assert (index[2], index[3]) == ([lower] * 2, [upper] * 2)


@pytest.mark.parametrize(("kind", "code"), [(pa.float32(), "<f"), (pa.float64(), "<d")])
def test_nan_and_zero_mislead_no_reader(tmp_path, duck, kind, code):
    columns = {
        "some": [1.0, math.nan, -math.inf, -math.nan, None],
        "only": [math.nan] * 5,
        "plus": [0.0] * 5,
        "minus": [-0.0] * 5,
    }
    table = table_of({name: (kind, values * 10) for name, values in columns.items()})
    path, summary = write_ours(table, tmp_path)
    assert_same_rows(read(path), table)

    def packed(*values):
        return [struct.pack(code, value).hex() for value in values]

    assert [[stats["nans"], stats["lower"], stats["upper"]] for stats in summary["columns"]] == [
        [20, *packed(-math.inf, 1.0)],
        [50, None, None],
        [0, *packed(0.0, 0.0)],
        [0, *packed(-0.0, -0.0)],
    ]
    for chunk in chunks(path)[2:]:
        assert packed(chunk.statistics.min, chunk.statistics.max) == packed(-0.0, 0.0)
    query = f'SELECT count(*) FROM read_parquet({sql_text(str(path))}) WHERE "some" > 5'
    assert duck.execute(query).fetchone() == (20,)


def test_unbounded_fields_keep_only_their_counts(tmp_path):
    hidden = pa.struct({"text": pa.string()}), [{"text": "secret"}, None]
    table = table_of({"hidden": hidden, "shown": (pa.int64(), [1, 2])})
    path, summary = write_ours(table, tmp_path, page_rows=1, unbounded=[1])
    assert [(stats["nulls"], stats["lower"]) for stats in summary["columns"]] == [
        (1, None),
        (0, "0100000000000000"),
    ]
    assert [chunk.statistics.has_min_max for chunk in chunks(path)] == [False, True]
    assert [(chunk.has_column_index, chunk.has_offset_index) for chunk in chunks(path)] == [
        (False, True),
        (True, True),
    ]


def test_pyarrow_notices_a_damaged_page(tmp_path):
    path, _ = write_ours(table_of({"text": (pa.string(), ["needle"])}), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    with pytest.raises(OSError, match="CRC"):
        read(path)


ENCODINGS = {
    "PLAIN": list(LEAVES),
    "RLE": ["boolean"],
    "DELTA_BINARY_PACKED": ["int", "long", "timestamp"],
    "DELTA_LENGTH_BYTE_ARRAY": ["string", "binary"],
    "DELTA_BYTE_ARRAY": ["string", "fixed", "decimal19"],
    "BYTE_STREAM_SPLIT": ["int", "long", "float", "double", "fixed"],
}

SMALL_PAGES = {"data_page_size": 300, "write_batch_size": 30, "row_group_size": 170}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_we_read_every_encoding(tmp_path, rng, encoding, version):
    table = flat_table(rng, 400, ENCODINGS[encoding])
    path = tmp_path / "theirs.parquet"
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
    pq.write_table(table, path, **options, **SMALL_PAGES)
    assert encoding in chunks(path)[0].encodings
    assert_same_rows(read(rewrite(path)[0]), table)


@pytest.mark.parametrize(("version", "indexed"), [("1.0", False), ("1.0", True), ("2.0", False)])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "lz4", "zstd"])
def test_we_read_every_codec(tmp_path, rng, codec, version, indexed):
    table = nested_table(rng, 400)
    path = tmp_path / "theirs.parquet"
    options = {"compression": codec, "data_page_version": version, "write_page_index": indexed}
    pq.write_table(
        table,
        path,
        write_page_checksum=True,
        dictionary_pagesize_limit=500,
        **options,
        **SMALL_PAGES,
    )
    assert_same_rows(read(rewrite(path, page_rows=23)[0]), table)


@pytest.mark.parametrize("make", [flat_table, nested_table])
@pytest.mark.parametrize("writer", ["V1", "V2", "polars"])
def test_we_read_the_files_of_duckdb_and_polars(tmp_path, rng, duck, make, writer):
    table = make(rng, 400)
    path = tmp_path / "theirs.parquet"
    if writer == "polars":
        polars.from_arrow(table).write_parquet(path, data_page_size=300)
    else:
        duck.register("rows", table)
        duck.execute(f"COPY rows TO {sql_text(str(path))} (PARQUET_VERSION {writer})")
    # PyArrow refuses some of what DuckDB writes in version 2.
    assert_same_rows(read_in_duckdb(duck, rewrite(path)[0]), read_in_duckdb(duck, path))


@pytest.mark.parametrize(
    ("stored", "values", "kind", "expected", "options"),
    [
        (pa.int8(), [-128, 127], pa.int32(), None, {}),
        (pa.uint16(), [0, 65535], pa.int32(), None, {}),
        (pa.uint32(), [1, 2**32 - 1], pa.int64(), None, {}),
        (pa.uint64(), [1, 2**64 - 1], pa.decimal128(20, 0), None, {}),
        (pa.null(), [None], pa.int32(), None, {}),
        (pa.time32("ms"), [86_399_999], pa.time64("us"), [86_399_999_000], {}),
        (pa.time64("ns"), [1999], pa.time64("us"), [1], {}),
        (pa.timestamp("ms", "UTC"), [-1, 5], pa.timestamp("us", "UTC"), [-1000, 5000], {}),
        (pa.timestamp("ns"), [-1, 1999], pa.timestamp("ns"), [-1, 1999], {}),
        (
            pa.timestamp("us"),
            [-1, 2**57],
            pa.timestamp("us"),
            None,
            {"use_deprecated_int96_timestamps": True},
        ),
        (pa.json_(), ["{}"], pa.string(), None, {}),
    ],
    ids=itertools.count(),
)
def test_other_types_become_the_nearest_of_ours(tmp_path, stored, values, kind, expected, options):
    path = tmp_path / "theirs.parquet"
    pq.write_table(pa.table({"value": pa.array([*values, None], stored)}), path, **options)
    found = read(rewrite(path)[0])
    assert found["value"].combine_chunks().equals(pa.array([*(expected or values), None], kind))
    assert found.schema.field(0).metadata == {b"PARQUET:field_id": b"1"}


def deeply_nested(levels):
    kind = pa.int32()
    for _ in range(levels):
        kind = pa.struct({"in": kind})
    return pa.nulls(1, kind)


@pytest.mark.parametrize(
    ("values", "codec", "words"),
    [
        (pa.array([1]), "brotli", "Brotli compression is not supported"),
        (pa.nulls(1, pa.float16()), "none", 'column "value": the type FLOAT16'),
        (pa.nulls(1, pa.decimal256(40, 0)), "none", "more than 38 digits"),
        (pa.array([b"\xff"]).view(pa.string()), "none", "not UTF-8"),
        (pa.array([b"\xc3", b"\xa9"]).view(pa.string()), "none", "not UTF-8"),
        (pa.array([2**62], pa.timestamp("ms")), "none", "out of range for its timestamp"),
        (deeply_nested(250), "none", "deeper than 250 levels"),
    ],
    ids=itertools.count(),
)
def test_what_we_cannot_hold_is_refused_by_name(tmp_path, values, codec, words):
    path = tmp_path / "theirs.parquet"
    pq.write_table(pa.table({"value": values}), path, compression=codec, store_schema=False)
    done = run_tool("rewrite", path, tmp_path / "ours.parquet", PAGE_ROWS, 0)
    assert done.returncode == 2
    assert words in done.stderr


def test_public_files_read_as_in_pyarrow(tmp_path, public_data):
    sources = sorted((public_data / "parquet").glob("*.parquet"))
    assert len(sources) > 20
    for source in sources:
        shutil.copyfile(source, tmp_path / source.name)
        assert_same_rows(read(rewrite(tmp_path / source.name, page_rows=333)[0]), read(source))


def assert_survives_damage(path, rounds):
    done = run_tool("damage", path, SEED, rounds)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0


@pytest.mark.parametrize("encoding", [*ENCODINGS, "nested"])
def test_damage_to_files_without_checksums_crashes_nothing(tmp_path, rng, encoding):
    path = tmp_path / "theirs.parquet"
    options = {"compression": "none", "store_schema": False, "write_statistics": False}
    if encoding == "nested":
        pq.write_table(nested_table(rng, 40), path, write_page_index=True, **options)
    else:
        leaves = ENCODINGS[encoding]
        table = flat_table(rng, 40, leaves).select([f"{leaf}_holes" for leaf in leaves])
        pq.write_table(
            table,
            path,
            use_dictionary=False,
            column_encoding=encoding,
            data_page_version="2.0",
            **options,
        )
    assert_survives_damage(path, 800)


def test_damage_to_public_files_crashes_nothing(public_data):
    small = [
        path for path in (public_data / "parquet").glob("*.parquet") if path.stat().st_size < 3000
    ]
    assert len(small) > 10
    for path in small:
        assert_survives_damage(path, 300)
