"""What Google's libraries for Java and Go write replays exactly."""

from base64 import b64decode, b64encode
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import drivers, jvm
from harness.protobufs import builtins, check_payloads, random_case
from harness.typed import Driver

HERE = Path(__file__).parent
PROTOBUF_JAVA = ("com.google.protobuf:protobuf-java:4.36.2",)


def request(case, rng):
    imported = {path for file in case.files for path in file.dependency}
    known = [file for file in builtins().file if file.name in imported]
    messages = [FileDescriptorSet(file=known + case.files), *case.sample(rng, 25)]
    return b",".join(b64encode(message.SerializeToString()) for message in messages) + b"\n"


def write_again(way, requests):
    if way == "java":
        return jvm.run(HERE / "ProtobufPeer.java", PROTOBUF_JAVA, stdin=requests).stdout
    go, folder = drivers.go_command(), HERE / "protobuf_go"
    jvm.checked([go, "vet"], cwd=folder)
    return jvm.checked([go, "run", ".", way], cwd=folder, input=requests).stdout


@pytest.mark.parametrize("way", ["java", "generated", "dynamic"])
def test_records_rarely_need_a_residual(rng, way):
    cases = [random_case(rng) for _ in range(60)]
    answers = write_again(way, b"".join(request(case, rng) for case in cases)).splitlines()
    with Driver() as driver:
        inexact = sum(
            check_payloads(driver, case, [b64decode(part) for part in answer.split(b",")])
            for case, answer in zip(cases, answers, strict=True)
        )
    print(f"{inexact} of {25 * len(cases)} are not exact")
    assert inexact < 25 * len(cases) / 100
