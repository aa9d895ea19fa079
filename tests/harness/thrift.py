"""Enough of Thrift's compact protocol to look into Parquet files, and to make odd ones.

A struct is a dictionary by field id.
"""

BOOLEAN, I32, I64, BYTES, LIST, STRUCT = 1, 5, 6, 8, 9, 12


class Long(int):
    """Written as an i64, where a plain int is an i32."""


def _read_varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def read(stream, kind=STRUCT):
    if kind <= 3:
        return stream.read(1)[0]
    if kind <= I64:
        return (number := _read_varint(stream)) >> 1 ^ -(number & 1)
    if kind == BYTES:
        return stream.read(_read_varint(stream))
    if kind == LIST:
        size, item = divmod(stream.read(1)[0], 16)
        return [read(stream, item) for _ in range(_read_varint(stream) if size == 15 else size)]
    fields, last = {}, 0
    while header := stream.read(1)[0]:
        step, kind = divmod(header, 16)
        last += step
        fields[last] = kind == BOOLEAN if kind <= 2 else read(stream, kind)
    return fields


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def _kind(value):
    return {int: I32, Long: I64, bytes: BYTES, list: LIST, dict: STRUCT}[type(value)]


def write(value):
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        return bytes([0xF0 | _kind(value[0])]) + varint(len(value)) + b"".join(map(write, value))
    return (
        b"".join(bytes([_kind(item)]) + write(key) + write(item) for key, item in value.items())
        + b"\0"
    )
