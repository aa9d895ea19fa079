"""Transactions with unmodified clients: confluent-kafka, kafka-python and aiokafka."""

import asyncio
from contextlib import suppress

import aiokafka
import kafka
import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from harness.groups import Member, committed, fill, poll_until, quick_server
from harness.kafka import PATIENCE_SECONDS, client_config, send
from harness.transactions import Transactor, read
from harness.waiting import wait_until
from harness.wire import Wire


@pytest.fixture
def server(tmp_path):
    for running in quick_server(tmp_path):
        running.create_topic("out")
        yield running


@pytest.fixture
def start(server):
    """Starts instances of one transactional producer, which are closed after the test."""
    producers = []

    def start_instance(**settings):
        settings |= {"reconnect_backoff_ms": 10, "reconnect_backoff_max_ms": 50}
        producers.append(Producer(client_config(server, transactional_id="p", **settings)))
        producers[-1].list_topics("out", timeout=PATIENCE_SECONDS)
        producers[-1].init_transactions(PATIENCE_SECONDS)
        return producers[-1]

    yield start_instance
    for producer in producers:
        with suppress(KafkaException):  # a fatal error that the test has seen already
            producer.close()


def begin(producer, *values):
    producer.begin_transaction()
    send(producer, "out", values)


def offsets_of(server, group):
    with Wire(server) as wire:
        return committed(wire, group)


def test_only_committed_records_reach_a_committed_reader(server, start):
    producer = start()
    begin(producer, b"a", b"b")
    assert read(server, "out") == []
    producer.commit_transaction()
    begin(producer, b"aborted")
    producer.abort_transaction()
    begin(producer, b"c")
    producer.commit_transaction()
    assert read(server, "out") == [b"a", b"b", b"c"]
    assert read(server, "out", "read_uncommitted") == [b"a", b"b", b"aborted", b"c"]


def test_a_new_instance_aborts_and_fences_the_old_one(server, start):
    old = start()
    begin(old, b"old")
    new = start()
    begin(new, b"new")
    with pytest.raises(KafkaException) as refusal:
        old.commit_transaction()
    assert refusal.value.args[0].code() == KafkaError._FENCED
    new.commit_transaction()
    assert read(server, "out") == [b"new"]


def test_a_transaction_that_times_out_cannot_commit(server, start):
    producer = start(transaction_timeout_ms=1000, message_timeout_ms=1000)
    producer.begin_transaction()
    producer.produce("out", b"slow")
    with Wire(server) as wire:
        wait_until(lambda: Transactor(wire, "p").state() == "CompleteAbort", "it times out")
    with pytest.raises(KafkaException):
        producer.commit_transaction()
    assert read(server, "out") == []


def test_a_timeout_past_the_servers_limit_is_refused(start):
    with pytest.raises(KafkaException) as refusal:
        start(transaction_timeout_ms=900_001)
    assert refusal.value.args[0].code() == KafkaError.INVALID_TRANSACTION_TIMEOUT


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_consume_transform_produce_is_exact_through_aborts_and_new_instances(
    server, start, protocol
):
    settings = {"group_protocol": protocol, "enable_auto_commit": False}
    expected = []
    for instance, commits in enumerate([True, False, None, True]):
        expected += [value + b"!" for value in fill(server, instance * 40)]
        producer = start()
        with Member(server, "g", ["t"], **settings) as member:
            waiting = len(expected) - len(read(server, "out"))
            poll_until([member], lambda n=waiting: len(member.values) >= n, "the input is read")
            begin(producer, *(value + b"!" for value in member.values))
            positions = member.consumer.position([TopicPartition("t", n) for n in range(4)])
            group = member.consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(positions, group)
            if commits is not None:
                producer.commit_transaction() if commits else producer.abort_transaction()
    assert sorted(read(server, "out")) == sorted(expected)
    assert offsets_of(server, "g") == {("t", n): 40 for n in range(4)}


def test_a_producer_carries_its_transaction_through_crashes(server, start):
    producer = start()
    begin(producer, b"before")
    server.kill()
    server.start()
    send(producer, "out", [b"between"])
    server.kill()
    server.start()
    producer.commit_transaction(PATIENCE_SECONDS)
    assert read(server, "out") == [b"before", b"between"]


def test_kafka_python(server):
    producer = kafka.KafkaProducer(bootstrap_servers=server.kafka, transactional_id="p")
    producer.init_transactions()
    for offset, commits in enumerate([True, False, True, False]):
        producer.begin_transaction()
        producer.send("out", b"%d" % offset).get(PATIENCE_SECONDS)
        position = {kafka.TopicPartition("t", 0): kafka.OffsetAndMetadata(offset, "", -1)}
        producer.send_offsets_to_transaction(position, "g")
        producer.commit_transaction() if commits else producer.abort_transaction()
    producer.close()
    assert read(server, "out") == [b"0", b"2"]
    assert offsets_of(server, "g") == {("t", 0): 2}


def test_aiokafka(server):
    async def write():
        settings = {"bootstrap_servers": server.kafka, "transactional_id": "p"}
        async with aiokafka.AIOKafkaProducer(**settings) as producer:
            for offset, commits in enumerate([True, False, True]):
                await producer.begin_transaction()
                await producer.send_and_wait("out", b"%d" % offset)
                position = {aiokafka.TopicPartition("t", 0): offset}
                await producer.send_offsets_to_transaction(position, "g")
                await (producer.commit_transaction() if commits else producer.abort_transaction())

    async def read_two():
        settings = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        consumer = aiokafka.AIOKafkaConsumer("out", bootstrap_servers=server.kafka, **settings)
        async with consumer:
            return [(await consumer.getone()).value for _ in range(2)]

    asyncio.run(asyncio.wait_for(write(), PATIENCE_SECONDS))
    assert asyncio.run(asyncio.wait_for(read_two(), PATIENCE_SECONDS)) == [b"0", b"2"]
    assert offsets_of(server, "g") == {("t", 0): 2}
