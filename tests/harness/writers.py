"""Avro records by fastavro, framed by hand, for tests of what tables do with schemas."""

import io

import fastavro

from harness.kafka import Record
from harness.registry import Registry, framed, named, proposal


def record_schema(*fields, name="Event"):
    """Each field is (name, type) or (name, type, more attributes)."""
    listed = [{"name": field[0], "type": field[1]} | dict(*field[2:]) for field in fields]
    return {"type": "record", "name": name, "fields": listed}


def try_register(server, subject, schema, language="AVRO"):
    """The registry's status and reply. Its own compatibility check is out of the way."""
    registry = Registry(server)
    registry.call("PUT", f"/config/{named(subject)}", {"compatibility": "NONE"})
    reply = registry.ask("POST", f"/subjects/{named(subject)}/versions", proposal(schema, language))
    return reply.status, reply.json()


def register(server, subject, schema, language="AVRO"):
    status, reply = try_register(server, subject, schema, language)
    assert status == 200, reply
    return reply["id"]


def framing(schema_id):
    return framed(schema_id, b"")


class Writer:
    def __init__(self, server, schema, subject="t-value"):
        self.id = register(server, subject, schema)
        self.schema = fastavro.parse_schema(schema)

    def payload(self, value):
        out = io.BytesIO()
        fastavro.schemaless_writer(out, self.schema, value)
        return out.getvalue()

    def framed(self, value):
        return framing(self.id) + self.payload(value)

    def __call__(self, **fields):
        return self.framed(fields)

    def with_header(self, **fields):
        return Record(self.payload(fields), headers=[("__value_schema_id", framing(self.id))])
