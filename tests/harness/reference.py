"""Apache Kafka itself: one node on loopback, which settles what Tarn should answer.

with Reference(folder) as reference, Wire(reference) as wire:
    wire.call("Metadata", 12, topics=None)

`python -m harness.reference [KEY=VALUE...]` runs one until it is interrupted. Tests use that one,
and start none, if TARN_REFERENCE_PORT names its port.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import jvm

BROKER = ("org.apache.kafka:kafka_2.13:4.4.0", "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5")
CLUSTER_ID = "dGFybi1yZWZlcmVuY2UtMA"
START_SECONDS = 300

# Tarn has these options too, and is given them when it is compared with Kafka.
SHARED_CONFIG = {"group.initial.rebalance.delay.ms": 0}

CONFIG = SHARED_CONFIG | {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 250,
    "share.coordinator.state.topic.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    # Where Tarn's defaults differ on purpose, as docs/kafka-differences.md says.
    "log.retention.ms": -1,
    "log.message.timestamp.after.max.ms": 2**63 - 1,
    # A small machine, which may stall for a while without the broker being fenced.
    "broker.session.timeout.ms": 300_000,
    "controller.quorum.append.linger.ms": 0,
    "group.coordinator.append.linger.ms": 0,
    "log.cleaner.dedupe.buffer.size": 2**22,
    "num.network.threads": 2,
    "num.io.threads": 4,
}

LOGGING = """\
rootLogger.level = WARN
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d %p %c %m%n
logger.start.name = kafka.server.KafkaRaftServer
logger.start.level = INFO
"""


def _free_addresses(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]
    for each in sockets:
        each.close()
    return addresses


class Reference:
    """`kafka` is its address, as for harness.server.Server. `config` holds more broker configs."""

    def __init__(self, folder, config=None):
        self.folder = Path(folder)
        self.log_path = self.folder / "kafka.log"
        self.config = config or {}
        self.kafka = self.process = None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def _write_config(self):
        self.kafka, controller = _free_addresses(2)
        places = {
            "listeners": f"PLAINTEXT://{self.kafka},CONTROLLER://{controller}",
            "controller.quorum.voters": f"{CONFIG['node.id']}@{controller}",
            "log.dirs": self.folder / "data",
        }
        lines = [f"{key}={value}\n" for key, value in (CONFIG | places | self.config).items()]
        (self.folder / "kafka.properties").write_text("".join(lines))
        (self.folder / "log4j2.properties").write_text(LOGGING)

    def _java(self, log, *arguments):
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
        options += ["-Dlog4j2.configurationFile=log4j2.properties"]
        command = ["java", *options, "-cp", os.pathsep.join(jvm.jars(BROKER)), *arguments]
        return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write_config()
        with self.log_path.open("wb") as log:
            storage = ["format", "-t", CLUSTER_ID, "-c", "kafka.properties", "--ignore-formatted"]
            assert self._java(log, "kafka.tools.StorageTool", *storage).wait() == 0, self.log()
            self.process = self._java(log, "kafka.Kafka", "kafka.properties")
        deadline = time.monotonic() + START_SECONDS
        while "Kafka Server started" not in self.log():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise AssertionError(f"Kafka did not start:\n{self.log()}")
            time.sleep(0.1)
        return self

    def stop(self):
        process, self.process = self.process, None
        process.kill()
        process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        if self.process:
            self.stop()


def main():
    config = dict(argument.split("=", 1) for argument in sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory() as folder, Reference(folder, config) as reference:
        print(f"Kafka is at {reference.kafka}; its log is {reference.log_path}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
