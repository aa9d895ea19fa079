"""What a registry asks of JSON Schema: faults, references, printing and compatibility."""

import json

import pytest

from harness.json_schema_samples import DRAFT_7, DRAFT_2020, any_schema, closed, obj, ref, typed
from harness.typed import Driver, RefusedError

INTEGER, NUMBER, STRING, NULL = map(typed, ["integer", "number", "string", "null"])
MODERN = {"$schema": DRAFT_2020}


@pytest.fixture(scope="module")
def parse():
    with Driver() as driver:
        yield lambda schema, references=(): driver.schema("JSON", schema, references)


def chain(length):
    links = {f"d{n}": ref(f"#/$defs/d{n + 1}") for n in range(length)}
    return {"$defs": links | {f"d{length}": True}}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ('{\n  "type": object}', "invalid JSON at line 2, column 11: expected a value"),
        ('"string"', "#: expected a schema"),
        (obj(**{"a/b": typed("text")}), "#/properties/a~1b/type: a type is one of"),
        (typed(["string", 1]), "#/type/1: a type is one of"),
        (obj(a=5), "#/properties/a: expected a schema"),
        ({"properties": []}, "#/properties: expected an object"),
        ({"required": True}, "#/required: expected an array of property names"),
        ({"required": ["a", 1]}, "#/required/1: expected a property's name"),
        ({"dependencies": {"a": [None]}}, "#/dependencies/a/0: expected a property's name"),
        ({"anyOf": {}}, "#/anyOf: expected an array of schemas"),
        ({"enum": "a"}, "#/enum: expected an array"),
        ({"minimum": "1"}, "#/minimum: expected a number"),
        ({"exclusiveMinimum": True}, "#/exclusiveMinimum: expected a number"),
        ({"multipleOf": 0}, "#/multipleOf: expected a number above 0"),
        ({"multipleOf": 10**20 + 1}, "of at most 19 digits"),
        ({"maxLength": -1}, "#/maxLength: expected an integer of 0 or more"),
        ({"minItems": 1.5}, "#/minItems: expected an integer"),
        ({"uniqueItems": 1}, "#/uniqueItems: expected true or false"),
        ({"pattern": "a("}, "#/pattern: the pattern is invalid near byte 2"),
        ({"patternProperties": {"[": {}}}, "#/patternProperties/[: the pattern is invalid"),
        (MODERN | {"items": [{}]}, "#/items: expected a schema; since draft 2020-12"),
        ({"$id": 1}, "#/$id: expected a URI"),
        (obj(a=ref("#/$defs/b")), '#/properties/a/$ref: "#/$defs/b" leads to nothing'),
        (ref("#missing"), '"#missing" leads to nothing'),
        (ref("other.json"), '#/$ref: "other.json" is not among the schema\'s references'),
        (ref("#"), "#: references lead back here"),
        ({"anyOf": [STRING, {"not": ref("#")}]}, "#: references lead back here"),
        (chain(100), "more than 100 subschemas apply each other"),
        ('{"not":' * 257 + "{}" + "}" * 257, "nest more than 256 deep"),
        ({"allOf": [{"not": {}}] * 25000}, "more than 50000 subschemas"),
        ({"$id": "a" * 2049}, "a URI has at most 2048 bytes"),
        ({"pattern": "a" * 8193}, "a pattern has at most 8192 bytes"),
        ({"allOf": [{"pattern": "(ab){1500}"}] * 600}, "the patterns compile to more than"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(parse, schema, message):
    with pytest.raises(RefusedError) as refusal:
        parse(schema).print()
    assert message in str(refusal.value)


def test_a_fault_in_a_reference_names_that(parse):
    for text, message in [("{", "b.json: invalid JSON"), (typed("text"), "b.json#/type: a type")]:
        with pytest.raises(RefusedError, match=message):
            parse(ref("b.json"), [("b.json", text)]).print()


@pytest.mark.parametrize(
    ("schema", "references"),
    [
        (obj(x=ref("#/definitions/a%20b~0")) | {"definitions": {"a b~": INTEGER}}, {}),
        (obj(x=ref("#/unknown/1")) | {"unknown": [STRING, INTEGER]}, {}),
        (obj(x=ref("#n")) | {"definitions": {"a": INTEGER | {"$id": "#n"}}}, {}),
        (MODERN | obj(x=ref("#n")) | {"$defs": {"a": INTEGER | {"$anchor": "n"}}}, {}),
        (obj(x=ref("urn:a:n")) | {"$defs": {"a": INTEGER | {"$id": "urn:a:n"}}}, {}),
        (obj(x=ref("#/$defs/a") | STRING) | {"$defs": {"a": INTEGER}}, {}),
        (MODERN | obj(x=ref("#/$defs/a") | INTEGER) | {"$defs": {"a": NUMBER}}, {}),
        (obj(x=ref("n.json")), {"n.json": INTEGER}),
        (obj(x=ref("./n.json#/$defs/a")), {"n.json": {"$defs": {"a": INTEGER}}}),
        (obj(x=ref("n.json")) | {"$id": "http://a.test/b/c"}, {"n.json": INTEGER}),
        (obj(x=ref("../n")) | {"$id": "http://a.test/b/c"}, {"http://a.test/n": INTEGER}),
        (obj(x=ref("http://a.test/n")), {"name": INTEGER | {"$id": "http://a.test/n"}}),
        (obj(x=ref("d/m")), {"n": INTEGER, "d/m": ref("n")}),
        (obj(x=ref("d/m")), {"n": STRING, "d/n": INTEGER, "d/m": ref("n")}),
    ],
)
def test_a_reference_is_followed_for_columns_and_for_validation(parse, schema, references):
    decoded = parse(schema, references.items()).decode([b'{"x":1}', b'{"x":1.5}'])
    assert decoded.outline["children"][0]["type"] == "long"
    assert [row.error is None for row in decoded.rows] == [True, False]


def test_a_dynamic_reference_goes_to_the_outermost_anchor(parse):
    listing = MODERN | {"items": {"$dynamicRef": "#t"}, "$defs": {"t": {"$dynamicAnchor": "t"}}}
    numbers = MODERN | ref("list") | {"$defs": {"t": NUMBER | {"$dynamicAnchor": "t"}}}
    assert parse(listing).decode([b'["a"]']).errors == []
    rows = parse(numbers, [("list", listing)]).decode([b"[1]", b'["a"]']).rows
    assert [row.error is None for row in rows] == [True, False]


def test_canonical_text_keeps_order_and_normalized_text_sorts_keys(parse):
    schema = parse(
        '{ "type": "x", "type": "object", "properties": {"\\u00e9": {}, "a": {"const": 1.50}}}'
    )
    assert schema.print() == '{"type":"object","properties":{"é":{},"a":{"const":1.50}}}'
    assert schema.print("serialized") == schema.print()
    assert (
        schema.print("normalized") == '{"properties":{"a":{"const":1.50},"é":{}},"type":"object"}'
    )


def test_random_schemas_print_as_python_does_and_suit_themselves(parse, rng):
    compact = {"separators": (",", ":"), "ensure_ascii": False}
    for _ in range(100):
        given = any_schema(rng, rng.choice([DRAFT_7, DRAFT_2020]))
        schema = parse(given)
        assert schema.print() == json.dumps(given, **compact)
        assert schema.print("normalized") == json.dumps(given, sort_keys=True, **compact)
        assert schema.compare(parse(schema.print("normalized"))) == []


def needs(schema, *names):
    return schema | {"required": list(names)}


def partly(cover, **properties):
    return obj(**properties) | {"additionalProperties": cover}


def tuple_of(*items, **more):
    return typed("array", items=list(items), **more)


def bound_cases():
    bounds = {"number": ["imum"], "string": ["Length"], "array": ["Items", "Contains"]}
    for kind, endings in (bounds | {"object": ["Properties"]}).items():
        words = [side + ending for ending in endings for side in ("min", "max")]
        for word in words + ["exclusiveMinimum", "exclusiveMaximum"] * (kind == "number"):
            name = "".join(f"_{c}" if c.isupper() else c for c in word).upper()
            loose, tight, way = (1, 2, "INCREASED") if "MIN" in name else (2, 1, "DECREASED")
            plain = MODERN | typed(kind)
            yield plain, plain | {word: 1}, f"{name}_ADDED", None
            yield plain | {word: loose}, plain | {word: tight}, f"{name}_{way}", None


DEFAULTED = STRING | {"default": ""}
SHUT = {"additionalItems": False}

# Two schemas; why the second cannot read the first; why the first cannot read the second.
CHANGES = [
    *bound_cases(),
    (STRING, STRING | {"title": "t", "format": "date", "default": ""}, None, None),
    (STRING, INTEGER, "TYPE_CHANGED", "TYPE_CHANGED"),
    (NUMBER, INTEGER, "TYPE_NARROWED", None),
    ({}, STRING, "TYPE_CHANGED", None),
    (STRING, False, "TYPE_CHANGED", None),
    (STRING | {"connect.type": "bytes"}, NUMBER | {"connect.type": "bytes"}, None, None),
    (STRING, STRING | {"pattern": "a"}, "PATTERN_ADDED", None),
    ({"pattern": "a"}, {"pattern": "b"}, "PATTERN_CHANGED", "PATTERN_CHANGED"),
    (NUMBER, NUMBER | {"multipleOf": 2}, "MULTIPLE_OF_ADDED", None),
    ({"multipleOf": 0.1}, {"multipleOf": 0.3}, "MULTIPLE_OF_EXPANDED", None),
    ({"multipleOf": 2}, {"multipleOf": 3}, "MULTIPLE_OF_CHANGED", "MULTIPLE_OF_CHANGED"),
    ({"enum": [1, "a"]}, {"enum": [1.0]}, "ENUM_ARRAY_NARROWED", None),
    ({"enum": [1, 2]}, {"enum": [2, 3]}, "ENUM_ARRAY_CHANGED", "ENUM_ARRAY_CHANGED"),
    ({"const": 1}, {"const": 2}, "ENUM_ARRAY_CHANGED", "ENUM_ARRAY_CHANGED"),
    (STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["a"]}, "ENUM_ARRAY_NARROWED", None),
    (STRING, STRING | {"enum": ["a"]}, "TYPE_CHANGED", None),
    ({"not": INTEGER}, {"not": NUMBER}, "NOT_TYPE_EXTENDED", None),
    (obj(), obj(a=STRING), "OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL", None),
    (obj(), needs(obj(a=STRING), "a"), "REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL", None),
    (
        obj(),
        needs(obj(a=DEFAULTED), "a"),
        "REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL",
        None,
    ),
    (obj(), obj(a={}), None, None),
    (closed(a=STRING), closed(), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL", None),
    (closed(a=False), closed(), None, None),
    (
        closed(),
        needs(closed(a=STRING), "a"),
        "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL",
        "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
    ),
    (needs(closed(a=DEFAULTED), "a"), closed(), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL", None),
    (
        partly(NUMBER),
        partly(NUMBER, a=INTEGER),
        "PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
        None,
    ),
    (
        obj(ab=NUMBER) | {"patternProperties": {"^a": INTEGER}},
        obj() | {"patternProperties": {"^a": INTEGER}},
        "PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
        None,
    ),
    (obj(a=STRING), needs(obj(a=STRING), "a"), "REQUIRED_ATTRIBUTE_ADDED", None),
    (obj(a=DEFAULTED), needs(obj(a=DEFAULTED), "a"), None, None),
    (obj(), closed(), "ADDITIONAL_PROPERTIES_REMOVED", None),
    (obj(), partly(STRING), "ADDITIONAL_PROPERTIES_NARROWED", None),
    (partly(NUMBER), partly(INTEGER), "TYPE_NARROWED", None),
    (
        MODERN | obj(),
        MODERN | obj() | {"unevaluatedProperties": False},
        "UNEVALUATED_PROPERTIES_REMOVED",
        None,
    ),
    (obj(), obj() | {"dependencies": {"a": ["b"]}}, "DEPENDENCY_ARRAY_ADDED", None),
    (
        {"dependencies": {"a": ["b"]}},
        MODERN | {"dependentRequired": {"a": ["c", "b"]}},
        "DEPENDENCY_ARRAY_EXTENDED",
        None,
    ),
    (obj(), obj() | {"dependencies": {"a": obj()}}, "DEPENDENCY_SCHEMA_ADDED", None),
    (typed("array"), typed("array", items=STRING), "SCHEMA_ADDED", None),
    (typed("array", items=NUMBER), typed("array", items=INTEGER), "TYPE_NARROWED", None),
    (typed("array"), typed("array", uniqueItems=True), "UNIQUE_ITEMS_ADDED", None),
    (tuple_of(STRING), tuple_of(STRING, STRING), "ITEM_ADDED_TO_OPEN_CONTENT_MODEL", None),
    (
        tuple_of(STRING, STRING, **SHUT),
        MODERN | typed("array", prefixItems=[STRING], items=False),
        "ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL",
        None,
    ),
    (
        tuple_of(STRING, additionalItems=NUMBER),
        tuple_of(STRING, INTEGER, additionalItems=NUMBER),
        "ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
        None,
    ),
    (tuple_of(STRING), tuple_of(STRING, **SHUT), "ADDITIONAL_ITEMS_REMOVED", None),
    (typed(["string", "null"]), STRING, "TYPE_CHANGED", None),
    ({"oneOf": [STRING, NULL, INTEGER]}, {"oneOf": [NULL, STRING]}, "SUM_TYPE_NARROWED", None),
    ({"anyOf": [STRING, NULL]}, {"oneOf": [STRING, NULL]}, "COMBINED_TYPE_CHANGED", None),
    ({"allOf": [STRING]}, {"allOf": [STRING, {"minLength": 1}]}, "PRODUCT_TYPE_EXTENDED", None),
    ({"allOf": [STRING]}, {"allOf": [STRING, STRING]}, None, None),
    (
        {"oneOf": [STRING, NULL]},
        {"oneOf": [INTEGER, NULL]},
        "COMBINED_TYPE_SUBSCHEMAS_CHANGED",
        "COMBINED_TYPE_SUBSCHEMAS_CHANGED",
    ),
    # The first match that comes to hand leaves the second branch without one.
    ({"anyOf": [INTEGER, NUMBER]}, {"anyOf": [NUMBER, INTEGER]}, None, None),
    (obj(n=NUMBER, next=ref("#")), obj(n=INTEGER, next=ref("#")), "TYPE_NARROWED", None),
]


@pytest.mark.parametrize(("first", "second", "backward", "forward"), CHANGES)
def test_compatibility(parse, first, second, backward, forward):
    for writer, reader, change in [(first, second, backward), (second, first, forward)]:
        found = [sentence.split()[0] for sentence in parse(reader).compare(parse(writer))]
        assert change in found if change else found == []


def test_each_incompatibility_is_reported_once_with_its_place(parse):
    def version(kind):
        return obj(a=ref("n"), b=ref("n"), c=obj(d=kind)), [("n", kind)]

    assert parse(*version(STRING)).compare(parse(*version(INTEGER))) == [
        f"TYPE_CHANGED at {place}: the reader has a string where the writer has an integer"
        for place in ("n#", "#/properties/c/properties/d")
    ]
    many = obj(**{f"p{n}": STRING for n in range(150)})
    assert len(parse(many).compare(parse(obj()))) == 100


def test_a_pair_that_held_only_while_a_cycle_was_assumed_is_compared_again(parse):
    a, b = ref("#/$defs/a"), ref("#/$defs/b")

    def version(first, kind):
        return obj(first=first, second=b) | {"$defs": {"a": obj(b=b, n=kind), "b": obj(a=a)}}

    assert parse(version({"anyOf": [a, {}]}, INTEGER)).compare(parse(version(a, NUMBER))) != []


def test_comparing_is_bounded(parse):
    def choices(start):
        return {"oneOf": [{"const": start + n} for n in range(3000)]}

    assert parse(choices(0)).compare(parse(choices(0))) == []
    assert parse(choices(0)).compare(parse(choices(3000)))[-1].startswith("TOO_COMPLEX")
