"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup."""

from harness.differential.groups import Classic, commit, delete_offsets, fetch, subscription


def describe(twin, group, version=6):
    return twin.call("DescribeGroups", version, groups=[group]).groups[0]


def await_rebalance(twin, group, count):
    def has_begun(answer):
        (found,) = answer.groups
        return (found.group_state, len(found.members)) == ("PreparingRebalance", count)

    twin.until(has_begun, "DescribeGroups", 5, groups=[group])


def test_a_lone_member_in_each_version(twin):
    for version in twin.versions("JoinGroup"):
        member = Classic(twin, twin.name(), version=version)
        assert member.join().leader == member.id
        describe(twin, member.group)
        assert member.heartbeat() == 0
        assert member.sync({member.id: b"mine", "nobody": b"x"}).assignment == b"mine"
        assert member.sync({member.id: b"late"}).assignment == b"mine"
        for described in twin.versions("DescribeGroups"):
            describe(twin, member.group, described)
        twin.call("ListGroups", 5)
        twin.call("DeleteGroups", 3, groups_names=[member.group])
        for _ in range(2):
            member.leave()
            assert describe(twin, member.group).group_state == "Empty"
            assert (member.heartbeat(), member.sync().error_code) == (25, 25)
        assert member.join().error_code == 25
        member.id = ""
        assert member.join().generation_id == 3


def test_joins_that_are_refused(twin):
    mistakes = [{"group_id": ""}, {"member_id": "nobody"}, {"protocol_type": ""}, {"protocols": []}]
    mistakes += [{"session_timeout_ms": each} for each in (-1, 5999, 1_800_001)]
    for version in twin.versions("JoinGroup"):
        present = Classic(twin, twin.name())
        present.join()
        for mistake in mistakes:
            for group in (twin.name(), present.group):
                fields = Classic(twin, group).join_fields() | mistake
                assert twin.call("JoinGroup", version, **fields).error_code != 0
                describe(twin, group)
        for mistake in ({"protocol_type": "other"}, {"protocols": [{"name": "third"}]}):
            for member_id in ("", present.id):
                fields = present.join_fields() | mistake | {"member_id": member_id}
                assert twin.call("JoinGroup", version, **fields).error_code == 23


def test_strangers_are_refused_in_each_version(twin):
    for version in twin.versions("JoinGroup"):
        for group in ("", twin.name()):
            stranger = Classic(twin, group, version=version)
            stranger.id = "nobody"
            assert stranger.heartbeat() == stranger.sync().error_code == (25 if group else 24)
            stranger.leave()
    twin.call("LeaveGroup", 5, group_id=twin.name(), members=[])


def test_a_sync_must_name_the_groups_protocol(twin):
    member = Classic(twin, twin.name())
    member.join()
    for name in ("protocol_type", "protocol_name"):
        for value in (None, "", "second"):
            assert member.sync(**{name: value}).error_code == 23
    assert member.sync(generation_id=2).error_code == 22
    assert member.sync().assignment == b""


def test_one_that_was_given_an_id_holds_up_a_rebalance_until_it_leaves(twin):
    member = Classic(twin, twin.name())
    member.join()
    member.sync()
    invited = Classic(twin, member.group)
    invited.id = twin.call("JoinGroup", 9, **invited.join_fields()).member_id
    assert (member.heartbeat(), invited.heartbeat()) == (0, 25)
    member.start_join()
    await_rebalance(twin, member.group, 1)
    invited.leave()
    assert member.end_join().generation_id == 2


def test_a_static_member_replaces_and_fences_its_former_self(twin):
    topic = twin.create_topic()
    for version in range(5, 10):
        old = Classic(twin, twin.name(), instance="i", version=version)
        old.join()
        old.sync({old.id: b"mine"})
        new = Classic(twin, old.group, b"other", instance="i", version=version)
        assert new.join().generation_id == 1
        twin.restart_tarn(kill=True)
        assert new.sync().assignment == b"mine"
        assert old.heartbeat() == old.sync().error_code == old.join().error_code == 82
        who = {"member_id": old.id, "group_instance_id": "i", "generation_id_or_member_epoch": 1}
        assert commit(twin, old.group, topic, {0: 1}, **who) == [82]
        old.leave()
        assert (new.heartbeat(group_instance_id=None), new.heartbeat(group_instance_id="j")) == (
            0,
            25,
        )
        members = [{"member_id": "", "group_instance_id": each} for each in ("j", None, "i", "i")]
        twin.call("LeaveGroup", 4, group_id=old.group, members=members)
        assert describe(twin, old.group).group_state == "Empty"


def test_an_offset_that_members_may_read_cannot_be_deleted(twin):
    read, unread = twin.create_topic(), twin.create_topic()
    kinds = [("consumer", subscription(read.name)), ("consumer", b"m"), ("connect", b"m")]
    for protocol_type, metadata in kinds:
        member = Classic(twin, twin.name(), metadata)
        member.protocol_type = protocol_type
        for topic in (read, unread):
            commit(twin, member.group, topic, {0: 1})
        for step, left in ((member.join, True), (member.sync, True), (member.leave, False)):
            step()
            for topic in (read, unread):
                delete_offsets(twin, member.group, topic, [0, 1])
            assert bool(fetch(twin, member.group).topics) == left


class Story:
    """A group whose members come and go. The first stays, since Kafka picks a leader by chance."""

    def __init__(self, twin, rng):
        self.twin, self.rng = twin, rng
        self.topic, self.group = twin.create_topic(), twin.name()
        self.members, self.codes = [], set()

    def probe(self):
        """Requests that change no member, from members and from those who nearly are."""
        rng, twin = self.rng, self.twin
        describe(twin, self.group, rng.choice(twin.versions("DescribeGroups")))
        for _ in range(4):
            member = rng.choice(self.members)
            who = member.who() | rng.choice(
                [{}, {}, {}, {"member_id": "x"}, {"member_id": ""}, {"group_instance_id": "x"}]
            )
            generation = member.generation + rng.choice([0, 0, 0, 1, -1, -1000])
            version = rng.choice(twin.versions("Heartbeat"))
            self.codes.add(
                twin.call("Heartbeat", version, generation_id=generation, **who).error_code
            )
            who["generation_id_or_member_epoch"] = generation
            version = rng.choice(twin.versions("OffsetCommit"))
            offsets = {0: rng.randrange(100)}
            self.codes.update(
                commit(twin, who.pop("group_id"), self.topic, offsets, version, **who)
            )
        fetch(twin, self.group, member_id="x", member_epoch=5)

    def add(self):
        instance = self.rng.choice([None, self.twin.name()])
        version = self.rng.randint(5 if instance else 4, 9)
        self.members.append(Classic(self.twin, self.group, b"m", instance, version))
        return self.members[-1]

    def disturb(self):
        """Returns the member that has begun to join, if any."""
        choice = self.rng.randrange(4) if len(self.members) > 1 else 0
        if choice == 1:
            self.members.pop(self.rng.randrange(1, len(self.members))).leave()
            return None
        member = self.add() if choice == 0 else self.members[0 if choice == 2 else -1]
        member.metadata += b"+" * (choice == 3)
        member.start_join()
        return member

    def rebalance(self):
        joining = self.disturb()
        if self.members != [joining]:
            await_rebalance(self.twin, self.group, len(self.members))
            self.probe()
        for member in self.members:
            if member is not joining:
                assert member.sync().error_code == 27
                member.start_join()
        assert [member.end_join().error_code for member in self.members] == [0] * len(self.members)
        self.probe()
        shares = {member.id: self.rng.randbytes(3) for member in self.members}
        for member in reversed(self.members):
            member.start_sync(shares if member is self.members[0] else None)
        assert {member.id: member.twin.receive().assignment for member in self.members} == shares


def test_seeded_rebalances(twin, rng):
    story = Story(twin, rng)
    for _ in range(30):
        story.rebalance()
        last = story.members[-1]
        if len(story.members) > 1 and rng.random() < 0.4:
            last.id = "" if last.instance else last.id
            assert last.join().generation_id == story.members[0].generation
        if rng.random() < 0.2:
            twin.restart_tarn(kill=True)
        story.probe()
    assert story.codes >= {0, 22, 25, 27}
