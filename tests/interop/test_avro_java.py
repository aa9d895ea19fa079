"""Avro's schemas and codec, against Apache Avro's Java library."""

import copy
import json
import subprocess
from base64 import b64decode, b64encode
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from harness import jvm
from harness.avro_samples import EXACT, NAMED, PRIMITIVES, Sample, array, fixed, logical
from harness.typed import Driver, RefusedError

AVRO = ("org.apache.avro:avro:1.12.2",)
DEFAULTS = [None, True, 1, 2**40, 1.5, 1e300, "", "S0", "é\n", [], [1], {}, {"c0": 1}]


@pytest.fixture(scope="module")
def java():
    """Gives a request's answer, or a RefusedError."""

    def ask(action, schema, **more):
        request = {"action": action, "schema": json.dumps(schema), **more}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        reply = json.loads(process.stdout.readline())
        return reply["answer"] if "answer" in reply else RefusedError(reply | {"hint": ""})

    command = jvm.command(Path(__file__).with_name("AvroPeer.java"), AVRO)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield ask


@pytest.fixture(scope="module")
def avro():
    with Driver() as driver:
        yield lambda schema: driver.schema("AVRO", json.dumps(schema))


@pytest.mark.parametrize("way", ["direct", "buffered", "blocking"])
def test_javas_records_have_the_same_values_and_replay_exactly(java, avro, rng, way):
    total = inexact = with_layout = 0
    for _ in range(200):
        sample = Sample(rng)
        values = [sample.value() for _ in range(10)]
        given = [b64encode(sample.encode(value)).decode() for value in values]
        payloads = list(map(b64decode, java("rewrite", sample.schema, payloads=given, way=way)))
        decoded = avro(sample.schema).decode(payloads)
        assert decoded.errors == []
        for checked in zip(values, payloads, decoded.values, strict=True):
            sample.check(*checked)
        total += len(payloads)
        inexact += decoded.inexact
        with_layout += sum(row.layout is not None for row in decoded.rows)
    print(f"{inexact} of {total} are inexact, and {with_layout} have a layout")
    assert inexact < total / 100
    assert way != "blocking" or with_layout > total / 4


@pytest.mark.parametrize(
    "schema",
    [
        logical("decimal", "bytes", precision=38, scale=5),
        logical("decimal", "bytes", precision=90, scale=5),
        fixed(20, logicalType="decimal", precision=38, scale=5),
        logical("big-decimal"),
    ],
)
def test_javas_decimals_keep_their_digits(java, avro, rng, schema):
    numbers = [
        Decimal(rng.choice([-1, 1]) * rng.choice([rng.getrandbits(bits), 1 << bits])).scaleb(
            -schema.get("scale", rng.randint(-200, 200)), EXACT
        )
        for bits in range(int(schema.get("precision", 200) * 3.3))
    ]
    payloads = list(map(b64decode, java("decimals", schema, numbers=list(map(str, numbers)))))
    decoded = avro(schema).decode(payloads)
    assert all(row.exact and row.layout is None for row in decoded.rows)
    got = [Decimal(row["value"]) for row in decoded.values]
    assert [(n, n.as_tuple().exponent) for n in got] == [
        (n, n.as_tuple().exponent) for n in numbers
    ]
    assert avro(schema).from_json([f'"{number}"' for number in numbers]) == payloads


def places(holder, key):
    """Each place of a type in a schema, as its holder and its key there."""
    yield holder, key
    kind = holder[key]
    if isinstance(kind, list):
        for index in range(len(kind)):
            yield from places(kind, index)
    elif isinstance(kind, dict):
        for field in kind.get("fields", []):
            yield from places(field, "type")
        for part in {"items", "values"} & set(kind):
            yield from places(kind, part)


def change_field(rng, fields):
    field = rng.choice(fields)
    match rng.randrange(7):
        case 0:
            fields.remove(field)
        case 1:
            field |= {"name": f"{field['name']}x", "aliases": [field["name"]][: rng.randrange(3)]}
        case 2:
            field["default"] = rng.choice(DEFAULTS)
        case 3:
            fields.append({"name": "added", "type": "long"} | rng.choice([{}, {"default": 1}]))
        case 4:
            field |= {"doc": "é", "x": {"b": 1e-7, "a": []}, "order": rng.choice(["ignore", "up"])}
        case 5:
            field["name"] = rng.choice(["c0", "1a", "a-b", "", "_"])
        case 6:
            rng.shuffle(fields)


def changed(rng, schema):
    """With a few changes such as people make, which may leave it invalid."""
    top = [copy.deepcopy(schema)]
    for _ in range(rng.randint(1, 2)):
        holder, key = rng.choice(list(places(top, 0)))
        kind = holder[key]
        word = kind["type"] if isinstance(kind, dict) else None
        if word in NAMED and rng.random() < 0.25:
            old = kind["name"]
            kind["name"] = rng.choice([f"{old}x", f"other.{old}", f"a-b.{old}"])
            kind |= rng.choice([{}, {"aliases": [old]}, {"aliases": [old.rpartition(".")[2]]}])
        elif word == "record" and kind["fields"]:
            change_field(rng, kind["fields"])
        elif word == "enum":
            kind["symbols"] = rng.choice([kind["symbols"][:-1], [*kind["symbols"], "S1"]])
            kind |= rng.choice([{}, {"default": "S0"}])
        elif word == "fixed":
            kind["size"] += rng.choice([-1, 1])
        elif isinstance(kind, list):
            holder[key] = rng.choice([kind[1:], kind[::-1], [*kind, rng.choice(PRIMITIVES)]])
        else:
            holder[key] = rng.choice([*PRIMITIVES, ["null", kind], ["null", kind], array(kind)])
    return top[0]


def test_schemas_are_refused_and_printed_as_by_java(java, avro, rng):
    refused = 0
    for _ in range(1500):
        schema = changed(rng, Sample(rng).schema)
        expected = java("print", schema)
        if isinstance(expected, RefusedError):
            refused += 1
            with pytest.raises(RefusedError):
                print(avro(schema).print(), expected)
        else:
            assert avro(schema).print() == expected
    assert 100 < refused < 1000


def test_compatibility_is_judged_as_by_java(java, avro, rng):
    seen = Counter()
    while seen.total() < 3000:
        old = Sample(rng).schema
        new = changed(rng, old)
        if isinstance(java("print", new), RefusedError):
            continue
        for reader, writer in [(old, new), (new, old)]:
            expected = java("compare", reader, writer=json.dumps(writer))
            if isinstance(expected, RefusedError):
                # It throws on a field that has its own name as an alias, which does no harm.
                assert "matches multiple fields" in str(expected)
                continue
            found = [sentence.split()[0] for sentence in avro(reader).compare(avro(writer))]
            assert bool(found) == bool(expected), (reader, writer, found, expected)
            assert set(found) >= set(expected[:1]), (reader, writer, found, expected)
            seen[expected[0] if expected else "compatible"] += 1
    print(seen)
    assert len(seen) == 7
