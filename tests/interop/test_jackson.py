from pathlib import Path

import pytest

from harness import jvm
from harness.json_rows import check_serializer

PEER = Path(__file__).with_name("JacksonPeer.java")


@pytest.mark.parametrize("way", ["bytes", "string", "pretty"])
def test_jacksons_records_rarely_need_a_residual(rng, way):
    check_serializer(rng, lambda lines: jvm.run(PEER, jvm.JACKSON, way, stdin=lines).stdout)
