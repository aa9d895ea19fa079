"""A table that is loaded after an acknowledgement holds the record, once, and stays readable."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.compute
import pytest
import requests
from confluent_kafka import Producer
from pyiceberg.table import StaticTable

from harness import engines
from harness.kafka import client_config, send
from harness.server import Server
from harness.tables import cold_folder, column, file_paths, load, produce_json, scan


class BackgroundProducer(threading.Thread):
    """Writes {"who": "other", "n": 0, 1, …} until it is stopped."""

    def __init__(self, server, topic):
        super().__init__()
        self.producer = Producer(client_config(server, linger_ms=0, enable_idempotence=True))
        self.topic = topic
        self.acknowledged = 0
        self.stopping = threading.Event()
        self.failure = None

    def run(self):
        try:
            while not self.stopping.wait(0.01):
                value = json.dumps({"who": "other", "n": self.acknowledged}).encode()
                send(self.producer, self.topic, [value])
                self.acknowledged += 1
        except Exception as failure:
            self.failure = failure

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.join()
        self.producer.close()
        assert self.failure is None


def numbers_of(scanned, who):
    return sorted(scanned.filter(pyarrow.compute.field("who") == who)["n"].to_pylist())


def test_a_thousand_rounds_of_produce_then_scan_miss_and_double_nothing(server, rng):
    server.create_topic("rounds", partitions=3)
    producer = Producer(client_config(server, linger_ms=0))
    catalog = engines.iceberg_catalog(server.url)
    duck = engines.duckdb_connect(server.url)
    scans = [
        lambda: catalog.load_table("default.rounds").scan(selected_fields=("who", "n")).to_arrow(),
        lambda: engines.duckdb_query(duck, "SELECT who, n FROM tarn.default.rounds"),
    ]
    sent = 0
    flushes = []
    with BackgroundProducer(server, "rounds") as other, ThreadPoolExecutor(1) as background:
        for turn in range(1000):
            # By the round and not by the clock: on a slow machine each further file would slow the
            # scans, which would bring further files.
            if turn % 40 == 20:
                flushes.append(background.submit(server.flush, "rounds"))
            events = [{"who": "main", "n": sent + i} for i in range(rng.randint(1, 4))]
            send(producer, "rounds", [json.dumps(event).encode() for event in events])
            sent += len(events)
            others_before = other.acknowledged
            scanned = scans[turn % 2]()
            assert numbers_of(scanned, "main") == list(range(sent)), f"round {turn}"
            others = numbers_of(scanned, "other")
            assert others == list(range(max(len(others), others_before))), f"round {turn}"
    producer.close()
    assert [flush.exception() for flush in flushes] == [None] * 25
    assert len(catalog.load_table("coldset.rounds").snapshots()) > 1, "nothing was tiered meanwhile"


@pytest.mark.parametrize("view", ["default", "hotset", "coldset"])
def test_a_loaded_table_scans_the_same_after_a_flush_a_rebuild_and_a_restart(server, view):
    server.create_topic("t", partitions=2)
    produce_json(server, "t", [{"n": n, "price": n} for n in range(50)])
    server.flush("t")
    for size in (3000, 300, 3):  # several hot files, of two schemas
        produce_json(server, "t", [{"n": n, f"in{size}": "x" * 40} for n in range(size)])
        load(server, "default.t")
    table = load(server, f"{view}.t")
    twin = load(server, f"{view}.t")  # is first scanned when everything has changed
    expected = engines.rows(table.scan().to_arrow())
    assert len(expected) == {"default": 3353, "hotset": 3303, "coldset": 50}[view]

    produce_json(server, "t", [{"n": -1, "price": 0.5, "later": True}])
    server.flush("t")
    server.restart()
    assert engines.rows(twin.scan().to_arrow()) == expected
    server.restart()
    by_location = StaticTable.from_metadata(table.metadata_location, table.config)
    assert engines.rows(by_location.scan().to_arrow()) == expected


def identity(server, table):
    loaded = load(server, table)
    return loaded.metadata_location, loaded.current_snapshot().snapshot_id


def test_the_same_state_has_the_same_names_and_a_new_state_new_ones(server):
    server.create_topic("t")
    produce_json(server, "t", [{"n": 1}])
    first = identity(server, "default.t")
    assert first[1] < 2**53
    assert identity(server, "mergedset.t") == first
    server.restart()
    assert identity(server, "default.t") == first
    produce_json(server, "t", [{"n": 2}])
    second = identity(server, "default.t")
    server.flush("t")
    third = identity(server, "default.t")
    assert len({*first, *second, *third}) == 6


def test_a_load_leaves_nothing_in_the_store(server):
    server.create_topic("t")
    produce_json(server, "t", [{"n": 1}])
    assert column(scan(server, "default.t"), "n") == [1]
    assert not cold_folder(server, "t").exists()


def test_the_three_views_split_the_records_at_the_flush(server):
    server.create_topic("t")
    for engine in engines.SCANS:
        assert scan(server, "default.t", engine) == []
    produce_json(server, "t", [{"n": 1}, {"n": 2}])
    server.flush("t")
    produce_json(server, "t", [{"n": 3}])
    for engine in engines.SCANS:
        assert column(scan(server, "coldset.t", engine), "n") == [1, 2]
        assert column(scan(server, "hotset.t", engine), "n") == [3]
        assert column(scan(server, "mergedset.t", engine), "n") == [1, 2, 3]


def test_a_poller_sees_few_hot_files_and_keeps_the_large_ones(server):
    server.create_topic("t")
    producer = Producer(client_config(server, linger_ms=0))
    catalog = engines.iceberg_catalog(server.url)
    produce_json(server, "t", [{"n": n, "pad": "x" * 1000} for n in range(2000)])
    [large] = file_paths(catalog.load_table("default.t"))
    for n in range(150):
        send(producer, "t", [json.dumps({"n": n, "pad": "y" * 10_000}).encode()])
        table = catalog.load_table("default.t")
        assert int(table.current_snapshot().summary["total-data-files"]) <= 10
    producer.close()
    assert large in file_paths(table)
    assert table.scan().to_arrow().num_rows == 2150


def test_hot_files_that_do_not_fit_the_cache_are_made_again(tmp_path, rng):
    with Server(tmp_path, {"memory": "32M"}) as server:
        tables = {}
        for topic in ("a", "b", "c", "d", "e", "f"):
            server.create_topic(topic)
            events = [{"noise": rng.randbytes(500).hex()} for _ in range(3000)]
            produce_json(server, topic, events)
            tables[topic] = load(server, f"hotset.{topic}"), column(events, "noise")
        for table, noise in tables.values():
            assert column(engines.rows(table.scan().to_arrow()), "noise") == noise


def test_a_re_created_topic_serves_none_of_the_old_files(server):
    server.create_topic("t")
    produce_json(server, "t", [{"n": 1}])
    server.flush("t")
    produce_json(server, "t", [{"n": 2}])
    old = [path.replace("s3:/", server.url) for path in file_paths(load(server, "default.t"))]
    assert [requests.get(url).status_code for url in old] == [200, 200]
    server.run("topic", "delete", "t", "--yes")
    assert not cold_folder(server, "t").exists()
    server.create_topic("t")
    produce_json(server, "t", [{"m": 1}, {"m": 2}])
    assert [requests.get(url).status_code for url in old] == [404, 404]
    server.restart()
    assert column(scan(server, "default.t"), "m") == [1, 2]
