"""The layer check that `make lint` runs."""

import subprocess
import sys

import pytest

from harness import ROOT


def check(src, files):
    for name, included in files.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text("".join(f"#include {header}\n" for header in included))
    command = [sys.executable, ROOT / "scripts" / "check_layers.py", src]
    return subprocess.run(command, capture_output=True, text=True)


def test_earlier_rows_and_neighbours_are_allowed(tmp_path):
    files = {
        "base/a.c": ["<net/if.h>", '"base/b.h"'],
        "format/iceberg/a.c": ['"format/avro/a.h"', '"column/a.h"'],
        "cli/a.c": ['"server/a.h"', '"protocol/kafka/a.h"', '"base/a.h"'],
    }
    done = check(tmp_path, files)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"base/a.c": ["<stdio.h>", '"log/a.h"']}, "base/a.c:2: base may not include log"),
        ({"base/a.c": ["<log/a.h>"], "log/a.h": []}, "base may not include log"),
        ({"format/json/a.h": ['"net/a.h"']}, "format/json may not include net"),
        ({"cli/a.c": ['"server/a.h"'], "server/a.c": ['"cli/a.h"']}, "cycle"),
        (
            {f"protocol/{a}/x.c": [f'"protocol/{b}/x.h"'] for a, b in ["ab", "bc", "ca"]},
            "protocol/b -> protocol/c",
        ),
        ({"base/a.c": ['"../log/a.h"']}, "plain path"),
        ({"base/a.c": ['"base/../log/a.h"']}, "plain path"),
        ({"misc/a.c": []}, "no layer"),
        ({}, "no C file"),
    ],
)
def test_a_breach_is_named(tmp_path, files, words):
    done = check(tmp_path, files)
    assert done.returncode == 1
    assert words in done.stderr
