"""Interleaved transactions on a compacted topic, with deletions, rebuilds and kills between."""

import json
import time
from dataclasses import dataclass

from kafka.record.default_records import DefaultRecordBatchBuilder

from harness.kafka import consume
from harness.retention import alter, delete_records
from harness.server import Server
from harness.tables import scan
from harness.transactions import Transactor
from harness.waiting import wait_until
from harness.wire import Wire

PARTITIONS = 3
SETTINGS = {
    "cleanup.policy": "compact,delete",
    "delete.retention.ms": 0,
    "min.cleanable.dirty.ratio": 0.05,
    "tarn.table.commit.ms": 20,
}
SMALL_FILES = {"tier.bytes": "64K", "wal.segment.bytes": "64K", "wal.max.bytes": "256K"}


@dataclass
class Fate:
    commits: bool | None = None


class KeyedTransactor(Transactor):
    """Its values are (key, value) pairs."""

    fate = None

    def batch(self, topic, values, partition=0):
        producer = self.id, self.epoch, self.sequences[topic, partition]
        builder = DefaultRecordBatchBuilder(2, 0, True, *producer, 2**30)
        for index, (key, value) in enumerate(values):
            builder.append(index, int(time.time() * 1000), key, value, [])
        return bytes(builder.build())


class World:
    def __init__(self, server, rng):
        self.server, self.rng = server, rng
        self.wire = Wire(server)
        self.writers = [KeyedTransactor(self.wire, f"w{i}", i % 2).started() for i in range(3)]
        self.sent = [[] for _ in range(PARTITIONS)]
        self.starts = [0] * PARTITIONS
        self.table_follows = True
        self.writes = 0

    def committed(self):
        """What a read_committed consumer would get without compaction."""
        found = []
        for sent, start in zip(self.sent, self.starts, strict=True):
            for record, fate in sent:
                if fate.commits is None:
                    break
                if fate.commits and record[1] >= start:
                    found.append(record)
        return found

    def live(self):
        latest = {(record[0], record[2]): record for record in self.committed()}
        return sorted(record for record in latest.values() if record[3] is not None)

    def read(self, **settings):
        records = consume(self.server, "t", isolation_level="read_committed", **settings)
        return [(each.partition, each.offset, each.key, each.value) for each in records]

    def random_pair(self):
        """Each field starts whole and then becomes a fraction, which brings on a rebuild."""
        rng = self.rng
        field, age = divmod(self.writes, 12)
        value = {f"f{field}": 1 if age < 8 else 1.5, "noise": rng.randbytes(30).hex()}
        key = b"%d" % rng.randrange(rng.choice([5, 500]))
        return key, None if rng.random() < 0.2 else json.dumps(value).encode()

    def write(self):
        writer, partition = self.rng.choice(self.writers), self.rng.randrange(PARTITIONS)
        writer.fate = writer.fate or Fate()
        pairs = [self.random_pair() for _ in range(self.rng.choice([1, 20, 600]))]
        for offset, pair in enumerate(pairs, writer.write("t", pairs, partition)):
            self.sent[partition].append(((partition, offset, *pair), writer.fate))
        self.writes += 1

    def end(self):
        writer = self.rng.choice(self.writers)
        if writer.fate:
            writer.fate.commits = self.rng.random() < 0.7
            assert writer.end(writer.fate.commits) == 0
            writer.fate = None

    def kill(self):
        time.sleep(self.rng.random() / 20)
        self.server.kill()
        self.wire.socket.close()
        self.wire = Wire(self.server.start())
        for writer in self.writers:
            writer.wire = self.wire

    def delete(self):
        partition = self.rng.randrange(PARTITIONS)
        offset = self.rng.randint(0, len(self.sent[partition]) // 2)
        self.starts[partition] = delete_records(self.server, "t", offset, partition)

    def switch_table(self):
        self.table_follows = not self.table_follows
        if self.table_follows:
            self.server.run("topic", "alter", "t", "--unset", "tarn.table.retention.ms")
        else:
            alter(self.server, "t", {"tarn.table.retention.ms": -1})

    def check_meanwhile(self):
        seen = self.read(max_partition_fetch_bytes=self.rng.choice([300, 5000, 10**6]))
        assert seen == sorted(set(seen))
        assert set(self.live()) <= set(seen) <= set(self.committed())

    def check_at_rest(self):
        def is_rebuilt():
            return not self.server.report("topic", "describe", "t")["topic"]["rebuilding"]

        self.server.flush("t")
        wait_until(is_rebuilt, "compaction can go on")
        self.server.flush("t")
        assert self.read() == self.live()
        rows = scan(self.server, "default.t")
        places = [(row["kafka_partition"], row["kafka_offset"]) for row in rows]
        wanted = [record[:2] for record in self.live()]
        assert places == (wanted if self.table_follows else sorted({*places, *wanted}))


def test_no_committed_value_is_lost_and_no_other_is_read(tmp_path, rng):
    with Server(tmp_path, SMALL_FILES) as server:
        server.create_topic("t", PARTITIONS, SETTINGS)
        world = World(server, rng)
        weights = {
            world.write: 40,
            world.end: 35,
            world.kill: 7,
            world.delete: 4,
            world.switch_table: 4,
            world.check_meanwhile: 7,
            world.check_at_rest: 3,
        }
        for step in rng.choices([*weights], [*weights.values()], k=100):
            step()
        world.wire.socket.close()
        world.check_at_rest()
        assert world.committed()
