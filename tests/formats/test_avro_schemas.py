"""Avro schemas as a registry sees them. tests/interop compares them with Java's too."""

import copy
import json

import pytest
from fastavro.schema import to_parsing_canonical_form

from harness.avro_samples import Sample, array, enum, fixed, logical, mapping, record
from harness.typed import Driver


@pytest.fixture(scope="module")
def avro():
    with Driver() as driver:
        yield lambda schema, *references: driver.schema(
            "AVRO", json.dumps(schema), [("other", one) for one in references]
        )


def with_field(schema, **attributes):
    schema = copy.deepcopy(schema)
    schema["fields"][-1] |= attributes
    return schema


def test_printing_keeps_what_fastavro_sees_and_is_stable(avro, rng):
    for _ in range(100):
        schema = Sample(rng).schema
        for form in ("canonical", "normalized"):
            printed = json.loads(text := avro(schema).print(form))
            assert to_parsing_canonical_form(printed) == to_parsing_canonical_form(schema)
            assert avro(printed).print(form) == text
            assert avro(printed).outline() == avro(schema).outline()
        assert avro(schema).compare(avro(printed)) == []


def test_the_canonical_form_keeps_docs_and_properties_in_their_order(avro):
    field = {"z": 1, "order": "IGNORE", "default": 1, "type": {"type": "double"}, "name": "x"}
    schema = {"b": {"y": 0.1, "x": None}, "aliases": ["a.z", "c.d"], "fields": [field], "doc": "é"}
    schema = avro(schema | {"a": [True], "name": "a.r", "type": "record"})
    start = '{"type":"record","name":"r","namespace":"a","doc":"é","fields":[{"name":"x",'
    assert schema.print() == (
        start + '"type":"double","default":1,"order":"ignore","z":1}],'
        '"b":{"y":0.1,"x":null},"a":[true],"aliases":["z","c.d"]}'
    )
    assert schema.print("normalized") == (
        start + '"type":"double","default":1.0,"order":"ignore","z":1}],'
        '"a":[true],"b":{"x":null,"y":0.1},"aliases":["c.d","z"]}'
    )


def test_what_a_reference_defines_is_only_named(avro):
    shared = enum("A", name="lib.kind")
    first, second = record("lib.first", kind=shared), record("lib.second", kind=shared)
    schema = avro(record("app.r", a="lib.first", b="lib.second", c="lib.kind"), first, second)
    types = [field["type"] for field in json.loads(schema.print())["fields"]]
    assert types == ["lib.first", "lib.second", "lib.kind"]
    assert schema.shape() == {"a": {"kind": "string"}, "b": {"kind": "string"}, "c": "string"}


ONE = record(a="int")
CHAIN = record("node", n="int", next=["null", "node"])


@pytest.mark.parametrize(
    ("reader", "writer"),
    [
        ("double", "int"),
        ("bytes", "string"),
        (logical("date"), "int"),
        (["null", "long"], "int"),
        ("long", ["int", "long"]),
        (record(), ONE),
        (with_field(record(a="int", b="int"), default=0), ONE),
        (with_field(record(b="long"), aliases=["a"]), ONE),
        (record("other.r", a="int"), ONE),
        (record("x.new", a="int") | {"aliases": ["old"]}, record("x.old", a="int")),
        (enum("A", default="A"), enum("A", "B")),
        (record("node", n="long", next=["null", "node"]), CHAIN),
    ],
)
def test_a_reader_can_read(avro, reader, writer):
    assert avro(reader).compare(avro(writer)) == []


@pytest.mark.parametrize(
    ("reader", "writer", "sentences"),
    [
        ("int", "long", ["TYPE_MISMATCH at /: the reader's int cannot read the writer's long"]),
        (
            record(a="int", b="int"),
            ONE,
            ['READER_FIELD_MISSING_DEFAULT_VALUE at /fields/1, field "b": the reader has no'],
        ),
        (record("s", a="int"), ONE, ["NAME_MISMATCH at /: the reader's s is not the writer's r"]),
        (
            record(a=array(mapping(enum("A")))),
            record(a=array(mapping(enum("C", "A", "B")))),
            ['SYMBOLS at /fields/0/type/items/values, field "a": the reader\'s e has no default'],
        ),
        (fixed(2), fixed(3), ["FIXED_SIZE_MISMATCH at /: the reader's f has 2 bytes"]),
        ("string", ["null", "string"], ["string cannot read the writer's null"]),
        (["null", "int"], ["long", "int"], ["MISSING_UNION_BRANCH at /: no branch"]),
        (["null", record(a="null")], ONE, ["MISSING_UNION_BRANCH", "MISMATCH at /1/fields/0/type"]),
        (with_field(ONE, aliases=["b"]), record(a="int", b="int"), ['both "a" and "b"']),
        (record("node", n="null", next=["null", "node"]), CHAIN, ["MISMATCH at /fields/0/type"]),
    ],
)
def test_why_a_reader_cannot_read_names_the_place(avro, reader, writer, sentences):
    found = avro(reader).compare(avro(writer))
    assert all(part in whole for part, whole in zip(sentences, found, strict=True))


def test_comparing_is_bounded(avro):
    many = avro(record(**{f"c{n}": "int" for n in range(500)}))
    assert len(many.compare(avro(record()))) == 100

    doubling = record("t0", a="int")
    for level in range(1, 60):
        doubling = record(f"t{level}", a=doubling, b=f"t{level - 1}")
    assert avro(doubling).compare(avro(doubling)) == []

    links = [record("t0"), *(record(f"t{n}", a=f"t{n - 1}") for n in range(1, 300))]
    chain = avro("t299", links)
    (sentence,) = chain.compare(chain)
    assert "too large to compare" in sentence


def test_resolving_a_chain_of_references_is_bounded(avro):
    links = [record("t0"), *(record(f"t{n}", a=f"t{n - 1}") for n in range(1, 5000))]
    assert avro("t9", links).print("resolved").count('"record"') == 10
    assert avro("t4999", links).print("resolved").count('"record"') == 256
