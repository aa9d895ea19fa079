"""Compares the broker's message tables with Kafka's JSON definitions, version by version."""

import json
import re
import subprocess

from harness import TOOLS

NEVER = 2**15 - 1
SCALARS = {"bool", "int8", "int16", "int32", "int64", "uuid", "string", "bytes"}

# A field that older definitions know by another name.
RENAMED = {"TxnOffsetCommit": ('"GenerationId"', '"GenerationIdOrMemberEpoch"')}


def span(text):
    if text in (None, "none"):
        return range(0)
    if text.endswith("+"):
        return range(int(text[:-1]), 2**15)
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def snake_case(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _theirs(field, version):
    kind = field["type"].removeprefix("[]").replace("records", "bytes")
    return {
        "name": snake_case(field["name"]),
        "type": kind if kind in SCALARS else "struct",
        "array": field["type"].startswith("[]"),
        "nullable": version in span(field.get("nullableVersions")),
        "tag": field["tag"] if version in span(field.get("taggedVersions")) else None,
    }


def _ours(field, version):
    since = field["nullable_since"]
    nullable = since is not None and version >= since
    return {key: field[key] for key in ("name", "type", "array", "tag")} | {"nullable": nullable}


def _default(field):
    text = str(field.get("default", 0)).lower()
    return int({"true": "1", "false": "0"}.get(text, text), 0)


def _inline(fields, common):
    """Gives each field whose type is a common struct that struct's fields."""
    for field in fields:
        field.setdefault("fields", common.get(field["type"].removeprefix("[]"), []))
        _inline(field["fields"], common)


def parse_definition(text):
    definition = json.loads(re.sub(r"(?m)^\s*//.*$", "", text))
    common = {each["name"]: each["fields"] for each in definition.get("commonStructs", [])}
    _inline(definition.setdefault("fields", []), common)
    return definition


def _compare(ours, theirs, version, place):
    ours = [field for field in ours if field["since"] <= version < (field["before"] or 2**15)]
    tags = {field["tag"] for field in ours} | {None}
    theirs = [
        field
        for field in theirs
        if version in span(field["versions"]) and _theirs(field, version)["tag"] in tags
    ]

    def tagged_last(fields, describe):
        return sorted(fields, key=lambda field: describe(field, version)["tag"] is not None)

    ours, theirs = tagged_last(ours, _ours), tagged_last(theirs, _theirs)
    found = [_ours(field, version) for field in ours]
    expected = [_theirs(field, version) for field in theirs]
    assert found == expected, f"{place}:\n{found}\nshould be\n{expected}"
    for our, their in zip(ours, theirs, strict=True):
        inner = f"{place}, {our['name']}"
        can_be_absent = our["since"] or our["before"] or our["tag"] is not None
        if can_be_absent and their["type"].startswith(("int", "bool")):
            assert our["preset"] == _default(their), f"{inner}: the default differs"
        _compare(our["fields"], their.get("fields", []), version, inner)


def served_apis():
    printed = subprocess.run([TOOLS / "kafka_messages"], capture_output=True, check=True).stdout
    return json.loads(printed)


def check_tables(read_definition):
    """Returns the (API, version) pairs that are newer than the definitions, and so not checked."""
    apis = served_apis()
    assert apis
    unchecked = set()
    for api in apis:
        for side in ("Request", "Response"):
            try:
                text = read_definition(f"{api['name']}{side}.json")
            except FileNotFoundError:
                unchecked |= {(api["name"], each) for each in range(api["min"], api["max"] + 1)}
                continue
            text = text.replace(*RENAMED.get(api["name"], ("", "")))
            definition = parse_definition(text)
            assert api["key"] == definition["apiKey"]
            assert api["flexible_since"] == min(span(definition["flexibleVersions"]), default=NEVER)
            for version in range(api["min"], api["max"] + 1):
                if version >= span(definition["validVersions"]).stop:
                    unchecked.add((api["name"], version))
                else:
                    place = f"{definition['name']} version {version}"
                    _compare(api[side], definition["fields"], version, place)
    return unchecked
