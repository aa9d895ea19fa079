"""Short ways to remove a topic's records, and to see which are left."""

from contextlib import contextmanager

from confluent_kafka import IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from harness.kafka import PATIENCE_SECONDS, client_config, consume
from harness.tables import cold_folder, column, scan

HOUR_MS = 3_600_000


def alter(server, topic, settings):
    flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    server.run("topic", "alter", topic, *flags)


def delete_records(server, topic, offset, partition=0):
    """Returns the new start."""
    admin = AdminClient(client_config(server))
    (future,) = admin.delete_records([TopicPartition(topic, partition, offset)]).values()
    return future.result(PATIENCE_SECONDS).low_watermark


def list_offset(server, topic, spec):
    admin = AdminClient(client_config(server))
    wanted = {TopicPartition(topic, 0): spec}
    (future,) = admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED).values()
    return future.result(PATIENCE_SECONDS).offset


def start_of(server, topic):
    return list_offset(server, topic, OffsetSpec.earliest())


def offsets(server, topic, **settings):
    return [record.offset for record in consume(server, topic, **settings)]


def table_offsets(server, topic, engine="pyiceberg"):
    return column(scan(server, f"default.{topic}", engine), "kafka_offset")


def stored_files(server, topic):
    """Every Parquet file on the disk, listed or not."""
    return sorted(cold_folder(server, topic).glob("*/*.parquet"))


@contextmanager
def transactional(server, name="tests", **settings):
    producer = Producer(client_config(server, transactional_id=name, linger_ms=20, **settings))
    try:
        producer.init_transactions(PATIENCE_SECONDS)
        yield producer
    finally:
        producer.purge()
        producer.close()
