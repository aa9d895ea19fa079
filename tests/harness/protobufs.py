"""Random Protobuf schemas and values, with protoc and Google's library as the judges."""

import datetime as dt
import importlib
import json
import math
import struct
import tempfile
from base64 import b64encode
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import count
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from grpc_tools import protoc

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
KEYS = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string"
SCALARS = [*KEYS.split(), "float", "double", "bytes"]
WRAPPED = ["Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"]
WRAPPERS = [f"{name}Value" for name in WRAPPED]
FREE_FORM = ["Struct", "Value", "ListValue"]
WELL_KNOWN = [*WRAPPERS, *FREE_FORM, *["Timestamp"] * 5, *["Duration"] * 3, "Any", "Empty"]
HEADS = {
    "proto2": 'syntax = "proto2";',
    "proto3": 'syntax = "proto3";',
    "2023": 'edition = "2023";',
}

# Each after its imports.
BUILTIN_MODULES = {
    "google.protobuf": "any source_context type api descriptor duration empty field_mask struct "
    "timestamp wrappers",
    "google.type": "calendar_period color date datetime dayofweek decimal expr fraction interval "
    "latlng money month phone_number postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta type.decimal type.variant types.decimal",
}


@cache
def builtins():
    """The descriptors of the files that need no reference, from their makers' libraries."""
    files = descriptor_pb2.FileDescriptorSet()
    for package, names in BUILTIN_MODULES.items():
        for name in names.split():
            module = importlib.import_module(f"{package}.{name}_pb2")
            files.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
    return files


def compile_files(texts):
    """protoc's descriptors for a dictionary from paths to texts, or None if it refuses them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_bytes(builtins().SerializeToString())
        for path, text in texts.items():
            (folder / path).write_text(text, encoding="utf-8")
        flags = [f"-I{folder}", f"--descriptor_set_in={folder}/in", f"-o{folder}/out"]
        if protoc.main(["protoc", *flags, *texts]) != 0:
            return None
        return list(descriptor_pb2.FileDescriptorSet.FromString((folder / "out").read_bytes()).file)


def pool_of(files):
    pool = descriptor_pool.DescriptorPool()
    for file in [*builtins().file, *files]:
        pool.Add(file)
    return pool


def serialized(file):
    return b64encode(file.SerializeToString()).decode()


@dataclass
class Case:
    """A schema whose payloads are of the first message of its last file."""

    texts: dict

    def __post_init__(self):
        self.files = compile_files(self.texts)
        assert self.files, self.texts
        *self.references, (path, self.text) = self.texts.items()
        first = self.files[-1].message_type[0].name
        self.pool = pool_of(self.files)
        self.descriptor = self.pool.FindFileByName(path).message_types_by_name[first]
        self.type = message_factory.GetMessageClass(self.descriptor)

    def open(self, driver):
        return driver.schema("PROTOBUF", self.text, self.references)

    def sample(self, rng, size):
        return [fill(rng, self.type(), rng.choice([0.3, 0.7, 1])) for _ in range(size)]


class _FileWriter:
    def __init__(self, rng, package, syntax, messages=(), enums=()):
        self.rng, self.package, self.syntax = rng, package, syntax
        self.messages, self.enums = list(messages), list(enums)
        self.serial = count()

    def enum(self, scope):
        name = f"E{next(self.serial)}"
        numbers = [0, *self.rng.sample([1, 2, 3, 7, 300, -1, 2**31 - 1, -(2**31)], 3)]
        alias = self.rng.random() < 0.2
        numbers += numbers[1:2] * alias
        body = " ".join(f"{name}_V{i} = {number};" for i, number in enumerate(numbers))
        self.enums.append(f"{scope}.{name}")
        return f"enum {name} {{ {'option allow_alias = true;' * alias} {body} }}"

    def type(self):
        kinds = [SCALARS, self.enums, self.messages, [f"google.protobuf.{n}" for n in WELL_KNOWN]]
        name = self.rng.choice(self.rng.choices(kinds, [9, 2, 3, 4])[0] or SCALARS)
        if name.startswith(self.package + "."):
            return self.rng.choice([name, "." + name, name.removeprefix(self.package + ".")])
        return name

    def options(self, kind, label):
        is_number = kind in SCALARS and kind not in ("string", "bytes")
        options = []
        if label == "repeated" and is_number:
            editions = [f"features.repeated_field_encoding = {x}" for x in ("PACKED", "EXPANDED")]
            options = editions if self.syntax == "2023" else ["packed = true", "packed = false"]
        elif label == "" and self.syntax == "2023" and kind in SCALARS:
            options = [f"features.field_presence = {x}" for x in ("IMPLICIT", "LEGACY_REQUIRED")]
        elif self.syntax == "2023" and kind.rpartition(".")[2].startswith("M"):
            options = ["features.message_encoding = DELIMITED"]
        elif label == "optional" and self.syntax == "proto2" and kind in SCALARS:
            options = [f"default = {'true' if kind == 'bool' else 7 if is_number else repr('a')}"]
        options += [None, None, "deprecated = true", f'json_name = "j{next(self.serial)}"']
        option = self.rng.choice(options)
        return f" [{option}]" if option else ""

    def field(self, numbers, in_oneof=False):
        name, number, kind = f"f_{next(self.serial)}", numbers.pop(), self.type()
        labels = {
            "proto2": ["optional", "optional", "repeated", *["required"] * (kind in SCALARS)],
            "proto3": ["", "", "optional", "repeated"],
            "2023": ["", "", "repeated"],
        }
        label = "" if in_oneof else self.rng.choice(labels[self.syntax])
        if not in_oneof and self.rng.random() < 0.15:
            return f"map<{self.rng.choice(KEYS.split())}, {kind}> {name} = {number};"
        if self.syntax == "proto2" and label != "required" and self.rng.random() < 0.1:
            return f"{label} group {name.upper()} = {number} {{ {self.field([1])} }}"
        options = "" if in_oneof else self.options(kind, label)
        return f"{label} {kind} {name} = {number}{options};"

    def message(self, scope, depth=0, least=0):
        rng, name = self.rng, f"M{next(self.serial)}"
        full = f"{scope}.{name}"
        recursive = rng.random() < 0.3
        self.messages += [full] * recursive
        numbers = rng.sample([*range(1, 40), 300, 2047, 2048, 2**29 - 1], 36)
        parts = []
        for _ in range(rng.randint(least, 9 - 3 * depth)):
            roll = rng.random()
            if roll < 0.1:
                members = " ".join(self.field(numbers, True) for _ in range(rng.randint(1, 3)))
                parts.append(f"oneof o{next(self.serial)} {{ {members} }}")
            elif roll < 0.25 and depth < 2:
                parts.append(self.message(full, depth + 1) if roll < 0.2 else self.enum(full))
            parts.append(self.field(numbers))
        if self.syntax == "proto2" and rng.random() < 0.3:
            field = f"{rng.choice(['optional', 'repeated'])} {self.type()} x{next(self.serial)}"
            parts.append(f"extensions 40 to 50; extend {name} {{ {field} = 45; }}")
        self.messages += [full] * (not recursive)
        return f"message {name} {{ // a comment\n" + "\n".join(parts) + "\nreserved 60 to 70; }"

    def file(self, imports=()):
        known = ["any", "duration", "empty", "struct", "timestamp", "wrappers"]
        paths = [*imports, *(f"google/protobuf/{name}.proto" for name in known)]
        head = [HEADS[self.syntax], f"package {self.package};", *(f'import "{p}";' for p in paths)]
        body = [self.enum(self.package), self.message(self.package)]
        return "\n".join([*head, self.message(self.package, least=4), *body]) + "\n"


def random_case(rng, syntaxes=("proto2", "proto3", "proto3", "2023")):
    base = _FileWriter(rng, "lib.base", rng.choice(syntaxes))
    texts = {"base.proto": base.file()}
    enums = base.enums if base.syntax != "proto2" else []
    main = _FileWriter(rng, "app.v1", rng.choice(syntaxes), base.messages, enums)
    return Case(texts | {"main.proto": main.file(["base.proto"])})


def _text(rng):
    return "".join(rng.choices('ab Z"\\\n\0é€😀', k=rng.choice([0, 1, 3, 8, 31, 32, 33, 140])))


@cache
def _is_proto2(file):
    return not descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb).syntax


def _scalar(rng, field):
    if field.type == Field.TYPE_ENUM:
        known = list(field.enum_type.values_by_number)
        # Java and C++ cannot set an unknown number in a proto2 file, even of an open enum.
        closed = field.enum_type.is_closed or _is_proto2(field.containing_type.file)
        return rng.choice(known if closed else [*known, 99, -5])
    if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        scaled = rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)
        return rng.choice([0.0, -0.0, 1.5, 0.1, math.nan, math.inf, -math.inf, scaled, scaled])
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 5, 200]))
    if field.type in (Field.TYPE_STRING, Field.TYPE_BOOL):
        return _text(rng) if field.type == Field.TYPE_STRING else rng.random() < 0.5
    bits = 32 if field.cpp_type in (Field.CPPTYPE_INT32, Field.CPPTYPE_UINT32) else 64
    signed = field.cpp_type in (Field.CPPTYPE_INT32, Field.CPPTYPE_INT64)
    bits -= signed
    value = rng.choice([0, 2**bits - 1, *(rng.getrandbits(rng.randint(1, bits)) for _ in "abc")])
    return ~value if signed and rng.random() < 0.4 else value


def _json(rng, depth):
    if depth < 3 and rng.random() < 0.4:
        items = [_json(rng, depth + 1) for _ in range(rng.randint(0, 3))]
        return items if rng.random() < 0.5 else {_text(rng)[:6]: item for item in items}
    return rng.choice([None, True, False, 0, -0.0, 12, 1e300, rng.random(), _text(rng), "NaN"])


def _special(descriptor):
    return descriptor.name if descriptor.file.package == "google.protobuf" else None


def _is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def _fields(message):
    return [
        *message.DESCRIPTOR.fields,
        *message.DESCRIPTOR.file.pool.FindAllExtensions(message.DESCRIPTOR),
    ]


def _get(message, field):
    return message.Extensions[field] if field.is_extension else getattr(message, field.name)


def _fill_special(rng, message, kind):
    if kind in FREE_FORM:
        value = _json(rng, 1)
        json_format.ParseDict(
            {"Struct": {"k": value}, "ListValue": [value]}.get(kind, value), message
        )
        return
    low, high = (
        (-62135596800, 253402300799) if kind == "Timestamp" else (-315576000000, 315576000000)
    )
    message.seconds = rng.choice([0, -1, low, high, rng.randint(low, high), 1700000000])
    nanos = rng.choice([0, 1, 999999999, 250000000, rng.randrange(10**9)])
    message.nanos = -nanos if kind == "Duration" and message.seconds < 0 else nanos


def fill(rng, message, chance):
    """Sets each field with this chance, which falls with depth."""
    message.SetInParent()
    if (kind := _special(message.DESCRIPTOR)) in ("Timestamp", "Duration", *FREE_FORM):
        _fill_special(rng, message, kind)
        return message
    fields = _fields(message)
    for field in rng.sample(fields, len(fields)):
        if not field.is_required and rng.random() >= chance:
            continue
        target, deeper = _get(message, field), chance * 0.5
        if _is_map(field):
            key, value = field.message_type.fields
            for _ in range(rng.choice([1, 2, 3]) if value.message_type else rng.choice([1, 3, 25])):
                if value.message_type:
                    fill(rng, _cleared(target[_scalar(rng, key)]), deeper)
                else:
                    target[_scalar(rng, key)] = _scalar(rng, value)
        elif field.is_repeated and field.message_type:
            for _ in range(rng.randint(1, 2)):
                fill(rng, target.add(), deeper)
        elif field.is_repeated:
            target.extend(_scalar(rng, field) for _ in range(rng.choice([1, 2, 5, 40])))
        elif field.message_type:
            fill(rng, target, deeper)
        elif field.is_extension:
            message.Extensions[field] = _scalar(rng, field)
        else:
            setattr(message, field.name, _scalar(rng, field))
    return message


def _cleared(message):
    message.Clear()
    return message


def _check_scalar(field, value, found, in_json):
    if field.type == Field.TYPE_ENUM:
        names = [constant.name for constant in field.enum_type.values if constant.number == value]
        value = [*names, str(value)][0]
    elif field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        form = "f" if field.type == Field.TYPE_FLOAT else "d"
        value, found = (
            repr(struct.unpack(form, struct.pack(form, float(x)))) for x in (value, found)
        )
    elif field.type == Field.TYPE_BYTES and in_json:
        value = b64encode(value).decode()
    assert found == value and isinstance(found, bool) == isinstance(value, bool), field.full_name


def _check_timestamp(value, time, nanos):
    assert time == EPOCH + dt.timedelta(seconds=value.seconds, microseconds=value.nanos // 1000)
    assert nanos == value.nanos % 1000


def _check_value(field, value, found, in_json):
    if not field.message_type:
        return _check_scalar(field, value, found, in_json)
    kind = _special(field.message_type)
    if kind in WRAPPERS:
        return _check_scalar(field.message_type.fields[0], value.value, found, in_json)
    if not in_json and isinstance(found, str):
        found, in_json = json.loads(found), True
    if kind in FREE_FORM or (in_json and kind in ("Timestamp", "Duration")):
        assert found == json_format.MessageToDict(value), field.full_name
    elif kind == "Timestamp":
        _check_timestamp(value, found["time"], found["nanos"])
    elif kind == "Duration":
        assert found == value.seconds + Decimal(value.nanos).scaleb(-9)
    else:
        check_row(value, found, in_json)


def _check_repeated(field, values, found, in_json):
    if not in_json and isinstance(found, str):
        found, in_json = json.loads(found), True
    assert len(found) == len(values), field.full_name
    if _is_map(field):
        found = dict(found)
        for key in values:
            name = json.dumps(key) if in_json and not isinstance(key, str) else key
            _check_value(field.message_type.fields[1], values[key], found[name], in_json)
    else:
        for value, element in zip(values, found, strict=True):
            _check_value(field, value, element, in_json)


def check_row(message, row, in_json=False):
    """Asserts that a table's row, or the JSON of a payload, has the values of Google's message."""
    present = {field.number for field, _ in message.ListFields()}
    for field in _fields(message):
        name = f"[{field.full_name}]" if in_json and field.is_extension else field.name
        value = _get(message, field)
        is_timestamp = field.message_type and _special(field.message_type) == "Timestamp"
        if field.is_repeated:
            _check_repeated(field, value, row[name], in_json)
        elif field.has_presence and field.number not in present:
            assert name not in row if in_json else row[name] is None, field.full_name
        elif is_timestamp and not in_json:
            _check_timestamp(value, row[name], row[f"{name}_nanos"])
        else:
            _check_value(field, value, row[name], in_json)


def check_payloads(driver, case, payloads, evolved=False):
    """Asserts that they decode to what Google's library reads. Returns how many are not exact."""
    decoded = case.open(driver).decode(payloads, evolved)
    assert decoded.errors == [], case.texts
    for payload, row in zip(payloads, decoded.values, strict=True):
        check_row(case.type.FromString(payload), row)
    return decoded.inexact
