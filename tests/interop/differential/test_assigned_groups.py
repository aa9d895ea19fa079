"""ConsumerGroupHeartbeat, and groups whose members speak both protocols."""

from harness.differential.groups import (
    Assigned,
    Classic,
    assigned_indexes,
    assignment,
    commit,
    delete_offsets,
    fetch,
    subscription,
    unhurried_group,
)


def describe(twin, group):
    """Returns its type and its state."""
    twin.call("DescribeGroups", 6, groups=[group])
    twin.call("ConsumerGroupDescribe", 1, group_ids=[group])
    (listed,) = [each for each in twin.call("ListGroups", 5).groups if each.group_id == group]
    return listed.group_type, listed.group_state


def test_a_lone_member_in_each_version(twin):
    topic = twin.create_topic(partitions=3)
    for version in twin.versions("ConsumerGroupHeartbeat"):
        member = Assigned(twin, unhurried_group(twin), [topic.name, twin.name()])
        member.id = member.id if version else ""
        member.say_all(version=version, server_assignor=None, rack_id="r")
        assert member.indexes() == [0, 1, 2]
        assert member.beat(version).assignment is None
        for described in twin.versions("ConsumerGroupDescribe"):
            asked = {"group_ids": [member.group], "include_authorized_operations": True}
            twin.call("ConsumerGroupDescribe", described, **asked)
        twin.call("DeleteGroups", 3, groups_names=[member.group])
        member.beat(version, subscribed_topic_names=member.names[::-1] * 2)
        member.beat(version, server_assignor="uniform")
        member.beat(version, server_assignor="range")
        member.beat(version, subscribed_topic_names=[])
        assert describe(twin, member.group) == ("consumer", "Reconciling")
        member.beat(version, topic_partitions=[])
        member.beat(version, member_epoch=-1)
        assert describe(twin, member.group) == ("consumer", "Empty")
        assert member.beat(version, member_epoch=1).error_code == 25
        twin.call("DeleteGroups", 3, groups_names=[member.group])
        assert member.beat(version, member_epoch=1).error_code == 69


def test_heartbeats_that_are_refused(twin):
    topic = twin.create_topic()
    mistakes = [{name: " "} for name in ("group_id", "member_id", "instance_id", "rack_id")]
    mistakes += [{"member_epoch": epoch} for epoch in (-3, -2, -1, 1)]
    mistakes += [{"rebalance_timeout_ms": -1}, {"server_assignor": "fair"}, {"member_id": ""}]
    mistakes += [{"topic_partitions": None}, {"subscribed_topic_names": None}]
    mistakes += [{"topic_partitions": [{"topic_id": topic.topic_id, "partitions": [0]}]}]
    mistakes += [{"subscribed_topic_regex": "(unclosed"}]
    for mistake in mistakes:
        member = Assigned(twin, twin.name(), [topic.name])
        assert member.say_all(**mistake).error_code != 0
        twin.call("ConsumerGroupDescribe", 1, group_ids=[member.group])


def test_a_pattern_selects_whole_names(twin):
    stem = twin.name()
    wanted = twin.create_topic(partitions=2, name=f"{stem}.a")
    twin.create_topic(name=f"{stem}.ab")
    member = Assigned(twin, unhurried_group(twin), None)
    fields = member.who() | member.everything() | {"subscribed_topic_regex": rf"{stem}\.[a-z]"}
    fields["server_assignor"] = None
    twin.call("ConsumerGroupHeartbeat", 1, differs="prompt-patterns", **fields)
    answer = twin.until(
        lambda answer: answer.assignment.topic_partitions, "ConsumerGroupHeartbeat", 1, **fields
    )
    assert [each.topic_id for each in answer.assignment.topic_partitions] == [wanted.topic_id]
    assert describe(twin, member.group) == ("consumer", "Stable")
    assert delete_offsets(twin, member.group, wanted, [0]).topics[0].partitions[0].error_code == 86


def test_a_pattern_may_look_ahead(twin):
    member = Assigned(twin, twin.name(), None)
    assert member.say_all(subscribed_topic_regex="(?!a)b", differs="pattern-syntax").error_code == 0


def test_a_member_follows_its_topic(twin):
    name = twin.name()
    member = Assigned(twin, unhurried_group(twin), [name])
    member.say_all()
    twin.create_topic(name=name)
    member.say_all()
    grown = [{"name": name, "count": 2, "assignments": None}]
    twin.call("CreatePartitions", 3, topics=grown, timeout_ms=30_000)
    twin.restart_tarn()
    member.say_all()
    assert member.indexes() == [0, 1]
    twin.call("DeleteTopics", 5, topic_names=[name], timeout_ms=30_000)
    for _ in range(2):
        member.say_all()
        describe(twin, member.group)
    assert member.indexes() == []


def test_a_static_member_keeps_its_place_while_it_is_away(twin):
    topic, group = twin.create_topic(), unhurried_group(twin)
    old, new = (Assigned(twin, group, [topic.name], "i") for _ in range(2))
    epoch = old.say_all().member_epoch
    assert new.say_all().error_code == 111
    assert old.say_all(member_epoch=0, topic_partitions=[], differs="static-retry").error_code == 0
    old.beat(member_epoch=-2)
    twin.restart_tarn(kill=True)
    describe(twin, group)
    assert old.beat(member_epoch=epoch).error_code == 110
    assert (new.say_all().member_epoch, new.indexes()) == (epoch, [0])
    assert old.beat(member_epoch=epoch).error_code == old.beat(member_epoch=-1).error_code == 82
    assert new.beat(instance_id="j").error_code == 25
    members = [{"member_id": "", "group_instance_id": each} for each in ("j", "i")]
    twin.call("LeaveGroup", 5, group_id=group, members=members)
    assert describe(twin, group) == ("consumer", "Empty")


def test_an_empty_group_takes_either_protocol_and_keeps_its_offsets(twin):
    topic, group = twin.create_topic(), unhurried_group(twin)
    commit(twin, group, topic, {0: 5})
    for _ in range(2):
        member = Assigned(twin, group, [topic.name])
        member.say_all()
        member.beat(member_epoch=-1)
        assert commit(twin, group, topic, {0: 6}) == [0]
        assert fetch(twin, group, member_id=member.id, member_epoch=1).error_code == 25
        classic = Classic(twin, group)
        assert classic.join().generation_id == 1
        classic.leave()
        assert describe(twin, group) == ("classic", "Empty")
        assert fetch(twin, group).topics


def test_a_group_that_would_lose_something_stays_classic(twin):
    topic = twin.create_topic()
    good = subscription(topic.name)
    cases = [("connect", good, b""), ("consumer", b"m", b""), ("consumer", good, b"x")]
    cases += [("consumer", good, assignment(topic.name, [0], b"data"))]
    for protocol_type, metadata, share in cases:
        classic = Classic(twin, twin.name(), metadata)
        classic.protocol_type = protocol_type
        classic.join()
        classic.sync({classic.id: share})
        assert Assigned(twin, classic.group, [topic.name]).say_all().error_code == 69
        assert classic.heartbeat() == 0


def test_only_a_classic_consumer_joins_a_broker_assigned_group(twin):
    topic, group = twin.create_topic(), unhurried_group(twin)
    present = Assigned(twin, group, [topic.name], "a")
    present.say_all()
    for version in twin.versions("JoinGroup"):
        classic = Classic(twin, group, subscription(topic.name, version=version % 4), None, version)
        mistakes = [{"protocol_type": "connect"}, {"protocols": []}]
        for mistake in [*mistakes, {"protocols": [{"name": "first", "metadata": b"m"}]}]:
            fields = classic.join_fields() | mistake | {"member_id": "chosen"}
            assert twin.call("JoinGroup", version, **fields).error_code == 23
        assert classic.join().leader == ""
        classic.sync(protocol_name="second")
        assert classic.sync().error_code == classic.heartbeat() == 0
        assert classic.heartbeat(member_id=present.id) == 25
        describe(twin, group)
        classic.leave()


def test_a_static_member_changes_sides_without_a_rebalance(twin):
    topic, group = twin.create_topic(partitions=2), unhurried_group(twin)
    classic = Classic(twin, group, subscription(topic.name), "i")
    classic.join()
    classic.sync({classic.id: assignment(topic.name, [0, 1])})
    member = Assigned(twin, group, [topic.name], "i")
    assert member.say_all(server_assignor=None).member_epoch == 1
    assert classic.heartbeat() == 82
    member.beat(member_epoch=-2)
    classic.id = ""
    classic.join()
    assert assigned_indexes(classic.sync().assignment) == [0, 1]
    assert describe(twin, group) == ("classic", "Stable")


def test_a_group_turns_and_turns_back(twin):
    topic, group = twin.create_topic(partitions=2), unhurried_group(twin)
    classic = Classic(twin, group, subscription(topic.name, [0, 1]), "a")
    classic.join()
    classic.sync({classic.id: assignment(topic.name, [0, 1])})
    member = Assigned(twin, group, [topic.name], "b")
    member.say_all()
    for owned in ([0, 1], [0]):
        assert describe(twin, group) == ("consumer", "Reconciling")
        assert classic.heartbeat() == 27
        classic.metadata = subscription(topic.name, owned)
        classic.join()
        twin.restart_tarn(kill=True)
        assert assigned_indexes(classic.sync().assignment) == [0]
        member.say_all()
    assert (member.indexes(), classic.heartbeat()) == ([1], 0)
    member.beat(member_epoch=-1)
    twin.restart_tarn(kill=True)
    assert describe(twin, group) == ("classic", "PreparingRebalance")
    assert classic.heartbeat() == 27
    assert classic.join().leader == classic.id


class Story:
    """Members of both protocols do as they should, or nearly. The first is never classic and stays.
    Classic ones are static, since ranges go by id and each broker makes up its own."""

    def __init__(self, twin, rng):
        self.twin, self.rng = twin, rng
        self.topic, self.group = twin.create_topic(partitions=7), unhurried_group(twin)
        self.members = [Assigned(twin, self.group, [self.topic.name])]
        self.codes = {self.members[0].say_all().error_code}

    def add(self):
        twin, rng, name = self.twin, self.rng, self.topic.name
        if rng.random() < 0.4:
            member = Classic(twin, self.group, subscription(name), twin.name(), rng.randint(5, 9))
            member.join()
        else:
            member = Assigned(twin, self.group, [name], rng.choice([None, twin.name()]))
            member.say_all()
        self.members.append(member)

    def remove(self):
        member = self.members.pop(self.rng.randrange(1, len(self.members)))
        member.leave() if isinstance(member, Classic) else member.beat(member_epoch=-1)

    def act_classic(self, member):
        choice = self.rng.randrange(3)
        if choice == 0:
            self.codes.add(member.heartbeat(generation_id=member.generation - self.slip()))
        elif choice == 1:
            member.join()
        elif (answer := member.sync()).error_code == 0:
            owned = self.rng.choice([[], assigned_indexes(answer.assignment)])
            member.metadata = subscription(self.topic.name, owned, self.rng.randint(0, 3))

    def act_assigned(self, member):
        choice = self.rng.randrange(10)
        epoch = {"member_epoch": max(member.epoch - self.slip(), 1)}
        if choice < 3:
            answer = member.beat(**epoch)
        elif choice < 6:
            answer = member.beat(topic_partitions=member.told, **epoch)
        elif choice < 8:
            answer = member.say_all(**epoch)
        elif choice < 9:
            member.names = self.rng.choice([[], [self.topic.name], [self.topic.name, "missing"]])
            answer = member.beat(subscribed_topic_names=member.names)
        else:
            if member.instance:
                member.beat(member_epoch=-2)
                member.id = self.twin.name()
            member.epoch = 0
            answer = member.say_all()
        self.codes.add(answer.error_code)

    def slip(self):
        return self.rng.choice([0, 0, 0, 0, 0, 1, 2, -1])

    def use_offsets(self, member):
        epoch = (member.generation if isinstance(member, Classic) else member.epoch) - self.slip()
        who = {"member_id": member.id, "generation_id_or_member_epoch": epoch}
        offsets = {self.rng.randrange(7): self.rng.randrange(100)}
        version = self.rng.choice([8, 9, 9, 10])
        self.codes.update(commit(self.twin, self.group, self.topic, offsets, version, **who))
        who = {"member_id": member.id, "member_epoch": epoch}
        fetch(self.twin, self.group, self.rng.choice([None, self.topic]), [0, 1], version, **who)

    def step(self):
        choice, member = self.rng.randrange(100), self.rng.choice(self.members)
        if choice < 8:
            self.add() if len(self.members) < self.rng.randint(2, 6) else self.remove()
        elif choice < 9:
            self.twin.restart_tarn(kill=True)
        elif choice < 35:
            self.use_offsets(member)
        else:
            self.act_classic(member) if isinstance(member, Classic) else self.act_assigned(member)
        self.twin.call("ConsumerGroupDescribe", 1, group_ids=[self.group])


def test_seeded_members_of_both_protocols(twin, rng):
    story = Story(twin, rng)
    for _ in range(600):
        story.step()
    assert story.codes >= {0, 22, 27, 35, 110, 113}
