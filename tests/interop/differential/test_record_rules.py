"""What Produce answers where a topic asks something of its records, or gives them its time."""

import time

from harness.wire import GZIP, batch

INVALID_TIMESTAMP, INVALID_RECORD = 32, 87
HOUR_MS = 3_600_000
LIMITS = {"message.timestamp.before.max.ms": HOUR_MS, "message.timestamp.after.max.ms": HOUR_MS}


def refusals(twin, configs, hours):
    """The codes and records that versions which can name records give for one batch."""
    topic = twin.create_topic(configs=configs)
    timestamps = [int(time.time() * 1000) + each * HOUR_MS for each in hours]
    found = set()
    for version in twin.versions("Produce"):
        for codec in (0, GZIP):
            data = batch([b"x" * 100] * len(hours), codec, timestamps=timestamps)
            result = twin.produce(topic, data, version=version)
            if version >= 8:
                found.add((result.error_code, *(e.batch_index for e in result.record_errors)))
    return found


def test_timestamps_that_are_too_far_from_now(twin):
    assert refusals(twin, LIMITS, [0, -2, 0, 2]) == {(INVALID_TIMESTAMP, 1, 3)}
    assert refusals(twin, LIMITS, [0, 0]) == {(0,)}


def test_records_without_keys_for_a_compacted_topic(twin):
    configs = LIMITS | {"cleanup.policy": "compact"}
    assert refusals(twin, configs, [0, 2]) == {(INVALID_RECORD, 0, 1)}


def test_the_time_of_the_append(twin):
    topic = twin.create_topic(configs=LIMITS | {"message.timestamp.type": "LogAppendTime"})
    producer_id = twin.call("InitProducerId", 5, transactional_id=None).producer_id
    for sequence, version in enumerate(twin.versions("Produce")):
        data = batch([b"x"], producer=(producer_id, 0, sequence))
        first, repeated = (twin.produce(topic, data, version=version) for _ in range(2))
        assert first.log_append_time_ms > 1000
        assert repeated == first
