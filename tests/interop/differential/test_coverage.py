"""The scenarios, taken together, leave out no version and no rule."""

import re
from pathlib import Path

import pytest

from harness import ROOT
from harness.differential.rules import RULES
from harness.differential.twin import Connection


@pytest.fixture
def whole_run(request, tally):
    files = set(Path(__file__).parent.glob("test_*.py"))
    options = request.config.option
    chosen = options.keyword or any("::" in argument for argument in request.config.args)
    shared_out = hasattr(request.config, "workerinput")
    if chosen or shared_out or not files <= {item.path for item in request.session.items}:
        pytest.skip("only some of the scenarios ran in this process")
    return tally


def test_the_manual_has_a_row_for_each_rule_and_no_other():
    manual = (ROOT / "docs" / "kafka-differences.md").read_text()
    rows = re.findall(r"(?m)^\| `([a-z0-9-]+)` \|(?: [^|]+ \|){3}$", manual)
    assert sorted(rows) == sorted(RULES)


def test_every_advertised_version_was_compared(whole_run, server):
    advertised = Connection(server).advertised()
    wanted = {(api, version) for api, versions in advertised.items() for version in versions}
    assert sorted(wanted - whole_run.compared) == []


def test_every_rule_was_needed(whole_run):
    assert sorted(set(RULES) - whole_run.tolerated) == []
