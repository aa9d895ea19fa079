"""The JSON events again as Avro and as Protobuf, by fastavro and Google's library.

Each has the columns that Tarn infers for the JSON, so that all three write the same Parquet.
"""

import hashlib
import io
import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from bench.events import Event, Shape

# Parts the records in a file. kcat takes any bytes for that, and no record has these.
DELIMITER = "<end-of-record>"

# The first schema of a new registry has the id 1.
FRAMING = b"\0\0\0\0\1"

Field = descriptor_pb2.FieldDescriptorProto
SCALARS = {
    pa.int64(): ("long", Field.TYPE_INT64),
    pa.float64(): ("double", Field.TYPE_DOUBLE),
    pa.string(): ("string", Field.TYPE_STRING),
    pa.bool_(): ("boolean", Field.TYPE_BOOL),
}


@dataclass(frozen=True)
class Encoding:
    language: str
    schema: str
    encode: Callable[[Event], bytes]


def avro_type(shape: Shape, name: str, kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return {"type": "array", "items": avro_type(shape, name, kind.value_type)}
    if pa.types.is_struct(kind):
        fields = [{"name": f.name, "type": avro_type(shape, f.name, f.type)} for f in kind]
        return {"type": "record", "name": name.title(), "fields": fields}
    return ["null", SCALARS[kind][0]] if name in shape.optional else SCALARS[kind][0]


def avro(shape: Shape) -> Encoding:
    schema = avro_type(shape, "event", pa.struct(shape.schema))
    parsed = fastavro.parse_schema(schema)

    def encode(event: Event) -> bytes:
        out = io.BytesIO()
        fastavro.schemaless_writer(out, parsed, event)
        return FRAMING + out.getvalue()

    return Encoding("AVRO", json.dumps(schema), encode)


def add_message(shape: Shape, file: Any, name: str, struct: pa.StructType) -> None:
    message = file.message_type.add(name=name)
    for number, column in enumerate(struct, 1):
        repeated = pa.types.is_list(column.type)
        kind = column.type.value_type if repeated else column.type
        label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
        field = message.field.add(name=column.name, number=number, label=label)
        if pa.types.is_struct(kind):
            field.type, field.type_name = Field.TYPE_MESSAGE, f".{column.name.title()}"
            add_message(shape, file, column.name.title(), kind)
        else:
            field.type = SCALARS[kind][1]
        if column.name in shape.optional:
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{column.name}")


def protobuf(shape: Shape) -> Encoding:
    file = descriptor_pb2.FileDescriptorProto(name="event.proto", syntax="proto3")
    add_message(shape, file, "Event", pa.struct(shape.schema))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))

    def encode(event: Event) -> bytes:
        return FRAMING + b"\0" + bytes(message(**event).SerializeToString())

    return Encoding("PROTOBUF", b64encode(file.SerializeToString()).decode(), encode)


ENCODINGS = {"Avro": avro, "Protobuf": protobuf}


def records_file(encoding: Encoding, events: Path) -> Path:
    """Lies beside the JSON, and is made again only if that or this file has changed."""
    version = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    path = events.with_name(f"{events.stem}-{version}.{encoding.language.lower()}")
    if not path.exists():
        partial = path.with_suffix(".partial")
        with events.open() as lines, partial.open("wb") as file:
            for line in lines:
                file.write(encoding.encode(json.loads(line)) + DELIMITER.encode())
        partial.rename(path)
    return path
