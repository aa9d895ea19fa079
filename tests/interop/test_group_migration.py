"""A group changes its protocol, and changes it back, while one of its members goes on reading."""

import pytest

from harness.drivers import Driver, record_for
from harness.groups import quick_server
from harness.kafka import produce

ALL = {0, 1, 2, 3}


@pytest.fixture
def broker(tmp_path):
    yield from quick_server(tmp_path)


@pytest.mark.parametrize("client", ["java", "franz-go", "kafka-python"])
def test_a_classic_member_shares_a_group_with_a_broker_assigned_one(broker, client):
    with Driver(client, broker) as old, Driver("java-consumer", broker) as new:

        def expect(group_type, shares):
            old.wait_until(lambda: {*old.owned, *new.owned} == ALL and shares(), "they share")
            keys = [f"{group_type}{len(old.records)}-{partition}" for partition in sorted(ALL)]
            produce(broker, "t", [record_for(key, number) for number, key in enumerate(keys)])
            old.wait_until(lambda: set(keys) <= {*old.keys(), *new.keys()}, "all is read")
            assert broker.report("group", "describe", "g")["group"]["type"] == group_type

        old.join("g", "t")
        expect("classic", lambda: old.owned == ALL)
        new.join("g", "t")
        expect("consumer", lambda: len(old.owned) == len(new.owned) == 2)
        new.leave()
        expect("classic", lambda: old.owned == ALL)
        old.leave()
