"""kafka-python."""

import sys
from functools import cached_property

import lines
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource


def send(producer, topic, keys):
    for future in [producer.send(topic, lines.value_of(key), key.encode()) for key in keys]:
        future.get()


class Driver:
    def __init__(self, address, _variant):
        self.settings = {"bootstrap_servers": address}

    def consumer(self, group, topic, **settings):
        settings |= self.settings
        return KafkaConsumer(topic, group_id=group, auto_offset_reset="earliest", **settings)

    @cached_property
    def transactional(self):
        producer = KafkaProducer(transactional_id="driver", **self.settings)
        producer.init_transactions()
        return producer

    @cached_property
    def admin(self):
        return KafkaAdminClient(**self.settings)

    def produce(self, topic, *keys):
        producer = KafkaProducer(**self.settings)
        send(producer, topic, keys)
        producer.close()

    def transact(self, topic, ending, *keys):
        self.transactional.begin_transaction()
        send(self.transactional, topic, keys)
        getattr(self.transactional, f"{ending}_transaction")()

    def relay(self, source, target, count):
        consumer = self.consumer("relay", source, enable_auto_commit=False)
        keys = [next(consumer).key.decode() for _ in range(int(count))]
        producer = self.transactional
        producer.begin_transaction()
        send(producer, target, keys)
        offsets = {
            p: OffsetAndMetadata(consumer.position(p), "", -1) for p in consumer.assignment()
        }
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.commit_transaction()
        consumer.close()

    def member(self, group, topic, isolation):
        consumer = self.consumer(
            group, topic, **lines.isolation_setting("isolation_level", isolation)
        )
        member = lines.Member()
        while member.stays():
            for records in consumer.poll(1000).values():
                for each in records:
                    member.read(each.partition, each.offset, each.key, each.value)
            member.owns(consumer.assignment())
        consumer.close()

    def create(self, topic, partitions, name, value):
        options = {"num_partitions": int(partitions), "configs": {name: value}}
        self.admin.create_topics({topic: options})

    def delete(self, topic):
        self.admin.delete_topics([topic])

    def topics(self):
        return self.admin.list_topics()

    def partitions(self, topic):
        return [len(self.admin.describe_topics([topic])[0]["partitions"])]

    def setting(self, topic, name):
        described = self.admin.describe_configs([ConfigResource("topic", topic)])
        return [described["topic"][topic][name]["value"]]

    def alter(self, topic, name, value):
        outcome = self.admin.alter_configs([ConfigResource("topic", topic, {name: value})])
        assert outcome == {"topic": {topic: "OK"}}, outcome

    def grow(self, topic, partitions):
        self.admin.create_partitions({topic: int(partitions)})

    def trim(self, topic, partition, offset):
        self.admin.delete_records({TopicPartition(topic, int(partition)): int(offset)})

    def groups(self):
        return [group["group_id"] for group in self.admin.list_groups()]

    def forget(self, group):
        outcome = self.admin.delete_groups([group])
        assert outcome == {group: "OK"}, outcome


lines.serve(Driver(*sys.argv[1:]))
