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


RULES = {
    "fewer-apis": Rule("ApiVersions.api_keys", lambda d: d.tarn == ABSENT, always=True),
    "older-versions": Rule("Produce CreateTopics", _is_retired),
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
