"""Produces and consumes with confluent-kafka, at its default settings unless told otherwise.

Client settings are keyword arguments: `**{"linger.ms": 5}`, or `linger_ms=5`.
"""

import time
from dataclasses import dataclass, field

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

PATIENCE_SECONDS = 120


@dataclass
class Record:
    """`headers` is a list of (text, bytes or None). What is None is chosen when it is produced."""

    value: bytes | None = None
    key: bytes | None = None
    headers: list = field(default_factory=list)
    timestamp: int | None = None
    partition: int | None = None
    offset: int | None = None


def client_config(server, **settings):
    base = {"bootstrap.servers": server.kafka, "enable.metrics.push": False}
    return base | {key.replace("_", "."): value for key, value in settings.items()}


def produce(server, topic, records, **settings):
    """Sends Records or bare values. Returns the acknowledged (partition, offset) of each."""
    producer = Producer(client_config(server, **settings))
    try:
        # Otherwise the client may wait a second before it asks about the topic.
        producer.list_topics(topic, timeout=PATIENCE_SECONDS)
        return send(producer, topic, records)
    finally:
        producer.purge()
        producer.close()


def send(producer, topic, records):
    """As produce(), on a producer that the caller keeps."""
    outcomes = {}
    count = 0
    for item in records:
        record = item if isinstance(item, Record) else Record(item)
        given = {name: value for name, value in vars(record).items() if value is not None}
        given.pop("offset", None)

        def note(error, message, index=count):
            outcomes[index] = error or (message.partition(), message.offset())

        while True:
            try:
                producer.produce(topic, on_delivery=note, **given)
                break
            except BufferError:
                producer.poll(0.05)
        count += 1
    unsent = producer.flush(PATIENCE_SECONDS)
    assert unsent == 0, f"{unsent} records for {topic} were not acknowledged in time"
    for outcome in outcomes.values():
        if isinstance(outcome, KafkaError):
            raise KafkaException(outcome)
    return [outcomes[index] for index in range(count)]


def record_of(message):
    return Record(
        value=message.value(),
        key=message.key(),
        headers=message.headers() or [],
        timestamp=message.timestamp()[1],
        partition=message.partition(),
        offset=message.offset(),
    )


def open_consumer(server, **settings):
    """A consumer for assigned partitions that checks checksums and commits nothing."""
    defaults = {
        "group_id": "tests",
        "enable_auto_commit": False,
        "enable_partition_eof": True,
        "auto_offset_reset": "error",
        "check_crcs": True,
        "fetch_wait_max_ms": 10,
        "fetch_queue_backoff_ms": 10,
    }
    return Consumer(client_config(server, **(defaults | settings)))


def consume(server, topic, **settings):
    """Every Record up to each partition's end, ordered by partition and then as received."""
    consumer = open_consumer(server, **settings)
    try:
        described = consumer.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic]
        if described.error:
            raise KafkaException(described.error)
        unfinished = set(described.partitions)
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in unfinished])
        records = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unfinished:
            message = consumer.poll(1)
            if message is None:
                assert time.monotonic() < deadline, f"partitions {unfinished} of {topic} never end"
            elif message.error() is None:
                records.append(record_of(message))
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
            else:
                raise KafkaException(message.error())
        return sorted(records, key=lambda record: record.partition)
    finally:
        consumer.close()
