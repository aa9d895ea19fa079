"""aiokafka. Its event loop has a thread of its own, and runs on between commands."""

import asyncio
import sys
import threading

import lines
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType


async def send(producer, topic, keys):
    sent = [await producer.send(topic, lines.value_of(key), key.encode()) for key in keys]
    await asyncio.gather(*sent)


def succeeded(outcomes):
    """The admin client hands back most responses as they are, errors and all."""
    assert [outcome[1] for outcome in outcomes] == [0], outcomes


class Driver:
    def __init__(self, address, _variant):
        self.settings = {"bootstrap_servers": address}
        self.kept = None

    def consumer(self, group, topic, **settings):
        settings |= self.settings
        return AIOKafkaConsumer(topic, group_id=group, auto_offset_reset="earliest", **settings)

    async def begin(self):
        if not self.kept:
            self.kept = AIOKafkaProducer(transactional_id="driver", **self.settings)
            await self.kept.start()
        await self.kept.begin_transaction()
        return self.kept

    async def admin(self, call, *arguments):
        client = AIOKafkaAdminClient(**self.settings)
        await client.start()
        try:
            return await getattr(client, call)(*arguments)
        finally:
            await client.close()

    async def produce(self, topic, *keys):
        async with AIOKafkaProducer(**self.settings) as producer:
            await send(producer, topic, keys)

    async def transact(self, topic, ending, *keys):
        producer = await self.begin()
        await send(producer, topic, keys)
        await getattr(producer, f"{ending}_transaction")()

    async def relay(self, source, target, count):
        async with self.consumer("relay", source, enable_auto_commit=False) as consumer:
            keys = [(await consumer.getone()).key.decode() for _ in range(int(count))]
            producer = await self.begin()
            await send(producer, target, keys)
            offsets = {each: await consumer.position(each) for each in consumer.assignment()}
            await producer.send_offsets_to_transaction(offsets, "relay")
            await producer.commit_transaction()

    async def member(self, group, topic, isolation):
        member = lines.Member()
        settings = lines.isolation_setting("isolation_level", isolation)
        async with self.consumer(group, topic, **settings) as consumer:
            while member.stays():
                for records in (await consumer.getmany(timeout_ms=100)).values():
                    for each in records:
                        member.read(each.partition, each.offset, each.key, each.value)
                member.owns(consumer.assignment())

    async def create(self, topic, partitions, name, value):
        new = NewTopic(topic, int(partitions), 1, topic_configs={name: value})
        succeeded((await self.admin("create_topics", [new])).topic_errors)

    async def delete(self, topic):
        succeeded((await self.admin("delete_topics", [topic])).topic_error_codes)

    async def topics(self):
        return await self.admin("list_topics")

    async def partitions(self, topic):
        return [len((await self.admin("describe_topics", [topic]))[0]["partitions"])]

    async def setting(self, topic, name):
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        (response,) = await self.admin("describe_configs", [resource])
        return [entry[1] for entry in response.resources[0][4] if entry[0] == name]

    async def alter(self, topic, name, value):
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, {name: value})
        (response,) = await self.admin("alter_configs", [resource])
        assert response.resources[0][0] == 0, response

    async def grow(self, topic, partitions):
        wanted = {topic: NewPartitions(int(partitions))}
        succeeded((await self.admin("create_partitions", wanted)).topic_errors)

    async def trim(self, topic, partition, offset):
        wanted = {TopicPartition(topic, int(partition)): RecordsToDelete(int(offset))}
        await self.admin("delete_records", wanted)

    async def groups(self):
        return [group[0] for group in await self.admin("list_consumer_groups")]


loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
lines.serve(
    Driver(*sys.argv[1:]), lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
)
