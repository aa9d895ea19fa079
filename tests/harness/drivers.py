"""Kafka clients in four languages, behind the line protocol of tests/interop/drivers/README.md.

with Driver("kafkajs", server) as client:
    client.ask("produce", "orders", "a", "b")
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache

from harness import ROOT, jvm
from harness.kafka import Record

SOURCES = ROOT / "tests" / "interop" / "drivers"
PATIENCE_SECONDS = 180


def go_command():
    """The Go release that go.mod names. Debian's is too old to fetch it unasked."""
    lines = (SOURCES / "go" / "go.mod").read_text().splitlines()
    (wanted,) = ["go" + line.split()[1] for line in lines if line.startswith("go ")]
    found = jvm.checked(["go", "env", "GOVERSION", "GOOS", "GOARCH"])
    version, system, processor = found.stdout.decode().split()
    if version == wanted:
        return "go"
    module = f"golang.org/toolchain@v0.0.1-{wanted}.{system}-{processor}"

    def unpack(folder):
        fetched = jvm.checked(["go", "mod", "download", "-json", module], cwd=folder)
        shutil.copytree(json.loads(fetched.stdout)["Dir"], folder / "go")
        # A module's files are read-only, and none is executable.
        jvm.checked(["chmod", "-R", "u+wx", folder])

    return jvm.cached(module, unpack) / "go" / "bin" / "go"


@cache
def _go_driver():
    def build(folder):
        for arguments in (["vet"], ["build", "-o", folder / "driver"]):
            jvm.checked([go_command(), *arguments], cwd=SOURCES / "go")

    sources = [path.read_bytes() for path in sorted((SOURCES / "go").iterdir())]
    return jvm.cached(sources, build) / "driver"


def _node_modules():
    files = [SOURCES / "js" / name for name in ("package.json", "package-lock.json")]

    def install(folder):
        for file in files:
            shutil.copy(file, folder)
        quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
        jvm.checked(["npm", "ci", "--ignore-scripts", *quiet], cwd=folder)

    return jvm.cached([file.read_bytes() for file in files], install) / "node_modules"


def _java():
    return jvm.command(SOURCES / "JavaDriver.java", jvm.KAFKA)


def _python(name, interpreter=sys.executable):
    return lambda: [interpreter, SOURCES / f"with_{name}.py"]


def _go():
    return [_go_driver()]


def _node():
    return ["env", f"NODE_PATH={_node_modules()}", "node", SOURCES / "js" / "driver.js"]


# A client's name, what makes its command line, and its variant.
CLIENTS = {
    "java": (_java, "classic"),
    "java-consumer": (_java, "consumer"),
    "librdkafka": (_python("librdkafka"), "classic"),
    "librdkafka-consumer": (_python("librdkafka"), "consumer"),
    "librdkafka-debian": (_python("librdkafka", "/usr/bin/python3"), "debian"),
    "kafka-python": (_python("kafka_python"), "classic"),
    "aiokafka": (_python("aiokafka"), "classic"),
    "franz-go": (_go, "franz-go"),
    "franz-go-consumer": (_go, "franz-go-consumer"),
    "sarama": (_go, "sarama"),
    "sarama-2.8": (_go, "sarama-2.8"),
    "sarama-newest": (_go, "sarama-newest"),
    "kafkajs": (_node, "classic"),
}


def record_for(key, partition=None):
    """What a driver sends for a key."""
    return Record(b'{"key":"%s"}' % key.encode(), key.encode(), partition=partition)


class Driver:
    """One client's process. As a member, it fills `records` and keeps `owned` up to date."""

    def __init__(self, client, server):
        make_command, variant = CLIENTS[client]
        self.client = client
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)
        self.process = subprocess.Popen(
            [*make_command(), server.kafka, variant],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        self.answers = queue.Queue()
        self.records, self.owned = [], set()
        self.listener = threading.Thread(target=self._listen)
        self.listener.start()

    def _listen(self):
        for line in self.process.stdout:
            kind, *words = line.split()
            if kind == "record":
                partition, offset, key, value = words
                value = None if value == "null" else value.encode()
                place = {"partition": int(partition), "offset": int(offset)}
                self.records.append(Record(value, key.encode(), **place))
            elif kind == "owns":
                self.owned = set(map(int, words))
            else:
                assert kind == "ok", line
                self.answers.put(words)

    def _tell(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def ask(self, *words):
        self._tell(*words)
        self.wait_until(self.answers.qsize, f"it answers {words[0]}")
        return self.answers.get()

    def join(self, group, topic, isolation="default"):
        self.records, self.owned = [], set()
        self._tell("member", group, topic, isolation)

    def leave(self):
        """Returns all that the member read."""
        self.ask("leave")
        return self.records

    def keys(self):
        return [record.key.decode() for record in self.records]

    def wait_until(self, condition, what):
        """Fails at once if the client does."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.process.poll() is None, f"{self.client} ended before {what}"
            assert time.monotonic() < deadline, f"{self.client}: still waiting until {what}"
            time.sleep(0.05)

    def __enter__(self):
        return self

    def __exit__(self, kind, *exception):
        self.process.kill()
        self.listener.join()
        self.process.communicate()
        if kind:
            start = max(0, self.log.seek(0, os.SEEK_END) - 5000)
            print(os.pread(self.log.fileno(), 5000, start).decode(errors="replace"))
        self.log.close()
