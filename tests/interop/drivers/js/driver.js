// KafkaJS, on the line protocol of ../README.md.
'use strict';

const readline = require('node:readline');
const { Kafka, ConfigResourceTypes } = require('kafkajs');

const logCreator = () => (entry) => console.error(JSON.stringify(entry.log));
const kafka = new Kafka({ brokers: [process.argv[2]], logCreator });
const input = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const TOPIC = ConfigResourceTypes.TOPIC;
let transactional;

function say(...words) {
    console.log(words.join(' '));
}

function fail(error) {
    console.error(error);
    process.exit(1);
}

function recordsOf(topic, keys) {
    return { topic, messages: keys.map((key) => ({ key, value: JSON.stringify({ key }) })) };
}

async function connected(client, work) {
    await client.connect();
    const words = await work(client);
    await client.disconnect();
    return words;
}

async function begin() {
    if (!transactional) {
        const settings = { transactionalId: 'driver', idempotent: true, maxInFlightRequests: 1 };
        transactional = kafka.producer(settings);
        await transactional.connect();
    }
    return transactional.transaction();
}

function subscribed(settings, topic, work) {
    return connected(kafka.consumer(settings), async (consumer) => {
        consumer.on(consumer.events.CRASH, ({ payload }) => fail(payload.error));
        await consumer.subscribe({ topics: [topic], fromBeginning: true });
        await work(consumer);
    });
}

const commands = {
    async produce(topic, ...keys) {
        await connected(kafka.producer(), (producer) => producer.send(recordsOf(topic, keys)));
    },

    async transact(topic, ending, ...keys) {
        const transaction = await begin();
        await transaction.send(recordsOf(topic, keys));
        await transaction[ending]();
    },

    relay: (source, target, count) =>
        subscribed({ groupId: 'relay' }, source, async (consumer) => {
            const keys = [];
            const next = new Map();
            await new Promise((resolve) => {
                const eachMessage = async ({ partition, message }) => {
                    next.set(partition, { partition, offset: String(Number(message.offset) + 1) });
                    if (keys.push(String(message.key)) === Number(count)) resolve();
                };
                consumer.run({ autoCommit: false, eachMessage });
            });
            const transaction = await begin();
            await transaction.send(recordsOf(target, keys));
            const topics = [{ topic: source, partitions: [...next.values()] }];
            await transaction.sendOffsets({ consumerGroupId: 'relay', topics });
            await transaction.commit();
        }),

    member(groupId, topic, isolation) {
        const level = isolation === 'read_uncommitted' ? { readUncommitted: true } : {};
        return subscribed({ groupId, ...level }, topic, async (consumer) => {
            consumer.on(consumer.events.GROUP_JOIN, ({ payload }) =>
                say('owns', ...(payload.memberAssignment[topic] ?? [])),
            );
            await consumer.run({
                eachMessage: async ({ partition, message }) =>
                    say('record', partition, message.offset, message.key, String(message.value)),
            });
            await input.next();
        });
    },
};

const adminCommands = {
    async create(admin, topic, count, name, value) {
        const topics = [{ topic, numPartitions: Number(count), configEntries: [{ name, value }] }];
        await admin.createTopics({ topics });
    },
    async delete(admin, topic) {
        await admin.deleteTopics({ topics: [topic] });
    },
    topics: (admin) => admin.listTopics(),
    async partitions(admin, topic) {
        const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
        return [topics[0].partitions.length];
    },
    async setting(admin, topic, name) {
        const wanted = { type: TOPIC, name: topic, configNames: [name] };
        const { resources } = await admin.describeConfigs({ resources: [wanted] });
        return resources[0].configEntries.map((entry) => entry.configValue);
    },
    async alter(admin, topic, name, value) {
        const resources = [{ type: TOPIC, name: topic, configEntries: [{ name, value }] }];
        await admin.alterConfigs({ resources });
    },
    async grow(admin, topic, count) {
        await admin.createPartitions({ topicPartitions: [{ topic, count: Number(count) }] });
    },
    async trim(admin, topic, partition, offset) {
        // KafkaJS looks only in the metadata that it has.
        await admin.fetchTopicMetadata({ topics: [topic] });
        const partitions = [{ partition: Number(partition), offset }];
        await admin.deleteTopicRecords({ topic, partitions });
    },
    groups: async (admin) => (await admin.listGroups()).groups.map((group) => group.groupId),
    async forget(admin, group) {
        await admin.deleteGroups([group]);
    },
};

async function serve() {
    for (let line = await input.next(); !line.done; line = await input.next()) {
        const [name, ...words] = line.value.split(' ');
        const answer = await (name in commands
            ? commands[name](...words)
            : connected(kafka.admin(), (admin) => adminCommands[name](admin, ...words)));
        say('ok', ...(answer ?? []));
    }
}

serve().catch(fail);
