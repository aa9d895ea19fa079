"""HTTP requests that reach the server exactly as they are written."""

import json
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def ask(server, method, target, headers=None, body=None):
    """Unlike most clients, this neither tidies nor encodes the target."""
    connection = HTTPConnection(server.http, timeout=120)
    try:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()
