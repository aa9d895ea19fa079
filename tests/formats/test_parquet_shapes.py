"""Files that no writer at hand makes: old shapes, for which PyArrow says what is right, and lies.

Every leaf is an int32. The numbers that name fields are those of parquet.thrift.
"""

import struct

import pyarrow.parquet as pq
import pytest

from harness import thrift
from harness.parquet import rewrite, run_tool
from harness.thrift import Long

REQUIRED, OPTIONAL, REPEATED = range(3)
MAP, MAP_KEY_VALUE, LIST = 1, 2, 3
RLE, BIT_PACKED = 3, 4


def leaf(repetition, name):
    return [{1: 1, 3: repetition, 4: name.encode()}]


def group(repetition, name, *children, annotation=None):
    element = {3: repetition, 4: name.encode(), 5: len(children)}
    return [element | ({6: annotation} if annotation else {}), *sum(children, [])]


def levels(digits):
    runs = b"".join(bytes([2, int(digit)]) for digit in digits)
    return struct.pack("<I", len(runs)) + runs if digits else b""


def raw_page(count, body, level_encoding=RLE, encoding=0, claims=None):
    inner = {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}
    header = {1: 0, 2: len(body), 3: len(body), 5: inner} | (claims or {})
    return count, thrift.write(header) + body


def page(repetitions, definitions, *values):
    body = levels(repetitions) + levels(definitions) + struct.pack(f"<{len(values)}i", *values)
    return raw_page(len(definitions), body)


def save(folder, schema, rows, *chunks, claims=None):
    """Each chunk is a list of pages."""
    data, columns = b"PAR1", []
    for pages in chunks:
        stored = b"".join(stored for _, stored in pages)
        count, size = Long(sum(count for count, _ in pages)), Long(len(stored))
        metadata = {1: 1, 2: [0], 3: [b"x"], 4: 0, 5: count, 6: size, 7: size, 9: Long(len(data))}
        columns.append({2: Long(0), 3: metadata})
        data += stored
    row_group = {1: columns, 2: Long(len(data)), 3: Long(rows)}
    fields = {1: 1, 2: group(REQUIRED, "root", schema), 3: Long(rows), 4: [row_group]}
    footer = thrift.write(fields | (claims or {}))
    path = folder / "made.parquet"
    path.write_bytes(data + footer + struct.pack("<I", len(footer)) + b"PAR1")
    return path


BARE = leaf(REPEATED, "x")
PAIR = leaf(REQUIRED, "a"), leaf(REQUIRED, "b")
TWO_LISTS = [page("0100", "2210", 1, 2)]

OLD_SHAPES = {
    "bare repeated leaf": (BARE, 3, [page("0100", "1101", 1, 2, 3)]),
    "bare repeated group": (group(REPEATED, "x", *PAIR), 2, *[[page("010", "110", 1, 2)]] * 2),
    "two levels": (group(OPTIONAL, "x", leaf(REPEATED, "item"), annotation=LIST), 3, TWO_LISTS),
    **{
        f"group named {name}": (
            group(OPTIONAL, "x", group(REPEATED, name, PAIR[0]), annotation=LIST),
            3,
            TWO_LISTS,
        )
        for name in ("array", "x_tuple", "bag")
    },
    "group of two": (
        group(OPTIONAL, "x", group(REPEATED, "pair", *PAIR), annotation=LIST),
        3,
        *[TWO_LISTS] * 2,
    ),
    "map without values": (
        group(OPTIONAL, "x", group(REPEATED, "map", PAIR[0]), annotation=MAP),
        3,
        TWO_LISTS,
    ),
    "map under its entries' annotation": (
        group(OPTIONAL, "x", group(REPEATED, "map", *PAIR), annotation=MAP_KEY_VALUE),
        3,
        *[TWO_LISTS] * 2,
    ),
    "rows that span pages": (
        BARE,
        4,
        [
            page("001", "111", 1, 2, 3),
            page("11", "11", 4, 5),
            page("100", "101", 6, 7),
            page("1", "1", 8),
        ],
    ),
}


@pytest.mark.parametrize("page_rows", [1, 9])
@pytest.mark.parametrize("shape", OLD_SHAPES)
def test_old_shapes_read_as_in_pyarrow(tmp_path, shape, page_rows):
    path = save(tmp_path, *OLD_SHAPES[shape])
    ours, _ = rewrite(path, page_rows=page_rows)
    assert pq.read_table(ours).to_pylist() == pq.read_table(path).to_pylist()


def test_the_oldest_levels_start_at_the_highest_bit(tmp_path):
    body = bytes([0b1010_0000]) + struct.pack("<2i", 7, 8)
    path = save(tmp_path, leaf(OPTIONAL, "x"), 4, [raw_page(4, body, BIT_PACKED)])
    assert pq.read_table(rewrite(path)[0])["x"].to_pylist() == [7, None, 8, None]


FLAT = leaf(OPTIONAL, "x")
ONE = [page("", "1", 1)]
ALL_NULL = thrift.varint(2**29 << 1) + b"\0"

LIES = {
    "continues a list that has not begun": (BARE, 1, [page("01", "01", 1)]),
    "fewer rows than its row group": (FLAT, 2, ONE),
    "more rows than its row group": (FLAT, 1, [page("", "11", 1, 2)]),
    "levels are malformed": (FLAT, 1, [page("", "2", 1)]),
    "PLAIN values are malformed": (FLAT, 2, [page("", "11", 1)]),
    "dictionary that is not there": (FLAT, 1, [raw_page(1, levels("1") + b"\1\2\0", encoding=8)]),
    "(ALP) is not supported": (FLAT, 1, [raw_page(1, levels("1"), encoding=10)]),
    "size does not fit its place": (FLAT, 1, [raw_page(1, b"", claims={3: 999})]),
    "more than 1024 MiB": (FLAT, 1, [raw_page(1, b"", claims={2: 2**31 - 1})]),
    "268435456 values": (FLAT, 1, [raw_page(2**29, struct.pack("<I", 6) + ALL_NULL)]),
    "fails its checksum": (FLAT, 1, [raw_page(1, levels("0"), claims={4: 1})]),
    "the schema has 2 columns, but the row groups 1": (group(OPTIONAL, "x", *PAIR), 1, ONE),
    '"x.b": its nulls or lengths contradict': (
        group(OPTIONAL, "x", *PAIR),
        1,
        ONE,
        [page("", "0")],
    ),
    "lacks the shape of a list": (group(OPTIONAL, "x", PAIR[0], annotation=LIST), 1, ONE),
}


def refusal(path):
    done = run_tool("rewrite", path, path.with_suffix(".ours"), 9, 0)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("words", LIES)
def test_a_lie_is_named(tmp_path, words):
    assert words in refusal(save(tmp_path, *LIES[words]))


@pytest.mark.parametrize(
    ("words", "claims"),
    [
        ("another number of rows", lambda: {3: Long(5)}),
        ("encrypted columns is not supported", lambda: {8: {}}),
        ("more than 200000 fields", lambda: {2: [{4: b""}] * 200_001}),
    ],
)
def test_a_footer_is_refused_by_name(tmp_path, words, claims):
    assert words in refusal(save(tmp_path, FLAT, 1, ONE, claims=claims()))
