import itertools
import json
from pathlib import Path

from harness import jvm
from harness.json_rows import convert

PEER = Path(__file__).with_name("SchemaPeer.java")


def test_iceberg_java_tells_all_inferred_columns_apart(rng):
    words = ["a", "A", "element", "Element", "", "value", "İ", "i\u0307", "ΟΣ", "ος", "\u212a", "k"]

    def value(vocabulary, depth):
        if depth == 3 or (depth > 0 and rng.random() < 0.4):
            return 1
        keys = (".".join(rng.choices(vocabulary, k=rng.choice([1, 1, 2, 3]))) for _ in range(3))
        members = {key: value(vocabulary, depth + 1) for key in keys}
        return [members] if depth > 0 and rng.random() < 0.5 else members

    ids = itertools.count(1)

    def iceberg_type(types):
        if isinstance(types, dict):
            fields = [
                {"id": next(ids), "name": name, "required": False, "type": iceberg_type(child)}
                for name, child in types.items()
            ]
            return {"type": "struct", "fields": fields}
        if isinstance(types, list):
            element = {"element-id": next(ids), "element": iceberg_type(types[0])}
            return {"type": "list", "element-required": False, **element}
        return types

    schemas, counts = [], []
    for _ in range(40):
        vocabulary = rng.sample(words, 4) + words[:4]
        table = convert([json.dumps(value(vocabulary, 0)).encode() for _ in range(30)])
        first = next(ids)
        schemas.append(json.dumps(iceberg_type(table.types())))
        counts.append(next(ids) - first - 1)
    assert min(counts) > 50
    found = jvm.run(PEER, jvm.ICEBERG, stdin="\n".join(schemas).encode()).stdout
    assert list(map(int, found.split())) == counts
