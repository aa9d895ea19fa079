"""JSON Schema's validator against PyPI's jsonschema, and its outlines, codec and JSON."""

import json
import struct
from base64 import b64decode
from datetime import UTC, date, datetime, time
from decimal import Decimal

import jsonschema
import pytest

from harness.json_schema_samples import (
    DRAFT_4,
    DRAFT_7,
    DRAFT_2020,
    any_schema,
    any_value,
    closed,
    obj,
    ref,
    spell,
    typed,
    typed_object,
)
from harness.typed import EXTRA, Driver, RefusedError

INTEGER, NUMBER, STRING, NULL = map(typed, ["integer", "number", "string", "null"])
CONNECT = "org.apache.kafka.connect.data."


@pytest.fixture(scope="module")
def parse():
    with Driver() as driver:
        yield lambda schema, **references: driver.schema("JSON", schema, references.items())


def encoded(*values):
    return [json.dumps(value).encode() for value in values]


def error_of(schema, payload):
    return schema.decode([payload.encode()]).rows[0].error


@pytest.mark.parametrize("draft", [DRAFT_7, DRAFT_2020])
def test_the_validator_agrees_with_jsonschema_and_what_is_valid_replays(parse, rng, draft):
    verdicts = []
    for _ in range(400):
        schema = any_schema(rng, draft)
        reference = jsonschema.validators.validator_for(schema)(schema)
        values = [any_value(rng) for _ in range(30)]
        rows = parse(schema).decode([spell(rng, value) for value in values]).rows
        for value, row in zip(values, rows, strict=True):
            assert (row.error is None) == reference.is_valid(value), (schema, value, row.error)
            verdicts.append(row.error is None)
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.85


def without_extra(value):
    if isinstance(value, dict):
        return {name: without_extra(one) for name, one in value.items() if name != EXTRA}
    return type(value)(map(without_extra, value)) if isinstance(value, list | tuple) else value


def test_random_typed_values_reach_their_columns_and_replay_exactly(parse, rng):
    for index in range(150):
        sample = typed_object(rng)
        values, rows = zip(*(sample.draw() for _ in range(20)), strict=True)
        payloads = [spell(rng, value) for value in values]
        decoded = parse(sample.schema).decode(payloads, evolved=index % 2 == 1)
        assert decoded.errors == []
        assert list(rows) == without_extra(decoded.values), sample.schema
        assert decoded.inexact == 0
        assert not any(row.rescued for row in decoded.rows)


def test_layouts_do_not_depend_on_the_tables_other_columns(parse):
    schema = parse(obj(a=INTEGER, b=obj(c=NUMBER, d=STRING)))
    payloads = [b'{"a":1,"b":{"c":1.50,"d":""}}', b'{"b":{},"_extra":true}']
    alone, shared = (schema.decode(payloads, evolved) for evolved in (False, True))
    assert [row.layout for row in alone.rows] == [row.layout for row in shared.rows]
    assert shared.values[1][EXTRA] is None
    assert shared.rows[1].rescued == b'{"_extra":true}'


def connect(kind, connect_type, title=None, **parameters):
    named = {"title": CONNECT + title} if title else {}
    return {"type": kind, "connect.type": connect_type, "connect.parameters": parameters} | named


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (typed(["integer", "number"]), "double"),
        (typed(["string", "null"], format="date-time"), "timestamptz"),
        (typed("string", format="email"), "string"),
        ({"anyOf": [typed("string", format="date"), NULL]}, "date"),
        ({"anyOf": [typed("string", format="date"), typed("string", format="uuid")]}, "string"),
        ({"allOf": [NUMBER, INTEGER]}, "long"),
        ({"enum": [1, 2.0, None]}, "long"),
        ({"enum": [1, 2.5]}, "double"),
        ({"const": True}, "boolean"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "string"),
        ({"enum": [1, "a"]}, "json"),
        (typed(["string", "integer"]), "json"),
        (True, "json"),
        (typed("object"), "json"),
        (typed("object", additionalProperties=True), "json"),
        (typed("array"), ["json"]),
        (typed("array", items=NULL), ["boolean"]),
        (typed("array", items=[INTEGER, STRING]), "json"),
        ({"items": STRING}, ["string"]),
        ({"properties": {"a": STRING}}, {"a": "string"}),
        ({"oneOf": [STRING, {"properties": {"a": STRING}}]}, "json"),
        (closed(), {}),
        (obj(a=NULL, b=False, c=STRING, **{"\0": STRING}), {"c": "string"}),
        (typed("object", additionalProperties=INTEGER), ["string", "long"]),
        (typed("object", patternProperties={"^a": INTEGER, "^b": NUMBER}), ["string", "double"]),
        (
            {"allOf": [obj(a={"minimum": 0}), obj(a=INTEGER, b=STRING)]},
            {"a": "long", "b": "string"},
        ),
        (
            {"oneOf": [obj(a=INTEGER, b=STRING), obj(a=NUMBER, b=INTEGER, c=STRING), NULL]},
            {"a": "double", "b": "json", "c": "string"},
        ),
        (
            obj(a=STRING) | {"if": {"required": ["a"]}, "then": obj(b=INTEGER)},
            {"a": "string", "b": "long"},
        ),
        (connect("integer", "int16"), "int"),
        ({"oneOf": [NULL, connect("integer", "int64", "Timestamp")]}, "timestamptz"),
        (connect("number", "bytes", "Decimal", scale="2"), "decimal(38, 2)"),
        (connect("number", "bytes", "Decimal", scale="50"), "double"),
    ],
)
def test_the_column_of_a_schema(parse, schema, expected):
    assert parse(obj(x=schema)).shape() == {"x": expected}


def test_what_is_no_object_with_properties_is_the_column_value(parse):
    for schema, payload, value in [
        (INTEGER, b"7\n", 7),
        (typed("array", items=STRING), b'["a", "b"]', ["a", "b"]),
        (typed("object", additionalProperties=INTEGER), b'{"k": 1}', [("k", 1)]),
        ({}, b'{"k": [1.0]}', '{"k": [1.0]}'),
        (typed("array", items=obj(a=INTEGER)), b'[{"a": 1}]', [{"a": 1}]),
        (typed("array", items=obj(a=INTEGER)), b'[{"a":1}]', [{"a": 1}]),
        ({}, b"null", None),
    ]:
        decoded = parse(schema).decode([payload])
        assert (decoded.values, decoded.inexact) == ([{"value": value}], 0)
    indented = parse(typed("array", items=STRING)).decode([b'[\n  "a"\n]'])
    assert (indented.values, indented.inexact) == ([{"value": ["a"]}], 1)
    assert parse(INTEGER).decode([b" 7"]).inexact == 1
    assert "column 2: more follows the value" in error_of(parse({}), '1,"other":2')


def test_a_valid_payload_that_is_no_object_is_kept_beside_a_structs_columns(parse):
    decoded = parse({"properties": {"a": INTEGER}}).decode([b"null", b"[1]"])
    assert decoded.values == [{"a": None}] * 2
    assert [(row.exact, row.rescued) for row in decoded.rows] == [
        (False, None),
        (False, b'{"value":[1]}'),
    ]


def test_recursive_parts_are_text_and_shared_ones_are_not(parse):
    tree = obj(n=INTEGER, next=ref("#"), children=typed("array", items=ref("#")))
    assert parse(tree).shape() == {"n": "long", "next": "json", "children": ["json"]}
    decoded = parse(tree).decode([b'{"next": {"n": 2}, "children": [{ }]}', b'{"next":{"n":""}}'])
    assert decoded.values == [{"n": None, "next": '{"n": 2}', "children": ["{ }"]}]
    assert decoded.errors == ['next.n: "" is not of the type "integer" (#/properties/n)']
    base = ref("#/definitions/base")
    shared = {"allOf": [base, obj(child=base)], "definitions": {"base": obj(id=INTEGER)}}
    assert parse(shared).shape() == {"id": "long", "child": {"id": "long"}}


def test_required_and_defaults_are_outlined(parse):
    schema = obj(
        a=INTEGER | {"default": 5},
        b=typed(["string", "null"], default="é"),
        c=typed("string", format="date", default="1970-01-03"),
        d=NUMBER | {"default": 1},
        e=INTEGER | {"default": "wrong"},
        f=typed("boolean", default=False),
    ) | {"required": ["a", "b"], "oneOf": [{"required": ["c", "d"]}, {"required": ["c"]}]}
    fields = parse(schema).outline()["children"]
    assert [field["name"] for field in fields if field["required"]] == ["a", "c"]
    assert [field["default"] and b64decode(field["default"]) for field in fields] == [
        struct.pack("<q", 5),
        "é".encode(),
        struct.pack("<i", 2),
        struct.pack("<d", 1),
        None,
        b"\0",
    ]


@pytest.mark.parametrize(
    ("schema", "token", "value"),
    [
        (INTEGER, "1.0", 1),
        (INTEGER, "-12e2", -1200),
        (INTEGER, "9223372036854775808", None),
        (INTEGER, "1e400", None),
        (NUMBER, "9007199254740993", None),
        (NUMBER, "1e999", None),
        (STRING, '"\\ud800"', None),
        (typed("string", format="date"), '"2024-02-29"', date(2024, 2, 29)),
        (typed("string", format="date"), '"soon"', None),
        (typed("string", format="time"), '"08:30:06.25Z"', time(8, 30, 6, 250000)),
        (typed("string", format="time"), '"08:30:06+02:00"', None),
        (typed("string", format="date-time"), '"2024-01-01T00:00:00.123456789Z"', None),
        (connect("integer", "int32"), "2147483648", None),
        (connect("integer", "int64", "Timestamp"), "1000", datetime(1970, 1, 1, 0, 0, 1, 0, UTC)),
        (connect("number", "bytes", "Decimal", scale="2"), "12.30", Decimal("12.30")),
        (connect("number", "bytes", "Decimal", scale="2"), "12.301", None),
    ],
)
def test_a_valid_value_is_in_its_column_unchanged_or_is_rescued(parse, schema, token, value):
    payload = f'{{"x":{token}}}'.encode()
    decoded = parse(obj(x=schema)).decode([payload])
    assert (decoded.values, decoded.inexact) == ([{"x": value}], 0)
    assert decoded.rows[0].rescued == (payload if value is None else None)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"maximum": 2**64}, "18446744073709551616.0", "18446744073709551616.000000000000000001"),
        ({"exclusiveMinimum": 0}, "1e-9999999999999999999999", "-0.0"),
        ({"multipleOf": 0.01}, "19.99", "19.991"),
        ({"multipleOf": 3}, "3e1000000", "1e1000000"),
        ({"const": {"a": [100], "b": "é"}}, '{"b":"\\u00e9","a":[1e2]}', '{"a":[100],"b":"e"}'),
        ({"uniqueItems": True}, '[1,true,"1",[1],0.1]', "[0.10,1e-1]"),
        ({"pattern": "^a$"}, '"a"', '"a\\n"'),
        ({"pattern": r"^[\w-.]+\u00e9\p{Letter}\d$"}, '"a-.éß1"', '"a-.éß١"'),
        ({"$schema": DRAFT_4, "type": "integer"}, "1", "1.0"),
        ({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True}, "2", "1"),
        (obj(a=INTEGER), '{"a":1,"a":2}', '{"a":"x","a":2}'),
    ],
)
def test_what_the_reference_cannot_judge(parse, schema, valid, invalid):
    assert error_of(parse(schema), valid) is None
    assert error_of(parse(schema), invalid).endswith(")")


ORDER = closed(
    items=typed("array", items=obj(price=NUMBER | {"minimum": 0}) | {"required": ["price"]}),
    note={"oneOf": [NULL, STRING | {"maxLength": 2}]},
)


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        ("", "invalid JSON at line 1, column 1: the text ends before the value does"),
        ('{\n"é": x}', "invalid JSON at line 2, column 6: expected a value"),
        ("{} {}", "invalid JSON at line 1, column 4: more follows the value"),
        ("[]", '[] is not of the type "object" (#)'),
        ('{"other":1}', 'the property "other" is not allowed (#)'),
        ('{"items":[{}]}', 'items[0]: the required property "price" is missing (#/properties/i'),
        ('{"items":[{"price":1},{"price":-1}]}', "items[1].price: -1 is less than the minimum 0"),
        ('{"note":"éé😀"}', "note: the length 3 is more than the maximum 2 (#/properties/note/o"),
        ('{"note":1}', 'note: 1 matches 0 branches of "oneOf", instead of one'),
        (f'{{"{"é" * 999}":1}}', 'the property "ééé'),
    ],
)
def test_a_refusal_names_the_path_and_the_cause(parse, payload, message):
    assert error_of(parse(ORDER), payload).startswith(message)


def doubling(keyword, last, levels=40):
    """A schema that applies `last` 2**levels times, if nothing stops it."""
    steps = {f"d{n}": {keyword: [ref(f"#/$defs/d{n + 1}")] * 2} for n in range(levels)}
    return ref("#/$defs/d0") | {"$defs": steps | {f"d{levels}": last}}


@pytest.mark.parametrize(
    ("schema", "payload", "words"),
    [
        (doubling("allOf", INTEGER), "1", "more than 200100 steps"),
        (
            {"not": doubling("anyOf", STRING) | {"$id": "inner"}, "$schema": DRAFT_2020},
            "1",
            "steps",
        ),
        ({"pattern": "^(a|a)+$"}, f'"{"a" * 60}b"', "steps"),
        ({"pattern": "a*[bc]"}, f'"{"a" * 50000}"', "steps"),
        ({"pattern": "a{9000}"}, f'"{("a" * 8999 + "b") * 5}"', "steps"),
        ({}, "[" * 101 + "]" * 101, "nest more than 100 deep"),
        (obj(a={}), '{"a":' + "[" * 5000, "nest more than 1000 deep"),
        (
            {"items": doubling("allOf", ref("root"), 8) | {"$id": "inner"}}
            | {"$id": "root", "$schema": DRAFT_2020},
            "[" * 99 + "]" * 99,
            "more than 1000 subschemas deep",
        ),
        (
            {"$schema": DRAFT_2020, "$dynamicAnchor": "a", "$dynamicRef": "#a"},
            "1",
            "subschemas deep",
        ),
    ],
    ids=range(9),
)
def test_hostile_schemas_and_payloads_meet_a_limit(parse, schema, payload, words):
    assert words in error_of(parse(schema), payload)


def test_large_ordinary_payloads_are_within_the_limits(parse):
    names = [f"property_{n}" for n in range(900)]
    wide = obj(**dict.fromkeys(names, INTEGER)) | {"required": names}
    base64 = {"pattern": "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$"}
    for schema, value in [
        (wide, dict.fromkeys(reversed(names), 1)),
        ({"uniqueItems": True, "items": INTEGER}, list(range(50000))),
        (base64, "QUJD" * 25000),
    ]:
        assert parse(schema).decode(encoded(value)).errors == []
    assert error_of(parse({}), "[" * 100 + "]" * 100) is None


def leaves(shape):
    return sum(map(leaves, shape.values())) if isinstance(shape, dict) else 1


def test_parts_past_the_outlines_limits_are_text(parse):
    deep = INTEGER
    for _ in range(30):
        deep = obj(a=deep)
    shape, depth = parse(deep).shape(), 1
    while isinstance(shape, dict):
        shape, depth = shape["a"], depth + 1
    assert (shape, depth) == ("json", 17)
    levels = {f"d{n}": obj(**dict.fromkeys("abcdef", ref(f"#/$defs/d{n + 1}"))) for n in range(14)}
    assert 1000 <= leaves(parse(levels["d0"] | {"$defs": levels | {"d14": STRING}}).shape()) < 1100
    assert leaves(parse(obj(**{f"p{n}": STRING for n in range(3000)})).shape()) == 2000
    assert parse(doubling("anyOf", obj(a=STRING))).shape() == {"value": "json"}


def test_to_json_checks_and_takes_out_white_space(parse):
    good, bad = parse(obj(a=NUMBER)).to_json([b' {"a": 1.50, "b": ["\\u00e9 "]}\n', b'{"a":[]}'])
    assert good == b'{"a":1.50,"b":["\\u00e9 "]}'
    assert str(bad).startswith("a: [] is not of the type")


def test_from_json_converts_scalars_and_fills_in_defaults(parse):
    schema = obj(
        code=STRING,
        n=INTEGER,
        flags=typed("array", items=typed("boolean")),
        rates=typed("object", additionalProperties=NUMBER),
        unit=STRING | {"default": "kg"},
        either=typed(["string", "integer"]),
    ) | {"required": ["n"]}
    given = [
        {"code": 7, "n": "12", "flags": ["true"], "rates": {"a": "0.5"}, "either": "1", "x": 1},
        {"n": 1, "code": None, "unit": None},
        {"n": "012"},
        {"n": None},
    ]
    first, second, *refused = parse(schema).from_json([*encoded(*given), b"{"])
    assert first == (
        b'{"code":"7","n":12,"flags":[true],"rates":{"a":0.5},"either":"1","x":1,"unit":"kg"}'
    )
    assert second == b'{"n":1,"unit":"kg"}'
    assert all(isinstance(one, RefusedError) for one in refused)
    assert [str(one)[:12] for one in refused] == ['n: "012" is ', "n: null is n", "invalid JSON"]


def test_from_json_leaves_out_defaults_that_do_not_apply(parse):
    invalid = obj(a=STRING | {"default": "", "minLength": 1})
    assert parse(invalid).from_json([b"{}"]) == [b"{}"]
    branches = {"anyOf": [obj(a=INTEGER, b=INTEGER | {"default": 1}), obj(c=STRING)]}
    assert parse(branches).from_json([b'{"c":""}']) == [b'{"c":""}']
