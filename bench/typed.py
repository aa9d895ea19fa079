"""Tarn converting the same events as JSON, Avro and Protobuf."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import peers, tarn
from bench.encodings import ENCODINGS, Encoding, records_file
from bench.events import Shape
from bench.report import print_markdown, progress, target

RATIO_MIN = 1.3

HEADING = [
    "Events",
    "Format",
    "To Parquet, thousand records per CPU-second",
    "Over JSON",
    "Target",
    "Replay, thousand records per CPU-second",
    "Stored, MB",
]


@dataclass(frozen=True)
class Result:
    shape: Shape
    records: int
    runs: dict[str, list[tarn.Run]]


def measure(shape: Shape, source: Path, repeats: int, scratch: Path) -> Result:
    inputs: dict[str, tuple[Path, Encoding | None]] = {"JSON": (source, None)}
    for name, make in ENCODINGS.items():
        progress(f"{shape.name}: encoding the events as {name}")
        encoding = make(shape)
        inputs[name] = records_file(encoding, source), encoding

    runs: dict[str, list[tarn.Run]] = {name: [] for name in inputs}
    for repeat in range(repeats):
        progress(f"{shape.name}: run {repeat + 1} of {repeats} in each format")
        for name, (path, given) in inputs.items():
            shutil.rmtree(scratch / name, ignore_errors=True)
            runs[name].append(tarn.run(scratch / name, path, given))

    expected = peers.fingerprint(shape, peers.json_scan(shape, source), with_times=True)
    for name, done in runs.items():
        if peers.fingerprint(shape, peers.table_scan(done[-1].table), with_times=True) != expected:
            sys.exit(f"bench: the table of the {shape.name} events as {name} has other rows")
    return Result(shape, expected[0], runs)


def rate(result: Result, seconds: list[float]) -> str:
    rates = [result.records / 1e3 / spent for spent in seconds]
    return f"{median(rates):.0f} ({min(rates):.0f}-{max(rates):.0f})"


def row(result: Result, name: str) -> list[str]:
    runs = result.runs[name]
    pairs = zip(result.runs["JSON"], runs, strict=True)
    ratio = median(plain.flush_seconds / typed.flush_seconds for plain, typed in pairs)
    judged = [f"{ratio:.2f}", target(f"at least {RATIO_MIN}", ratio >= RATIO_MIN)]
    return [
        result.shape.name,
        name,
        rate(result, [run.flush_seconds for run in runs]),
        *(judged if name in ENCODINGS else ["", ""]),
        rate(result, [run.replay_seconds for run in runs]),
        f"{runs[-1].store_bytes / 1e6:.1f}",
    ]


def print_table(results: list[Result]) -> None:
    print_markdown(HEADING, [row(result, name) for result in results for name in result.runs])
