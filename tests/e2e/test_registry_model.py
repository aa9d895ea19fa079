"""Random registrations, deletions, configs and modes against a model, with kills between them."""

import json
from collections import Counter
from dataclasses import dataclass

from harness.registry import LEVELS, Registry, named, proposal

SUBJECTS = ["a", "a/b", "ü%"]
GLOBAL = None

# Each of these Avro types reads the ones before it, and none after it.
TYPES = ["int", "long", "float", "double"]
SCHEMAS = [(rank, label) for rank in range(len(TYPES)) for label in "xy"]
MODES = ["READWRITE"] * 5 + ["IMPORT"] * 3 + ["READONLY", "READONLY_OVERRIDE"]


def text_of(schema):
    rank, label = schema
    return {
        "type": "record",
        "name": "R",
        "doc": label,
        "fields": [{"name": "n", "type": TYPES[rank]}],
    }


class RefusedError(Exception):
    pass


def require(condition, code):
    if not condition:
        raise RefusedError(code)


@dataclass
class Version:
    id: int
    deleted: bool = False


class Model:
    def __init__(self):
        self.versions = {subject: {} for subject in SUBJECTS}
        self.schemas = {}  # by id, for ever
        self.levels = {}
        self.modes = {}

    def live(self, subject):
        return sorted(n for n, version in self.versions[subject].items() if not version.deleted)

    def used_ids(self):
        return {version.id for held in self.versions.values() for version in held.values()}

    def mode(self, subject):
        everywhere = self.modes.get(GLOBAL, "READWRITE")
        return (
            everywhere if everywhere == "READONLY_OVERRIDE" else self.modes.get(subject, everywhere)
        )

    def level(self, subject):
        return self.levels.get(subject, self.levels.get(GLOBAL, "BACKWARD"))

    def require_writable(self, subject):
        require(not self.mode(subject).startswith("READONLY"), 42205)

    def require_compatible(self, subject, rank):
        level, live = self.level(subject), self.live(subject)
        for number in live if level.endswith("TRANSITIVE") else live[-1:]:
            old, _ = self.schemas[self.versions[subject][number].id]
            require(rank >= old or not level.startswith(("BACKWARD", "FULL")), 40901)
            require(rank <= old or not level.startswith(("FORWARD", "FULL")), 40901)

    def register(self, subject, schema, schema_id, number):
        held = self.versions[subject]
        for n in reversed(self.live(subject)):
            found = held[n].id
            if self.schemas[found] == schema and schema_id in (0, found) and number in (0, n):
                return found, n
        require(self.mode(subject) == ("IMPORT" if schema_id else "READWRITE"), 42205)
        number = number or max(held, default=0) + 1
        if schema_id:
            require(number not in self.live(subject), 42205)
            require(self.schemas.get(schema_id, schema) == schema, 42205)
        else:
            self.require_compatible(subject, schema[0])
            equals = [n for n in self.used_ids() if self.schemas[n] == schema]
            schema_id = min(equals, default=max(self.schemas, default=0) + 1)
        self.schemas[schema_id] = schema
        for n in [n for n in held if n < number and held[n] == Version(schema_id, deleted=True)]:
            del held[n]
        held[number] = Version(schema_id)
        return schema_id, number

    def remove(self, subject, numbers, permanent):
        held = self.versions[subject]
        for number in numbers:
            held[number].deleted = True
            if permanent:
                del held[number]
        if not held:
            self.levels.pop(subject, None)
            self.modes.pop(subject, None)

    def delete_version(self, subject, number, permanent):
        held = self.versions[subject]
        require(held, 40401)
        number = max(self.live(subject), default=0) if number == "latest" else number
        require(number in held, 40402)
        require(permanent or not held[number].deleted, 40406)
        self.require_writable(subject)
        require(held[number].deleted or not permanent, 40407)
        self.remove(subject, [number], permanent)
        return number

    def delete_subject(self, subject, permanent):
        require(self.versions[subject], 40401)
        live = self.live(subject)
        require(permanent or live, 40404)
        self.require_writable(subject)
        require(not (permanent and live), 40405)
        numbers = live or sorted(self.versions[subject])
        self.remove(subject, numbers, permanent)
        return numbers

    def set_level(self, subject, level):
        self.require_writable(subject)
        self.levels[subject] = level
        return {"compatibility": level}

    def delete_level(self, subject):
        require(subject is GLOBAL or subject in self.levels, 40401)
        self.require_writable(subject)
        return {"compatibilityLevel": self.levels.pop(subject, "BACKWARD")}

    def set_mode(self, subject, mode, force):
        if mode == "IMPORT" != self.mode(subject) and not force:
            require(not any(map(self.live, [subject] if subject else SUBJECTS)), 42205)
        self.modes[subject] = mode
        return {"mode": mode}

    def delete_mode(self, subject):
        require(subject is GLOBAL or subject in self.modes, 40401)
        return {"mode": self.modes.pop(subject, "READWRITE")}


def choose(rng, model):
    """A request, the model's method for it, and that method's arguments."""
    subject = rng.choice(SUBJECTS)
    path = f"/subjects/{named(subject)}"
    scope = rng.choice([GLOBAL, subject, subject])
    suffix = f"/{named(scope)}" if scope else ""
    flag = rng.random() < 0.5
    schema, level, mode = rng.choice(SCHEMAS), rng.choice(LEVELS), rng.choice(MODES)
    number = rng.choice([*model.versions[subject], rng.randint(1, 9)])
    given_id = given_number = 0
    if rng.random() < (0.9 if model.mode(subject) == "IMPORT" else 0.05):
        given_id, given_number = rng.randint(1, len(model.schemas) + 9), rng.choice([0, number])
    body = proposal(text_of(schema), id=given_id, version=given_number)
    version = rng.choice([number, number, "latest"])
    versions = f"{path}/versions"
    permanent, force = f"?permanent={flag}", f"?force={flag}"
    choices = {
        model.register: (10, ("POST", versions, body), (subject, schema, given_id, given_number)),
        model.delete_version: (
            5,
            ("DELETE", f"{versions}/{version}{permanent}"),
            (subject, version, flag),
        ),
        model.delete_subject: (2, ("DELETE", path + permanent), (subject, flag)),
        model.set_level: (2, ("PUT", f"/config{suffix}", {"compatibility": level}), (scope, level)),
        model.delete_level: (1, ("DELETE", f"/config{suffix}"), (scope,)),
        model.set_mode: (2, ("PUT", f"/mode{suffix}{force}", {"mode": mode}), (scope, mode, flag)),
        model.delete_mode: (1, ("DELETE", f"/mode{suffix}"), (scope,)),
    }
    [operation] = rng.choices(list(choices), [weight for weight, _, _ in choices.values()])
    _, request, arguments = choices[operation]
    return request, operation, arguments


def compare(registry, model):
    listed = [
        (entry["subject"], entry["version"], Version(entry["id"], entry["deleted"]))
        for entry in registry.get("/schemas?deleted=true")
    ]
    assert listed == [(s, *item) for s in SUBJECTS for item in sorted(model.versions[s].items())]
    assert registry.get("/subjects") == [s for s in SUBJECTS if model.live(s)]
    gone = [s for s in SUBJECTS if model.versions[s] and not model.live(s)]
    assert registry.get("/subjects?deletedOnly=true") == gone
    latest = [
        (entry["subject"], entry["version"]) for entry in registry.get("/schemas?latestOnly=true")
    ]
    assert latest == [(s, model.live(s)[-1]) for s in SUBJECTS if model.live(s)]
    for subject in SUBJECTS:
        name = named(subject)
        config = registry.get(f"/config/{name}?defaultToGlobal=true")
        assert config == {"compatibilityLevel": model.level(subject)}
        assert registry.get(f"/mode/{name}?defaultToGlobal=true") == {"mode": model.mode(subject)}
        if model.live(subject):
            assert registry.get(f"/subjects/{name}/versions") == model.live(subject)
    for schema_id, schema in model.schemas.items():
        target = f"/schemas/ids/{schema_id}"
        if schema_id not in model.used_ids():
            assert registry.refusal("GET", target)[0] == 40403
            continue
        assert json.loads(registry.get(target)["schema"]) == text_of(schema)
        users = {subject for subject, _, version in listed if version == Version(schema_id)}
        assert registry.get(f"{target}/subjects") == sorted(users)


def test_the_registry_follows_its_model_through_kills(server, rng):
    registry, model = Registry(server), Model()
    seen = Counter()
    for step in range(1, 1201):
        request, operation, arguments = choose(rng, model)
        try:
            expected = operation(*arguments)
        except RefusedError as refusal:
            assert registry.refusal(*request)[0] == refusal.args[0], (step, request)
            seen[refusal.args[0]] += 1
        else:
            found = registry.call(*request)
            if operation == model.register:
                found = found["id"], found["version"]
            assert found == expected, (step, request)
            seen[operation.__name__] += 1
        if step % 300 == 0:
            server.kill()
            server.start()
        if step % 100 == 0:
            compare(registry, model)
    assert {"register", "delete_version", "delete_subject", 40901, 42205} <= set(seen)
