"""Members of groups, for scenarios. Each has its own connections, since a join may wait."""

import struct

TIMEOUT_MS = 300_000


def _string(text):
    return struct.pack(">h", len(text)) + text.encode()


def _partitions(topic, indexes):
    if not indexes:
        return bytes(4)
    return b"\0\0\0\1" + _string(topic) + struct.pack(f">i{len(indexes)}i", len(indexes), *indexes)


def subscription(topic, owned=(), version=1, rack="r"):
    """A classic consumer's metadata."""
    parts = [struct.pack(">hi", version, 1), _string(topic), b"\xff" * 4]
    parts += [_partitions(topic, owned), b"\xff" * 4, _string(rack)][:version]
    return b"".join(parts)


def assignment(topic, indexes, user_data=b""):
    return b"\0\1" + _partitions(topic, indexes) + struct.pack(">i", len(user_data)) + user_data


def assigned_indexes(data):
    """Of an assignment that has one topic at most."""
    if data[2:6] == bytes(4):
        return []
    start = 8 + int.from_bytes(data[6:8], "big")
    count = int.from_bytes(data[start : start + 4], "big")
    return list(struct.unpack_from(f">{count}i", data, start + 4))


def commit(twin, group, topic, offsets, version=9, metadata="", **fields):
    """`offsets` maps partitions to offsets. Returns their error codes."""
    extra = {"committed_metadata": metadata, "committed_leader_epoch": 3}
    partitions = [{"partition_index": p, "committed_offset": o} | extra for p, o in offsets.items()]
    topics = [{"name": topic.name, "topic_id": topic.topic_id, "partitions": partitions}]
    answer = twin.call("OffsetCommit", version, group_id=group, topics=topics, **fields)
    return [partition.error_code for partition in answer.topics[0].partitions]


def fetch(twin, group, topic=None, partitions=(), version=9, require_stable=False, **who):
    """All of the group's offsets, unless a topic is named. Returns the part about the group."""
    asked = {"group_id": group, "topics": None}
    if topic:
        named = {"topic_id": topic.topic_id} if version >= 10 else {"name": topic.name}
        asked["topics"] = [named | {"partition_indexes": list(partitions)}]
    fields = {"groups": [asked | who]} if version >= 8 else asked
    answer = twin.call("OffsetFetch", version, require_stable=require_stable, **fields)
    return answer.groups[0] if version >= 8 else answer


def delete_offsets(twin, group, topic, partitions):
    topics = [{"name": topic.name, "partitions": [{"partition_index": p} for p in partitions]}]
    return twin.call("OffsetDelete", 0, group_id=group, topics=topics)


def unhurried_group(twin):
    """A new group's id. Kafka is told to assign for it at once, as Tarn always does."""
    group = twin.name("group")
    configs = [{"name": "consumer.assignment.interval.ms", "config_operation": 0, "value": "0"}]
    resources = [{"resource_type": 32, "resource_name": group, "configs": configs}]
    (result,) = twin.kafka.call("IncrementalAlterConfigs", 1, resources=resources).responses
    assert result.error_code == 0, result
    twin.scenario.settler.settle_metadata()
    return group


class Classic:
    """`version` is JoinGroup's; the other requests use theirs of the same time."""

    def __init__(self, twin, group, metadata=b"m", instance=None, version=9):
        self.twin = twin.another()
        self.group, self.metadata, self.instance, self.version = group, metadata, instance, version
        self.id, self.generation, self.protocol_type = "", -1, "consumer"

    def who(self):
        return {"group_id": self.group, "member_id": self.id, "group_instance_id": self.instance}

    def join_fields(self):
        protocols = [{"name": name, "metadata": self.metadata} for name in ("first", "second")]
        timeouts = {"session_timeout_ms": TIMEOUT_MS, "rebalance_timeout_ms": TIMEOUT_MS}
        return self.who() | timeouts | {"protocol_type": self.protocol_type, "protocols": protocols}

    def start_join(self):
        if not self.id and self.version >= 4 and self.instance is None:
            self.id = self.twin.call("JoinGroup", self.version, **self.join_fields()).member_id
        self.twin.send("JoinGroup", self.version, **self.join_fields())

    def end_join(self):
        answer = self.twin.receive()
        if answer.error_code == 0:
            self.id, self.generation = answer.member_id, answer.generation_id
        return answer

    def join(self):
        self.start_join()
        return self.end_join()

    def start_sync(self, shares=None, **fields):
        given = [{"member_id": key, "assignment": value} for key, value in (shares or {}).items()]
        usual = {"protocol_type": self.protocol_type, "protocol_name": "first"}
        usual |= self.who() | {"generation_id": self.generation, "assignments": given}
        self.twin.send("SyncGroup", (0, 0, 1, 2, 2, 3, 4, 5, 5, 5)[self.version], **usual | fields)

    def sync(self, shares=None, **fields):
        self.start_sync(shares, **fields)
        return self.twin.receive()

    def heartbeat(self, **fields):
        fields = self.who() | {"generation_id": self.generation} | fields
        version = (0, 0, 1, 2, 2, 3, 4, 4, 4, 4)[self.version]
        return self.twin.call("Heartbeat", version, **fields).error_code

    def leave(self):
        fields = self.who()
        members = [{"member_id": self.id, "group_instance_id": fields.pop("group_instance_id")}]
        version = (0, 0, 1, 2, 2, 3, 4, 4, 5, 5)[self.version]
        return self.twin.call("LeaveGroup", version, **fields, members=members)


class Assigned:
    """A member in the broker-assigned protocol. It asks for ranges, which leave no choice."""

    def __init__(self, twin, group, names, instance=None):
        self.twin, self.group, self.names, self.instance = twin, group, names, instance
        self.id, self.epoch, self.told = twin.name("member"), 0, []

    def everything(self):
        return {
            "rebalance_timeout_ms": TIMEOUT_MS,
            "subscribed_topic_names": self.names,
            "server_assignor": "range",
            "topic_partitions": self.told if self.epoch else [],
        }

    def who(self):
        ids = {"group_id": self.group, "member_id": self.id, "instance_id": self.instance}
        return ids | {"member_epoch": self.epoch}

    def beat(self, version=1, **fields):
        """Says only who it is, and what is given."""
        answer = self.twin.call("ConsumerGroupHeartbeat", version, **self.who() | fields)
        if answer.error_code == 0:
            self.id, self.epoch = answer.member_id, answer.member_epoch
            self.told = answer.assignment.topic_partitions if answer.assignment else self.told
        return answer

    def say_all(self, **fields):
        return self.beat(**self.everything() | fields)

    def indexes(self):
        return sorted(index for topic in self.told for index in topic.partitions)
