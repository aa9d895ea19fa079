"""Runs records through the JSON codec, and checks the rows against Python's own reading of them."""

import json
import math
import struct
import subprocess
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

from harness import TOOLS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


class Whole(Decimal):
    """A number that is spelled as an integer."""


def parse(text):
    def refuse(constant):
        raise ValueError(constant)

    def last_wins(members):
        """And keeps its own place, which shows in a map."""
        places = {key: place for place, (key, _) in enumerate(members)}
        return dict(members[place] for place in sorted(places.values()))

    numbers = {"parse_int": Whole, "parse_float": Decimal, "parse_constant": refuse}
    return json.loads(text.decode(), object_pairs_hook=last_wins, **numbers)


@dataclass
class Row:
    decoded: bool
    layout: bytes | None  # None if the record needs a residual
    rescued: bytes | None
    values: list


@dataclass
class Table:
    schema: dict
    rows: list

    def types(self, field=None):
        """The schema as nested dictionaries, lists and names of types."""
        field = field or self.schema
        if field["type"] == "struct":
            return {_text(child["name"]): self.types(child) for child in field["children"]}
        return [self.types(child) for child in field["children"]] or field["type"]

    def residual_rate(self):
        return sum(row.layout is None for row in self.rows) / len(self.rows)


def _text(digits):
    return bytes.fromhex(digits).decode()


def _bytes(digits):
    return None if digits is None else bytes.fromhex(digits)


def _integer(value, size):
    return int(value).to_bytes(size, "little", signed=True)


def _timestamp(value):
    if isinstance(value, Whole):
        return _integer(value * 1000, 8)
    moment = datetime.fromisoformat(value)
    return _integer((moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND, 8)


def _leaf_bytes(field, value):
    """What the column should hold. Returns None or raises if the value does not fit."""
    match field["type"], value:
        case "string", str():
            return value.encode()
        case "long" | "int", Whole():
            return _integer(value, 8 if field["type"] == "long" else 4)
        case "double", Decimal() if math.isfinite(float(value)):
            changed = isinstance(value, Whole) and Decimal(float(value)) != value
            return None if changed else struct.pack("<d", float(value))
        case "decimal", Decimal() | str():
            unscaled = Fraction(value) * 10 ** field["scale"]
            return _integer(unscaled, 16) if unscaled.denominator == 1 else None
        case "uuid", str():
            return uuid.UUID(value).bytes
        case "date", str():
            return _integer((date.fromisoformat(value) - EPOCH.date()).days, 4)
        case "time", str():
            return _timestamp(f"1970-01-01T{time.fromisoformat(value)}")
        case "timestamp" | "timestamptz", Whole() | str():
            return _timestamp(value)


def _member_path(path, key):
    step = "".join("\\" + c if c in ".[\\" else c for c in key)
    return step if path is None else f"{path}.{step}"


def _expected(field, value, path, rescued):
    """A value as tools/json_rows.c prints it. What fits no column is added to `rescued`."""
    children = field["children"]
    match field["type"], value:
        case (_, None) | ("boolean", bool()):
            return value
        case "struct", dict():
            keys = {_text(child["source"]): child for child in children}
            strangers = (key for key in value if key not in keys and value[key] is not None)
            rescued.update((_member_path(path, key), value[key]) for key in strangers)
            return [_expected(keys[k], value.get(k), _member_path(path, k), rescued) for k in keys]
        case "list", list():
            return [_expected(children[0], v, f"{path}[{i}]", rescued) for i, v in enumerate(value)]
        case "map", dict():
            cells = []
            for key, item in value.items():
                cell = _expected(children[1], item, _member_path(path, key), rescued)
                cells += [key.encode().hex(), cell]
            return cells
    try:
        stored = _leaf_bytes(field, value)
    except (ValueError, OverflowError):
        stored = None
    if stored is None:
        rescued[path] = value
        return None
    return stored.hex()


def _check(schema, record, row):
    try:
        value = parse(record)
    except ValueError:
        value = None
    assert row.decoded == isinstance(value, dict), record
    rescued = {}
    assert row.values == _expected(schema, value if row.decoded else {}, None, rescued), record
    assert (row.rescued and parse(row.rescued)) == (rescued or None), record


def decode(records, hints):
    """Checks the replay of every row that has a layout."""
    framed = b"".join(struct.pack("<I", len(record)) + record for record in records)
    done = subprocess.run([TOOLS / "json_rows", hints], input=framed, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    schema, *lines = map(json.loads, done.stdout.splitlines())
    rows = []
    for record, line in zip(records, lines, strict=True):
        decoded, outgrown, layout, rescued, replayed, values = line
        rows.append(Row(bool(decoded), _bytes(layout), _bytes(rescued), values))
        assert not outgrown, record
        assert _bytes(replayed) == (None if layout is None else record)
    return Table(schema, rows)


def convert(records, hints=""):
    """Also checks every value and every rescued value."""
    table = decode(records, hints)
    for record, row in zip(records, table.rows, strict=True):
        _check(table.schema, record, row)
    return table


def varied_records(rng, count):
    """Events with optional, null, empty and ill-typed fields, and awkward strings and numbers."""
    pieces = [
        *("plain words", "https://example.com/a?b=c&d=<e>", "it's", '"quoted"', "C:\\dir"),
        *("é", "Größe", "東京", "😀", "\u2028", "\n", "\t", "\b\f", "\x00", "\x1b", "\x7f"),
    ]

    def text():
        cut_emoji = "\ud83d" if rng.random() < 0.002 else ""
        return " ".join(rng.choices(pieces, k=rng.randint(0, 4))) + cut_emoji

    def real():
        return rng.choice(
            [
                rng.random(),
                round(rng.uniform(-500, 500), rng.randint(0, 6)),
                rng.uniform(-10, 10) * 10.0 ** rng.randint(-30, 30),
                float(f"{rng.randint(1, 99)}e{rng.randint(-320, 300)}"),
                rng.choice([0.0, -0.0, 5e-324, 2e23, 2, 0]),
            ]
        )

    def anything():
        return rng.choice([text(), real(), True, None, [], {}, [1, "a"], {"a.b": [None]}])

    def some(members):
        kept = [member for member in members.items() if rng.random() < 0.85]
        if rng.random() < 0.1:
            rng.shuffle(kept)
        return {key: anything() if rng.random() < 0.03 else value for key, value in kept}

    def item():
        return some({"sku": text(), "count": rng.randint(0, 9), "price": real()})

    def record():
        return some(
            {
                "id": rng.getrandbits(rng.choice([8, 40, 64])),
                "note": text(),
                "score": real(),
                "ok": rng.random() < 0.5,
                "user": some({"name": text(), "größe": real(), "a/b<c>": text(), "none": None}),
                "items": [item() for _ in range(rng.randint(0, 4))],
                "matrix": [[real() for _ in range(rng.randint(0, 3))] for _ in range(2)],
                "by_id": {f"{rng.getrandbits(6):x}": 1 for _ in range(rng.randint(0, 2))},
            }
        )

    return [record() for _ in range(count)]


def check_serializer(rng, serialize):
    """`serialize` takes lines of JSON, and returns each as a serializer writes it, and a NUL."""
    lines = "".join(json.dumps(record) + "\n" for record in varied_records(rng, 1500))
    records = serialize(lines.encode()).split(b"\0")[:-1]
    assert len(records) == 1500
    table = convert(records)
    rescuing = sum(row.rescued is not None for row in table.rows)
    print(f"{table.residual_rate():.2%} need a residual; {rescuing} rows have rescued values")
    assert table.residual_rate() < 0.01
    assert rescuing > 0
