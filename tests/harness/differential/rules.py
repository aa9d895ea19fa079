"""The tolerated differences. Each has a row, with its reason, in docs/kafka-differences.md.

A rule covers the differences at its paths (shell patterns, with spaces between them) for which
`when` holds; compare.Difference is what that is given. Most hold only in a call that names them as
`differs`, and that call fails unless the difference is there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.differential.compare import ABSENT, CLOSED
from harness.differential.messages import valid_versions
from harness.differential.records import committed_offsets


@dataclass
class Rule:
    paths: str
    when: Callable = lambda difference: True
    always: bool = False

    def covers(self, difference):
        at_path = any(fnmatchcase(difference.path, path) for path in self.paths.split())
        return at_path and self.when(difference)


def _is_retired(difference):
    return difference.kafka == CLOSED and difference.version < valid_versions(difference.path).start


def _drop_the_same_records(difference):
    tarn, kafka = (committed_offsets(partition) for partition in difference.owners[-1])
    return ABSENT in (difference.tarn, difference.kafka) and tarn == kafka


def _config(difference):
    """The name of the config that the difference is in, or that only one broker has."""
    items = [difference.tarn, difference.kafka, *(own for own, _ in difference.owners)]
    return next(i["name"] for i in items if isinstance(i, dict) and "config_source" in i)


def _resource_type(difference):
    return difference.owners[1][0].get("resource_type", TOPIC)


def _kafka_said(*codes):
    """Whether Kafka gave one of the codes for the answer as a whole, or for an item on the way."""
    return lambda d: any(theirs.get("error_code") in codes for _, theirs in d.owners)


def _is_of_a_default(difference):
    names = ("retention.ms", "message.timestamp.after.max.ms", "min.insync.replicas")
    return _config(difference) in names


def _is_of_the_server(difference):
    only_tarn_has_it = difference.path == CONFIGS and difference.kafka == ABSENT
    return _resource_type(difference) != TOPIC and not only_tarn_has_it


def _is_a_missing_feature(difference):
    return difference.tarn == ABSENT or difference.path.endswith("_epoch")


def _is_a_fixed_feature(difference):
    """Version 3 cannot say that a feature starts at level 0, so Kafka leaves those out."""
    hidden = difference.kafka == ABSENT and difference.version == 3
    return hidden or difference.path.endswith(".min_version")


TOPIC = 2
CONFIGS = "DescribeConfigs.results.configs"

RULES = {
    "fewer-apis": Rule("ApiVersions.api_keys", lambda d: d.tarn == ABSENT, always=True),
    "older-versions": Rule("Produce CreateTopics DescribeLogDirs", _is_retired),
    "older-minimum": Rule(
        "ApiVersions.api_keys.min_version",
        lambda d: d.owners[-1][0].api_key in (19, 35),
        always=True,
    ),
    "fewer-features": Rule("ApiVersions.*_features*", _is_a_missing_feature, always=True),
    "fixed-features": Rule("ApiVersions.supported_features*", _is_a_fixed_feature, always=True),
    "named-cause": Rule("Metadata.* Produce.*", _kafka_said(-1)),
    "stricter-batches": Rule("Produce.responses.*", lambda d: d.owners[-1][1].error_code == 0),
    "internal-topics": Rule(
        "Metadata.topics.* CreateTopics.topics.*", lambda d: d.owners[1][0].name.startswith("__")
    ),
    "created-at-once": Rule("Metadata.topics.*", _kafka_said(3)),
    "any-replicas": Rule("CreateTopics.topics.* CreatePartitions.results.*", _kafka_said(38, 39)),
    "more-partitions": Rule("CreateTopics.topics.*", _kafka_said(44)),
    "own-configs": Rule(
        f"{CONFIGS} CreateTopics.topics.configs",
        lambda d: d.kafka == ABSENT and d.tarn.name.startswith("tarn."),
        always=True,
    ),
    "own-defaults": Rule(
        f"*.configs.config_source {CONFIGS}.synonyms*", _is_of_a_default, always=True
    ),
    "tidy-lists": Rule(f"{CONFIGS}.value {CONFIGS}.synonyms.value"),
    "server-configs": Rule(
        f"{CONFIGS} {CONFIGS}.read_only {CONFIGS}.config_source {CONFIGS}.synonyms*",
        _is_of_the_server,
    ),
    "topics-only": Rule(
        "*AlterConfigs.responses.* DescribeConfigs.results.*",
        lambda d: _resource_type(d) != TOPIC and d.owners[1][0].error_code == 42,
    ),
    "partition-size": Rule("DescribeLogDirs.*.partition_size", lambda d: d.tarn > 0),
    "no-logger": Rule(
        "ListConfigResources.config_resources",
        lambda d: d.tarn == ABSENT and d.kafka.resource_type == 8,
    ),
    "static-retry": Rule("ConsumerGroupHeartbeat.*", _kafka_said(111)),
    "pattern-syntax": Rule("ConsumerGroupHeartbeat.*", _kafka_said(128)),
    "prompt-patterns": Rule(
        "ConsumerGroupHeartbeat.member_epoch ConsumerGroupHeartbeat.assignment.topic_partitions",
        lambda d: d.kafka in (1, ABSENT),
    ),
    "no-offsets-partition": Rule(
        "DescribeTransactions.transaction_states.topics",
        lambda d: d.tarn == ABSENT and d.kafka["topic"] == "__consumer_offsets",
    ),
    "commit-after-abort": Rule("EndTxn.error_code", lambda d: (d.tarn, d.kafka) == (90, 48)),
    "operator-markers": Rule(
        "EndTxn.error_code WriteTxnMarkers.markers.topics.partitions.error_code",
        lambda d: (d.tarn, d.kafka) in ((90, 0), (31, 0)),
    ),
    "stale-recovery": Rule(
        "DescribeTransactions.transaction_states.*",
        lambda d: [each.transaction_state for each in d.owners[1]] == ["Ongoing", "CompleteAbort"],
    ),
    "stable-below-start": Rule("ListOffsets.topics.partitions.offset", lambda d: d.tarn > d.kafka),
    "bad-isolation": Rule("Fetch ListOffsets", lambda d: d.tarn == CLOSED),
    "repeated-partition": Rule("Fetch.responses.partitions* DescribeProducers.topics.partitions.*"),
    "aborted-list": Rule(
        "Fetch.responses.partitions.aborted_transactions", _drop_the_same_records, always=True
    ),
    "stale-topic-id": Rule(
        "Fetch.responses.partitions.error_code Fetch.responses.partitions.aborted_transactions",
        lambda d: [each.error_code for each in d.owners[-1]] in ([100, 3], [100, 103]),
    ),
}
