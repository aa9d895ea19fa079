"""Values and topics for tests of Iceberg v3 tables."""

import json
import struct
from decimal import Decimal

import shapely

from harness.json_rows import varied_records
from harness.writers import Writer, record_schema

V3 = {"tarn.table.iceberg.version": 3}


def upgrade(server, topic="t"):
    server.run("topic", "alter", topic, "--set", "tarn.table.iceberg.version=3")


def exact_loads(text):
    """Numbers are equal only if their digits have the same value."""
    return json.loads(text, parse_float=Decimal)


def variant_texts(rng, count):
    """JSON values, as various serializers write them, that a variant can hold."""
    edges = [
        *(
            sign * 2**bits + step
            for bits in (7, 15, 31, 63)
            for sign in (1, -1)
            for step in (-1, 0)
        ),
        *(10**38 - 1, -(10**38) + 1, "", "x" * 63, "x" * 64, "é" * 40_000, [], {}, [None], True),
        list(range(300)),
        {f"key {n}": n for n in rng.sample(range(1000), 300)},
        {"z": {"z": 1, "a": [{"": False}]}, "": None, "a": "東京"},
    ]
    decimals = ["1.50", "0.000", "-0.0000000001", "999999999.9", "0." + "123456789" * 4, "1E+2"]
    styles = [{}, {"ensure_ascii": False, "separators": (",", ":")}, {"indent": 1}]
    texts = [
        json.dumps(value, **rng.choice(styles)) for value in edges + varied_records(rng, count)
    ]
    return decimals + [text for text in texts if is_unicode(json.loads(text))]


def is_unicode(value):
    return "\ud83d" not in json.dumps(value, ensure_ascii=False)


def random_shape(rng, axes=None, depth=0):
    axes = axes or rng.choice([2, 3])

    def position():
        digits = rng.choice([0, 2, 7, 15])
        return [round(rng.uniform(-limit, limit), digits) for limit in (180, 90, 9000)[:axes]]

    def some(make, least=1):
        return [make() for _ in range(rng.randint(least, 4))]

    makers = [
        lambda: shapely.Point(position()),
        lambda: shapely.LineString(some(position, 2)),
        lambda: shapely.Polygon(some(position, 4), some(lambda: some(position, 4), 0)),
    ]
    kinds = [shapely.MultiPoint, shapely.MultiLineString, shapely.MultiPolygon]
    choice = rng.randrange(7 if depth < 2 else 6)
    if choice == 6:
        return shapely.GeometryCollection(some(lambda: random_shape(rng, axes, depth + 1)))
    return makers[choice]() if choice < 3 else kinds[choice - 3](some(makers[choice - 3]))


def wkb(shape):
    return shapely.to_wkb(shape, flavor="iso", byte_order=1)


def geojson_wkb(geojson):
    return wkb(shapely.geometry.shape(geojson))


def point(x, y):
    return struct.pack("<BIdd", 1, 1, x, y)


def writers_with_defaults(server):
    """A writer, and a later one that adds a field with a default at each kind of place."""

    def schema(*more):
        inner = record_schema(("k", "int"), *more[:1], name="Inner")
        places = [("inner", ["null", inner]), ("items", {"type": "array", "items": "Inner"})]
        return record_schema(("n", "int"), *places, *more)

    added = [("level", "int", {"default": 7}), ("note", ["string", "null"], {"default": "né"})]
    return Writer(server, schema()), Writer(server, schema(*added))
