"""Seeded JSON events in three shapes.

Categories follow a Zipf distribution, ids are random and measurements are noisy, so that the
events compress about as real ones do.
"""

import hashlib
import json
import random
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, count
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

Event = dict[str, Any]
T = TypeVar("T")

START_MS = 1_767_225_600_000


@dataclass(frozen=True)
class Shape:
    name: str
    events: Callable[[random.Random], Iterator[Event]]
    schema: pa.Schema
    # Text that a peer which infers types turns into timestamps, and so spells differently.
    time_columns: tuple[str, ...] = ()
    # The fields that may be null or absent.
    optional: tuple[str, ...] = ()


def zipf(rng: random.Random, values: Sequence[T]) -> Callable[[], T]:
    weights = list(accumulate(1 / rank for rank in range(1, len(values) + 1)))
    return lambda: rng.choices(values, cum_weights=weights)[0]


def words(rng: random.Random, number: int) -> list[str]:
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstv" for vowel in "aeiou"]
    return ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(number)]


def times(rng: random.Random) -> Iterator[int]:
    return accumulate((int(rng.expovariate(0.2)) for _ in count()), initial=START_MS)


def narrow(rng: random.Random) -> Iterator[Event]:
    """Readings from sensors."""
    device = zipf(rng, [f"sensor-{rng.getrandbits(24):06x}" for _ in range(5000)])
    metric = zipf(rng, ["temperature", "humidity", "pressure", "voltage", "flow", "rpm"])
    for time_ms in times(rng):
        yield {
            "ts": time_ms,
            "device": device(),
            "metric": metric(),
            "value": round(rng.gauss(50, 20), 2),
            "battery": rng.randint(5, 100),
            "ok": rng.random() < 0.97,
        }


NARROW = pa.schema(
    {
        "ts": pa.int64(),
        "device": pa.string(),
        "metric": pa.string(),
        "value": pa.float64(),
        "battery": pa.int64(),
        "ok": pa.bool_(),
    }
)

WIDE = pa.schema(
    {"ts": pa.int64(), "request_id": pa.string()}
    | {
        f"{kind}_{number:02}": column_type
        for number in range(12)
        for kind, column_type in [
            ("label", pa.string()),
            ("count", pa.int64()),
            ("score", pa.float64()),
            ("flag", pa.bool_()),
            ("extra", pa.int64()),
        ]
    }
)


def wide(rng: random.Random) -> Iterator[Event]:
    """Flat rows of features, some of them mostly null."""

    def group(number: int) -> list[Callable[[], object]]:
        return [
            zipf(rng, words(rng, 2 ** (number + 2))),
            lambda: int(rng.lognormvariate(number / 2, 1)),
            lambda: round(rng.random(), 2 + number % 3),
            lambda: rng.random() < (number + 1) / 20,
            lambda: rng.randrange(10_000) if rng.random() < 0.2 else None,
        ]

    makers = [maker for number in range(12) for maker in group(number)]
    names = WIDE.names
    for time_ms in times(rng):
        values = [time_ms, f"{rng.getrandbits(64):016x}", *(maker() for maker in makers)]
        yield dict(zip(names, values, strict=True))


def nested(rng: random.Random) -> Iterator[Event]:
    """A shop's events, with structs, lists, and fields that are often absent."""
    word = zipf(rng, words(rng, 4000))
    kind = zipf(rng, ["view", "click", "search", "add_to_cart", "checkout", "refund"])
    system = zipf(rng, ["android", "ios", "windows", "macos", "linux"])
    version = zipf(rng, [f"{major}.{minor}" for major in range(9, 15) for minor in range(6)])
    product = zipf(
        rng,
        [
            (f"SKU-{rng.getrandbits(28):07X}", rng.randrange(99, 20_000) / 100)
            for _ in range(20_000)
        ],
    )
    place = zipf(rng, [(name[:2].upper(), name.title()) for name in words(rng, 800)])
    user = zipf(rng, [(rng.getrandbits(40), *place()) for _ in range(200_000)])
    for time_ms in times(rng):
        user_id, country, city = user()
        at = datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds")
        products = [product() for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]
        event: Event = {
            "id": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
            "at": at.replace("+00:00", "Z"),
            "type": kind(),
            "user": {"id": user_id, "geo": {"country": country, "city": city}},
            "device": {"os": system(), "version": version(), "mobile": rng.random() < 0.6},
            "page": f"/{word()}/{word()}",
            "items": [
                {"sku": sku, "quantity": rng.choice([1, 1, 1, 2, 5]), "price": price}
                for sku, price in products
            ],
            "tags": [word() for _ in range(rng.randrange(3))],
            "duration_ms": int(rng.lognormvariate(6, 1)),
        }
        if rng.random() < 0.1:
            event["comment"] = " ".join(word() for _ in range(rng.randint(3, 12)))
        yield event


NESTED = pa.schema(
    {
        "id": pa.string(),
        "at": pa.string(),
        "type": pa.string(),
        "user": pa.struct(
            {"id": pa.int64(), "geo": pa.struct({"country": pa.string(), "city": pa.string()})}
        ),
        "device": pa.struct({"os": pa.string(), "version": pa.string(), "mobile": pa.bool_()}),
        "page": pa.string(),
        "items": pa.list_(
            pa.struct({"sku": pa.string(), "quantity": pa.int64(), "price": pa.float64()})
        ),
        "tags": pa.list_(pa.string()),
        "duration_ms": pa.int64(),
        "comment": pa.string(),
    }
)

SHAPES = {
    shape.name: shape
    for shape in [
        Shape("narrow", narrow, NARROW),
        Shape("wide", wide, WIDE, optional=tuple(n for n in WIDE.names if n.startswith("extra"))),
        Shape("nested", nested, NESTED, time_columns=("at",), optional=("comment",)),
    ]
}


def events_file(shape: Shape, megabytes: int, seed: int, cache: Path) -> Path:
    """JSON Lines of about that size, which are generated again only if this file has changed."""
    version = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    path = cache / f"{shape.name}-{megabytes}-{seed}-{version}.jsonl"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        encode = json.JSONEncoder(separators=(",", ":")).encode
        events = shape.events(random.Random(seed))
        with partial.open("w", encoding="utf-8") as file:
            left = megabytes * 1_000_000
            while left > 0:
                left -= file.write(encode(next(events)) + "\n")
        partial.rename(path)
    return path
