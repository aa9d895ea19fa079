"""The schema registry's REST API, spoken directly."""

import json
from urllib.parse import quote

from confluent_kafka.schema_registry import SchemaRegistryClient

from harness.web import ask

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


def named(subject):
    return quote(subject, safe="")


def proposal(schema, language="AVRO", references=(), **more):
    """`schema` is text or a JSON value, and a reference is (name, subject, version)."""
    body = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
    links = [dict(zip(("name", "subject", "version"), link, strict=True)) for link in references]
    return body | {"schemaType": language, "references": links} | more


def record(name="Event", **fields):
    """An Avro record. A field is a type, or (type, default)."""
    members = [
        {"name": key, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": key, "type": kind}
        for key, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": members}


def framed(schema_id, payload):
    """For Protobuf, the payload starts with the message's path: b"\\0" for the first."""
    return b"\0" + schema_id.to_bytes(4, "big") + payload


class Registry:
    """Of anything that has `http`, its HOST:PORT."""

    def __init__(self, server):
        self.server = server

    def client(self):
        return SchemaRegistryClient({"url": f"http://{self.server.http}"})

    def ask(self, method, target, body=None):
        text = None if body is None else json.dumps(body).encode()
        return ask(self.server, method, target, {"Content-Type": MEDIA_TYPE}, text)

    def call(self, method, target, body=None):
        reply = self.ask(method, target, body)
        assert reply.status == 200, reply.body
        return reply.json()

    def get(self, target):
        return self.call("GET", target)

    def refusal(self, method, target, body=None):
        """Returns the error's code and its message."""
        reply = self.ask(method, target, body)
        assert reply.status != 200, reply.body
        error = reply.json()
        assert str(error["error_code"])[:3] == str(reply.status)
        return error["error_code"], error["message"]

    def register(self, subject, *arguments, **more):
        """Takes what proposal() takes, and returns the id."""
        body = proposal(*arguments, **more)
        return self.call("POST", f"/subjects/{named(subject)}/versions", body)["id"]

    def refuse(self, subject, *arguments, **more):
        """The refusal of a registration."""
        body = proposal(*arguments, **more)
        return self.refusal("POST", f"/subjects/{named(subject)}/versions", body)

    def set_level(self, level, subject=None):
        target = f"/config/{named(subject)}" if subject else "/config"
        self.call("PUT", target, {"compatibility": level})

    def set_mode(self, mode, subject=None):
        target = f"/mode/{named(subject)}" if subject else "/mode"
        self.call("PUT", f"{target}?force=true", {"mode": mode})
