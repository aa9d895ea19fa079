"""Drives a schema language through tests/tools/typed.c, with no server.

with Driver() as driver:
    schema = driver.schema("AVRO", '"long"')
    assert schema.decode([b"\\x02"]).values == [{"value": 1}]
"""

import json
import subprocess
from base64 import b64decode, b64encode
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from harness import TOOLS

FORMS = ["canonical", "normalized", "serialized", "resolved"]

# The column that the driver adds to empty structs, and to all of an evolved table's.
EXTRA = "_extra"


class RefusedError(Exception):
    """A failure that the language reported."""

    def __init__(self, answer):
        super().__init__(answer["error"])
        self.hint = answer["hint"]


@dataclass
class Row:
    error: str | None = None  # why it would be a dead letter
    exact: bool = False
    layout: bytes | None = None
    rescued: bytes | None = None
    size: int = 0


@dataclass
class Decoded:
    outline: dict
    rows: list  # one for each payload
    parquet: bytes  # of the rows that have no error

    @property
    def table(self):
        return pq.read_table(pa.BufferReader(self.parquet))

    @property
    def values(self):
        return self.table.to_pylist()

    @property
    def errors(self):
        return [row.error for row in self.rows if row.error]

    @property
    def inexact(self):
        return sum(not row.exact for row in self.rows)


def shape(node):
    """An outline as dictionaries (structs), lists (lists and maps), and types or meanings."""
    if node["type"] == "struct":
        return {child["name"]: shape(child) for child in node["children"]}
    return [shape(child) for child in node["children"]] or node["meaning"] or node["type"]


def _pack(items):
    return [b64encode(item.encode() if isinstance(item, str) else item).decode() for item in items]


def _unpack(text):
    return None if text is None else b64decode(text)


@dataclass
class Schema:
    """Every call parses the source anew, and raises RefusedError if that fails."""

    driver: "Driver"
    source: dict
    message: list | str | None

    def _ask(self, action, **more):
        return self.driver.ask(do=action, schema=self.source, message=self.message, **more)

    def print(self, form="canonical"):
        return b64decode(self._ask("print", form=FORMS.index(form))["text"]).decode()

    def compare(self, writer):
        """Why this schema cannot read what `writer` wrote."""
        return self._ask("compare", writer=writer.source)["incompatibilities"]

    def outline(self):
        return self._ask("outline")["outline"]

    def shape(self):
        return shape(self.outline())

    def decode(self, payloads, evolved=False):
        """Also checks that each exact row encodes to its payload."""
        answer = self._ask("decode", payloads=_pack(payloads), evolved=evolved)
        rows = []
        for payload, row in zip(payloads, answer["rows"], strict=True):
            if "error" in row:
                rows.append(Row(row["error"]))
                continue
            if row["exact"]:
                assert _unpack(row.get("replayed")) == payload, (self.source, payload, row)
            layout, rescued = _unpack(row["layout"]), _unpack(row["rescued"])
            rows.append(Row(None, row["exact"], layout, rescued, row["bytes"]))
        return Decoded(answer["outline"], rows, b64decode(answer["parquet"]))

    def _translate(self, action, inputs):
        outputs = self._ask(action, inputs=_pack(inputs))["outputs"]
        return [RefusedError(out) if isinstance(out, dict) else b64decode(out) for out in outputs]

    def to_json(self, payloads):
        """For each payload, its text as bytes, or a RefusedError."""
        return self._translate("to_json", payloads)

    def from_json(self, texts):
        """For each text, its payload, or a RefusedError."""
        return self._translate("from_json", texts)


class Driver:
    """One process for any number of requests. It must end cleanly, which shows leaks."""

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([TOOLS / "typed"], **pipes)
        return self

    def __exit__(self, kind, *_):
        self.process.communicate()
        assert kind or self.process.returncode == 0

    def ask(self, **request):
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line, f"the driver ended on {str(request)[:2000]}"
        answer = json.loads(line)
        if "error" in answer:
            raise RefusedError(answer)
        return answer

    def schema(self, language, text, references=(), message=None):
        """`references` are pairs of a name and a text. What is not text is written as JSON.
        `message` is a Protobuf message's name or path."""

        def as_text(given):
            return given if isinstance(given, str) else json.dumps(given)

        listed = [[name, as_text(used)] for name, used in references]
        source = {"language": language, "text": as_text(text), "references": listed}
        return Schema(self, source, message)
