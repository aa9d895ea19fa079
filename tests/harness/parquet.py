"""Tables of every type for Parquet tests, and the tool that rewrites a file with our codec."""

import json
import math
import struct
import subprocess
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq

from harness import TOOLS

PAGE_ROWS = 100
EPOCH = datetime(1970, 1, 1)


def run_tool(*arguments):
    command = [TOOLS / "parquet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def rewrite(source, page_rows=PAGE_ROWS, row_group_bytes=0, unbounded=()):
    """Our reader reads `source` for our writer. Returns the new file and the writer's summary."""
    target = source.with_suffix(".ours")
    done = run_tool("rewrite", source, target, page_rows, row_group_bytes, *unbounded)
    assert done.returncode == 0, done.stderr
    return target, json.loads(done.stdout)


def write_ours(table, folder, **options):
    pq.write_table(table, folder / "table.parquet", store_schema=False)
    return rewrite(folder / "table.parquet", **options)


def _wrapped(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _decimal(precision, scale):
    def make(number):
        size = abs(number) ** (1 + precision // 19) % 10**precision
        return Decimal(-size if number < 0 else size).scaleb(-scale, Context(prec=38))

    return pa.decimal128(precision, scale), make


def _instant(number):
    return EPOCH + timedelta(microseconds=_wrapped(number, 53))


# For each type, the value that stands for a 64-bit number.
LEAVES = {
    "boolean": (pa.bool_(), lambda n: n % 3 == 0),
    "int": (pa.int32(), lambda n: _wrapped(n, 32)),
    "long": (pa.int64(), lambda n: n),
    "float": (pa.float32(), lambda n: _wrapped(n, 24) / 8),
    "double": (pa.float64(), lambda n: n / 100),
    "decimal9": _decimal(9, 2),
    "decimal18": _decimal(18, 0),
    "decimal19": _decimal(19, 4),
    "decimal38": _decimal(38, 10),
    "date": (pa.date32(), lambda n: date(1970, 1, 1) + timedelta(_wrapped(n, 17))),
    "time": (pa.time64("us"), lambda n: _instant(n).time()),
    "timestamp": (pa.timestamp("us"), _instant),
    "timestamptz": (pa.timestamp("us", "UTC"), lambda n: _instant(n).replace(tzinfo=UTC)),
    "string": (pa.string(), lambda n: f"{n:x}é" * (n % 7 > 0)),
    "binary": (pa.binary(), lambda n: struct.pack(">q", n)[: n % 9]),
    "uuid": (pa.uuid(), lambda n: struct.pack(">QQ", n % 2**63, n % 2**64)),
    "fixed": (pa.binary(5), lambda n: struct.pack("<q", n)[:5]),
}

# Between them, these lead the writer to each encoding, and from each to the next.
PATTERNS = {
    "few": lambda rng, row: rng.choice([-3, 1, 77_777_777, 2**40 + 5]),
    "rising": lambda rng, row: row * 1000 - 50_000 + rng.randrange(9),
    "noise": lambda rng, row: rng.randrange(-(2**63), 2**63),
    "holes": lambda rng, row: rng.choice([None, row, row]),
    "late": lambda rng, row: None if row // 100 % 5 < 1 else rng.choice([None, 8, 2**30 + 1]),
    "sparse": lambda rng, row: rng.choice([4, 2**33 + 6]) if row % 37 == 0 else None,
    "growing": lambda rng, row: rng.choice([1, 2**31 - 2]) if row < 200 else row,
    "null": lambda rng, row: None,
}


def _with_ids(field, ids):
    metadata = {"PARQUET:field_id": str(next(ids))}
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct([_with_ids(child, ids) for child in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_with_ids(kind.key_field, ids), _with_ids(kind.item_field, ids))
    elif pa.types.is_list(kind):
        kind = pa.list_(_with_ids(kind.value_field.with_name("element"), ids))
    return pa.field(field.name, kind, field.nullable, metadata)


def table_of(columns, required=()):
    """`columns` maps names to a type and values. The field ids count from 1."""
    ids = count(1)
    fields = [
        _with_ids(pa.field(name, kind, name not in required), ids)
        for name, (kind, _) in columns.items()
    ]
    return pa.table([values for _, values in columns.values()], schema=pa.schema(fields))


def flat_table(rng, rows, leaves=tuple(LEAVES)):
    columns = {}
    for pattern_name, pattern in PATTERNS.items():
        numbers = [pattern(rng, row) for row in range(rows)]
        for name in leaves:
            kind, make = LEAVES[name]
            values = [None if number is None else make(number) for number in numbers]
            columns[f"{name}_{pattern_name}"] = kind, values
    return table_of(columns, required=[f"{name}_rising" for name in leaves])


def _random_value(rng, kind, nullable=True):
    def child(field):
        return _random_value(rng, field.type, field.nullable)

    if nullable and rng.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: child(field) for field in kind}
    if pa.types.is_map(kind):
        keys = {child(kind.key_field) for _ in range(rng.randrange(4))}
        return [(key, child(kind.item_field)) for key in sorted(keys)]
    if pa.types.is_list(kind):
        return [child(kind.value_field) for _ in range(rng.choice([0, 1, 2, 5]))]
    make = next(make for leaf, make in LEAVES.values() if leaf == kind)
    return make(rng.randrange(-500, 500))


def nested_table(rng, rows):
    point = pa.struct([pa.field("x", pa.float64(), False), ("label", pa.string())])
    kinds = {
        "numbers": pa.list_(pa.int64()),
        "solid": pa.list_(pa.field("element", pa.int32(), False)),
        "grid": pa.list_(pa.list_(pa.bool_())),
        "points": pa.list_(point),
        "outer": pa.struct({"inner": pa.struct({"at": point}), "words": pa.list_(pa.string())}),
        "prices": pa.map_(pa.string(), pa.decimal128(19, 4)),
        "routes": pa.map_(pa.int32(), pa.list_(point)),
    }
    columns = {
        name: (kind, [_random_value(rng, kind, name != "solid") for _ in range(rows)])
        for name, kind in kinds.items()
    }
    return table_of(columns, required=["solid"])


def _comparable(value):
    """The same for equal values from any reader. NaN equals itself, and -0.0 is not 0.0."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, float):
        return "nan" if math.isnan(value) else value.hex()
    if isinstance(value, uuid.UUID):
        return value.bytes
    return value.replace(tzinfo=None) if isinstance(value, time) else value


def assert_same_rows(found, expected):
    assert found.column_names == expected.column_names
    for name in expected.column_names:
        if not found[name].equals(expected[name]) or pa.types.is_floating(expected[name].type):
            values = _comparable(found[name].to_pylist())
            assert values == _comparable(expected[name].to_pylist()), name


def with_binary_uuids(table):
    """For the readers that give UUIDs as text."""
    for place, name in enumerate(table.column_names):
        if name.startswith("uuid"):
            values = [text and uuid.UUID(text).bytes for text in table[name].to_pylist()]
            table = table.set_column(place, name, pa.array(values, pa.uuid()))
    return table
