"""The schema registry's REST API, spoken directly, and what stands in front of an external one."""

import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import SO_REUSEADDR, SOL_SOCKET, socket
from urllib.parse import quote

from confluent_kafka.schema_registry import SchemaRegistryClient

from harness import TOOLS
from harness.web import ask

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"

LEVELS = ["NONE", "BACKWARD", "FORWARD", "FULL"]
LEVELS += [f"{level}_TRANSITIVE" for level in LEVELS[1:]]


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
    """Of anything that has `http`, its HOST:PORT. `base` comes before every path."""

    def __init__(self, server, base=""):
        self.server, self.base = server, base

    def client(self):
        return SchemaRegistryClient({"url": f"http://{self.server.http}{self.base}"})

    def ask(self, method, target, body=None):
        text = None if body is None else json.dumps(body).encode()
        return ask(self.server, method, self.base + target, {"Content-Type": MEDIA_TYPE}, text)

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


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server.proxy
        proxy.requests.append(self.path)
        answer = proxy.answers.get(self.path.partition("?")[0], proxy.fault)
        if answer == "hang":
            proxy.mended.wait(300)
        if answer in ("hang", "drop"):
            return
        if proxy.authorization not in (None, self.headers["Authorization"]):
            answer = 401, {"error_code": 401, "message": "Unauthorized"}
        elif answer is None:
            reply = ask(proxy.behind, "GET", self.path.removeprefix(proxy.prefix))
            answer = reply.status, reply.body
        status, body = answer
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Proxy:
    """Relays GETs to a registry until it is broken.

    A fault is "refuse", "hang", "drop", or a status and a body. `answers` has faults by path.
    """

    def __init__(self, behind, prefix="", authorization=None, tls=None):
        self.behind, self.prefix, self.authorization, self.tls = behind, prefix, authorization, tls
        self.requests, self.answers, self.fault = [], {}, None
        self.mended = threading.Event()
        self.listener = None

        # Keeps the port, on which connections are refused while nothing listens.
        self.holder = socket()
        self.holder.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.http = "{}:{}".format(*self.holder.getsockname())
        self.url = f"{'https' if tls else 'http'}://{self.http}{prefix}"

    def set_fault(self, fault):
        self.fault = fault
        self.mended.set()
        self.mended = threading.Event()
        if fault == "refuse" and self.listener:
            self.listener.shutdown()
            self.listener.server_close()
            self.listener = None
        elif fault != "refuse" and not self.listener:
            self.listener = ThreadingHTTPServer(self.holder.getsockname(), _Relay)
            self.listener.proxy = self
            if self.tls:
                self.listener.socket = self.tls.wrap_socket(self.listener.socket, server_side=True)
            threading.Thread(target=self.listener.serve_forever, args=[0.02]).start()

    def __enter__(self):
        self.set_fault(None)
        return self

    def __exit__(self, *exception):
        self.set_fault("refuse")
        self.holder.close()


class Finder:
    """The server's finder over an external registry; tests/tools/finder.c has its questions."""

    def __init__(self, url, timeout_ms=120_000, ca_file=None):
        command = [TOOLS / "finder", url, str(timeout_ms), *([ca_file] if ca_file else [])]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def wait(self):
        print("wait", file=self.process.stdin, flush=True)

    def ask(self, question):
        print(question, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0
