"""The hints of Iceberg v3 in the JSON codec. GEOS, through shapely, is the judge of shapes."""

import json

import numpy
import pytest
import shapely

from harness import v3
from harness.json_rows import decode


def cells(hint, texts):
    """The row of each JSON text as the only field of a record. Replay is checked too."""
    return decode([f'{{"x":{text}}}'.encode() for text in texts], f"x {hint}").rows


def stored(row):
    return row.values[0] and bytes.fromhex(row.values[0])


SPELLINGS = {
    "geojson": lambda shape: json.dumps(shapely.geometry.mapping(shape)),
    "sorted": lambda shape: json.dumps(
        shapely.geometry.mapping(shape), sort_keys=True, separators=(",", ":")
    ),
    "wkt": lambda shape: json.dumps(shapely.to_wkt(shape, rounding_precision=-1)),
    "hex": lambda shape: json.dumps(v3.wkb(shape).hex().upper()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_shapes_become_the_wkb_that_geos_makes_and_need_no_copy_of_their_text(rng, spelling):
    shapes = [v3.random_shape(rng) for _ in range(300)]
    texts = [SPELLINGS[spelling](shape) for shape in shapes]
    if spelling == "wkt":
        shapes = shapely.from_wkt([json.loads(text) for text in texts])
    rows = cells("geography", texts)
    assert [stored(row) for row in rows] == [v3.wkb(shape) for shape in shapes]
    assert sum(len(row.layout) > 20 for row in rows) < 10


def test_other_spellings_of_wkt_are_read_as_geos_reads_them():
    texts = [
        *("point(1 2)", " POINT  ( 1e2  -2.50 ) ", "POINT (1 2 3)", "POINT M (1 2 3)"),
        *("POINT ZM (1 2 3 4)", "MULTIPOINT(1 2,3 4)", "MULTIPOINT (EMPTY, (1 2))", "POINT EMPTY"),
        *("POLYGON EMPTY", "LINESTRING Z EMPTY", "GEOMETRYCOLLECTION(POINT(1 2),LINESTRING EMPTY)"),
    ]
    rows = cells("geometry", map(json.dumps, texts))
    assert [stored(row) for row in rows] == [v3.wkb(shapely.from_wkt(text)) for text in texts]
    assert all(row.layout for row in rows)


def test_a_shape_of_more_than_16_mib_is_rescued():
    fits, past = cells("geometry", [f'"POINT(1 2){" " * (2**24 - 12 + n)}"' for n in (0, 1)])
    assert (stored(fits), stored(past), bool(past.rescued)) == (v3.point(1, 2), None, True)


def test_what_is_no_shape_is_rescued():
    deep = '"' + "GEOMETRYCOLLECTION(" * 17 + "POINT(1 2)" + ")" * 17 + '"'
    texts = [
        *('"POINT(1)"', '"POINT(1 2) x"', '"LINESTRING(1 2)"', '"POLYGON((0 0,1 0,1 1,0 1))"'),
        *('"LINESTRING(1 2,3 4 5)"', '"POINT(1e999 0)"', '"0101000000"', '"0"', '""', deep, "7"),
        *('{"type":"Point"}', '{"type":"Point","coordinates":[1,"2"]}', "{}", "[1,2]"),
        '{"type":"Point","coordinates":[1,2],"crs":"EPSG:3857"}',
        '{"type":"Point","coordinates":[9007199254740993,2]}',
        '"0101000020E6100000000000000000F03F0000000000000040"',
    ]
    for text, row in zip(texts, cells("geometry", texts), strict=True):
        assert (stored(row), row.rescued) == (None, f'{{"x":{text}}}'.encode())
    off_earth = ['"POINT(181 0)"', '"POINT(0 -91)"']
    assert [stored(row) for row in cells("geography", off_earth)] == [None, None]
    assert all(stored(row) for row in cells("geometry", off_earth))


@pytest.mark.parametrize("hint", ["timestamp_ns", "timestamptz_ns"])
def test_nanoseconds_are_those_that_numpy_counts(rng, hint):
    counts = [-(2**63) + 1, -1, 0, 2**63 - 1] + [rng.getrandbits(63) - 2**62 for _ in range(300)]
    texts = [f'"{numpy.datetime64(count, "ns")}{rng.choice(["", "Z"])}"' for count in counts]
    others = {'"1970-01-01 01:00:00.5+01:00"': 500_000_000, "-17": -17, '"1970-01-01"': 0}
    rows = cells(hint, texts + list(others))
    found = [int.from_bytes(stored(row), "little", signed=True) for row in rows]
    assert found == counts + list(others.values())
    assert all(row.layout for row in rows)
    past = ['"2262-04-11T23:47:16.854775808"', '"1677-01-01"', "1.5", str(2**63)]
    assert all(row.rescued and not stored(row) for row in cells(hint, past))


def test_variants_replay_from_a_small_layout_unless_they_are_indented(rng):
    texts = v3.variant_texts(rng, 500)
    rows = cells("variant", texts)
    assert all(stored(row) and not row.rescued for row in rows)
    plain = [row for text, row in zip(texts, rows, strict=True) if "\n" not in text]
    assert sum(len(row.layout) > 20 for row in plain) < len(plain) / 100


def test_what_a_variant_would_change_is_rescued():
    texts = [
        "1" * 39,
        "[1e999]",
        "1e-999",
        '{"a":0.' + "1" * 39 + "}",
        '"\\ud83d"',
        '{"\\ud83d":1}',
    ]
    for text, row in zip(texts, cells("variant", texts), strict=True):
        assert (stored(row), row.rescued) == (None, f'{{"x":{text}}}'.encode())
