"""librdkafka through confluent-kafka: the newest, or Debian's under the system's Python."""

import sys
from functools import cached_property

import confluent_kafka
import lines
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition, admin


def wait(futures):
    (future,) = futures.values()
    return future.result()


def checked(message):
    if message.error():
        raise KafkaException(message.error())
    return message


def send(producer, topic, keys):
    errors = []
    for key in keys:
        value = lines.value_of(key)
        producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    assert errors == [None] * len(keys), errors


class Driver:
    def __init__(self, address, variant):
        self.old = variant == "debian"
        self.settings = {"bootstrap.servers": address}
        if not self.old:
            self.settings["enable.metrics.push"] = False
        self.protocol = {"group.protocol": "consumer"} if variant == "consumer" else {}

    def consumer(self, group, topic, settings):
        mine = {"group.id": group, "auto.offset.reset": "earliest"}
        consumer = Consumer(self.settings | self.protocol | mine | settings)
        consumer.subscribe([topic])
        return consumer

    @cached_property
    def transactional(self):
        producer = Producer(self.settings | {"transactional.id": "driver"})
        producer.init_transactions()
        return producer

    @cached_property
    def admin(self):
        return admin.AdminClient(self.settings)

    def produce(self, topic, *keys):
        send(Producer(self.settings), topic, keys)

    def transact(self, topic, ending, *keys):
        self.transactional.begin_transaction()
        send(self.transactional, topic, keys)
        getattr(self.transactional, f"{ending}_transaction")()

    def relay(self, source, target, count):
        consumer = self.consumer("relay", source, {"enable.auto.commit": False})
        keys = [checked(consumer.poll()).key().decode() for _ in range(int(count))]
        producer = self.transactional
        producer.begin_transaction()
        send(producer, target, keys)
        offsets = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()
        consumer.close()

    def member(self, group, topic, isolation):
        consumer = self.consumer(
            group, topic, lines.isolation_setting("isolation.level", isolation)
        )
        member = lines.Member()
        while member.stays():
            for each in map(checked, consumer.consume(1000, 0.1)):
                member.read(each.partition(), each.offset(), each.key(), each.value())
            member.owns(consumer.assignment())
        consumer.close()

    def create(self, topic, partitions, name, value):
        new = admin.NewTopic(topic, int(partitions), 1, config={name: value})
        wait(self.admin.create_topics([new]))

    def delete(self, topic):
        wait(self.admin.delete_topics([topic]))

    def topics(self):
        return self.admin.list_topics().topics

    def partitions(self, topic):
        if self.old:
            return [len(self.admin.list_topics(topic).topics[topic].partitions)]
        wanted = confluent_kafka.TopicCollection([topic])
        return [len(wait(self.admin.describe_topics(wanted)).partitions)]

    def setting(self, topic, name):
        resource = admin.ConfigResource("topic", topic)
        return [wait(self.admin.describe_configs([resource]))[name].value]

    def alter(self, topic, name, value):
        if self.old:
            wait(self.admin.alter_configs([admin.ConfigResource("topic", topic, {name: value})]))
            return
        entry = admin.ConfigEntry(name, value, incremental_operation=admin.AlterConfigOpType.SET)
        resource = admin.ConfigResource("topic", topic, incremental_configs=[entry])
        wait(self.admin.incremental_alter_configs([resource]))

    def grow(self, topic, partitions):
        wait(self.admin.create_partitions([admin.NewPartitions(topic, int(partitions))]))

    def trim(self, topic, partition, offset):
        wait(self.admin.delete_records([TopicPartition(topic, int(partition), int(offset))]))

    def groups(self):
        if self.old:
            return [group.id for group in self.admin.list_groups(timeout=60)]
        return [group.group_id for group in self.admin.list_consumer_groups().result().valid]

    def forget(self, group):
        wait(self.admin.delete_consumer_groups([group]))


lines.serve(Driver(*sys.argv[1:]))
