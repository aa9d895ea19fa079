"""Kills and power cuts, while producers and tiering run, lose and double nothing."""

import json
import time

import pytest
from confluent_kafka import Producer

from harness import engines
from harness.kafka import client_config, consume
from harness.power import Power
from harness.server import Server
from harness.tables import cold_files, cold_folder, file_paths, scan
from harness.waiting import wait_until

ROUNDS = 20

# Small enough that every round rolls segments, moves batches to log files and tiers.
CONFIG = {"wal.segment.bytes": "64K", "wal.max.bytes": "256K", "tier.bytes": "256K"}
TOPICS = {"quick": 40, "by_size": 86_400_000}


class Workload:
    """One idempotent producer, which keeps retrying through every crash."""

    def __init__(self, server, rng):
        self.rng = rng
        self.producer = Producer(
            client_config(
                server,
                enable_idempotence=True,
                linger_ms=1,
                reconnect_backoff_ms=10,
                reconnect_backoff_max_ms=50,
                retry_backoff_ms=10,
                retry_backoff_max_ms=50,
            )
        )
        self.sent = 0
        self.acknowledged = {topic: {} for topic in TOPICS}
        self.failures = []

    def note(self, error, message):
        if error:
            self.failures.append(error)
        else:
            place = message.partition(), message.offset()
            self.acknowledged[message.topic()][place] = message.value()

    def count(self):
        return sum(map(len, self.acknowledged.values()))

    def send(self, round_number):
        """New fields, and fractions in old ones, keep the schema changing too."""
        for _ in range(self.rng.randint(1, 20)):
            event = {"n": self.sent, f"f{round_number}": 1, "pad": "x" * self.rng.randrange(400)}
            if round_number % 4 == 3:
                event[f"f{round_number - 2}"] = 0.5
            self.producer.produce(
                self.rng.choice(list(TOPICS)),
                json.dumps(event).encode(),
                partition=self.rng.randrange(3),
                on_delivery=self.note,
            )
            self.sent += 1
        self.producer.poll(0)

    def run_until_a_crash_is_due(self, round_number):
        goal = self.count() + self.rng.randint(50, 1200)

        def advance():
            for _ in range(10):
                if len(self.producer) < 300:
                    self.send(round_number)
                self.producer.poll(0.001)
                if self.count() >= goal:
                    return True
            return False

        wait_until(advance, "records are acknowledged")
        self.send(round_number)
        time.sleep(self.rng.random() * 0.004)


def check_published_table(server, topic, acknowledged):
    """Whatever the crash left is a whole table, with each partition from its start."""
    if not (cold_folder(server, topic) / "metadata" / "version-hint.text").exists():
        return
    table = engines.cold_table(cold_folder(server, topic))
    fields = ("n", "kafka_partition", "kafka_offset")
    next_offsets = {}
    for row in engines.rows(table.scan(selected_fields=fields).to_arrow()):
        place = row["kafka_partition"], row["kafka_offset"]
        assert place[1] == next_offsets.get(place[0], 0)
        next_offsets[place[0]] = place[1] + 1
        assert place not in acknowledged or json.loads(acknowledged[place])["n"] == row["n"]


@pytest.mark.parametrize("crash", ["kill", "power cut", "torn power cut"])
def test_every_acknowledged_record_is_there_once(tmp_path, rng, crash):
    rng.seed(f"{rng.random()} {crash}")
    server = Server(tmp_path, CONFIG)
    power = None if crash == "kill" else Power(server.data)
    server.env |= power.env if power else {}
    with server:
        for topic, commit_ms in TOPICS.items():
            server.create_topic(topic, 3, {"tarn.table.commit.ms": commit_ms})
        workload = Workload(server, rng)
        for round_number in range(ROUNDS):
            workload.run_until_a_crash_is_due(round_number)
            server.kill()
            if power and rng.random() < 0.8:  # else what is unsynced is at risk for another round
                power.cut(rng if crash == "torn power cut" else None)
            if round_number % 5 == 4:
                check_published_table(server, "quick", workload.acknowledged["quick"])
            server.start()
        assert workload.producer.flush(120) == 0
        workload.producer.close()
        assert workload.failures == []
        assert workload.count() == workload.sent

        for topic, acknowledged in workload.acknowledged.items():
            stored = {(r.partition, r.offset): r.value for r in consume(server, topic)}
            assert stored == acknowledged
            expected = [json.loads(value)["n"] for _, value in sorted(acknowledged.items())]
            assert [row["n"] for row in scan(server, f"default.{topic}", "duckdb")] == expected
            assert cold_files(server, topic), "nothing was tiered during the rounds"
            server.flush(topic)
            paths = file_paths(engines.cold_table(cold_folder(server, topic)))
            assert len(paths) == len(set(paths))
            check_published_table(server, topic, acknowledged)
