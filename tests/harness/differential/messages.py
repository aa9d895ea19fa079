"""Any message of Kafka's, in any version, written and read by the definitions in Kafka's jar."""

import functools
import io
import struct
import uuid
from zipfile import ZipFile

from harness import jvm
from harness.kafka_definitions import parse_definition, snake_case, span

NO_ID = uuid.UUID(int=0)
NUMBERS = {"bool": "?", "int8": "b", "int16": "h", "uint16": "H", "int32": "i", "int64": "q"}
NUMBERS["float64"] = "d"
SIZED = {"string": "h", "bytes": "i", "records": "i"}


class Struct(dict):
    """A decoded struct. Its fields are attributes too."""

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(f"{name} is not among {list(self)}")
        return self[name]


@functools.cache
def definition(name):
    (path,) = [jar for jar in jvm.jars(jvm.KAFKA) if "kafka-clients" in jar]
    with ZipFile(path) as jar:
        return parse_definition(jar.read(f"common/message/{name}.json").decode())


@functools.cache
def api_names():
    (path,) = [jar for jar in jvm.jars(jvm.KAFKA) if "kafka-clients" in jar]
    with ZipFile(path) as jar:
        files = [name.rpartition("/")[2] for name in jar.namelist()]
    names = [name.removesuffix("Request.json") for name in files if name.endswith("Request.json")]
    return {definition(f"{name}Request")["apiKey"]: name for name in names}


def valid_versions(api):
    return span(definition(f"{api}Request")["validVersions"])


def _default(field):
    kind, text = field["type"], str(field.get("default", "")).lower()
    if text == "null":
        return None
    if kind.startswith("[]"):
        return []
    if kind in NUMBERS:
        return text == "true" if kind == "bool" else int(text or "0", 0)
    if field["fields"]:
        return Struct({snake_case(each["name"]): _default(each) for each in field["fields"]})
    return {"uuid": NO_ID, "string": field.get("default", ""), "bytes": b"", "records": None}[kind]


def _varint(number):
    more = number >> 7
    return bytes([number & 127 | 128]) + _varint(more) if more else bytes([number])


class _Codec:
    def __init__(self, message, version):
        self.version = version
        self.flexible = version in span(message["flexibleVersions"])

    def split(self, fields):
        """The fields that this version has: those in line, and the tagged ones by tag."""
        fields = [each for each in fields if self.version in span(each["versions"])]
        tagged = [each for each in fields if self.version in span(each.get("taggedVersions"))]
        return [each for each in fields if each not in tagged], {int(f["tag"]): f for f in tagged}

    def nullable(self, field):
        return self.version in span(field.get("nullableVersions"))


class _Writer(_Codec):
    """It writes a null even where none is allowed, for scenarios that want that."""

    def length(self, value, code):
        size = -1 if value is None else len(value)
        return _varint(size + 1) if self.flexible else struct.pack(f">{code}", size)

    def value(self, field, kind, value):
        if kind.startswith("[]"):
            items = (self.value(field, kind[2:], item) for item in value or [])
            return self.length(value, "i") + b"".join(items)
        if kind in NUMBERS:
            return struct.pack(f">{NUMBERS[kind]}", value)
        if kind == "uuid":
            return (value or NO_ID).bytes
        if kind in SIZED:
            data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
            return self.length(data, SIZED[kind]) + (data or b"")
        if kind == field["type"] and self.nullable(field):
            return b"\xff" if value is None else b"\1" + self.struct(field["fields"], value)
        return self.struct(field["fields"], value)

    def struct(self, fields, values):
        unknown = set(values) - {snake_case(each["name"]) for each in fields}
        assert not unknown, f"{unknown} not among {[snake_case(each['name']) for each in fields]}"

        def written(field):
            value = values.get(snake_case(field["name"]), _default(field))
            if (
                value is None
                and snake_case(field["name"]) not in values
                and field["type"][0] == "["
            ):
                value = None if self.nullable(field) else []
            return self.value(field, field["type"], value)

        in_line, tagged = self.split(fields)
        data = b"".join(map(written, in_line))
        if not self.flexible:
            return data
        given = {tag: written(f) for tag, f in tagged.items() if snake_case(f["name"]) in values}
        tags = (_varint(tag) + _varint(len(given[tag])) + given[tag] for tag in sorted(given))
        return data + _varint(len(given)) + b"".join(tags)


class _Reader(_Codec):
    def __init__(self, message, version, data):
        super().__init__(message, version)
        self.input = io.BytesIO(data)

    def take(self, size):
        data = self.input.read(size)
        assert len(data) == size, "the message ends too soon"
        return data

    def number(self, code):
        return struct.unpack(f">{code}", self.take(struct.calcsize(code)))[0]

    def varint(self):
        byte = self.take(1)[0]
        return byte & 127 | self.varint() << 7 if byte & 128 else byte

    def length(self, field, code):
        size = self.varint() - 1 if self.flexible else self.number(code)
        assert size >= 0 or self.nullable(field), f"{field['name']} cannot be null"
        return size

    def value(self, field, kind):
        if kind.startswith("[]"):
            count = self.length(field, "i")
            return None if count < 0 else [self.value(field, kind[2:]) for _ in range(count)]
        if kind in NUMBERS:
            return self.number(NUMBERS[kind])
        if kind == "uuid":
            return uuid.UUID(bytes=self.take(16))
        if kind in SIZED:
            size = self.length(field, SIZED[kind])
            data = None if size < 0 else self.take(size)
            return data.decode(errors="replace") if kind == "string" and size >= 0 else data
        if kind == field["type"] and self.nullable(field) and self.number("b") < 0:
            return None
        return self.struct(field["fields"])

    def struct(self, fields):
        values = Struct({snake_case(each["name"]): _default(each) for each in fields})
        in_line, tagged = self.split(fields)
        for field in in_line:
            values[snake_case(field["name"])] = self.value(field, field["type"])
        for _ in range(self.varint() if self.flexible else 0):
            field, size = tagged[self.varint()], self.varint()
            end = self.input.tell() + size
            values[snake_case(field["name"])] = self.value(field, field["type"])
            assert self.input.tell() == end, f"{field['name']} has the wrong size"
        return values


def encode_request(api, version, correlation_id, client_id, fields):
    """A frame, without its size."""
    message = definition(f"{api}Request")
    writer = _Writer(message, version)
    client = client_id.encode()
    header = struct.pack(">hhih", message["apiKey"], version, correlation_id, len(client)) + client
    return header + b"\0" * writer.flexible + writer.struct(message["fields"], fields)


def decode_response(api, version, data):
    """The correlation id and the body of a frame, which must hold nothing else."""
    message = definition(f"{api}Response")
    unsupported = api == "ApiVersions" and data[4:6] == struct.pack(">h", 35)
    reader = _Reader(message, 0 if unsupported else version, data)
    correlation_id = reader.number("i")
    if reader.flexible and api != "ApiVersions":
        reader.struct([])
    body = reader.struct(message["fields"])
    assert reader.input.read() == b"", f"bytes follow the answer to {api} version {version}"
    return correlation_id, body
