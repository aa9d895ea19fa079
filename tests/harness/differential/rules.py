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


RULES = {
    "fewer-apis": Rule("ApiVersions.api_keys", lambda d: d.tarn == ABSENT, always=True),
    "older-versions": Rule("Produce CreateTopics", _is_retired),
}
