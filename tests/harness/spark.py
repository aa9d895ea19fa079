"""A local Spark on loopback."""

import os
import sys
from contextlib import contextmanager

from pyspark import SparkContext
from pyspark.sql import SparkSession

from harness import jvm


@contextmanager
def spark_session(artifacts, settings):
    """Maven fetches the artifacts in Spark's place, since it knows the machine's mirror."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    local = {
        "spark.driver.extraClassPath": os.pathsep.join(jvm.jars(artifacts)),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(jvm.CACHE / "spark-warehouse"),
    }
    with SparkSession.builder.master("local[2]").config(map=local | settings).getOrCreate() as it:
        yield it
    # A class path counts only when the JVM starts, so the next session must get one of its own.
    gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait(60)
