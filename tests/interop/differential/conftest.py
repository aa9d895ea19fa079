import pytest

from harness.differential.twin import Scenario, Settler, Tally, Twin
from harness.reference import SHARED_CONFIG
from harness.server import Server


@pytest.fixture(scope="session")
def settler(reference):
    return Settler(reference)


@pytest.fixture(scope="session")
def tally():
    return Tally()


@pytest.fixture
def twin(tmp_path, reference, settler, tally):
    """A client of a new Tarn and of the shared Kafka. harness.differential says how to use it."""
    with Server(tmp_path, SHARED_CONFIG) as server:
        scenario = Scenario(server, reference, settler, tally)
        yield Twin(scenario)
        scenario.close()


def pytest_collection_modifyitems(items):
    """The tests of what the scenarios have covered come after them."""
    items.sort(key=lambda item: "whole_run" in item.fixturenames)
