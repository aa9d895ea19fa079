from zipfile import ZipFile

from harness import jvm
from harness.kafka_definitions import check_tables


def test_tables_match_the_definitions_in_kafkas_jar():
    (path,) = [jar for jar in jvm.jars(jvm.KAFKA) if "kafka-clients" in jar]
    with ZipFile(path) as jar:
        assert check_tables(lambda name: jar.read(f"common/message/{name}").decode()) == set()
