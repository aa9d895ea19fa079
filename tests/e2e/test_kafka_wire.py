"""The broker's answers to single requests, in every version that it advertises."""

import base64
import re
import struct
import uuid

import pytest

from harness import ROOT
from harness.kafka_definitions import served_apis
from harness.server import Server
from harness.wire import (
    GZIP,
    ZSTD,
    Wire,
    batch,
    fetch_fields,
    frame,
    header,
    message_class,
    patched,
    produce_fields,
    records_in,
)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def wire(broker):
    with Wire(broker) as connection:
        yield connection


@pytest.fixture
def topic(broker, request):
    name = re.sub(r"\W", "-", request.node.name)[:200]
    broker.create_topic(name, partitions=2, settings={"max.message.bytes": 100_000})
    return name


def advertised(wire):
    keys = wire.call("ApiVersions", 0).api_keys
    return {api.api_key: (api.min_version, api.max_version) for api in keys}


def versions(wire, api):
    first, last = advertised(wire)[message_class(f"{api}Request").API_KEY]
    return range(first, last + 1)


def test_the_manual_lists_what_is_advertised(wire):
    manual = (ROOT / "docs" / "kafka.md").read_text()
    rows = re.findall(r"(?m)^\| (\w+) \| (\d+) \| (\d+) to (\d+) \|", manual)
    assert {int(key): (int(first), int(last)) for _, key, first, last in rows} == advertised(wire)
    # Other tests hold those names and keys against Kafka's definitions.
    keys = {api["name"]: api["key"] for api in served_apis()}
    assert {name: int(key) for name, key, _, _ in rows} == keys


def test_api_versions(wire):
    software = {"client_software_name": "wire", "client_software_version": "1"}
    for version in range(5):
        answer = wire.call("ApiVersions", version, **software)
        assert (answer.error_code, len(answer.api_keys)) == (0, len(advertised(wire)))


def test_api_versions_5_checks_whom_the_client_expects(wire):
    def error_for(cluster, node):
        names = b"\2c\2v" + (bytes([len(cluster) + 1]) + cluster if cluster else b"\0")
        wire.socket.sendall(frame(header(18, 5) + b"\0" + names + struct.pack(">iB", node, 0)))
        return int.from_bytes(wire.receive_frame()[4:6], "big")

    described = wire.call("Metadata", 12, topics=[])
    cluster, node = described.cluster_id.encode(), described.controller_id
    assert error_for(None, -1) == error_for(cluster, node) == 0
    assert error_for(b"other", node) == error_for(cluster, node + 1) == 129
    assert error_for(cluster, -1) == 42


def test_an_unknown_version_of_api_versions_is_answered_in_version_0(wire):
    wire.socket.sendall(frame(header(18, 999, correlation_id=7) + b"anything"))
    answer = message_class("ApiVersionsResponse").decode(wire.receive_frame(), 0, header=True)
    assert (answer.header.correlation_id, answer.error_code) == (7, 35)
    ranges = {api.api_key: (api.min_version, api.max_version) for api in answer.api_keys}
    assert ranges == {18: advertised(wire)[18]}


def test_metadata(broker, wire, topic):
    for version in versions(wire, "Metadata"):
        answer = wire.call("Metadata", version, topics=[{"name": topic}] * 3)
        (node,) = answer.brokers
        assert f"{node.host}:{node.port}" == broker.kafka
        (described,) = answer.topics
        assert (described.error_code, described.name) == (0, topic)
        assert [(p.partition_index, p.leader_id, p.isr_nodes) for p in described.partitions] == [
            (index, node.node_id, [node.node_id]) for index in (0, 1)
        ]
        everything = wire.call("Metadata", version, topics=None if version else [])
        assert topic in [each.name for each in everything.topics]
    assert wire.call("Metadata", 1, topics=[]).topics == []
    assert len(base64.urlsafe_b64decode(answer.cluster_id + "==")) == 16

    wanted = [{"topic_id": id, "name": None} for id in (described.topic_id, uuid.uuid4())]
    found = wire.call("Metadata", 12, topics=wanted).topics
    assert [(each.error_code, each.name) for each in found] == [(0, topic), (100, None)]


def test_metadata_creates_a_topic_only_when_allowed(wire):
    assert wire.describe("on.demand").error_code == 3
    assert len(wire.describe("on.demand", create=True).partitions) == 1
    assert wire.describe("on.demand").error_code == 0
    for name in ("on_demand", "a b", "", "..", "x" * 250, "nul\0"):
        assert wire.describe(name, create=True).error_code == 17


def test_server_settings_reach_metadata(tmp_path):
    config = {"auto.create.topics.enable": False}
    advertise = {"TARN_ADVERTISE_KAFKA": "localhost:19092"}
    with Server(tmp_path, config, advertise) as server, Wire(server) as wire:
        assert wire.describe("unwanted", create=True).error_code == 3
        (node,) = wire.call("Metadata", 12, topics=[]).brokers
        assert (node.host, node.port) == ("localhost", 19092)


def create(wire, name, version=7, validate_only=False, **fields):
    wanted = {"name": name, "num_partitions": -1, "replication_factor": -1} | fields
    answer = wire.call("CreateTopics", version, topics=[wanted], validate_only=validate_only)
    return answer.topics[0]


def test_create_topics(wire):
    configs = [{"name": "tarn.table.commit.ms", "value": "12345"}]
    for version in versions(wire, "CreateTopics"):
        name = f"created-{version}"
        made = create(wire, name, version, num_partitions=3, replication_factor=3, configs=configs)
        assert (made.name, made.error_code) == (name, 0)
        assert len(wire.describe(name).partitions) == 3
        assert create(wire, name, version).error_code == 36
    assert (made.topic_id, made.num_partitions) == (wire.describe(name).topic_id, 3)
    changed = [(config.name, config.value) for config in made.configs if config.config_source == 1]
    assert changed == [("tarn.table.commit.ms", "12345")]

    assert create(wire, "dry", validate_only=True).num_partitions == 1
    assert wire.describe("dry").error_code == 3
    placed = [{"partition_index": index, "broker_ids": [1]} for index in (1, 0)]
    assert create(wire, "placed", assignments=placed).num_partitions == 2


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"num_partitions": 0}, 37, "partition"),
        ({"num_partitions": 2**31 - 1}, 44, "partition"),
        ({"replication_factor": 0}, 38, "replication factor"),
        ({"assignments": [{"partition_index": -1, "broker_ids": [1]}]}, 39, "each partition"),
        ({"configs": [{"name": "tarn.tabel.mode", "value": "off"}]}, 40, "tarn.tabel.mode"),
        ({"configs": [{"name": "tarn.table.commit.ms", "value": "soon"}]}, 40, "soon"),
        ({"configs": [{"name": "tarn.table.commit.ms", "value": "1000\0"}]}, 40, "NUL"),
        ({"configs": [{"name": "tarn.table.commit.ms", "value": None}]}, 40, "null"),
    ],
)
def test_create_topics_names_the_cause(wire, fields, code, words):
    refused = create(wire, "refused", **fields)
    assert refused.error_code == code
    assert words in refused.error_message
    assert wire.describe("refused").error_code == 3


def test_a_topic_named_twice_is_not_created(wire):
    wanted = [{"name": name, "num_partitions": 1, "replication_factor": 1} for name in "aba"]
    results = wire.call("CreateTopics", 7, topics=wanted).topics
    assert [(result.name, result.error_code) for result in results] == [("a", 42), ("b", 0)]


def test_init_producer_id(wire):
    every = versions(wire, "InitProducerId")
    answers = [wire.call("InitProducerId", version, transactional_id=None) for version in every]
    assert {(answer.error_code, answer.producer_epoch) for answer in answers} == {(0, 0)}
    assert len({answer.producer_id for answer in answers}) == len(answers)
    refused = wire.call("InitProducerId", 4, transactional_id="")
    assert (refused.error_code, refused.producer_id) == (42, -1)


def test_find_coordinator(broker, wire):
    for version in versions(wire, "FindCoordinator"):
        answer = wire.call("FindCoordinator", version, key="g", coordinator_keys=["g"])
        found = answer.coordinators[0] if version >= 4 else answer
        assert (found.error_code, f"{found.host}:{found.port}") == (0, broker.kafka)


def test_produce_and_fetch(wire, topic):
    topic_id = wire.describe(topic).topic_id
    sent = [(version, b"v%d" % version) for version in versions(wire, "Produce")]
    for version, value in sent:
        result = wire.produce(topic, batch([value]), version, topic_id=topic_id, acks=1)
        assert (result.error_code, result.base_offset) == (0, version)
    for version in versions(wire, "Fetch"):
        fetched = wire.fetch(topic, 0, version, topic_id=topic_id)
        assert (fetched.error_code, fetched.high_watermark) == (0, len(sent))
        assert records_in(fetched.records) == sent


GOOD = batch([b"one", b"two"])
OLD_MESSAGE = struct.pack(">qiIbbqii", 0, 23, 0, 1, 0, 1000, -1, 1) + b"x"
BAD_BATCHES = {
    "checksum": (GOOD[:-2] + b"!" + GOOD[-1:], 2),
    "cut short": (GOOD[:-1], 87),
    "null": (None, 87),
    "record count": (patched(GOOD, 57, struct.pack(">i", 3)), 87),
    "not gzip": (patched(GOOD, 22, bytes([GZIP])), 87),
    "unknown codec": (patched(GOOD, 22, b"\7"), 76),
    "control": (patched(GOOD, 22, b"\x20"), 87),
    "old format": (OLD_MESSAGE, 87),
    "too large": (batch([b"x" * 100_000]), 10),
}


@pytest.mark.parametrize("fault", BAD_BATCHES)
def test_a_bad_batch_is_refused_and_its_neighbour_is_stored(wire, topic, fault):
    records, code = BAD_BATCHES[fault]
    fields = produce_fields(topic, records)
    fields["topic_data"][0]["partition_data"].append({"index": 1, "records": GOOD})
    bad, good = wire.call("Produce", 9, **fields).responses[0].partition_responses
    assert (bad.error_code, bad.base_offset) == (code, -1)
    assert bad.error_message or records is None
    assert (good.error_code, good.base_offset) == (0, 0)
    assert wire.list_offset(topic, -1).offset == 0


def test_other_produce_errors_have_no_offset(wire, topic):
    results = [
        wire.produce("absent", GOOD),
        wire.produce(topic, GOOD, partition=2),
        wire.produce(topic, GOOD, partition=-1),
        wire.produce(topic, GOOD, 13, topic_id=uuid.uuid4()),
        wire.produce(topic, GOOD, acks=2),
        wire.produce(topic, batch([b"x" * 1000], ZSTD), 6),
        wire.produce(topic, OLD_MESSAGE, 2),
    ]
    assert [result.error_code for result in results] == [3, 3, 3, 100, 21, 76, 43]
    assert {result.base_offset for result in results} == {-1}


def test_fetch_errors_do_not_wait(wire, topic):
    wire.produce(topic, batch([b"x"]))
    patient = {"max_wait_ms": 300_000}
    results = [
        wire.fetch("absent", 0, **patient),
        wire.fetch(topic, 0, partition=2, **patient),
        wire.fetch(topic, 0, 13, topic_id=uuid.uuid4(), **patient),
        wire.fetch(topic, 2, **patient),
        wire.fetch(topic, -1, **patient),
    ]
    assert [result.error_code for result in results] == [3, 3, 100, 1, 1]
    assert {result.records for result in results} == {b""}


@pytest.mark.parametrize("cold", [False, True])
def test_a_limit_smaller_than_a_batch_still_advances(broker, wire, topic, cold):
    values = [b"%04d" % index * 100 for index in range(30)]
    for start in range(0, 30, 3):
        for partition in (0, 1):
            wire.produce(topic, batch(values[start : start + 3]), partition=partition)
    if cold:
        broker.flush(topic)
    for limit in ({"partition_max_bytes": 1}, {"max_bytes": 0}):
        seen = []
        while len(seen) < len(values):
            answer = wire.call("Fetch", 12, **fetch_fields(topic, {0: len(seen), 1: 0}, **limit))
            first, second = answer.responses[0].partitions
            new = [value for offset, value in records_in(first.records) if offset >= len(seen)]
            assert new and second.records == b""
            seen += new
        assert seen == values
    assert 0 < len(wire.fetch(topic, 0, partition_max_bytes=3000).records) <= 3000


def test_list_offsets(broker, wire, topic):
    def found(timestamp, version=11):
        result = wire.list_offset(topic, timestamp, version)
        assert result.error_code == 0
        return result.offset, result.timestamp

    assert [found(position)[0] for position in (-1, -2, -3, -4, -5, -6, 0)] == [
        0,
        0,
        -1,
        0,
        -1,
        -1,
        -1,
    ]
    wire.produce(topic, batch([b"a", b"b", b"c"], timestamps=[100, 300, 200]))
    broker.flush(topic)
    wire.produce(topic, batch([b"d" * 500, b"e", b"f"], GZIP, timestamps=[250, 500, 500]))
    for version in versions(wire, "ListOffsets"):
        assert [found(wanted, version) for wanted in (-2, -1, 0, 150, 301, 501)] == [
            (0, -1),
            (6, -1),
            (0, 100),
            (1, 300),
            (4, 500),
            (-1, -1),
        ]
    assert [found(position) for position in (-3, -4, -5, -6)] == [
        (4, 500),
        (3, -1),
        (2, -1),
        (3, -1),
    ]
    assert wire.list_offset(topic, -3, 6).error_code == 35
    assert wire.list_offset(topic, -(2**63)).error_code == 35
    assert wire.list_offset(topic, -1, partition=2).error_code == 3
    assert wire.list_offset("absent", -1).error_code == 3


def test_a_request_may_decompress_to_only_so_much_however_small_it_is(server):
    server.create_topic("t", partitions=7)
    bomb = batch([bytes(100 * 2**20)], ZSTD)
    sent = [batch([b"small"], ZSTD), bomb, bomb, bomb, bomb, batch([b"plain"]), bomb]
    fields = produce_fields("t", None)
    fields["topic_data"][0]["partition_data"] = [
        {"index": index, "records": records} for index, records in enumerate(sent)
    ]
    with Wire(server) as wire:
        answers = wire.call("Produce", 9, **fields).responses[0].partition_responses
    assert [answer.error_code for answer in answers] == [0, 0, 0, 10, 10, 0, 10]
    assert "request is larger than 256 MiB" in answers[3].error_message


def test_the_partitions_of_all_topics_together_are_limited(server):
    for number in range(20):
        server.create_topic(f"t{number}", partitions=100_000)
    assert b"2000000 partitions" in server.run("topic", "create", "more", status=1).stderr
    server.run("topic", "delete", "t0", "--yes")
    server.run("topic", "create", "more")
