"""Describing and altering configs."""

from harness.differential.twin import codes_in

TOPIC, BROKER, LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32
SET, DELETE, APPEND, SUBTRACT = range(4)
EVERYTHING = {"include_synonyms": True, "include_documentation": True}

VALUES = [
    *map(str, (-(2**63), -131073, -131072, -3, -2, -1, 0, 1, 3, 4, 9, 10, 17, 18, 22, 23)),
    *map(str, (2**20 - 1, 2**20, 2**31 - 9, 2**31 - 8, 2**31 - 1, 2**31, 2**63 - 1, 2**63)),
    *("", " ", " 7 ", "+7", "007", "-0", "7.0", "0x7", "soon", "true", " FALSE ", "yes"),
    *("0.25", ".5", "1e-1", "0.001", "0.00099", "1e-7", "1.5", "-0.1"),
    *("delete", "compact", " compact , delete", "delete,delete", "compact,", ",", "Compact"),
    *("*", "0:1", "0:1, 1:1", "0:1,0:1", "*,0:1", "0", "a:b", "0:1,,1:1"),
    *("LogAppendTime", "createtime", "zstd", " producer ", "none", "uncompressed"),
]


def asked(kind, name, keys=None):
    return {"resource_type": kind, "resource_name": name, "configuration_keys": keys}


def describe(twin, version, *resources, **fields):
    return twin.call("DescribeConfigs", version, resources=resources, **fields)


def values_of(twin, name, keys=None):
    (result,) = describe(twin, 4, asked(TOPIC, name, keys), **EVERYTHING).results
    return {config.name: config.value for config in result.configs}


def changing(name, *changes, kind=TOPIC):
    configs = [
        {"name": key, "config_operation": how, "value": value} for key, how, value in changes
    ]
    return {"resource_type": kind, "resource_name": name, "configs": configs}


def replacing(name, *pairs, kind=TOPIC):
    configs = [{"name": key, "value": value} for key, value in pairs]
    return {"resource_type": kind, "resource_name": name, "configs": configs}


def change(twin, version, *resources, **fields):
    return twin.call("IncrementalAlterConfigs", version, resources=resources, **fields)


def replace(twin, version, *resources, **fields):
    return twin.call("AlterConfigs", version, resources=resources, **fields)


def kafkas_keys(twin, name):
    return [key for key in values_of(twin, name) if not key.startswith("tarn.")]


def test_describe_a_topics_configs(twin):
    name = twin.create_topic(configs={"cleanup.policy": "compact", "segment.ms": 604800000}).name
    for version in twin.versions("DescribeConfigs"):
        describe(twin, version)
        for keys in (None, [], ["segment.ms", "no.such", "segment.ms", "flush.ms"]):
            describe(twin, version, asked(TOPIC, name, keys))
            describe(twin, version, asked(TOPIC, name, keys), **EVERYTHING)
        describe(twin, version, *(asked(TOPIC, each) for each in (twin.name(), "", "a b")))
        describe(
            twin, version, asked(TOPIC, name, ["flush.ms"]), asked(TOPIC, name, ["segment.ms"])
        )


def test_describe_other_resources(twin):
    for version in twin.versions("DescribeConfigs"):
        for resource in (asked(BROKER, "1"), asked(BROKER, ""), asked(GROUP, twin.name())):
            describe(twin, version, resource, differs="server-configs")
            describe(twin, version, resource, **EVERYTHING, differs="server-configs")
        describe(twin, version, asked(BROKER, "2"), asked(BROKER, "one"))
        for kind in (0, 1, 99):
            describe(twin, version, asked(kind, "1"))
        for kind in (LOGGER, CLIENT_METRICS):
            describe(twin, version, asked(kind, "1"), differs="topics-only")
        describe(twin, version, *(asked(kind, "") for kind in (LOGGER, CLIENT_METRICS, GROUP)))


def test_every_config_takes_the_values_that_it_takes_in_kafka(twin):
    keys = kafkas_keys(twin, twin.create_topic().name)
    names = {key: twin.create_topic().name for key in keys}
    for value in VALUES:
        change(twin, 1, *(changing(names[key], (key, SET, value)) for key in keys))
        describe(twin, 4, *(asked(TOPIC, names[key], [key]) for key in keys), **EVERYTHING)
        change(twin, 1, *(changing(names[key], (key, DELETE, None)) for key in keys))


def test_configs_that_contradict_each_other(twin):
    name = twin.create_topic(configs={"min.compaction.lag.ms": 100}).name
    for validate_only in (True, False):
        for lag, codes in (("99", {40}), ("100", set())):
            resource = changing(name, ("max.compaction.lag.ms", SET, lag))
            assert codes_in(change(twin, 1, resource, validate_only=validate_only)) == codes
    assert not codes_in(replace(twin, 2, replacing(name, ("max.compaction.lag.ms", "1"))))
    for key in ("local.retention.ms", "local.retention.bytes", "remote.copy.lag.ms"):
        limits = [("retention.ms", "10"), ("retention.bytes", "10")]
        replace(twin, 2, replacing(name, *limits, (key, "20")))


def test_alter_configs(twin):
    for version in twin.versions("AlterConfigs"):
        name = twin.create_topic(configs={"segment.ms": 5}).name
        for resources in (
            [],
            [replacing(twin.name()), replacing(""), replacing("a b")],
            [replacing(twin.name(), ("flush.ms", "soon"))],
            [replacing(twin.name(), ("flush.ms", None))],
            [replacing(name, ("flush.ms", "1"), ("flush.ms", "2"))],
            [replacing(name, ("flush.ms", None))],
            [replacing(name, ("flush.ms", "1"), ("no.such", "1"))],
            [replacing(twin.name(), kind=kind) for kind in (0, 99)],
            [replacing(name, ("flush.ms", "1"))],
            [replacing(name)],
        ):
            for validate_only in (True, False):
                replace(twin, version, *resources, validate_only=validate_only)
                values_of(twin, name, ["segment.ms", "flush.ms"])


def test_incremental_alter_configs(twin):
    for version in twin.versions("IncrementalAlterConfigs"):
        name = twin.create_topic(configs={"segment.ms": 5}).name
        for resources in (
            [],
            [changing(twin.name()), changing(""), changing("a b"), changing(name)],
            [changing(twin.name(), ("flush.ms", SET, "soon"))],
            [changing(name), changing(name)],
            [changing(name, ("flush.ms", SET, "1"), ("flush.ms", DELETE, None))],
            *([changing(name, ("cleanup.policy", how, None))] for how in range(4)),
            *([changing(name, ("no.such", how, "1"))] for how in range(4)),
            *([changing(name, ("flush.ms", how, "1"))] for how in range(4)),
            [changing(name, kind=kind) for kind in (0, 99)],
            [changing(name, ("flush.ms", SET, "1"), ("segment.ms", DELETE, "ignored"))],
        ):
            for validate_only in (True, False):
                change(twin, version, *resources, validate_only=validate_only)
                values_of(twin, name, ["segment.ms", "flush.ms", "cleanup.policy"])


def test_altering_other_resources(twin):
    for kind, name, key, value in (
        (BROKER, "", "num.io.threads", "5"),
        (BROKER, "1", "num.io.threads", "5"),
        (GROUP, twin.name(), "consumer.session.timeout.ms", "50000"),
        (CLIENT_METRICS, twin.name(), "interval.ms", "50000"),
    ):
        options = {"validate_only": True, "differs": "topics-only"}
        change(twin, 1, changing(name, (key, SET, value), kind=kind), **options)
        replace(twin, 2, replacing(name, (key, value), kind=kind), **options)


def test_list_config_resources(twin):
    twin.create_topic()
    assert twin.call("ListConfigResources", 0).config_resources == []
    for kinds in ([TOPIC], [BROKER, BROKER], [BROKER, TOPIC], [CLIENT_METRICS], [0], [TOPIC, 6]):
        twin.call("ListConfigResources", 1, resource_types=kinds)
    for kinds in ([], [LOGGER, GROUP, BROKER]):
        twin.call("ListConfigResources", 1, resource_types=kinds, differs="no-logger")


def test_a_space_in_a_list(twin):
    name = twin.create_topic(configs={"cleanup.policy": "delete, compact"}).name
    change(twin, 1, changing(name, ("cleanup.policy", SUBTRACT, "compact")))
    answer = describe(twin, 4, asked(TOPIC, name, ["cleanup.policy"]), differs="tidy-lists")
    assert answer.results[0].configs[0].value == "delete"


def test_seeded_changes_to_lists(twin, rng):
    name = twin.create_topic().name
    items = {
        "cleanup.policy": ["compact", "delete", "compact,delete", "delete,compact", "other"],
        "leader.replication.throttled.replicas": ["0:1", "1:1", "0:1,2:1", "*", "other"],
    }
    for _ in range(150):
        key = rng.choice(list(items))
        how = rng.choice([SET, DELETE, APPEND, APPEND, SUBTRACT, SUBTRACT])
        resource = changing(name, (key, how, rng.choice(items[key])))
        change(twin, rng.randrange(2), resource, validate_only=rng.random() < 0.2)
        values_of(twin, name, [key])
    twin.restart_tarn()
    values_of(twin, name)
