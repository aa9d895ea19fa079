import subprocess
from pathlib import Path

import pytest

from harness.kafka import consume, produce


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    # From 1.21 on, Go fetches the release that go.mod asks for. Debian 12 has 1.19.
    version = subprocess.getoutput("go env GOVERSION")
    if not version.startswith("go1.") or int(version.split(".")[1]) < 21:
        pytest.skip("these clients need Go 1.21 or later")
    path = tmp_path_factory.mktemp("go") / "goclients"
    for command in (["go", "vet"], ["go", "build", "-o", path]):
        subprocess.run(command, cwd=Path(__file__).parent / "goclients", check=True)
    return path


@pytest.mark.parametrize("client", ["sarama", "franz-go"])
def test_a_go_client_produces_and_reads_cold_and_hot_records(server, program, client):
    values = [b'{"n": %d}' % n for n in range(2000)]
    server.create_topic("t")
    produce(server, "t", values[:1000])
    server.flush("t")
    done = subprocess.run(
        [program, client, server.kafka, "t"],
        input=b"\n".join(values[1000:]),
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [b"%d %s" % pair for pair in enumerate(values)]
    assert [record.value for record in consume(server, "t")] == values
