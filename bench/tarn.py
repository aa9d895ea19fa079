"""The real server, measured from outside."""

import filecmp
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.encodings import DELIMITER, Encoding
from harness import writers
from harness.server import Server

TOPIC = "events"

# So large that nothing is tiered or moved until the flush.
CONFIG = {"memory": "64G", "tier.bytes": "64G", "hot.max.bytes": "64G", "wal.max.bytes": "64G"}


@dataclass(frozen=True)
class Run:
    """The server's CPU-seconds for each step, and what the steps left."""

    produce_seconds: float
    flush_seconds: float
    replay_seconds: float
    store_bytes: int
    table: Path


def cpu_seconds(server: Server, step: Callable[[], object]) -> float:
    # Linux's id for the CPU clock of another process, as clock_getcpuclockid() gives it.
    clock = ~server.process.pid << 3 | 2
    before = time.clock_gettime(clock)
    step()
    return time.clock_gettime(clock) - before


def kcat(server: Server, *arguments: str, output: Path = Path(os.devnull)) -> None:
    with output.open("wb") as file:
        command = ["kcat", "-q", "-b", server.kafka, "-t", TOPIC, *arguments]
        subprocess.run(command, stdout=file, check=True)


def expect_none(server: Server, records: str) -> None:
    # A description would need the table's columns, and so might decode records ahead of time.
    (topic,) = server.report("topic", "list")["topics"]
    if topic[records] != 0:
        sys.exit(f"bench: the topic has {topic[records]} {records}, and should have none")


def run(folder: Path, source: Path, encoding: Encoding | None = None) -> Run:
    """Produces the file's records to a new server, tiers them, and consumes them from Parquet."""
    replayed = folder / "replayed"
    parted = ["-D", DELIMITER] if encoding else []
    with Server(folder, CONFIG) as server:
        server.create_topic(TOPIC)
        if encoding:
            writers.register(server, f"{TOPIC}-value", encoding.schema, encoding.language)
        produce = cpu_seconds(server, lambda: kcat(server, "-P", *parted, "-l", str(source)))
        expect_none(server, "cold_records")
        flush = cpu_seconds(server, lambda: server.flush(TOPIC))
        expect_none(server, "hot_records")
        replay = cpu_seconds(server, lambda: kcat(server, "-C", "-e", *parted, output=replayed))
    if not filecmp.cmp(source, replayed, shallow=False):
        sys.exit("bench: the replayed records differ from the produced ones")
    warehouse = server.data / "warehouse"
    store_bytes = sum(path.stat().st_size for path in warehouse.rglob("*") if path.is_file())
    return Run(produce, flush, replay, store_bytes, warehouse / "default" / TOPIC)


def idle_resident_bytes(folder: Path) -> int:
    """Of a server with default settings and one empty topic, two seconds after its last request."""
    with Server(folder) as server:
        server.run("topic", "create", TOPIC)
        time.sleep(2)
        resident_pages = Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]
        return int(resident_pages) * os.sysconf("SC_PAGE_SIZE")
