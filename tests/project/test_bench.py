"""What `make bench` runs, on input too small for its figures to mean anything."""

import os
import subprocess
import sys

from harness import ROOT


def test_every_side_converts_the_events_correctly():
    done = subprocess.run(
        [sys.executable, "-m", "bench", "--shape", "nested", "--megabytes", "1", "--repeats", "1"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": "tests"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| JSON to Parquet") == done.stdout.count("| Stored, MB  ") == 1
    assert done.stdout.count("| Avro") == done.stdout.count("| Protobuf") == 1
