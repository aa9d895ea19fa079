"""The registry beside Apicurio's Confluent-compatible API, and over it."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.apicurio import BASE, Apicurio
from harness.kafka import produce
from harness.registry import LEVELS, Registry, framed, proposal, record
from harness.server import Server
from harness.tables import column, consume_values, scan


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with Apicurio(tmp_path_factory.mktemp("apicurio")) as running:
        yield running


@pytest.fixture
def theirs(apicurio):
    return Registry(apicurio, BASE)


def compact(schema):
    return json.dumps(schema, separators=(",", ":"))


def gist(reply):
    """What both say: Apicurio is older than GUIDs, and its ids depend on earlier tests."""
    body = reply.json()
    if isinstance(body, dict):
        keys = ("error_code", "subject", "version", "is_compatible", "compatibility")
        body = {key: body[key] for key in (*keys, "compatibilityLevel", "schema") if key in body}
    return reply.status, body


def test_the_same_requests_get_the_same_answers(server, theirs):
    first, second, rival = (
        proposal(compact(schema))
        for schema in (record(a="int"), record(a="int", b=("int", 0)), record(z="int"))
    )
    ours = Registry(server)
    for registry in (ours, theirs):
        registry.set_level("BACKWARD", "s")
        ids = [
            registry.call("POST", f"/subjects/{subject}/versions", body)["id"]
            for subject, body in (("s", first), ("s", second), ("s", first), ("t", first))
        ]
        assert ids[0] == ids[2] == ids[3] != ids[1]
    differences = {}
    for request, body in [
        ("GET /subjects/s/versions", None),
        ("GET /subjects/s/versions/1", None),
        ("GET /subjects/s/versions/latest", None),
        ("GET /subjects/s/versions/1/schema", None),
        ("GET /subjects/s/versions/1/referencedby", None),
        ("GET /subjects/s/versions/9", None),
        ("GET /subjects/none/versions", None),
        ("GET /subjects/none/versions/1", None),
        ("GET /schemas/ids/99999", None),
        ("POST /subjects/s", second),
        ("POST /subjects/none", second),
        ("POST /subjects/s/versions", rival),
        ("POST /subjects/s/versions", proposal("{")),
        ("POST /compatibility/subjects/s/versions/latest", first),
        ("POST /compatibility/subjects/s/versions/1", rival),
        ("PUT /config/s", {"compatibility": "FULL"}),
        ("GET /config/s", None),
        ("DELETE /subjects/s/versions/2", None),
        ("GET /subjects/s/versions", None),
        ("DELETE /subjects/t", None),
        ("GET /subjects/t/versions", None),
        ("DELETE /subjects/none", None),
    ]:
        answers = [gist(registry.ask(*request.split(), body)) for registry in (ours, theirs)]
        if answers[0] != answers[1]:
            assert differences.setdefault(request, answers) == answers

    # In these two Apicurio departs from the source of Confluent's registry.
    assert differences == {
        "GET /subjects/none/versions/1": [
            (404, {"error_code": 40401}),
            (404, {"error_code": 40402}),
        ],
        "POST /subjects/s/versions": [(409, {"error_code": 40901}), (409, {"error_code": 0})],
    }


def test_each_level_admits_the_same_avro_histories(server, theirs, rng):
    ours = Registry(server)
    kinds = [
        "int",
        "long",
        "string",
        ("int", 0),
        ("long", 0),
        ("string", ""),
        (["null", "int"], None),
    ]
    verdicts = set()
    for level in LEVELS:
        for turn in range(4):
            subject = f"{level}{turn}"
            fields = {"a": rng.choice(kinds)}
            for registry in (ours, theirs):
                registry.register(subject, record(**fields))
                registry.set_level("FULL", subject)  # Apicurio sets NONE by deleting a rule
                registry.set_level(level, subject)
            for step in range(10):
                name = rng.choice("abc")
                changed = {key: kind for key, kind in fields.items() if key != name}
                if name not in fields or rng.random() < 0.5:
                    changed[name] = rng.choice(kinds)
                body = proposal(record(**changed) | {"doc": str(step)})
                target = f"/subjects/{subject}/versions"
                status = ours.ask("POST", target, body).status
                assert status == theirs.ask("POST", target, body).status, (level, fields, changed)
                fields = changed if status == 200 else fields
                verdicts.add((level, status))
    assert len(verdicts) == 2 * len(LEVELS) - 1


def test_tables_take_their_schemas_from_it(tmp_path, apicurio, theirs):
    theirs.register("place", record("Place", city="string"))
    text = json.dumps(record("Visit", n="long", place="Place"))
    schema = Schema(text, "AVRO", [SchemaReference("Place", "place", 1)])
    serialize = AvroSerializer(
        theirs.client(), schema, conf={"subject.name.strategy.type": "TOPIC"}
    )
    visits = [{"n": number, "place": {"city": f"city {number}"}} for number in range(3)]
    context = SerializationContext("visits", MessageField.VALUE)
    sent = [serialize(visit, context) for visit in visits] + [framed(99999, b"\0")]
    with Server(tmp_path, {"registry": apicurio.url}) as tarn:
        for topic, values in (("visits", sent), ("plain", [b'{"n": 1}', b"\1" + bytes(20)])):
            tarn.create_topic(topic)
            produce(tarn, topic, values)
            tarn.flush(topic)
            assert consume_values(tarn, topic) == values
        assert column(scan(tarn, "default.visits"), "place") == column(visits, "place")
        assert column(scan(tarn, "deadletter.visits"), "kafka_offset") == [3]
        assert column(scan(tarn, "default.plain"), "n") == [1, None]
