"""Transactions, in every version and by both protocols."""

import uuid

import pytest

from harness.transactions import (
    INVALID_PRODUCER_EPOCH,
    INVALID_PRODUCER_ID_MAPPING,
    INVALID_TXN_STATE,
    PRODUCER_FENCED,
    TRANSACTION_ABORTABLE,
    Transactor,
)
from harness.wire import batch, fetch_fields

both_protocols = pytest.mark.parametrize("bumps", [False, True], ids=["old", "bumping"])

LAST_EPOCH = 32766
ACTIONS = {"add": 6, "produce": 6, "stage": 3, "end": 5, "init": 1, "restart": 1}


def start(twin, bumps=False, **options):
    return Transactor(twin, twin.name("txn"), bumps, **options).started()


def read(twin, topic, partitions=(0,)):
    """Compares the records, markers and stable offsets at both isolation levels."""
    for level in (0, 1):
        fields = fetch_fields(topic.name, dict.fromkeys(partitions, 0), topic_id=topic.topic_id)
        answer = twin.call("Fetch", 12, isolation_level=level, **fields)
    return answer.responses[0].partitions


def fetch_offset(twin, group, topic):
    topics = [{"name": topic.name, "partition_indexes": [0]}]
    answer = twin.call("OffsetFetch", 7, group_id=group, topics=topics, require_stable=True)
    return answer.topics[0].partitions[0]


def impostors(producer):
    """With an older epoch, a newer one, another producer id, an unknown name and an empty one."""
    others = [producer.twin() for _ in range(5)]
    others[0].become(producer.id, producer.epoch - 1)
    others[1].become(producer.id, producer.epoch + 1)
    others[2].become(2**40, producer.epoch)
    others[3].name += "-unknown"
    others[4].name = ""
    return others


def seasoned(twin, bumps=False):
    """Its epoch is 2."""
    return start(twin, bumps).started().started()


def test_finding_the_coordinator(twin):
    for version in twin.versions("FindCoordinator")[1:]:
        keys = [twin.name(), twin.name()]
        twin.call("FindCoordinator", version, key_type=1, key=keys[0], coordinator_keys=keys)


def test_starting(twin):
    for version in twin.versions("InitProducerId"):
        assert twin.call("InitProducerId", version, transactional_id=None).error_code == 0
        producer = Transactor(twin, twin.name())
        for timeout_ms in (-1, 0, 900_001):
            assert producer.init(version, transaction_timeout_ms=timeout_ms) == 50
        assert Transactor(twin, "").init(version) == 42
        assert [producer.init(version), producer.init(version), producer.epoch] == [0, 0, 1]
        producer.describe()
        if version < 3:
            continue
        for half in ({"producer_id": 5}, {"producer_epoch": 5}):
            assert producer.init(version, **half) == 42
            assert twin.call("InitProducerId", version, transactional_id=None, **half).error_code
        retrying = producer.twin()
        assert producer.init(version, recovering=True) == retrying.init(version, True) == 0
        assert retrying.who() == producer.who()
        for impostor in impostors(producer.started()):
            impostor.init(version, recovering=True)


@both_protocols
@pytest.mark.parametrize("recovering", [False, True])
def test_starting_aborts_an_open_transaction(twin, bumps, recovering):
    topic = twin.create_topic()
    producer = start(twin, bumps)
    producer.write(topic.name, [b"a"])
    old = producer.twin()
    assert producer.init(recovering=recovering) == 0
    producer.describe()
    assert old.produce(topic.name, [b"b"]).error_code == INVALID_PRODUCER_EPOCH
    assert old.end(True) == old.end(False) == PRODUCER_FENCED
    assert len(read(twin, topic)[0].aborted_transactions) == 1


def test_an_old_instance_tries_to_recover_during_its_successors_transaction(twin):
    topic, producer = twin.create_topic(), start(twin)
    old = producer.twin()
    producer.started().write(topic.name, [b"a"])
    assert old.init(recovering=True) == PRODUCER_FENCED
    assert producer.describe(differs="stale-recovery").transaction_state == "Ongoing"


def test_adding_partitions(twin):
    topic = twin.create_topic(3)
    for version in twin.versions("AddPartitionsToTxn"):
        producer = seasoned(twin)
        assert producer.add(topic.name, [0, 3], version) == [55, 3]
        assert producer.add(twin.name(), [0], version) == [3]
        assert producer.state() == "Empty"
        assert producer.add(topic.name, [0, 1], version) == [0, 0]
        assert producer.add(topic.name, [1], version) == [0]
        for verify_only in (False, True)[: 1 + (version >= 4)]:
            for impostor in impostors(producer):
                assert impostor.add(topic.name, [2], version, verify_only) != [0]
        if version >= 4:
            assert producer.add(topic.name, [1, 2], version, True) == [0, TRANSACTION_ABORTABLE]
        producer.describe()
        assert producer.end(False) == 0
    read(twin, topic, range(3))


def test_adding_to_several_transactions_at_once(twin):
    topics = [{"name": twin.create_topic().name, "partitions": [0]}]
    producers = [start(twin), start(twin), Transactor(twin, twin.name())]
    asked = [each.who() | {"topics": topics} for each in producers]
    twin.call("AddPartitionsToTxn", 5, transactions=asked)
    assert [each.end(True) for each in producers] == [0, 0, INVALID_PRODUCER_ID_MAPPING]


def test_producing(twin):
    for version in twin.versions("Produce"):
        topic = twin.create_topic(2)
        producer = seasoned(twin, bumps=version >= 12)

        def code(sender, partition=0, topic=topic, version=version, **fields):
            where = {"partition": partition, "version": version, "topic_id": topic.topic_id}
            return sender.produce(topic.name, [b"a"], **where, **fields).error_code

        assert code(producer, transactional_id=None) == 53
        assert all(code(impostor) for impostor in impostors(producer))
        if version < 12:
            assert code(producer) == (INVALID_TXN_STATE if version < 11 else TRANSACTION_ABORTABLE)
            producer.add(topic.name)
        repeating = producer.twin()
        assert code(producer) == code(repeating) == 0
        assert code(producer, partition=2) == 3
        plain = batch([b"plain"], producer=(producer.id, producer.epoch, 1))
        assert twin.produce(topic, plain, version=version).error_code == INVALID_TXN_STATE
        late = producer.twin()
        assert producer.end(True) == 0
        assert code(late) != 0
        read(twin, topic, range(2))


def test_one_request_is_for_one_producer(twin):
    topic = twin.create_topic(2)
    first, second = start(twin, True), start(twin, True)
    batches = [each.batch(topic.name, [b"a"]) for each in (first, second)]
    data = [{"index": index, "records": each} for index, each in enumerate(batches)]
    fields = {"acks": -1, "timeout_ms": 30_000, "transactional_id": first.name}
    twin.call("Produce", 12, topic_data=[{"name": topic.name, "partition_data": data}], **fields)
    assert first.state() == "Empty"


def test_ending_in_every_state(twin):
    topic = twin.create_topic()
    for version in twin.versions("EndTxn"):
        for commits in (True, False):
            producer = seasoned(twin, bumps=version >= 5)
            producer.end(commits, version)
            producer.describe()
            producer.write(topic.name, [b"a"])
            assert all(impostor.end(commits, version) for impostor in impostors(producer))
            retrying = producer.twin()
            assert producer.end(commits, version) == 0
            producer.describe()
            differs = "commit-after-abort" if version >= 5 and not commits else ()
            assert retrying.twin().end(not commits, version, differs=differs) != 0
            assert retrying.end(commits, version) == 0
            producer.end(True, version)
            producer.end(False, version)
            producer.describe()
    read(twin, topic)


def test_committing_offsets(twin):
    topic = twin.create_topic(2)
    for version in twin.versions("TxnOffsetCommit"):
        group, producer = twin.name("group"), seasoned(twin, bumps=version >= 5)

        def stage(sender, offsets, group=group, version=version, **fields):
            fields = {"topic": topic.name, "topic_id": topic.topic_id} | fields
            return sender.stage(group, offsets=offsets, version=version, **fields)

        assert all(stage(impostor, {0: 1}) != [0] for impostor in impostors(producer))
        for commits in (True, False):
            if version < 5:
                assert stage(producer, {0: 1}) != [0]
                assert all(each.add_group(group, version) for each in impostors(producer))
                assert producer.add_group(group, version) == 0
            assert stage(producer, {0: 5 + commits, 2: 1}) == [0, 3]
            assert stage(producer, {1: 1}, metadata="x" * 4097) == [12]
            assert stage(producer, {0: 1}, topic=twin.name(), topic_id=uuid.uuid4()) != [0]
            stage(producer, {0: 5 + commits}, generation_id_or_member_epoch=3, member_id="m")
            assert fetch_offset(twin, group, topic).error_code == 88
            assert producer.end(commits) == 0
            assert fetch_offset(twin, group, topic).committed_offset == 6
        if version >= 5:
            assert stage(producer, {0: 1}, twin.name(), generation_id_or_member_epoch=3) != [0]
            producer.end(False)
        assert stage(producer, {0: 1, 2: 1}, "") == [24, 3]
        producer.describe()


def test_a_group_is_not_described_as_a_partition(twin):
    producer = start(twin)
    producer.add_group(twin.name())
    assert producer.describe(differs="no-offsets-partition").topics == []
    producer.end(False)


@both_protocols
def test_timing_out(twin, bumps):
    topic = twin.create_topic()
    producer = start(twin, bumps, timeout_ms=5000)
    producer.write(topic.name, [b"a"])
    twin.until(
        lambda answer: answer.transaction_states[0].transaction_state == "CompleteAbort",
        "DescribeTransactions",
        0,
        transactional_ids=[producer.name],
    )
    assert producer.produce(topic.name, [b"b"]).error_code == INVALID_PRODUCER_EPOCH
    assert producer.end(True, differs="commit-after-abort" if bumps else ()) == PRODUCER_FENCED
    producer.twin().end(False)
    assert producer.init(recovering=True) == 0
    read(twin, topic)


def test_describing_an_unknown_id(twin):
    answer = twin.call("DescribeTransactions", 0, transactional_ids=[twin.name(), ""])
    assert [each.error_code for each in answer.transaction_states] == [105, 42]


def test_listing_and_describing(twin):
    topic = twin.create_topic()
    producers = [start(twin, bumps=True) for _ in range(4)]
    for producer in producers[1:]:
        producer.write(topic.name, [b"a"])
    assert producers[2].end(True) == producers[3].end(False) == 0
    names = [each.name for each in producers]
    twin.call("DescribeTransactions", 0, transactional_ids=[*names, names[0]])
    filters = [{"state_filters": each} for each in ([], ["Ongoing", "Empty"], ["Dead"])]
    filters += [{"state_filters": ["ongoing", "odd", "odd", "CompleteAbort"]}]
    filters += [{"producer_id_filters": [producers[2].id, producers[0].id, 2**40]}]
    filters += [{"duration_filter": each} for each in (-5, 0, 10**7, 2**63 - 1)]
    patterns = ("", names[1], names[1][:-1], ".*[23]", "(")
    filters += [{"transactional_id_pattern": each} for each in patterns]
    for version in twin.versions("ListTransactions"):
        for each in filters:
            twin.call("ListTransactions", version, **each)
    producers[1].end(False)


def test_an_operator_aborts(twin):
    for version in twin.versions("WriteTxnMarkers"):
        topic, producer = twin.create_topic(), seasoned(twin)
        producer.write(topic.name, [b"a"])

        def mark(epoch, partitions, producer=producer, topic=topic, version=version, **fields):
            marker = {"producer_id": producer.id, "producer_epoch": epoch}
            marker |= {"topics": [{"name": topic.name, "partition_indexes": partitions}]}
            marker |= {"transaction_result": fields.pop("commits", False)}
            answer = twin.call("WriteTxnMarkers", version, markers=[marker], **fields)
            return [each.error_code for each in answer.markers[0].topics[0].partitions]

        assert mark(producer.epoch, [1]) == [3]
        assert mark(producer.epoch - 1, [0]) == [INVALID_PRODUCER_EPOCH]
        assert mark(producer.epoch, [0]) == [0]
        assert producer.end(False, differs="operator-markers") == PRODUCER_FENCED
        assert mark(producer.epoch, [0], commits=True, differs="operator-markers") == [31]


@both_protocols
def test_seeded_requests_through_restarts(twin, rng, bumps):
    topic, group = twin.create_topic(2), twin.name("group")
    producers = [start(twin, bumps) for _ in range(2)]
    zombies = []
    for _ in range(150):
        producer = rng.choice(producers)
        zombies.append(producer.twin())
        stale = [each for each in zombies if each.name == producer.name]
        stale = [each for each in stale if each.epoch < producer.epoch]
        sender = rng.choice(stale[-8:]).twin() if stale and rng.random() < 0.3 else producer
        (action,) = rng.choices(list(ACTIONS), list(ACTIONS.values()))
        if action == "add" and not bumps:
            sender.add(topic.name, [rng.randrange(2)])
            sender.add_group(group)
        elif action in ("add", "produce"):
            sender.produce(topic.name, [b"a"] * rng.randint(1, 3), rng.randrange(2))
        elif action == "stage":
            sender.stage(group, topic.name, {0: rng.randrange(100)})
            fetch_offset(twin, group, topic)
        elif action == "end":
            commits = rng.random() < 0.6
            state = Transactor(twin.tarn, sender.name).state()
            just_aborted = sender.epoch == producer.epoch - 1 and state == "CompleteAbort"
            differs = "commit-after-abort" if bumps and commits and just_aborted else ()
            sender.end(commits, differs=differs)
        elif action == "init":
            producer.init(recovering=rng.random() < 0.5)
        else:
            twin.restart_tarn(kill=True)
    for producer in producers:
        producer.init()
    assert all(each.records for each in read(twin, topic, range(2)))


def test_running_out_of_epochs(twin):
    topic, producer = twin.create_topic(), start(twin, bumps=True)
    fields = {"transactional_id": producer.name, "transaction_timeout_ms": producer.timeout_ms}
    for _ in range(LAST_EPOCH // 127):  # which divides it
        for connection in (twin.tarn, twin.kafka):
            for _ in range(127):
                connection.send("InitProducerId", 5, fields)
        for connection in (twin.tarn, twin.kafka):
            assert not any([connection.receive().error_code for _ in range(127)])
    producer.epoch = LAST_EPOCH
    producer.write(topic.name, [b"last"])
    old = producer.twin()
    assert producer.end(True) == 0
    assert (producer.id != old.id, producer.epoch) == (True, 0)
    assert old.twin().end(True) == 0
    assert old.twin().end(False) == INVALID_TXN_STATE
    assert old.produce(topic.name, [b"late"]).error_code == INVALID_PRODUCER_EPOCH
    assert old.init(recovering=True) == 0
    assert old.who() == producer.who()
    producer.write(topic.name, [b"first"])
    assert producer.end(True) == 0
    read(twin, topic)
