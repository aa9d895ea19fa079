"""`tarn group` and `tarn consume --group`, beside a real consumer."""

import pytest

from harness.groups import QUICK, Member, commit, committed, poll_until
from harness.kafka import Record, produce
from harness.retention import delete_records
from harness.server import Server
from harness.wire import Wire

VALUES = [b"%d" % number for number in range(10, 20)]


@pytest.fixture
def filled(tmp_path):
    """Partition 0 has seven records, and partition 1 three."""
    with Server(tmp_path, QUICK) as running:
        running.create_topic("t", partitions=2)
        records = [Record(value, partition=n // 7) for n, value in enumerate(VALUES)]
        produce(running, "t", records)
        yield running


def positions(report):
    return [(row.get("offset"), row.get("lag")) for row in report["positions"]]


def test_consume_resumes_where_the_group_stopped(filled):
    def consume(*flags):
        return filled.run("consume", "t", "--group", "g", *flags).stdout.split()

    assert consume("--limit", 2) == VALUES[:2]
    with Wire(filled) as wire:
        assert committed(wire, "g") == {("t", 0): 2, ("t", 1): 0}
    assert consume("--limit", 6, "--from", "end") == VALUES[2:8]
    assert (consume(), consume()) == (VALUES[8:], [])
    assert filled.run("consume", "t", "--group", "late", "--from", "end").stdout == b""
    produce(filled, "t", [b"new"])
    assert filled.run("consume", "t", "--group", "late").stdout == b"new\n"
    refused = filled.run("consume", "t", "--group", "g", "--from", 3, status=2)
    assert b"tarn group reset" in refused.stderr


def test_a_reset_decides_what_a_consumer_reads_and_waits_for_it_to_leave(filled):
    assert filled.run("group", "list").stdout == b"There are no groups.\n"
    moved = filled.report("group", "reset", "g", "--topic", "t", "--to", 5)
    assert positions(moved) == [(5, 2), (3, 0)]
    with Member(filled, "g", ["t"], client_id="me", enable_auto_commit=False) as member:
        poll_until([member], lambda: len(member.values) >= 2, "it has read")
        assert member.values == VALUES[5:7]
        described = filled.report("group", "describe", "g")
        (listed,) = described["members"]
        assert listed["client"] == "me"
        assert [row["member"] for row in described["positions"]] == [listed["id"]] * 2
        text = filled.run("group", "describe", "g").stdout.decode()
        assert "is Stable, with 1 member and a lag of 2 records" in text
        assert ["t", "0", "5", "7", "2", listed["id"]] in map(str.split, text.splitlines())
        for line in ("group reset g --to end", "consume t --group g"):
            refused = filled.run(*line.split(), status=1)
            assert b"has members" in refused.stderr and refused.stdout == b""
    assert positions(filled.report("group", "reset", "g", "--to", "beginning")) == [(0, 7), (0, 3)]
    moved = filled.report("group", "reset", "g", "--to", "end", "--topic", "t", "--partition", 1)
    assert positions(moved) == [(0, 7), (3, 0)]
    assert filled.run("group", "list").stdout.split()[5:] == b"g classic Empty 0 7".split()


def test_lag_and_resets_stay_within_the_records_that_are_left(filled):
    filled.report("group", "reset", "g", "--topic", "t", "--to", 1)
    assert delete_records(filled, "t", 4) == 4
    assert positions(filled.report("group", "describe", "g")) == [(1, 3), (1, 2)]
    assert filled.report("group", "list")["groups"][0]["lag"] == 5
    assert filled.run("consume", "t", "--group", "g").stdout.split() == VALUES[4:7] + VALUES[8:]
    assert positions(filled.report("group", "reset", "g", "--to", "beginning")) == [(4, 3), (0, 3)]
    assert positions(filled.report("group", "reset", "g", "--to", 2)) == [(4, 3), (2, 1)]


def test_mistakes_are_named_and_move_nothing(filled):
    filled.run("consume", "t", "--group", "g", "--limit", 1)
    for line, status, words in [
        ("describe none", 1, 'no group "none"'),
        ("describe ..", 2, "cannot be put in a URL"),
        ("reset g", 2, "--to is needed"),
        ("reset g --to soon", 1, 'not "soon"'),
        ("reset none --to end", 1, 'no group "none"'),
        ("reset g --to end --topic u", 1, 'no topic "u"'),
        ("reset g --to end --topic t --partition 2", 1, "no partition 2"),
        ("reset g --to end --partition 0", 1, "needs a topic"),
    ]:
        assert words in filled.run("group", *line.split(), status=status).stderr.decode()
    assert positions(filled.report("group", "describe", "g")) == [(1, 6), (0, 3)]


def test_any_name_stays_text(filled):
    odd = "a/b?c#d %41\x1b[0m é"
    with Wire(filled) as wire:
        assert commit(wire, odd, "t", {0: 1}) + commit(wire, "nul\0", "t", {0: 1}) == [0, 0]
    names = [group["name"] for group in filled.report("group", "list")["groups"]]
    assert names == [odd, "nul\ufffd"]
    assert filled.report("group", "describe", odd)["group"]["lag"] == 6
    assert b"\x1b" not in filled.run("group", "list").stdout
