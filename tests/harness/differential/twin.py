"""A client of both brokers at once."""

import os
import socket
import struct
import uuid
from collections import deque
from dataclasses import dataclass, field

from harness.differential import messages, records
from harness.differential.compare import CLOSED, Comparison
from harness.differential.rules import RULES
from harness.waiting import PATIENCE_SECONDS, wait_until

TIMEOUT_MS = 30_000

# Kafka answers these before every part of it knows of the change.
CHANGES = {"CreateTopics", "DeleteTopics", "CreatePartitions", "AlterConfigs"}
CHANGES |= {"IncrementalAlterConfigs"}
ENDINGS = {"EndTxn", "InitProducerId"}

# COORDINATOR_LOAD_IN_PROGRESS and CONCURRENT_TRANSACTIONS, which say "ask again".
PASSING = {14, 51}


def codes_in(value):
    """Every error code in an answer, at any depth, but for 0."""
    if isinstance(value, list):
        return set().union(*map(codes_in, value))
    if not isinstance(value, dict):
        return set()
    own = {code for name, code in value.items() if name.endswith("error_code") and code}
    return own | codes_in(list(value.values()))


def _decode_records(value):
    for item in value if isinstance(value, list) else [value]:
        for name, member in item.items() if isinstance(item, dict) else ():
            if name == "records":
                item[name] = None if member is None else records.decode(member)
            else:
                _decode_records(member)


def _merge_topics(fetched):
    """Kafka lists a topic again whenever its partitions were not read one after another."""
    merged = {}
    for topic in fetched.responses:
        first = merged.setdefault((topic.topic, topic.topic_id), topic)
        first.partitions.extend([] if first is topic else topic.partitions)
    fetched["responses"] = list(merged.values())


class Connection:
    """To one broker, which is anything with a `kafka` address. It opens again after a close."""

    def __init__(self, broker, client_id="twin"):
        self.broker, self.client_id = broker, client_id
        self.socket = self.input = None
        self.sent = 0
        self.expected = deque()

    def close(self):
        if self.socket:
            self.input.close()
            self.socket.close()
        self.socket = None

    def send(self, api, version, fields, damage=None):
        if self.socket is None:
            host, port = self.broker.kafka.split(":")
            self.socket = socket.create_connection((host, int(port)), PATIENCE_SECONDS)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.input = self.socket.makefile("rb")
        self.sent += 1
        data = messages.encode_request(api, version, self.sent, self.client_id, fields)
        data = damage(data) if damage else data
        data = struct.pack(">i", len(data)) + data
        if api == "Produce" and fields.get("acks", 0) == 0:
            # There is no answer to wait for, but the next one shows that the connection lives.
            probe = messages.encode_request("ApiVersions", 0, self.sent, self.client_id, {})
            data += struct.pack(">i", len(probe)) + probe
            api = None
        self.expected.append((api, version, self.sent))
        self.socket.sendall(data)

    def receive(self):
        api, version, correlation_id = self.expected.popleft()
        try:
            size = self.input.read(4) if self.socket else b""
        except ConnectionResetError:
            size = b""
        if not size:
            self.close()
            return CLOSED
        data = self.input.read(int.from_bytes(size, "big"))
        if api is None:
            return None
        found_id, answer = messages.decode_response(api, version, data)
        assert found_id == correlation_id, "answers came out of order"
        _decode_records(answer)
        if api == "Fetch":
            _merge_topics(answer)
        return answer

    def call(self, api, version, **fields):
        self.send(api, version, fields)
        return self.receive()

    def advertised(self):
        names = messages.api_names()
        ranges = self.call("ApiVersions", 0).api_keys
        return {names[r.api_key]: range(r.min_version, r.max_version + 1) for r in ranges}


class Settler:
    """Waits until Kafka has done what it does in the background."""

    def __init__(self, reference):
        self.connection = Connection(reference)
        self.topic = f"settler-{uuid.uuid4().hex}"
        self.count = 0
        topics = [{"name": self.topic, "num_partitions": 1, "replication_factor": 1}]
        self.connection.call("CreateTopics", 7, topics=topics, timeout_ms=TIMEOUT_MS)
        for key_type in (0, 1):
            self._succeed("FindCoordinator", 3, key=self.topic, key_type=key_type)
        self._succeed("OffsetFetch", 7, group_id=self.topic, topics=None)
        self._succeed("InitProducerId", 4, transactional_id=self.topic, transaction_timeout_ms=1000)

    def _succeed(self, api, version, **fields):
        call = self.connection.call
        wait_until(lambda: not codes_in(call(api, version, **fields)), f"Kafka can answer {api}")

    def _mark(self):
        self.count += 1
        resource = {"resource_type": 2, "resource_name": self.topic}
        configs = [{"name": "flush.ms", "value": str(self.count)}]
        self._succeed("AlterConfigs", 2, resources=[resource | {"configs": configs}])
        asked = [resource | {"configuration_keys": ["flush.ms"]}]

        def is_visible():
            (result,) = self.connection.call("DescribeConfigs", 4, resources=asked).results
            return [config.value for config in result.configs] == [str(self.count)]

        wait_until(is_visible, "Kafka's broker has heard from its controller")

    def settle_metadata(self):
        """Kafka applies changes in order, so when a mark shows, what came before it has begun to
        take effect, and when a second one shows, that has ended."""
        self._mark()
        self._mark()

    def settle_transactions(self):
        ending = {"state_filters": ["PrepareCommit", "PrepareAbort", "PrepareEpochFence"]}
        wait_until(
            lambda: not self.connection.call("ListTransactions", 0, **ending).transaction_states,
            "Kafka has written its markers",
        )


@dataclass
class Tally:
    """What all scenarios together have done."""

    compared: set = field(default_factory=set)  # (API, version)
    tolerated: set = field(default_factory=set)  # names of rules


class Scenario:
    """What the twins of one test share. `server` is Tarn."""

    def __init__(self, server, reference, settler, tally):
        self.server, self.reference, self.settler, self.tally = server, reference, settler, tally
        self.comparison = Comparison()
        self.prefix = uuid.uuid4().hex[:8]
        self.name_count = 0
        self.connections = []
        self.failures = []
        ports = (int(each.kafka.split(":")[1]) for each in (server, reference))
        self.comparison.pair("port", *ports)
        self.advertised = self.connect(server).advertised()

    def connect(self, broker, client_id="twin"):
        self.connections.append(Connection(broker, client_id))
        return self.connections[-1]

    def judge(self, api, version, request, tarn, kafka, differs):
        problems, used = [], set()
        for difference in self.comparison.differences(api, version, request, tarn, kafka):
            names = [name for name in RULES if RULES[name].always or name in differs]
            covering = {name for name in names if RULES[name].covers(difference)}
            used |= covering
            problems += [] if covering else [str(difference)]
        problems += [f"the difference {name} is not there" for name in differs if name not in used]
        self.tally.compared.add((api, version))
        self.tally.tolerated |= used
        if problems:
            lines = [f"{api} version {version}: {request!r:.1000}", *problems[:30]]
            self.failures.append("\n    ".join(lines))
        if not os.environ.get("TARN_ALL_DIFFERENCES"):
            self.check()

    def check(self):
        failures, self.failures = self.failures, []
        if failures:
            raise AssertionError("\n".join(failures))

    def close(self):
        cleaner = self.connect(self.reference)
        names = [topic.name for topic in cleaner.call("Metadata", 12, topics=None).topics]
        names = [name for name in names if name in self.comparison.mentioned and name[:2] != "__"]
        cleaner.call("DeleteTopics", 5, topic_names=names, timeout_ms=TIMEOUT_MS)
        for connection in self.connections:
            connection.close()
        self.check()


class Twin:
    """One connection to each broker. Every call takes these besides the request's fields:

    differs  the name of a rule, or several names, that must come into play
    damage   a function from the request's bytes, without their size, to those to send
    """

    def __init__(self, scenario, client_id="twin"):
        self.scenario = scenario
        self.server = scenario.server
        self.tarn = scenario.connect(scenario.server, client_id)
        self.kafka = scenario.connect(scenario.reference, client_id)
        self.unanswered = deque()

    def another(self, client_id="twin"):
        """A second client in the same scenario."""
        return Twin(self.scenario, client_id)

    def name(self, stem="n"):
        """A new name for a topic, a group or a transaction, which no other test uses."""
        self.scenario.name_count += 1
        return f"{self.scenario.prefix}-{stem}{self.scenario.name_count}"

    def versions(self, api):
        """Those that Tarn advertises, and that Kafka has not retired."""
        return [v for v in self.scenario.advertised[api] if v in messages.valid_versions(api)]

    def send(self, api, version, /, differs=(), damage=None, **fields):
        """For a request that will wait, or for several in a row. receive() takes them in order."""
        self.tarn.send(api, version, fields, damage)
        self.kafka.send(api, version, self.scenario.comparison.for_kafka(fields), damage)
        self.unanswered.append((api, version, fields, differs))

    def receive(self):
        return self._conclude(*self.unanswered.popleft(), self.tarn.receive(), self.kafka.receive())

    def until(self, condition, api, version, /, differs=(), damage=None, **fields):
        """Asks each broker until its answer meets the condition, and compares those two answers."""

        def ask(connection, request):
            def accepted():
                connection.send(api, version, request, damage)
                answer = connection.receive()
                return [answer] if condition(answer) else None

            return wait_until(accepted, f"{connection.broker} gives the awaited answer to {api}")[0]

        tarn = ask(self.tarn, fields)
        kafka = ask(self.kafka, self.scenario.comparison.for_kafka(fields))
        return self._conclude(api, version, fields, differs, tarn, kafka)

    def call(self, api, version, /, **fields):
        """Tarn's answer, or CLOSED, or None for a Produce without acks. It asks again after an
        answer that says to; send() and receive() do not."""
        return self.until(lambda answer: not codes_in(answer) & PASSING, api, version, **fields)

    def _conclude(self, api, version, request, differs, tarn, kafka):
        if api in CHANGES or (api == "Metadata" and 3 in codes_in(kafka)):
            self.scenario.settler.settle_metadata()
        if api in ENDINGS:
            self.scenario.settler.settle_transactions()
        differs = [differs] if isinstance(differs, str) else differs
        self.scenario.judge(api, version, request, tarn, kafka, differs)
        return tarn

    def create_topic(self, partitions=1, configs=None, name=None):
        """Returns a struct with its `name` and `topic_id`."""
        configs = [{"name": key, "value": str(value)} for key, value in (configs or {}).items()]
        topic = {"name": name or self.name("topic"), "num_partitions": partitions}
        topic |= {"replication_factor": 1, "configs": configs}
        answer = self.call("CreateTopics", 4, topics=[topic], timeout_ms=TIMEOUT_MS)
        assert not codes_in(answer), answer
        asked = {"topics": [{"name": topic["name"]}], "allow_auto_topic_creation": False}
        return self.call("Metadata", 12, **asked).topics[0]

    def produce(self, topic, data, partition=0, version=13, acks=-1, **fields):
        """`topic` is from create_topic(). Returns the answer for the one partition, if any."""
        topics = [{"name": topic.name, "topic_id": topic.topic_id}]
        topics[0]["partition_data"] = [{"index": partition, "records": data}]
        fields |= {"acks": acks, "timeout_ms": TIMEOUT_MS, "topic_data": topics}
        answer = self.call("Produce", version, **fields)
        return answer if answer in (None, CLOSED) else answer.responses[0].partition_responses[0]

    def restart_tarn(self, kill=False):
        """Kafka goes on running, so this shows that a restart changes no answer."""
        self.server.kill() if kill else self.server.stop()
        self.server.start()
        for connection in self.scenario.connections:
            connection.close()
