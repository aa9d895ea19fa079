"""When two answers say the same, although each broker chose some of the values in them.

- An id that a broker makes up pairs with the other's when it is first seen. From then on each must
  stand wherever the other does. The values that mean "none" must match exactly.
- Two readings of a clock are equal if both fall within the scenario.
- The free space on a disk changes by itself, so any two amounts are equal.
- Messages may be worded differently, but Tarn must give one where Kafka does.
- The protocol gives no meaning to the order of an array, except for those in ORDERED.
- Kafka is shared, so its LISTINGS also hold what other tests made. That is passed over.
"""

import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from harness.differential import records
from harness.differential.messages import NO_ID

# The fields that hold made-up ids, with the kind of id. Each kind has its value for "none".
KINDS = {
    "topic_id": "topic",
    "member_id": "member",
    "leader": "member",
    "producer_id": "producer",
    "v3_and_below_producer_id": "producer",
    "producer_id_filters": "producer",
    "session_id": "session",
    "cluster_id": "cluster",
    "port": "port",
    "log_dir": "folder",
}
NONE = {"topic": NO_ID, "producer": -1, "session": 0, "port": -1}

MESSAGES = {"error_message", "batch_index_error_message", "documentation"}
ORDERED = {"records", "synonyms"}

# The fields that tell an array's items apart.
IDENTITY = {
    *("name", "topic", "topic_name", "topic_id", "index", "partition", "partition_index"),
    *("partition_id", "group_id", "member_id", "key", "transactional_id", "producer_id"),
    *("api_key", "resource_type", "resource_name", "first_offset", "batch_index"),
}

LISTINGS = {
    "Metadata.topics": "name",
    "DescribeTopicPartitions.topics": "name",
    "DescribeLogDirs.results.topics": "name",
    "ListConfigResources.config_resources": "resource_name",
    "ElectLeaders.replica_election_results": "topic",
    "ListGroups.groups": "group_id",
    "ListTransactions.transaction_states": "transactional_id",
}

ABSENT = "(absent)"
CLOSED = "(the connection was closed)"


@dataclass
class Difference:
    path: str  # such as "Metadata.topics.error_code"; just the API's name if a connection closed
    tarn: object  # the value, or ABSENT for an item that only the other array has, or CLOSED
    kafka: object
    owners: tuple  # (Tarn's struct, Kafka's struct) for each level above, the innermost last
    version: int
    request: dict

    def __str__(self):
        place = [str(v) for own, _ in self.owners[1:] for k, v in own.items() if k in IDENTITY]
        return f"{self.path} {place}: Tarn {self.tarn!r:.300}, Kafka {self.kafka!r:.300}"


class Comparison:
    """What one scenario has learnt of the two brokers' ids."""

    def __init__(self):
        self.kafkas = {}  # by kind and Tarn's value
        self.tarns = {}
        self.mentioned = set()
        self.start_ms = int(time.time() * 1000)

    def pair(self, kind, tarn, kafka):
        """Whether the two values are a pair, which they become if both are new."""
        if {tarn, kafka} & {None, NONE.get(kind, "")}:
            return tarn == kafka
        if (kind, tarn) not in self.kafkas and (kind, kafka) not in self.tarns:
            self.kafkas[kind, tarn], self.tarns[kind, kafka] = kafka, tarn
        return self.kafkas.get((kind, tarn)) == kafka

    def for_kafka(self, value, name=None):
        """A request, with Kafka's ids for Tarn's. One that the scenario made up stays."""
        if isinstance(value, dict):
            return {key: self.for_kafka(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self.for_kafka(item, name) for item in value]
        if name == "records" and value:
            return records.with_producer_ids(value, lambda id: self.for_kafka(id, "producer_id"))
        if isinstance(value, str):
            self.mentioned.add(value)
        if name in KINDS:
            self.pair(KINDS[name], value, value)
            return self.kafkas.get((KINDS[name], value), value)
        return value

    def _same(self, name, tarn, kafka):
        if name in KINDS:
            return self.pair(KINDS[name], tarn, kafka)
        if name in MESSAGES:
            return bool(tarn) or not kafka
        if name == "usable_bytes":
            return (tarn > 0) == (kafka > 0)
        if "time" in name and type(tarn) is type(kafka) is int and tarn != kafka:
            return all(self.start_ms <= each <= time.time() * 1000 + 1 for each in (tarn, kafka))
        return tarn == kafka

    def _by_identity(self, items, known, in_tarns_terms):
        """Items whose ids are yet to be paired are told apart by their other fields."""

        def part(name, value):
            if name not in KINDS:
                return value
            return in_tarns_terms(KINDS[name], value) if (KINDS[name], value) in known else "new"

        def plain(item):
            names = [name for name in item if name not in KINDS and name not in MESSAGES]
            return [repr(item[name]) for name in names if not isinstance(item[name], list | dict)]

        found = defaultdict(list)
        for item in sorted(items, key=plain):
            named = any(item.get(name) for name in ("name", "topic", "topic_name"))
            names = [n for n in item if n in IDENTITY and not (named and n == "topic_id")]
            found[tuple(part(name, item[name]) for name in names)].append(item)
        return found

    def _matched(self, path, tarn, kafka):
        if path in LISTINGS:
            own = self.mentioned | {None} | {item[LISTINGS[path]] for item in tarn}
            kafka = [item for item in kafka if item[LISTINGS[path]] in own]
        if path.rpartition(".")[2] in ORDERED:
            return list(zip_longest(tarn, kafka, fillvalue=ABSENT))
        ours = self._by_identity(tarn, self.kafkas, lambda kind, value: value)
        theirs = self._by_identity(kafka, self.tarns, lambda *id: self.tarns[id])
        keys = ours | theirs
        return [
            pair for key in keys for pair in zip_longest(ours[key], theirs[key], fillvalue=ABSENT)
        ]

    def _walk(self, path, tarn, kafka, owners):
        if isinstance(tarn, dict) and isinstance(kafka, dict):
            for name in tarn:
                yield from self._walk(
                    f"{path}.{name}", tarn[name], kafka[name], (*owners, (tarn, kafka))
                )
        elif not (isinstance(tarn, list) and isinstance(kafka, list)):
            name = path.rpartition(".")[2]
            if ABSENT in (tarn, kafka) or not self._same(name, tarn, kafka):
                yield path, tarn, kafka, owners
        elif any(isinstance(item, dict) for item in tarn + kafka):
            for ours, theirs in self._matched(path, tarn, kafka):
                yield from self._walk(path, ours, theirs, owners)
        elif sorted(tarn) != sorted(kafka):
            yield path, tarn, kafka, owners

    def differences(self, api, version, request, tarn, kafka):
        return [Difference(*found, version, request) for found in self._walk(api, tarn, kafka, ())]
