"""Produce with kcat, query with what `tarn connect` prints, and replay from Parquet."""

import pytest

from harness import main_job


@pytest.mark.parametrize("source", ["generated", "public"])
def test_rows_and_records_are_right_hot_half_tiered_and_cold(server, source):
    main_job.run(server, main_job.earthquakes(source), main_job.produce_with_kcat)
