"""A schema evolves at random, while all of its versions keep writing."""

import itertools
from dataclasses import dataclass, replace

from harness.kafka import produce
from harness.server import Server
from harness.tables import consume_values, load, scan
from harness.writers import Writer, record_schema

WIDER = {"int": "long", "float": "double"}
DRAW = {
    "int": lambda rng: rng.randrange(-(2**31), 2**31),
    "long": lambda rng: rng.randrange(-(2**63), 2**63),
    "float": lambda rng: rng.randrange(1000) / 4,
    "double": lambda rng: rng.random(),
    "string": lambda rng: rng.randbytes(rng.randrange(20)).hex(),
}


@dataclass(frozen=True)
class Field:
    """`identity` stays through every change. `kind` is a type, or the fields of a record."""

    identity: int
    names: tuple
    kind: object
    optional: bool = False


def evolve(fields, rng, numbers):
    fields = list(fields)
    at = rng.randrange(len(fields))
    field = fields[at]
    change = rng.choice(["add", "add", "drop", "rename", "reorder", "widen", "relax", "enter"])
    if change == "add":
        number = next(numbers)
        inner = next(numbers)
        kind = rng.choice([*DRAW, (Field(inner, (f"f{inner}",), "int"),)])
        fields.insert(at, Field(number, (f"f{number}",), kind))
    elif change == "drop" and len(fields) > 1:
        del fields[at]
    elif change == "rename":
        fields[at] = replace(field, names=(f"f{next(numbers)}", *field.names))
    elif change == "reorder":
        rng.shuffle(fields)
    elif change == "relax":
        fields[at] = replace(field, optional=True)
    elif isinstance(field.kind, tuple):
        fields[at] = replace(field, kind=evolve(field.kind, rng, numbers))
    else:
        fields[at] = replace(field, kind=WIDER.get(field.kind, field.kind))
    return tuple(fields)


def schema_of(fields, name="Event"):
    def type_of(field):
        nested = isinstance(field.kind, tuple)
        kind = schema_of(field.kind, f"R{field.identity}") if nested else field.kind
        return ["null", kind] if field.optional else kind

    listed = [(f.names[0], type_of(f), {"aliases": list(f.names[1:])}) for f in fields]
    return record_schema(*listed, name=name)


def draw(fields, rng):
    def value_of(field):
        if field.optional and rng.random() < 0.3:
            return None
        return draw(field.kind, rng) if isinstance(field.kind, tuple) else DRAW[field.kind](rng)

    return {field.names[0]: value_of(field) for field in fields}


def note_names(fields, identities):
    for field in fields:
        identities[field.names[0]] = field.identity
        if isinstance(field.kind, tuple):
            note_names(field.kind, identities)


def by_identity(value, identities):
    """Whatever its fields are called, and without the null ones."""
    if not isinstance(value, dict):
        return value
    known = {identities[k]: v for k, v in value.items() if k in identities and v is not None}
    return {identity: by_identity(inner, identities) for identity, inner in known.items()}


def test_no_evolution_loses_a_value_splits_a_column_or_spoils_replay(tmp_path, rng):
    numbers = itertools.count(1)
    fields = (Field(0, ("f0",), "int"),)
    versions, identities, field_ids, sent, expected = [], {}, {}, [], []
    with Server(tmp_path) as server:
        server.create_topic("t")
        for _ in range(30):
            for _ in range(rng.randint(1, 3)):
                fields = evolve(fields, rng, numbers)
                note_names(fields, identities)
                versions.append((fields, Writer(server, schema_of(fields))))
            values = []
            for own, writer in [*rng.choices(versions, k=5), versions[-1]]:
                value = draw(own, rng)
                values.append(writer.framed(value))
                expected.append(by_identity(value, identities))
            produce(server, "t", values)
            sent += values
            action = rng.choice(["load", "load", "flush", "kill", "rebuild"])
            if action == "kill":
                server.kill()
                server.start()
            elif action != "load":
                server.run("topic", action, "t")
            columns = load(server, "default.t").schema().fields
            assert {field.names[0] for field in fields} <= {column.name for column in columns}
            for column in (column for column in columns if column.field_id > 100):
                assert (
                    field_ids.setdefault(identities[column.name], column.field_id)
                    == column.field_id
                )
        for _ in ("mixed", "cold"):
            for engine in ("pyiceberg", "duckdb"):
                assert [
                    by_identity(row, identities) for row in scan(server, "default.t", engine)
                ] == expected
            assert consume_values(server, "t") == sent
            server.flush("t")
