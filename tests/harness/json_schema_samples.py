"""Random JSON Schemas: ones that mix any keywords, and typed ones with values and their rows."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"

TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
NAMES = ["a", "b", "ab", "é", "a/b"]
# Exact in binary, since the reference divides floats.
NUMBERS = [-2, -0.5, 0, 1, 1.0, 1.5, 2, 3, 4.0, 6, 2**53 + 1, 1e20]
STRINGS = ["", "a", "ab", "ba", "abc", "é😀", "12", 'q"\\']
PATTERNS = ["^a", "b$", "a|é", "^[0-9]+$", "^.{2}$", "(a|b)c?"]


def typed(kind, **more):
    return {"type": kind} | more


def obj(**properties):
    return typed("object", properties=properties)


def closed(**properties):
    return obj(**properties) | {"additionalProperties": False}


def ref(target):
    return {"$ref": target}


def any_value(rng, depth=2):
    kind = rng.randrange(7 if depth else 4)
    if kind < 4:
        return rng.choice([[None, True, False], NUMBERS, NUMBERS, STRINGS][kind])
    if kind == 4:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {name: any_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(4))}


def any_schema(rng, draft):
    """Small enough, and over few enough names and values, that each keyword decides some cases."""

    def schema(depth, targets):
        if rng.random() < 0.08:
            return rng.random() < 0.7

        def here():
            return schema(depth - 1, targets)

        def inside():
            return schema(depth - 1, ["#", "#/$defs/x", "#/$defs/y~1z"])

        def several(make):
            return lambda: [make() for _ in range(rng.randint(1, 3))]

        def by_name(make, names=NAMES):
            return lambda: {name: make() for name in rng.sample(names, rng.randint(1, 2))}

        def names():
            return rng.sample(NAMES, rng.randint(1, 2))

        makers = {
            "type": lambda: rng.choice([rng.choice(TYPES), rng.sample(TYPES, 4)]),
            "enum": lambda: [any_value(rng, 1) for _ in range(12)],
            "const": lambda: any_value(rng, 1),
            "multipleOf": lambda: rng.choice([0.5, 2, 3]),
            "pattern": lambda: rng.choice(PATTERNS),
            "uniqueItems": lambda: rng.random() < 0.8,
            "required": names,
        }
        for word in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
            makers[word] = lambda: rng.choice(NUMBERS)
        for word in ("Length", "Items", "Properties", "Contains"):
            makers[f"min{word}"] = makers[f"max{word}"] = lambda: rng.randrange(4)
        if targets:
            makers["$ref"] = lambda: rng.choice(targets)
        nested = {
            "properties": by_name(inside),
            "patternProperties": by_name(inside, PATTERNS),
            "dependencies": by_name(lambda: rng.choice([names, here])()),
            "dependentRequired": by_name(names),
            "dependentSchemas": by_name(here),
            "prefixItems": several(inside),
            "items": inside if draft == DRAFT_2020 or rng.random() < 0.5 else several(inside),
        }
        nested |= dict.fromkeys(["allOf", "anyOf", "oneOf"], several(here))
        nested |= dict.fromkeys(["not", "if", "then", "else"], here)
        nested |= dict.fromkeys(["additionalProperties", "propertyNames", "contains"], inside)
        nested |= dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], inside)
        chosen = rng.sample(sorted(makers), rng.randrange(3))
        chosen += rng.sample(sorted(nested), rng.randrange(5) if depth > 0 else 0)
        made = {word: (makers | nested)[word]() for word in chosen}
        if isinstance(made.get("items"), list) and rng.random() < 0.7:
            made["additionalItems"] = inside()
        return made

    definitions = {"x": schema(1, ["#/$defs/y~1z"]), "y/z": schema(1, [])}
    return {"$schema": draft, "$defs": definitions, "allOf": [schema(2, ["#/$defs/x"])]}


@dataclass
class Typed:
    schema: dict
    draw: callable  # gives a JSON value, and what a column holds for it


@dataclass
class Text:
    """Equals any JSON text of this value."""

    value: object

    def __eq__(self, text):
        return (None if text is None else json.loads(text)) == self.value


def _leaves(rng):
    def same(make):
        return lambda: (make(),) * 2

    def spelled(make, spell):
        return lambda: (spell(value := make()), value)

    def moment():
        return datetime(2000, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.getrandbits(50))

    def zoned(value):
        return value.astimezone(timezone(timedelta(minutes=rng.choice([0, 330, -480])))).isoformat()

    def free():
        return (value := any_value(rng), Text(value))

    def formatted(name, make, spell):
        return Typed(typed("string", format=name), spelled(make, spell))

    return [
        Typed(typed("boolean"), same(lambda: rng.random() < 0.5)),
        Typed(typed("integer"), same(lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64))),
        Typed(typed("number"), same(lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20))),
        Typed(typed("string"), same(lambda: rng.choice(STRINGS))),
        Typed({"enum": STRINGS}, same(lambda: rng.choice(STRINGS))),
        formatted("date", lambda: moment().date(), date.isoformat),
        formatted("time", lambda: moment().time(), time.isoformat),
        formatted("date-time", moment, zoned),
        formatted("uuid", lambda: uuid.UUID(int=rng.getrandbits(128)), str),
        Typed({}, free),
    ]


def _nullable(rng, inner):
    word = rng.choice(["oneOf", "anyOf"]) if inner.schema and "anyOf" not in inner.schema else None
    schema = {word or "anyOf": [typed("null"), inner.schema]}
    if isinstance(inner.schema.get("type"), str) and rng.random() < 0.5:
        schema = inner.schema | {"type": [inner.schema["type"], "null"]}
    return Typed(schema, lambda: inner.draw() if rng.random() < 0.7 else (None, None))


def typed_object(rng, depth=3):
    fields = {f"f{index}": _any_typed(rng, depth - 1) for index in range(rng.randint(1, 5))}
    required = [name for name in fields if rng.random() < 0.6]
    schemas = {name: field.schema for name, field in fields.items()}
    schema = rng.choice([obj, closed])(**schemas) | {"required": required}
    if rng.random() < 0.2:
        schema = {"allOf": [obj(**{name: one}) for name, one in schemas.items()]}

    def draw():
        present = [name for name in fields if name in required or rng.random() < 0.7]
        if rng.random() < 0.2:
            rng.shuffle(present)
        drawn = {name: fields[name].draw() for name in present}
        row = dict.fromkeys(fields) | {name: pair[1] for name, pair in drawn.items()}
        return {name: pair[0] for name, pair in drawn.items()}, row

    return Typed(schema, draw)


def _collection(rng, inner, is_map):
    def draw():
        drawn = {name: inner.draw() for name in rng.sample(NAMES, rng.randrange(4))}
        if not is_map:
            return [pair[0] for pair in drawn.values()], [pair[1] for pair in drawn.values()]
        return {k: pair[0] for k, pair in drawn.items()}, [(k, p[1]) for k, p in drawn.items()]

    if is_map:
        return Typed(typed("object", additionalProperties={"allOf": [inner.schema]}), draw)
    return Typed(typed("array", items=inner.schema), draw)


def _any_typed(rng, depth):
    kind = rng.randrange(6) if depth > 0 else 5
    if kind == 0:
        made = typed_object(rng, depth)
    elif kind < 3:
        made = _collection(rng, _any_typed(rng, depth - 1), is_map=kind == 1)
    else:
        made = rng.choice(_leaves(rng))
    return _nullable(rng, made) if rng.random() < 0.3 else made


def spell(rng, value):
    """As one of Python's usual settings writes it."""
    style = rng.choice([{}, {"separators": (",", ":")}, {"indent": 2}])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, **style).encode()
