"""kafka-transactions.sh abort, which sends WriteTxnMarkers."""

import subprocess

from harness import jvm
from harness.transactions import Transactor
from harness.wire import Wire


def transactions(server, arguments):
    jars = ":".join(jvm.jars(("org.apache.kafka:kafka-tools:4.4.0",)))
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", jars]
    command += ["org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", server.kafka]
    subprocess.run([*command, *arguments.split()], check=True, timeout=300)


def test_an_operator_aborts_a_transaction(server):
    server.create_topic("t")
    with Wire(server) as wire:
        producer = Transactor(wire, "p", bumps=True).started()
        producer.write("t", [b"a"])
        transactions(server, "abort --topic t --partition 0 --start-offset 0")
        assert producer.state() == "CompleteAbort"
        fetched = wire.fetch("t", 0, isolation_level=1)
        assert [each.first_offset for each in fetched.aborted_transactions] == [0]
