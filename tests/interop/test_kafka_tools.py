"""Kafka's own command-line tools."""

import json
import re
import subprocess

import pytest
from confluent_kafka import KafkaException, Producer

from harness import java_peers, jvm
from harness.groups import Member, committed, fill, poll_until, quick_server, settle
from harness.kafka import client_config, consume, send
from harness.waiting import wait_until
from harness.wire import Wire, codecs_in

TOOLS = ("org.apache.kafka:kafka-tools:4.4.0",)

# The class behind each script of Kafka's bin/ folder, below org.apache.kafka.tools.
CLASSES = {
    "broker-api-versions": "BrokerApiVersionsCommand",
    "cluster": "ClusterTool",
    "configs": "ConfigCommand",
    "console-consumer": "consumer.ConsoleConsumer",
    "console-producer": "ConsoleProducer",
    "consumer-groups": "consumer.group.ConsumerGroupCommand",
    "consumer-perf-test": "ConsumerPerformance",
    "delete-records": "DeleteRecordsCommand",
    "features": "FeatureCommand",
    "get-offsets": "GetOffsetShell",
    "groups": "GroupsCommand",
    "log-dirs": "LogDirsCommand",
    "producer-perf-test": "ProducerPerformance",
    "streams-application-reset": "StreamsResetter",
    "topics": "TopicCommand",
    "transactions": "TransactionsCommand",
}


@pytest.fixture
def broker(tmp_path):
    yield from quick_server(tmp_path)


@pytest.fixture(scope="module")
def runner():
    command = jvm.command(java_peers.SOURCES / "ToolRunner.java", TOOLS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", "1800", *command], **pipes) as process:
        yield process
        process.terminate()


@pytest.fixture
def tool(runner, broker):
    """Runs a command line, and returns its output. Some tools exit with 0 after an exception."""

    def run(line, stdin="", status=0):
        name, *arguments = line.split()
        # The one tool whose subcommand has to come first.
        place = 1 if name == "cluster" else 0
        arguments[place:place] = ["--bootstrap-server", broker.kafka]
        request = [f"org.apache.kafka.tools.{CLASSES[name]}", stdin, *arguments]
        print(json.dumps(request), file=runner.stdin, flush=True)
        answer = json.loads(runner.stdout.readline())
        assert answer["status"] == status, answer["output"]
        assert status or "Exception" not in answer["output"], answer["output"]
        return answer["output"]

    return run


def table(output, *columns):
    """Those columns of a table that a tool printed, as sorted tuples."""
    rows = [line.split() for line in output.splitlines() if line.strip()]
    start = next(number for number, row in enumerate(rows) if columns[0] in row)
    places = [rows[start].index(column) for column in columns]
    return sorted(tuple(row[place] for place in places) for row in rows[start + 1 :])


def json_lines(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def offsets(broker, group):
    with Wire(broker) as wire:
        return [offset for _, offset in sorted(committed(wire, group).items())]


def test_topics_and_configs(tool):
    tool("topics --create --topic new --replication-factor 3 --config min.insync.replicas=2")
    assert "already exists" in tool("topics --create --topic new", status=1)
    tool("topics --alter --topic new --partitions 3")
    tool("configs --alter --topic new --add-config tarn.table.commit.ms=5000,retention.ms=7000")
    tool("configs --alter --topic new --delete-config retention.ms")
    configs = tool("configs --describe --topic new")
    assert "tarn.table.commit.ms=5000" in configs and "retention.ms" not in configs
    assert "cleanup.policy=delete" in tool("configs --describe --topic new --all")
    assert "tarn.typo" in tool("configs --alter --topic new --add-config tarn.typo=1", status=1)
    assert "num.partitions=1" in tool("configs --describe --entity-type brokers --all")
    described = tool("topics --describe --topic new")
    assert "PartitionCount: 3" in described and "min.insync.replicas=2" in described
    assert tool("topics --describe --unavailable-partitions").split() == []
    tool("topics --delete --topic new")
    assert tool("topics --list").split() == ["t"]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_console_producer_and_consumer(tool, broker, protocol):
    lines = [f"k{number}\tvalue é {number}" for number in range(20)]
    tool("console-producer --topic new --reader-property parse.key=true", stdin="\n".join(lines))
    broker.flush("new")
    flags = f"--formatter-property print.key=true --command-property group.protocol={protocol}"
    for part in (lines[:10], lines[10:]):
        output = tool(
            f"console-consumer --topic new --group g --from-beginning --max-messages 10 {flags}"
        )
        assert [line for line in output.splitlines() if "\t" in line] == part


def test_the_console_producer_compresses_with_every_codec(tool, broker):
    lines = [json.dumps({"n": number}) for number in range(200)]
    for number, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        tool(f"console-producer --topic {codec} --compression-codec {codec}", "\n".join(lines))
        with Wire(broker) as wire:
            assert set(codecs_in(wire.fetch(codec, 0).records)) == {number}
        broker.flush(codec)
        assert [record.value.decode() for record in consume(broker, codec)] == lines


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_consumer_groups_and_groups(tool, broker, protocol):
    with Member(broker, "g", ["t"], client_id="a", group_protocol=protocol) as first:
        fill(broker, 100)
        poll_until([first], lambda: len(first.values) == 40, "it has read")
        first.consumer.commit(asynchronous=False)
        with Member(broker, "g", ["t"], client_id="b", group_protocol=protocol) as second:
            settle([first, second], [2, 2])
            fill(broker, 200)
            assert tool("consumer-groups --list").split() == ["g"]
            assert table(tool("groups --list"), "GROUP", "TYPE") == [("g", protocol.title())]
            described = tool("consumer-groups --describe --group g")
            assert table(described, "PARTITION", "CURRENT-OFFSET", "LAG", "CLIENT-ID") == [
                (str(p), "10", "10", "a" if ("t", p) in first.owned() else "b") for p in range(4)
            ]
            members = tool("consumer-groups --describe --group g --members")
            assert table(members, "CLIENT-ID", "#PARTITIONS") == [("a", "2"), ("b", "2")]
            wait_until(
                lambda: "Stable" in tool("consumer-groups --describe --group g --state"), "stable"
            )
    reset = "consumer-groups --reset-offsets --execute --group g --topic t"
    for how, offset in {
        "--to-latest": 20,
        "--shift-by -3": 17,
        "--to-datetime 2001-01-01T00:00:00.000": 0,
        "--to-offset 5": 5,
        "--to-earliest": 0,
    }.items():
        tool(f"{reset} {how}")
        assert offsets(broker, "g") == [offset] * 4
    tool("consumer-groups --delete-offsets --group g --topic t:0")
    assert offsets(broker, "g") == [0] * 3
    assert "was successful" in tool("consumer-groups --delete --group g")
    assert tool("consumer-groups --list").split() == []


def test_get_offsets_delete_records_and_log_dirs(tool, broker, tmp_path):
    fill(broker, 100)
    broker.flush("t")
    fill(broker, 200)
    assert tool("get-offsets --topic t").split() == [f"t:{p}:20" for p in range(4)]
    wanted = [{"topic": "t", "partition": p, "offset": 5 * p} for p in range(4)]
    (tmp_path / "cut.json").write_text(json.dumps({"version": 1, "partitions": wanted}))
    output = tool(f"delete-records --offset-json-file {tmp_path / 'cut.json'}")
    assert sorted(map(int, re.findall(r"low_watermark: (\d+)", output))) == [0, 5, 10, 15]
    earliest = tool("get-offsets --topic t --time earliest")
    assert earliest.split() == [f"t:{p}:{5 * p}" for p in range(4)]
    assert len(consume(broker, "t")) == 50

    (report,) = json_lines(tool("log-dirs --describe --topic-list t"))
    (folder,) = report["brokers"][0]["logDirs"]
    sizes = {each["partition"]: each["size"] for each in folder["partitions"]}
    assert sorted(sizes) == [f"t-{p}" for p in range(4)] and all(sizes.values())


def test_transactions(tool, broker):
    producer = Producer(client_config(broker, transactional_id="x", transaction_timeout_ms=600_000))
    producer.init_transactions()
    producer.begin_transaction()
    fill(broker, 100)
    ((partition, offset),) = send(producer, "t", [b"open"])
    assert table(tool("transactions list"), "TransactionalId", "TransactionState") == [
        ("x", "Ongoing")
    ]
    described = tool("transactions describe --transactional-id x")
    ((producer_id, partitions),) = table(described, "ProducerId", "TopicPartitions")
    assert partitions == f"t-{partition}"
    producers = tool(f"transactions describe-producers --topic t --partition {partition}")
    assert table(producers, "ProducerId", "CurrentTransactionStartOffset") == [
        (producer_id, str(offset))
    ]
    assert table(tool("transactions find-hanging --topic t"), "Topic") == []
    tool("transactions forceTerminateTransaction --transactionalId x")
    assert table(tool("transactions list"), "TransactionState") != [("Ongoing",)]
    fill(broker, 200)
    assert len(consume(broker, "t", isolation_level="read_committed")) == 80
    with pytest.raises(KafkaException, match="fenced"):
        producer.commit_transaction()


def test_cluster_api_versions_and_features(tool, broker):
    with Wire(broker) as wire:
        cluster_id = wire.call("Metadata", 12, topics=[]).cluster_id
    assert tool("cluster cluster-id").split() == ["Cluster", "ID:", cluster_id]
    assert table(tool("cluster list-endpoints"), "PORT") == [(broker.kafka.split(":")[1],)]
    assert "Produce(0): 0 to 13 [usable: 13]" in tool("broker-api-versions")
    levels = dict(
        re.findall(r"Feature: (\S+).*FinalizedVersionLevel: (\S+)", tool("features describe"))
    )
    assert (levels["transaction.version"], levels["group.version"]) == ("2", "1")


@pytest.mark.parametrize("flags", ["", "--transactional-id perf --transaction-duration-ms 20"])
def test_the_performance_tests(tool, broker, flags):
    sizes = "--num-records 20000 --record-size 100 --throughput -1"
    assert "20000 records sent" in tool(f"producer-perf-test --topic t {sizes} {flags}")
    output = tool("consumer-perf-test --topic t --num-records 20000 --timeout 120000")
    names, figures = [line.split(", ") for line in output.splitlines() if ", " in line][-2:]
    assert figures[names.index("data.consumed.in.nMsg")] == "20000"


def test_the_verifiable_producer_and_consumer(broker):
    def run_alone(name, flags):
        """These two finish their work as the JVM ends."""
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", ":".join(jvm.jars(TOOLS))]
        flags = f"--bootstrap-server {broker.kafka} --topic t --max-messages 500 {flags}"
        done = jvm.checked([*java, f"org.apache.kafka.tools.{name}", *flags.split()])
        return json_lines(done.stdout.decode())

    def places(events, name):
        found = [each for each in events if each["name"] == name]
        return sorted((each["partition"], each["offset"], each["value"]) for each in found)

    produced = run_alone("VerifiableProducer", "")
    consumed = run_alone("VerifiableConsumer", "--group-id g --verbose")
    assert len(places(produced, "producer_send_success")) == 500
    assert places(consumed, "record_data") == places(produced, "producer_send_success")
    assert {each["success"] for each in consumed if each["name"] == "offsets_committed"} == {True}


def test_streams_application_reset(tool, broker):
    broker.create_topic("app-counts-changelog")
    fill(broker, 100)
    tool("consumer-groups --reset-offsets --execute --group app --topic t --to-latest")
    assert offsets(broker, "app") == [10] * 4
    tool("streams-application-reset --application-id app --input-topics t")
    assert offsets(broker, "app") == [0] * 4
    assert tool("topics --list").split() == ["t"]
