"""Fetch and its sessions, ListOffsets, leader epochs, and what a partition knows of producers."""

import uuid

import pytest

from harness.differential.compare import CLOSED
from harness.transactions import Transactor
from harness.wire import ZSTD, batch

LATEST, EARLIEST, MAX_TIMESTAMP = -1, -2, -3
# Records are dated 1970. Kafka must not delete them, nor end a segment, where a fetch would stop.
KEEP = {"retention.ms": -1, "segment.ms": 2**62}


def wanted(topic, offsets, **more):
    partitions = [
        {"partition": index, "fetch_offset": offset, "partition_max_bytes": 2**20} | more
        for index, offset in offsets.items()
    ]
    return {"topic": topic.name, "topic_id": topic.topic_id, "partitions": partitions}


def fetch(twin, *topics, version=12, **fields):
    return twin.call("Fetch", version, **{"min_bytes": 1, "topics": topics} | fields)


def only(answer):
    ((partition,),) = (topic.partitions for topic in answer.responses)
    return partition


def list_offset(twin, name, timestamp, version=11, partition=0, epoch=-1, **fields):
    asked = {"partition_index": partition, "timestamp": timestamp, "current_leader_epoch": epoch}
    fields = {"replica_id": -1, "topics": [{"name": name, "partitions": [asked]}]} | fields
    return twin.call("ListOffsets", version, **fields).topics[0].partitions[0]


def describe_producers(twin, name, partitions=(0,), **fields):
    topics = [{"name": name, "partition_indexes": partitions}]
    return twin.call("DescribeProducers", 0, topics=topics, **fields).topics[0].partitions


def delete_records(twin, topic, below):
    topics = [{"name": topic.name, "partitions": [{"partition_index": 0, "offset": below}]}]
    twin.call("DeleteRecords", 2, topics=topics, timeout_ms=30_000)


@pytest.fixture
def topic(twin):
    """Offsets 0 to 4 in the first of three partitions."""
    made = twin.create_topic(3, KEEP)
    twin.produce(made, batch([b"a", b"b", b"c"], timestamps=[10, 30, 20]))
    twin.produce(made, batch([b"d", b"e"], timestamps=[30, 25]))
    return made


@pytest.fixture
def absent(topic):
    return type(topic)(name=f"{topic.name}-absent", topic_id=uuid.uuid4())


@pytest.mark.parametrize("isolation", [0, 1])
def test_fetching_in_and_out_of_range(twin, topic, absent, isolation):
    for version in twin.versions("Fetch"):
        how = {"version": version, "isolation_level": isolation}
        for offset in (-1, 0, 1, 3, 5, 6):
            found = only(fetch(twin, wanted(topic, {0: offset}), **how))
            assert found.error_code == (0 if 0 <= offset <= 5 else 1)
        fetch(twin, wanted(topic, {0: 0, 1: 0, 3: 0, -1: 0}), wanted(absent, {0: 0}), **how)
        fetch(twin, wanted(topic, {}), **how)
        fetch(twin, **how)


def test_fetch_limits(twin, topic):
    twin.produce(topic, batch([b"f"]), partition=1)
    for limit in (0, 1, 84, 85, 100, 162, 231, 232):
        fetch(twin, wanted(topic, {0: 0, 1: 0}, partition_max_bytes=limit))
        fetch(twin, wanted(topic, {1: 0, 0: 0}), max_bytes=limit)
    fetch(twin, wanted(topic, {0: 0}), min_bytes=10**6, max_wait_ms=20)
    fetch(twin, wanted(topic, {0: 0}), min_bytes=-1, max_wait_ms=-1)


def test_zstd_for_an_old_fetch(twin):
    topic = twin.create_topic(1, KEEP)
    twin.produce(topic, batch([b"x" * 1000], ZSTD))
    assert len(only(fetch(twin, wanted(topic, {0: 0}), version=10)).records) == 1
    assert only(fetch(twin, wanted(topic, {0: 0}), version=9)).error_code == 0


def test_odd_fetches(twin, topic):
    assert fetch(twin, wanted(topic, {0: 0}), isolation_level=2, differs="bad-isolation") == CLOSED
    fetch(twin, wanted(topic, {0: 0}), wanted(topic, {0: 3}), differs="repeated-partition")
    fetch(twin, wanted(topic, {0: 0}), replica_id=7)
    fetch(twin, wanted(topic, {0: 0}, current_leader_epoch=0), replica_id=7)
    fetch(twin, wanted(topic, {0: 0}), version=15, replica_state={"replica_id": 7})
    fetch(twin, wanted(topic, {0: 0}), replica_id=-2)
    fetch(twin, wanted(topic, {0: 0}), rack_id="elsewhere")


def test_leader_epochs_in_a_fetch(twin, topic):
    for version in (9, 12, 15, 16, 18):
        for epoch, code in ((-2, 0), (0, 0), (1, 75)):
            asked = wanted(topic, {0: 0}, current_leader_epoch=epoch)
            assert only(fetch(twin, asked, version=version)).error_code == code
    fetch(twin, wanted(topic, {9: 0}, current_leader_epoch=1))
    for epoch in (-2, 0, 1):
        for offset in (-1, 0, 5, 6):
            fetch(twin, wanted(topic, {0: offset, 1: offset}, last_fetched_epoch=epoch))


def test_where_epochs_end(twin, topic, absent):
    for version in twin.versions("OffsetForLeaderEpoch"):
        for current in (-2, -1, 0, 1):
            for epoch in (-2, -1, 0, 1):
                asked = {"current_leader_epoch": current, "leader_epoch": epoch}
                partitions = [asked | {"partition": index} for index in (0, 1, 3)]
                topics = [{"topic": t.name, "partitions": partitions} for t in (topic, absent)]
                twin.call("OffsetForLeaderEpoch", version, replica_id=-1, topics=topics)


class Session:
    def __init__(self, twin, version, *topics):
        self.twin, self.version, self.epoch = twin, version, 1
        self.id = fetch(twin, *topics, version=version, session_epoch=0).session_id
        assert self.id != 0

    def fetch(self, *topics, **fields):
        known = {"version": self.version, "session_id": self.id, "session_epoch": self.epoch}
        answer = fetch(self.twin, *topics, **known | fields)
        self.epoch += answer.error_code == 0
        return answer


def forgotten(topic, *partitions):
    return [{"topic": topic.name, "topic_id": topic.topic_id, "partitions": partitions}]


@pytest.mark.parametrize("version", [7, 12, 13, 18])
def test_the_life_of_a_session(twin, topic, absent, version):
    session = Session(twin, version, wanted(topic, {0: 5, 1: 0}))
    assert session.fetch().responses == []
    twin.produce(topic, batch([b"f"]), partition=1)
    assert only(session.fetch()).partition_index == 1
    session.fetch(wanted(topic, {1: 1, 2: 0, 7: 0}), wanted(absent, {0: 0}))
    session.fetch()
    assert session.fetch(session_epoch=99).error_code == 71
    assert session.fetch(session_epoch=-2).error_code == 71
    assert session.fetch(version=12 if version > 12 else 13).error_code == 106
    session.fetch(forgotten_topics_data=forgotten(topic, 7, 8) + forgotten(absent, 0))
    assert session.fetch(forgotten_topics_data=forgotten(topic, 0, 1, 2)).session_id == 0
    assert session.fetch().error_code == 70

    for ending in (0, -1):
        session = Session(twin, version, wanted(topic, {0: 5}))
        session.fetch(wanted(topic, {0: 0}), session_epoch=ending)
        assert session.fetch().error_code == 70
    Session(twin, version).fetch()


@pytest.mark.parametrize("version", [12, 18])
def test_random_work_in_a_session(twin, rng, version):
    """With so small a limit, the records show the order in which a session reads partitions."""
    topics = [twin.create_topic(3, KEEP) for _ in range(2)]
    session = Session(twin, version, *(wanted(topic, {0: 0, 1: 0}) for topic in topics))
    for step in range(150):
        topic, partition = rng.choice(topics), rng.randrange(3)
        choice = rng.randrange(4)
        limit = {"max_bytes": rng.choice([1, 2**20])}
        if choice == 0:
            twin.produce(topic, batch([b"%03d" % step]), partition)
        elif choice == 1:
            session.fetch(wanted(topic, {partition: rng.randrange(5)}), **limit)
        elif choice == 2 and partition > 0:
            session.fetch(forgotten_topics_data=forgotten(topic, partition), **limit)
        else:
            session.fetch(**limit)


@pytest.mark.parametrize("version", [12, 13])
def test_a_topic_is_made_again_under_a_session(twin, topic, version):
    session = Session(twin, version, wanted(topic, {0: 0}))
    twin.call("DeleteTopics", 5, topic_names=[topic.name], timeout_ms=30_000)
    differs = "stale-topic-id" if version >= 13 else ()
    assert only(session.fetch(differs=differs)).error_code != 0
    twin.produce(twin.create_topic(1, KEEP, topic.name), batch([b"new"]))
    assert len(only(session.fetch(differs=differs)).records) == (version == 12)


def test_listing_offsets(twin, topic, absent):
    for version in twin.versions("ListOffsets"):
        for timestamp in (-7, -6, -5, -4, MAX_TIMESTAMP, EARLIEST, LATEST, 0, 10, 11, 25, 30, 31):
            for partition in (0, 1, 3):
                list_offset(twin, topic.name, timestamp, version, partition)
            list_offset(twin, absent.name, timestamp, version)
        for epoch in (-2, 0, 1):
            list_offset(twin, topic.name, LATEST, version, epoch=epoch)
    assert list_offset(twin, topic.name, MAX_TIMESTAMP).offset == 1


def test_odd_listings(twin, topic):
    partitions = [{"partition_index": index, "timestamp": LATEST} for index in (0, 1, 0)]
    twin.call("ListOffsets", 11, topics=[{"name": topic.name, "partitions": partitions}])
    twin.call("ListOffsets", 11, topics=[{"name": topic.name, "partitions": []}])
    twin.call("ListOffsets", 11, topics=[])
    list_offset(twin, "not a name", LATEST)
    topics = [{"name": topic.name, "partitions": partitions[:2]}]
    twin.call("ListOffsets", 11, topics=topics, isolation_level=2, differs="bad-isolation")


def look_at(twin, topic, rng):
    for isolation in (0, 1):
        end = list_offset(twin, topic.name, LATEST, isolation_level=isolation).offset
        fetch(twin, wanted(topic, {0: 0}), isolation_level=isolation)
        for timestamp in (0, 1001):
            list_offset(twin, topic.name, timestamp, isolation_level=isolation)
    fetch(twin, wanted(topic, {0: end + rng.randrange(2)}), isolation_level=1)
    list_offset(twin, topic.name, LATEST, isolation_level=1, replica_id=-2)
    describe_producers(twin, topic.name)


@pytest.mark.parametrize("bumps", [False, True])
def test_interleaved_transactions(twin, rng, bumps):
    topic = twin.create_topic(1, KEEP)
    idle = [Transactor(twin, twin.name(), bumps).started() for _ in range(3)]
    writing = []
    for step in range(40):
        producer = rng.choice(idle + writing)
        if rng.randrange(5) == 0:
            twin.produce(topic, batch([b"plain"]))
        elif producer in writing and rng.randrange(3) > 0:
            assert producer.end(rng.random() < 0.5) == 0
            writing.remove(producer)
        else:
            producer.write(topic.name, [b"%d" % step] * rng.randint(1, 3))
            writing += [] if producer in writing else [producer]
        if step % 13 == 12:
            twin.restart_tarn(kill=step % 2)
        look_at(twin, topic, rng)


def test_an_aborted_transaction_is_listed_from_where_the_fetch_begins(twin):
    topic = twin.create_topic(1, KEEP)
    producer = Transactor(twin, twin.name()).started()
    for value in (b"a", b"b"):
        producer.write(topic.name, [value])
    assert producer.end(False) == 0
    for offset in range(4):
        fetch(twin, wanted(topic, {0: offset}), isolation_level=1)


def test_what_a_partition_knows_of_a_producer(twin, topic, absent):
    assert describe_producers(twin, topic.name, [0, 3, -1])[0].active_producers == []
    describe_producers(twin, absent.name)
    describe_producers(twin, "not a name")
    describe_producers(twin, topic.name, [])
    describe_producers(twin, topic.name, [0, 0], differs="repeated-partition")
    producer_id = twin.call("InitProducerId", 4, transactional_id=None).producer_id
    for epoch, sequence in [(0, 0), (0, 2), (0, 0), (0, 5), (1, 4), (1, 0), (0, 4), (1, 2)]:
        sent = batch([b"x", b"y"], producer=(producer_id, epoch, sequence), timestamps=[9, epoch])
        twin.produce(topic, sent)
        describe_producers(twin, topic.name, [0, 1])
    twin.restart_tarn(kill=True)
    assert describe_producers(twin, topic.name)[0].active_producers[0].last_sequence == 3


@pytest.mark.parametrize("partition", [0, 1], ids=["with records", "empty"])
def test_an_unknown_producer_starts_in_the_middle(twin, topic, partition):
    producer_id = twin.call("InitProducerId", 4, transactional_id=None).producer_id
    for sequence in (2**31 - 1, 0, 2**31 - 1, 2):
        twin.produce(topic, batch([b"x"], producer=(producer_id, 0, sequence)), partition)
        describe_producers(twin, topic.name, [partition])


def test_log_append_time(twin):
    topic = twin.create_topic(1, {"message.timestamp.type": "LogAppendTime"})
    producer = Transactor(twin, twin.name()).started()
    twin.produce(topic, batch([b"a", b"b"], timestamps=[5, 2**60]))
    producer.write(topic.name, [b"c"])
    assert producer.end(True) == 0
    records = only(fetch(twin, wanted(topic, {0: 0}))).records
    assert [record.log_append_time for record in records] == [True] * 4
    assert list_offset(twin, topic.name, 6).offset == 0


def test_reading_after_the_start_has_moved(twin, topic):
    session = Session(twin, 12, wanted(topic, {0: 5}))
    producer = Transactor(twin, twin.name()).started()
    producer.write(topic.name, [b"f", b"g"])
    for start in (1, 2, 3, 5):
        delete_records(twin, topic, start)
        assert only(session.fetch(isolation_level=1)).log_start_offset == start
        for isolation in (0, 1):
            for offset in (start - 1, 7):
                fetch(twin, wanted(topic, {0: offset}), isolation_level=isolation)
            for timestamp in (EARLIEST, LATEST, 0, 30):
                list_offset(twin, topic.name, timestamp, isolation_level=isolation)
    delete_records(twin, topic, 6)
    stable = list_offset(twin, topic.name, LATEST, isolation_level=1, differs="stable-below-start")
    assert stable.offset == 6
