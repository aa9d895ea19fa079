"""/metrics, as Prometheus's own parser reads it."""

import re

import requests
from prometheus_client.parser import text_string_to_metric_families

from harness import ROOT
from harness.groups import commit
from harness.kafka import Record, produce
from harness.tables import cold_files
from harness.transactions import Transactor
from harness.waiting import wait_until
from harness.wire import Wire

ODD_GROUP = 'a "b"} 1\nforged{\\'


def scrape(server):
    """Values by the metric's name and its labels' values."""
    families = text_string_to_metric_families(requests.get(f"{server.url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_metrics_follow_requests_tiering_and_lag_and_are_all_in_the_manual(server):
    for topic in ("t", "u"):
        server.create_topic(topic, partitions=2)
        produce(server, topic, [Record(b"{}", partition=n % 2) for n in range(10)])
    server.flush("t")
    with Wire(server) as wire:
        commit(wire, ODD_GROUP, "t", {0: 1, 1: 2})
        commit(wire, ODD_GROUP, "u", {0: 5})

    found = scrape(server)
    assert found["tarn_kafka_requests_total", "OffsetCommit"] == 2
    assert found["tarn_kafka_request_bytes_total", "Produce"] > 0
    assert found["tarn_group_lag_records", ODD_GROUP, "t"] == 7
    assert found["tarn_group_lag_records", ODD_GROUP, "u"] == 0
    assert [found["tarn_topic_hot_records", topic] for topic in "tu"] == [0, 10]
    assert [found["tarn_topic_cold_records", topic] for topic in "tu"] == [10, 0]
    assert found["tarn_topic_cold_bytes", "t"] == cold_files(server, "t")[0].stat().st_size
    assert found["tarn_topic_cold_files", "t"] == 1
    assert found["tarn_memory_limit_bytes",] == 2**30

    manual = (ROOT / "docs" / "commands.md").read_text().split("## Metrics")[1]
    assert set(re.findall(r"`(tarn_\w+)`", manual)) == {name for name, *_ in found}


def test_metrics_count_transactions_by_how_they_end(server):
    server.create_topic("t")
    with Wire(server) as wire:
        slow = Transactor(wire, "slow", bumps=True, timeout_ms=1).started()
        slow.write("t", [b"x"])
        producer = Transactor(wire, "p").started()
        for commits in (True, True, False):
            producer.write("t", [b"x"])
            assert producer.end(commits) == 0
        producer.write("t", [b"x"])
        producer.started().write("t", [b"x"])
        wait_until(lambda: slow.state() == "CompleteAbort", "the slow one times out")
    found = scrape(server)
    ended = {key[1]: n for key, n in found.items() if key[0] == "tarn_transactions_ended_total"}
    assert ended == {"committed": 2, "aborted": 1, "fenced": 1, "timed_out": 1}
    assert (found["tarn_transactional_ids",], found["tarn_transactions_open",]) == (2, 1)
    assert found["tarn_transaction_held_bytes",] > 0
    wait_until(
        lambda: scrape(server)["tarn_transaction_oldest_open_seconds",], "it is a second old"
    )
