"""kafka-transactions.sh finds an open transaction, and ends it."""

import subprocess

from harness import jvm
from harness.transactions import Transactor
from harness.wire import Wire


def transactions(server, arguments):
    jars = ":".join(jvm.jars(("org.apache.kafka:kafka-tools:4.4.0",)))
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", jars]
    command += ["org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", server.kafka]
    return subprocess.check_output([*command, *arguments.split()], text=True, timeout=300).split()


def test_an_operator_ends_a_transaction_in_both_ways(server):
    server.create_topic("t")
    with Wire(server) as wire:
        producer = Transactor(wire, "p", bumps=True).started()
        producer.write("t", [b"a"])
        assert {"p", "Ongoing"} <= set(transactions(server, "list"))
        assert "t-0" in transactions(server, "describe --transactional-id p")
        transactions(server, "abort --topic t --partition 0 --start-offset 0")
        assert producer.state() == "CompleteAbort"
        producer.started().write("t", [b"b"])
        transactions(server, "forceTerminateTransaction --transactionalId p")
        fetched = wire.fetch("t", 0, isolation_level=1)
        assert [each.first_offset for each in fetched.aborted_transactions] == [0, 2]
