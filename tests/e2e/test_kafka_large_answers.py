"""A small question can have a large answer. Clients that do not read it cost bounded memory."""

import contextlib
import select
import socket
import struct

import pytest

from harness.server import Server
from harness.waiting import wait_until
from harness.wire import ZSTD, Wire, batch, encode, records_in

MEMORY = 64 * 2**20
HINTS = ", ".join(f"{'field' * 20}{index} long" for index in range(280))


def configs_of(name, times):
    resources = [{"resource_type": 2, "resource_name": name, "configuration_keys": None}] * times
    return encode("DescribeConfigs", 4, resources=resources, include_synonyms=True)


# Each answer is 7 MB or more, which is more than the kernel takes for a client.
QUESTIONS = {
    "all topics": encode("Metadata", 8, topics=None),
    "named topics": encode("Metadata", 8, topics=[{"name": "wide0"}, {"name": "wide1"}]),
    "configs": configs_of("hinted", 120),
}


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, env={"TARN_MEMORY": str(MEMORY)}) as running:
        for name, partitions in (
            ("small", 1),
            ("medium", 1000),
            ("wide0", 10**5),
            ("wide1", 10**5),
        ):
            running.create_topic(name, partitions)
        running.create_topic("hinted", settings={"tarn.table.columns": HINTS})
        yield running


def stall(server, stack, question, count=30):
    sockets = []
    for _ in range(count):
        sockets.append(stack.enter_context(socket.socket()))
        sockets[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sockets[-1].connect(("127.0.0.1", int(server.kafka.rpartition(":")[2])))
        sockets[-1].sendall(question)
    wait_until(lambda: select.select(sockets, [], [], 0)[0], "an answer has begun")
    return sockets


def memory_used(server):
    return server.report("status")["memory_used_bytes"]


@pytest.mark.parametrize("question", QUESTIONS)
def test_stalled_clients_hold_bounded_memory_and_smaller_answers_pass(server, question):
    idle = memory_used(server)
    with contextlib.ExitStack() as stack:
        sockets = stall(server, stack, QUESTIONS[question])
        with Wire(server) as wire:
            assert len(wire.describe("medium").partitions) == 1000
            assert wire.produce("small", batch([b"x"])).base_offset == 0
            assert records_in(wire.fetch("small", 0).records) == [(0, b"x")]
            # One thread checks this and builds large answers, so all that were let in are built.
            assert wire.produce("small", batch([bytes(17 * 2**20)], ZSTD)).base_offset == 1
        assert memory_used(server) - idle < MEMORY // 4
        assert len(select.select(sockets, [], [], 0)[0]) < len(sockets)
        for each in sockets[::2]:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with Wire(server) as wire:
        wire.socket.sendall(QUESTIONS[question])
        assert len(wire.receive_frame()) > 6_000_000
    wait_until(lambda: memory_used(server) - idle < 2**20, "the memory is given back")


def test_a_client_that_reads_a_trickle_makes_way_for_the_next(server):
    with contextlib.ExitStack() as stack:
        (slow,) = stall(server, stack, QUESTIONS["all topics"], count=1)
        waiting = stack.enter_context(Wire(server))
        waiting.socket.sendall(QUESTIONS["all topics"])

        def is_answered():
            with contextlib.suppress(OSError):
                slow.recv(100, socket.MSG_DONTWAIT)
            return select.select([waiting.socket], [], [], 0)[0]

        wait_until(is_answered, "the next client is answered")
        assert len(waiting.receive_frame()) > 6_000_000
    assert "does not read its answers" in server.log()


def test_the_server_stops_while_clients_wait_for_memory(server):
    with contextlib.ExitStack() as stack:
        stall(server, stack, QUESTIONS["all topics"])
        server.restart()
    with Wire(server) as wire:
        assert wire.describe("small").error_code == 0


def test_an_answer_past_the_limit_is_not_built(server):
    with Wire(server) as wire:
        wire.socket.sendall(configs_of("hinted", 9000))
        assert wire.closed_by_server()
    assert "DescribeConfigs request would take more than 512 MiB" in server.log()


def test_the_longest_setting_can_be_described(server):
    longest = "a long".replace(" ", " " * 32762)
    server.run("topic", "alter", "small", "--set", f"tarn.table.columns={longest}")
    server.run("topic", "alter", "small", "--set", f"tarn.table.columns=a{longest}", status=1)
    with Wire(server) as wire:
        wire.socket.sendall(configs_of("small", 1))
        assert longest.encode() in wire.receive_frame()
