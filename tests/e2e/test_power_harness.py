"""The power-loss simulation must lose what a real cut could, or tests that use it prove nothing."""

import os
import random
import subprocess
import sys

import pytest

from harness.power import SECTOR, Power

PRELUDE = """
import os, sqlite3
def write(name, data, at=0):
    file = os.open(name, os.O_WRONLY | os.O_CREAT)
    os.pwrite(file, data, at)
    os.close(file)
def sync(*names):
    for name in names:
        file = os.open(name, os.O_RDONLY)
        os.fdatasync(file)
        os.close(file)
"""


def run(power, script):
    command = [sys.executable, "-S", "-c", PRELUDE + script]
    env = os.environ | power.env
    return subprocess.run(command, cwd=power.folder, env=env, check=True, stdout=subprocess.PIPE)


def files(power):
    paths = [path for path in power.folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(power.folder)): path.read_bytes() for path in paths}


CASES = {
    "an unsynced write": ("write('a', b'one'); sync('a', '.'); write('a', b'two!')", {"a": b"one"}),
    "a synced write": ("write('old', b'N'); sync('old')", {"old": b"Nld"}),
    "a file whose folder was not synced": ("write('a', b'one'); sync('a')", {}),
    "a name whose file was not synced": ("write('a', b'one'); sync('.')", {"a": b""}),
    "an unsynced folder": ("os.mkdir('d'); write('d/a', b'one'); sync('d/a', 'd')", {}),
    "an unsynced rename": ("write('a', b'one'); sync('a'); os.rename('a', 'old')", {}),
    "a synced rename": (
        "write('a', b'one'); sync('a'); os.rename('a', 'old'); sync('.')",
        {"old": b"one"},
    ),
    "a removed file whose inode could be reused": (
        "os.remove('old'); write('a', b'one'); sync('a')",
        {},
    ),
    "a removed folder whose inode could be reused": (
        "os.mkdir('d'); write('d/a', b'one'); sync('d/a', 'd', '.');"
        "os.remove('d/a'); os.rmdir('d'); os.mkdir('e'); sync('e')",
        {"d/a": b"one"},
    ),
    "a hole where data was": (
        "os.truncate('old', 0); os.truncate('old', 3); sync('old')",
        {"old": b"\0\0\0"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_cut_keeps_exactly_what_was_synced(tmp_path, case):
    script, changes = CASES[case]
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "old").write_bytes(b"old")
    power = Power(tmp_path / "data")
    run(power, script)
    power.cut()
    assert files(power) == {"old": b"old"} | changes


def test_a_seeded_cut_tears_unsynced_writes_by_sector(tmp_path):
    power = Power(tmp_path / "data")
    size = 16 * SECTOR
    outcomes = set()
    for seed in range(8):
        run(power, f"write('a', b'o' * {size}); sync('a', '.'); write('a', b'n' * {size})")
        power.cut(random.Random(seed))
        content = files(power)["a"]
        sectors = {content[start : start + SECTOR] for start in range(0, size, SECTOR)}
        assert sectors <= {b"o" * SECTOR, b"n" * SECTOR}
        outcomes.add(len(sectors))
    assert outcomes == {1, 2}


@pytest.mark.parametrize(("synchronous", "rows"), [("FULL", b"1"), ("OFF", b"0")])
def test_sqlite_keeps_a_commit_only_if_it_syncs(tmp_path, synchronous, rows):
    power = Power(tmp_path / "data")
    connect = "db = sqlite3.connect('db', isolation_level=None)\n"
    setup = f"PRAGMA journal_mode=WAL; CREATE TABLE t (x); PRAGMA synchronous={synchronous};"
    run(power, connect + f"db.executescript('{setup} INSERT INTO t VALUES (1)'); os._exit(0)")
    power.cut()
    count = run(power, connect + "print(*db.execute('SELECT count(*) FROM t').fetchone())")
    assert count.stdout.strip() == rows
