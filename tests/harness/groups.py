"""Members of consumer groups, with confluent-kafka and on the raw wire."""

import struct

from confluent_kafka import Consumer

from harness.kafka import Record, client_config, produce
from harness.server import Server
from harness.waiting import wait_until
from harness.wire import frame, header

# Server settings that spare tests the waits that are meant for production.
QUICK = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 100,
    "group.consumer.heartbeat.interval.ms": 50,
}


def quick_server(folder):
    """For a fixture: a server with those settings, and a topic "t" of four partitions."""
    with Server(folder, QUICK) as running:
        running.create_topic("t", partitions=4)
        yield running


def fill(server, start):
    values = [b"%d" % number for number in range(start, start + 40)]
    produce(server, "t", [Record(value, partition=n % 4) for n, value in enumerate(values)])
    return values


class Member:
    """A subscribed consumer that notes what it reads and what is taken from it."""

    def __init__(self, server, group, topics, **settings):
        settings = {"auto_offset_reset": "earliest", "fetch_wait_max_ms": 20} | settings
        if settings.get("group_protocol") != "consumer":
            settings = {"heartbeat_interval_ms": 50} | settings
        self.consumer = Consumer(client_config(server, group_id=group, **settings))
        self.values, self.revoked, self.errors = [], [], []
        self.consumer.subscribe(topics, on_revoke=lambda _, taken: self.revoked.extend(taken))

    def poll(self):
        for message in self.consumer.consume(1000, 0.01):
            if message.error():
                self.errors.append(message.error())
            else:
                self.values.append(message.value())

    def owned(self):
        return {(each.topic, each.partition) for each in self.consumer.assignment()}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.consumer.close()


def poll_until(members, condition, what):
    def polled():
        for member in members:
            member.poll()
        return condition()

    wait_until(polled, what)


def settle(members, counts):
    """Polls until the members own that many partitions, in some order, and none twice."""

    def shared():
        owned = [member.owned() for member in members]
        return sorted(map(len, owned)) == counts and len(set().union(*owned)) == sum(counts)

    poll_until(members, shared, f"the members own {counts} partitions")


def join_fields(group, member="", protocols=("range",), metadata=b"m", **fields):
    offered = [{"name": name, "metadata": metadata} for name in protocols]
    defaults = {"session_timeout_ms": 60_000, "rebalance_timeout_ms": 60_000}
    defaults |= {"protocol_type": "consumer", "protocols": offered}
    return defaults | {"group_id": group, "member_id": member} | fields


def sync(wire, group, joined, assignments=None, version=3, **fields):
    given = [{"member_id": key, "assignment": value} for key, value in (assignments or {}).items()]
    who = {"group_id": group, "member_id": joined.member_id, "generation_id": joined.generation_id}
    return wire.call("SyncGroup", version, assignments=given, **who, **fields)


def heartbeat(wire, group, joined, version=4, **fields):
    who = {"group_id": group, "member_id": joined.member_id, "generation_id": joined.generation_id}
    return wire.call("Heartbeat", version, **(who | fields)).error_code


def beat(wire, group, member, epoch=0, topic="t"):
    """A ConsumerGroupHeartbeat, which kafka-python lacks, of a member that is at work on nothing.
    Returns its epoch, and fails if it is refused."""

    def text(value):
        return bytes([len(value) + 1]) + value.encode()

    who = text(group) + text(member) + struct.pack(">ixxi", epoch, 60_000)
    wire.socket.sendall(frame(header(68, 1) + b"\0" + who + b"\2" + text(topic) + b"\0\0\1\0"))
    answer = wire.receive_frame()
    assert answer[9:11] == bytes(2), answer
    return struct.unpack_from(">i", answer, 12 + len(text(member)))[0]


def commit(wire, group, topic, offsets, version=9, metadata="", topic_id=None, **fields):
    """`offsets` maps partitions to offsets. Returns their error codes."""
    extra = {"committed_metadata": metadata, "committed_leader_epoch": 7}
    partitions = [{"partition_index": p, "committed_offset": o} | extra for p, o in offsets.items()]
    topics = [{"name": topic, "topic_id": topic_id, "partitions": partitions}]
    answer = wire.call("OffsetCommit", version, group_id=group, topics=topics, **fields)
    return [partition.error_code for partition in answer.topics[0].partitions]


def committed(wire, group):
    """Every offset of the group, by (topic, partition)."""
    answer = wire.call("OffsetFetch", 7, group_id=group, topics=None)
    return {
        (topic.name, partition.partition_index): partition.committed_offset
        for topic in answer.topics
        for partition in topic.partitions
    }
