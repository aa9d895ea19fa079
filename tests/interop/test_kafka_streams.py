"""A stateful Kafka Streams application with exactly_once_v2, through crashes on both sides."""

import json
import re
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka import Producer

from harness import java_peers, main_job, tables
from harness.groups import committed
from harness.java_service import JavaService
from harness.kafka import Record, client_config, consume, send
from harness.wire import Wire

STREAMS = ("org.apache.kafka:kafka-streams:4.4.0",)
PARTITIONS = range(3)
USERS, MINUTES, MINUTE_MS = 20, 5, 60_000
CHANGELOGS = {"app-totals-changelog": USERS, "app-minutes-changelog": USERS * MINUTES}
REPARTITION = "app-users-repartition"
LATEST, EARLIEST = -1, -2


@contextmanager
def paying(server, rng, payments):
    """Produces all the while, and adds each (user, time) to `payments` once it is acknowledged.

    A user always pays the same amount, so the results do not depend on the order of processing.
    """
    finished = threading.Event()

    def pay():
        producer = Producer(client_config(server, enable_idempotence=True))
        while not finished.wait(0.02):
            batch = [(rng.randrange(USERS), start + rng.randrange(span)) for _ in range(10)]
            records = [Record(b"u%d %d" % (user, user + 1), timestamp=at) for user, at in batch]
            send(producer, "payments", records)
            payments.extend(batch)
        producer.close()

    span = MINUTES * MINUTE_MS
    start = int(time.time()) // 60 * MINUTE_MS - span
    with ThreadPoolExecutor() as pool:
        background = pool.submit(pay)
        try:
            yield
        finally:
            finished.set()
        background.result()


def expected_results(payments):
    totals, counts, results = Counter(), Counter(), {"totals": [], "minutes": []}
    for user, at in payments:
        minute = at - at % MINUTE_MS
        totals[user] += user + 1
        counts[user, minute] += 1
        results["totals"].append((f"u{user}", totals[user]))
        results["minutes"].append((f"u{user}", minute, counts[user, minute]))
    return results


def offset_sum(server, topic, which):
    with Wire(server) as wire:
        return sum(wire.list_offset(topic, which, partition=p).offset for p in PARTITIONS)


def processed(server):
    with Wire(server) as wire:
        return sum(at for (topic, _), at in committed(wire, "app").items() if topic == "payments")


def in_a_transaction(server):
    with Wire(server) as wire:
        answers = [wire.fetch("totals", 0, partition=p, partition_max_bytes=1) for p in PARTITIONS]
    return any(each.last_stable_offset < each.high_watermark for each in answers)


def work_until_mid_transaction(app, server):
    start = offset_sum(server, "totals", LATEST), processed(server)
    app.wait_until(
        lambda: (
            offset_sum(server, "totals", LATEST) > start[0] + 1000
            and processed(server) > start[1] + 1000
            and in_a_transaction(server)
        ),
        "it has made progress, and has a transaction open",
    )


def test_results_are_exact_through_crashes_and_a_restore_from_cold_changelogs(
    server, tmp_path, rng
):
    def application(name):
        source = java_peers.SOURCES / "StreamsPeer.java"
        return JavaService(tmp_path / f"{name}.log", source, STREAMS, server.kafka, state)

    state, payments = tmp_path / "state", []
    for topic in ("payments", "totals", "minutes"):
        server.create_topic(topic, len(PARTITIONS))

    with paying(server, rng, payments):
        with application("first") as app:
            for flushed in ([], [*CHANGELOGS, REPARTITION, "totals"]):
                work_until_mid_transaction(app, server)
                for topic in flushed:
                    server.flush(topic)
                app.wait_until(lambda: in_a_transaction(server), "it has a transaction open")
                server.kill()
                server.start()
            work_until_mid_transaction(app, server)

        # The application is dead, and nobody will end its transaction but the broker.
        shutil.rmtree(state)
        for topic in CHANGELOGS:
            server.flush(topic)
            assert main_job.tiers(server, topic)[0] > 0
            assert len(consume(server, topic)) < offset_sum(server, topic, LATEST) / 2

        with application("second") as app:
            work_until_mid_transaction(app, server)
            restored = Counter()
            for store, count in re.findall(r"^restored (\w+) (\d+)", app.log(), re.MULTILINE):
                restored[f"app-{store}-changelog"] += int(count)
            assert all(restored[topic] >= keys for topic, keys in CHANGELOGS.items()), restored

    expected = expected_results(payments)
    with application("third") as app:
        app.wait_until(
            lambda: (
                processed(server) == len(payments)
                and len(consume(server, "minutes")) >= len(payments)
                and not in_a_transaction(server)
            ),
            "every payment is processed",
        )
        app.wait_until(lambda: offset_sum(server, REPARTITION, EARLIEST) > 0, "it has purged")

    for topic, fields in {
        "totals": ["user", "total"],
        "minutes": ["user", "start", "count"],
    }.items():
        for _ in ("as it is", "all cold"):
            records = consume(server, topic, isolation_level="read_committed")
            values = [json.loads(record.value) for record in records]
            for rows in (values, tables.scan(server, f"default.{topic}")):
                found = [tuple(row[field] for field in fields) for row in rows]
                assert sorted(found) == sorted(expected[topic])
            server.flush(topic)
