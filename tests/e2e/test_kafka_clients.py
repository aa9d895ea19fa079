"""Unmodified clients: confluent-kafka, kafka-python, and kcat with Debian's older librdkafka."""

import subprocess
import threading

import kafka
import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from harness.kafka import Record, client_config, consume, produce, send
from harness.wire import Wire, codecs_in

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
VALUES = [b'{"n": %d, "text": "%s"}' % (n, b"words " * 50) for n in range(200)]


def kcat(server, *arguments, stdin=b""):
    command = ["kcat", "-b", server.kafka, "-X", "fetch.wait.max.ms=10", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=True, timeout=60).stdout


def stored_codecs(server, topic):
    with Wire(server) as wire:
        return set(codecs_in(wire.fetch(topic, 0).records))


def test_every_codec_arrives_compressed_and_reads_back(server):
    lines = b"".join(value + b"\n" for value in VALUES)
    for codec, number in CODECS.items():
        server.create_topic(codec)
        kcat(server, "-P", "-t", codec, "-z", codec, stdin=lines)
        assert stored_codecs(server, codec) == {number}
        produce(server, codec, VALUES, compression_type=codec)
        assert stored_codecs(server, codec) == {number}
        assert kcat(server, "-C", "-t", codec, "-e", "-X", "check.crcs=true") == lines * 2
        assert [record.value for record in consume(server, codec)] == VALUES * 2


def test_every_part_of_a_record_comes_back(server, rng):
    def some_bytes():
        return rng.choice([None, b"", rng.randbytes(rng.randrange(300))])

    server.create_topic("t", partitions=5)
    records = [
        Record(
            value=some_bytes(),
            key=some_bytes(),
            headers=[(rng.choice("aé"), some_bytes()) for _ in range(rng.randrange(3))],
            timestamp=rng.randrange(1, 2**42),
            partition=rng.randrange(5),
        )
        for _ in range(3000)
    ]
    acknowledged = produce(server, "t", records, enable_idempotence=True, batch_num_messages=40)
    for record, (_, offset) in zip(records, acknowledged, strict=True):
        record.offset = offset
    assert consume(server, "t") == sorted(records, key=lambda record: record.partition)


def test_an_idempotent_producer_rides_through_crashes(server):
    server.create_topic("t")
    values = [b"%d" % n for n in range(3000)]
    settings = {
        "enable_idempotence": True,
        "batch_num_messages": 5,
        "reconnect_backoff_max_ms": 100,
    }
    producer = Producer(client_config(server, retry_backoff_ms=10, **settings))
    producer.list_topics("t", timeout=60)
    acknowledged = []
    sender = threading.Thread(target=lambda: acknowledged.extend(send(producer, "t", values)))
    sender.start()
    for offset in (100, 1000):
        with Wire(server) as wire:
            while (end := wire.list_offset("t", -1).offset) < offset:
                assert wire.fetch("t", end, max_wait_ms=50_000).records
        server.kill()
        server.start()
    sender.join()
    assert acknowledged == [(0, offset) for offset in range(len(values))]
    assert [record.value for record in consume(server, "t")] == values


def test_a_default_consumer_with_a_group_id_reads_and_closes(server):
    produce(server, "t", VALUES)
    consumer = Consumer(client_config(server, group_id="g", auto_offset_reset="earliest"))
    consumer.assign([TopicPartition("t", 0)])
    assert [message.value() for message in consumer.consume(len(VALUES), 60)] == VALUES
    assert [done.offset for done in consumer.commit(asynchronous=False)] == [len(VALUES)]
    consumer.close()

    grouped = ["-C", "-t", "t", "-X", "group.id=k", "-X", "auto.offset.reset=earliest"]
    assert kcat(server, *grouped, "-o", "stored", "-e").splitlines() == VALUES
    assert kcat(server, *grouped, "-o", "stored", "-e") == b""


@pytest.mark.parametrize("group", [None, "g"])
def test_kafka_python_with_its_defaults(server, group):
    producer = kafka.KafkaProducer(bootstrap_servers=server.kafka)
    futures = [producer.send("t", value, timestamp_ms=n + 1) for n, value in enumerate(VALUES)]
    assert [future.get(60).offset for future in futures] == list(range(len(VALUES)))
    producer.close()

    consumer = kafka.KafkaConsumer(
        bootstrap_servers=server.kafka, group_id=group, auto_offset_reset="earliest"
    )
    partition = kafka.TopicPartition("t", 0)
    consumer.assign([partition])
    assert [next(consumer).value for _ in VALUES] == VALUES
    assert consumer.offsets_for_times({partition: 51})[partition].offset == 50
    consumer.close()


def test_an_admin_client_creates_topics_and_hears_why_not(server):
    admin = AdminClient(client_config(server))
    wanted = [NewTopic("good", 4, 3), NewTopic("bad", 1, config={"tarn.table.mode": "sideways"})]
    results = admin.create_topics(wanted)
    results["good"].result(60)
    with pytest.raises(KafkaException, match="INVALID_CONFIG.*sideways"):
        results["bad"].result(60)
    topics = admin.list_topics(timeout=60).topics
    assert {name: len(topic.partitions) for name, topic in topics.items()} == {"good": 4}
