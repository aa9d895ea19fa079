"""Seeded random Avro schemas and values, and a check of a table's row against fastavro's reading.

sample = Sample(rng)
value = sample.value()
sample.check(value, sample.encode(value), row)
"""

import copy
import io
import json
import math
import struct
import uuid
from base64 import b64encode
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from itertools import count

import fastavro

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EXACT = Context(prec=2000)
PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
NAMED = ("record", "enum", "fixed")
LOGICAL = {
    "date": "int",
    "time-millis": "int",
    "time-micros": "long",
    "uuid": "string",
    "big-decimal": "bytes",
    **{
        f"{zone}timestamp-{unit}": "long"
        for zone in ("", "local-")
        for unit in ("millis", "micros", "nanos")
    },
}
PER_SECOND = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
DURATION_PARTS = ("months", "days", "milliseconds")
CHARACTERS = 'abcdefgh XYZ019"\\\n\x00\x7fé€😀'

# fastavro would fold a duration's months into days, and overflow; this leaves it as bytes.
del fastavro.read.LOGICAL_READERS["fixed-duration"]


def encode(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def long(number):
    return encode("long", number)


def sized(content):
    return long(len(content)) + content


def record(name="r", /, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "map", "values": values}


def logical(name, kind=None, **more):
    return {"type": kind or LOGICAL[name], "logicalType": name, **more}


def fixed(size, name="f", **more):
    return {"type": "fixed", "name": name, "size": size, **more}


def enum(*symbols, name="e", **more):
    return {"type": "enum", "name": name, "symbols": list(symbols), **more}


def _signed(number):
    return number.to_bytes((number + (number < 0)).bit_length() // 8 + 1, signed=True)


def _single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def _big_decimal(content):
    stream = io.BytesIO(content)
    unscaled, scale = (fastavro.schemaless_reader(stream, kind) for kind in ("bytes", "int"))
    return Decimal(int.from_bytes(unscaled, signed=True)).scaleb(-scale, EXACT)


class Sample:
    """A schema. Its values name each union's branch, as (name, value)."""

    def __init__(self, rng, top_level_record=False):
        self.rng = rng
        self.numbers = count()
        self.named = {}
        self.open = []
        plain = top_level_record or rng.random() < 0.8
        self.schema = self._record(3, least=1) if plain else self._type(3)
        self.parsed = fastavro.parse_schema(copy.deepcopy(self.schema))

    def _define(self, kind, **more):
        name = f"{self.rng.choice(['one', 'one.two'])}.{kind[0]}{next(self.numbers)}"
        self.named[name] = {"type": kind, "name": name, **more}
        return self.named[name]

    def _record(self, depth, least=0):
        made = self._define("record", fields=[])
        self.open.append(made["name"])
        for index in range(self.rng.randint(least, 6)):
            made["fields"].append({"name": f"c{index}", "type": self._type(depth - 1)})
        self.open.pop()
        return made

    def _decimal(self):
        precision = self.rng.choice([1, 2, 9, 18, 19, 28, 38, 39, 76])
        more = {"precision": precision, "scale": self.rng.randint(0, precision)}
        if self.rng.random() < 0.5:
            return logical("decimal", "bytes", **more)
        size = len(_signed(10**precision)) + self.rng.choice([0, 0, 1, 9])
        return self._define("fixed", size=size, logicalType="decimal", **more)

    def _leaf(self):
        rng = self.rng
        makers = [
            *[lambda: rng.choice(PRIMITIVES)] * 5,
            *[lambda: logical(rng.choice(list(LOGICAL)))] * 3,
            self._decimal,
            lambda: self._define("enum", symbols=[f"S{n}" for n in range(rng.choice([1, 3, 90]))]),
            lambda: self._define("fixed", size=rng.choice([0, 1, 8, 20])),
            lambda: self._define("fixed", size=16, logicalType="uuid"),
            lambda: self._define("fixed", size=12, logicalType="duration"),
        ]
        return rng.choice(makers)()

    def _union(self, depth):
        branches = {}
        for _ in range(self.rng.choice([1, 1, 1, 2, 4])):
            known = dict(self.named)
            branch = self._type(depth - 1, in_union=True)
            if self.branch_name(branch) in branches:
                self.named = known
            else:
                branches[self.branch_name(branch)] = branch
        listed = list(branches.values())
        if self.open and self.rng.random() < 0.2:
            listed.append(self.rng.choice(self.open))
        elif self.rng.random() < 0.3:
            return listed
        if "null" not in branches:
            listed.insert(self.rng.randint(0, len(listed)), "null")
        return listed

    def _type(self, depth, in_union=False):
        roll = self.rng.random() if depth > 0 else 1
        closed = [name for name in self.named if name not in self.open]
        if roll < 0.2 and not in_union:
            return self._union(depth)
        if roll < 0.3:
            return self._record(depth)
        if roll < 0.48:
            recursive = self.open and self.rng.random() < 0.15
            inner = self.rng.choice(self.open) if recursive else self._type(depth - 1)
            return self.rng.choice([array, mapping])(inner)
        return self.rng.choice(closed) if roll < 0.53 and closed else self._leaf()

    def resolve(self, kind):
        """As a dictionary with a "type", which a union has too."""
        if isinstance(kind, list):
            return {"type": "union", "branches": kind}
        return self.named.get(kind, {"type": kind}) if isinstance(kind, str) else kind

    def branch_name(self, kind):
        kind = self.resolve(kind)
        return kind.get("name", kind["type"])

    def _integer(self, bits):
        edge = 1 << self.rng.randint(0, bits - 1)
        return self.rng.choice([self.rng.randrange(-edge, edge), -edge, edge - 1])

    def _text(self):
        return "".join(self.rng.choices(CHARACTERS, k=self.rng.choice([0, 1, 5, 16, 17, 70])))

    def _real(self):
        odd = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-45, 3e38, 1.0]
        return self.rng.choice([self.rng.choice(odd), self.rng.gauss(0, 1e6), self.rng.random()])

    def _logical_value(self, kind):
        rng, name = self.rng, kind["logicalType"]
        if name == "decimal":
            limit = 10 ** rng.randint(0, kind["precision"]) - 1
            unscaled = rng.choice([rng.randint(-limit, limit), limit, -limit, max(-128, -limit)])
            return Decimal(unscaled).scaleb(-kind["scale"], EXACT)
        if name == "big-decimal":
            return sized(_signed(self._integer(200))) + long(rng.randint(-60, 90))
        if name == "uuid" and kind["type"] == "string":
            return rng.choice([str, str, str.upper])(str(uuid.UUID(bytes=rng.randbytes(16))))
        if kind["type"] == "fixed":
            return rng.randbytes(kind["size"])
        if name == "date":
            return rng.randint(-719162, 2932896)
        per_second = PER_SECOND[name.rpartition("-")[2]]
        if name.startswith("time-"):
            return rng.randrange(86400 * per_second)
        if name.endswith("nanos"):
            return self._integer(64)
        return rng.randint(-62135596800 * per_second, 253402300799 * per_second)

    def value(self, kind=None, depth=5):
        rng, kind = self.rng, self.resolve(self.schema if kind is None else kind)
        if "logicalType" in kind:
            return self._logical_value(kind)
        size = rng.choice([0, 1, 2, 3, 10 if depth > 3 else 1]) if depth > 0 else 0
        match kind["type"]:
            case "union":
                ends = depth <= 0 and "null" in kind["branches"]
                branch = "null" if ends else rng.choice(kind["branches"])
                return self.branch_name(branch), self.value(branch, depth)
            case "record":
                return {f["name"]: self.value(f["type"], depth - 1) for f in kind["fields"]}
            case "array":
                return [self.value(kind["items"], depth - 1) for _ in range(size)]
            case "map":
                return {self._text(): self.value(kind["values"], depth - 1) for _ in range(size)}
        return {
            "null": lambda: None,
            "boolean": lambda: rng.random() < 0.5,
            "int": lambda: self._integer(32),
            "long": lambda: self._integer(64),
            "float": self._real,
            "double": self._real,
            "bytes": lambda: rng.randbytes(size * 7),
            "string": self._text,
            "enum": lambda: rng.choice(kind["symbols"]),
            "fixed": lambda: rng.randbytes(kind["size"]),
        }[kind["type"]]()

    def encode(self, value):
        return encode(self.parsed, value)

    def read(self, payload):
        return fastavro.schemaless_reader(io.BytesIO(payload), self.parsed)

    def check(self, value, payload, row):
        """The row has the values that fastavro reads, in the branches that `value` chose."""
        kind, read = self.resolve(self.schema), self.read(payload)
        others = [self.resolve(one) for one in kind.get("branches", [kind]) if one != "null"]
        if not others or any(other["type"] != "record" for other in others):
            self._check(kind, value, read, row.get("value"), [])
        elif kind["type"] == "union" and (read is None or len(kind["branches"]) == 1):
            names = [other["name"].rpartition(".")[2] for other in others]
            if read is None:
                assert not any(row.get(name) is not None for name in [*names, "c0"])
            else:
                self._check(kind, value, read, row[names[0]], [])
        else:
            self._check(kind, value, read, row, [])

    def check_json(self, value, payload, text):
        self._check_json(self.resolve(self.schema), value, self.read(payload), _loads(text))

    def _branch(self, union, value):
        return next(b for b in union["branches"] if self.branch_name(b) == value[0])

    def _check(self, kind, value, read, got, around):
        kind = self.resolve(kind)
        if kind.get("name") in around:
            self._check_json(kind, value, read, _loads(got))
        elif kind["type"] == "union":
            others = [self.branch_name(one) for one in kind["branches"] if one != "null"]
            if len(others) > 1 and read is not None:
                for name in set(others) - {value[0]}:
                    assert got[name.rpartition(".")[2]] is None
                got = got[value[0].rpartition(".")[2]]
            self._check(self._branch(kind, value), value[1], read, got, around)
        elif kind["type"] == "record":
            for field in kind["fields"]:
                name, inside = field["name"], [*around, kind["name"]]
                self._check(field["type"], value[name], read[name], got.get(name), inside)
        elif kind["type"] == "array":
            for item in zip(value, read, got, strict=True):
                self._check(kind["items"], *item, around)
        elif kind["type"] == "map":
            assert [key for key, _ in got] == list(read)
            for key, item in got:
                self._check(kind["values"], value[key], read[key], item, around)
        else:
            _check_column_leaf(kind, read, got)

    def _check_json(self, kind, value, read, got):
        kind = self.resolve(kind)
        if kind["type"] == "union":
            self._check_json(self._branch(kind, value), value[1], read, got)
        elif kind["type"] == "array":
            for item in zip(value, read, got, strict=True):
                self._check_json(kind["items"], *item)
        elif kind["type"] in ("record", "map"):
            types = {field["name"]: field["type"] for field in kind.get("fields", [])}
            assert set(got) == set(read)
            for key in read:
                self._check_json(kind.get("values") or types[key], value[key], read[key], got[key])
        else:
            _check_json_leaf(kind, read, got)


def _loads(text):
    return json.loads(text, parse_float=Decimal)


def _meant(kind, read):
    """Finishes the logical types that fastavro leaves as bytes."""
    name = kind.get("logicalType")
    if name == "duration":
        return dict(zip(DURATION_PARTS, struct.unpack("<3I", read), strict=True))
    if name == "uuid" and isinstance(read, bytes):
        return uuid.UUID(bytes=read)
    return _big_decimal(read) if name == "big-decimal" else read


def _check_column_leaf(kind, read, got):
    expected = _meant(kind, read)
    if isinstance(expected, Decimal):
        assert isinstance(got, Decimal) == (kind.get("precision", 99) <= 38)
        assert (got := Decimal(got)).as_tuple().exponent == expected.as_tuple().exponent
    if isinstance(expected, uuid.UUID) and not isinstance(got, uuid.UUID):
        got = uuid.UUID(bytes=got) if isinstance(got, bytes) else uuid.UUID(got)
    if isinstance(expected, dict):
        got = {part: got[part] for part in expected}
    if isinstance(expected, float):
        got, expected = repr(got), repr(expected)
    assert got == expected and type(got) is type(expected), (kind, got, expected)


def _check_json_leaf(kind, read, got):
    expected, name = _meant(kind, read), kind.get("logicalType", "")
    if name.endswith("nanos"):
        second = (EPOCH + timedelta(seconds=read // 10**9)).strftime("%Y-%m-%dT%H:%M:%S")
        expected = f"{second}.{read % 10**9:09}{'' if name.startswith('local') else 'Z'}"
    elif isinstance(expected, date | time):
        got = type(expected).fromisoformat(got)
    elif isinstance(expected, Decimal | uuid.UUID):
        got = type(expected)(got)
    elif isinstance(expected, bytes):
        expected = b64encode(expected).decode()
    elif isinstance(expected, float):
        got = repr(_single(float(got)) if kind["type"] == "float" else float(got))
        expected = repr(expected)
    assert got == expected, (kind, got, expected)
