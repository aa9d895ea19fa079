"""Sends the same requests to Tarn and to Apache Kafka, and fails where the answers differ.

Scenarios are tests in tests/interop/differential/ that take the `twin` fixture:

    def test_a_topic_cannot_be_created_twice(twin):
        for version in twin.versions("CreateTopics"):
            topics = [{"name": twin.name(), "num_partitions": 1, "replication_factor": 1}]
            twin.call("CreateTopics", version, topics=topics, timeout_ms=30_000)
            again = twin.call("CreateTopics", version, topics=topics, timeout_ms=30_000)
            assert again.topics[0].error_code == 36

Fields have Kafka's names, in snake case. One that a version lacks is left out of a request, and has
its default in an answer. The scenario gets Tarn's answer. The ids in it can go into later requests,
batches too, and Kafka is sent its own in their place.

twin.py has the calls, compare.py what counts as equal, rules.py the differences that are tolerated,
and messages.py and records.py the codec. TARN_ALL_DIFFERENCES=1 goes on after a difference, and
lists them all at the end.
"""
