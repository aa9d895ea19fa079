"""ClickHouse's engine in this process, set up by `tarn connect clickhouse`."""

import pyarrow
import pytest
from chdb.session import Session

from harness import connect, main_job


@pytest.mark.parametrize("source", ["generated", "public"])
def test_rows_are_right_hot_half_tiered_and_cold(server, source, tmp_path):
    with Session(str(tmp_path / "clickhouse")) as session:
        session.query(connect.printed(server, "clickhouse"))

        def scan(topic):
            result = session.query(connect.printed_query(server, "clickhouse", topic), "Arrow")
            return pyarrow.ipc.open_file(result.bytes()).read_all().to_pylist()

        main_job.check_engine(server, source, scan)
