"""Kafka's own command-line tools administer topics."""

import subprocess

from harness import jvm

TOOLS = ("org.apache.kafka:kafka-tools:4.4.0",)
TOPICS = "org.apache.kafka.tools.TopicCommand"
CONFIGS = "org.apache.kafka.tools.ConfigCommand"


def tool(server, main_class, arguments):
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", ":".join(jvm.jars(TOOLS)), main_class]
    command = [*java, "--bootstrap-server", server.kafka, *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_topic_is_created_altered_described_and_deleted(server):
    tool(server, TOPICS, "--create --topic t --replication-factor 3 --config min.insync.replicas=2")
    tool(server, TOPICS, "--alter --topic t --partitions 3")
    tool(server, CONFIGS, "--alter --topic t --add-config tarn.table.commit.ms=5000")
    assert "tarn.table.commit.ms=5000" in tool(server, CONFIGS, "--describe --topic t")
    described = tool(server, TOPICS, "--describe --topic t")
    assert "PartitionCount: 3" in described and "min.insync.replicas=2" in described
    tool(server, TOPICS, "--delete --topic t")
    assert tool(server, TOPICS, "--list").split() == []
