import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.InvalidRegularExpression;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Apache Kafka's own client, on the line protocol of README.md. The variant is the group protocol.
 * It has one more command: "match PATTERN" subscribes, and answers with its share or the refusal.
 */
public final class JavaDriver {
    private static final Duration POLL = Duration.ofMillis(100);

    private final BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    private final String address;
    private final String protocol;
    private KafkaProducer<String, String> transactional;

    private JavaDriver(String address, String protocol) {
        this.address = address;
        this.protocol = protocol;
    }

    public static void main(String[] arguments) throws Exception {
        var driver = new JavaDriver(arguments[0], arguments[1]);
        for (String line; (line = driver.input.readLine()) != null;) {
            say("ok", driver.run(List.of(line.split(" "))));
        }
    }

    private static void say(String kind, Collection<?> words) {
        var line = new StringBuilder(kind);
        words.forEach(word -> line.append(' ').append(word));
        System.out.println(line);
    }

    private Collection<?> run(List<String> words) throws Exception {
        switch (words.get(0)) {
        case "produce":
            try (var producer = producer(Map.of())) {
                send(producer, words.get(1), words.subList(2, words.size()));
            }
            return List.of();
        case "transact":
            transact(words.get(1), words.get(2), words.subList(3, words.size()));
            return List.of();
        case "relay":
            relay(words.get(1), words.get(2), Integer.parseInt(words.get(3)));
            return List.of();
        case "member":
            member(words.get(1), words.get(2), words.get(3));
            return List.of();
        case "match":
            return List.of(match(words.get(1)));
        default:
            try (var admin = Admin.create(settings(Map.of()))) {
                return administer(admin, words);
            }
        }
    }

    private Map<String, Object> settings(Map<String, Object> more) {
        var settings = new HashMap<>(more);
        settings.put("bootstrap.servers", address);
        settings.put("enable.metrics.push", false);
        return settings;
    }

    private KafkaProducer<String, String> producer(Map<String, Object> more) {
        return new KafkaProducer<>(settings(more), new StringSerializer(), new StringSerializer());
    }

    private KafkaConsumer<String, String> consumer(String group, Map<String, Object> more) {
        var settings = settings(more);
        settings.put("group.id", group);
        settings.put("group.protocol", protocol);
        settings.put("auto.offset.reset", "earliest");
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private static void send(KafkaProducer<String, String> producer, String topic,
                             List<String> keys) throws Exception {
        List<Future<?>> answers = new ArrayList<>();
        for (String key : keys) {
            String value = "{\"key\":\"" + key + "\"}";
            answers.add(producer.send(new ProducerRecord<>(topic, key, value)));
        }
        for (Future<?> answer : answers) {
            answer.get();
        }
    }

    private void begin() {
        if (transactional == null) {
            transactional = producer(Map.of("transactional.id", "driver"));
            transactional.initTransactions();
        }
        transactional.beginTransaction();
    }

    private void transact(String topic, String ending, List<String> keys) throws Exception {
        begin();
        send(transactional, topic, keys);
        if (ending.equals("commit")) {
            transactional.commitTransaction();
        } else {
            transactional.abortTransaction();
        }
    }

    private void relay(String source, String target, int count) throws Exception {
        try (var consumer = consumer("relay", Map.of("enable.auto.commit", false))) {
            consumer.subscribe(List.of(source));
            List<String> keys = new ArrayList<>();
            Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
            while (keys.size() < count) {
                var records = consumer.poll(POLL);
                records.forEach(each -> keys.add(each.key()));
                offsets.putAll(records.nextOffsets());
            }
            begin();
            send(transactional, target, keys);
            transactional.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            transactional.commitTransaction();
        }
    }

    private void member(String group, String topic, String isolation) {
        var leave = new FutureTask<>(input::readLine);
        var waiter = new Thread(leave);
        waiter.setDaemon(true);
        waiter.start();
        Map<String, Object> level =
            isolation.equals("default") ? Map.of() : Map.of("isolation.level", isolation);
        try (var consumer = consumer(group, level)) {
            consumer.subscribe(List.of(topic));
            List<Integer> reported = List.of();
            while (!leave.isDone()) {
                for (var each : consumer.poll(POLL)) {
                    String value = String.valueOf(each.value());
                    say("record", List.of(each.partition(), each.offset(), each.key(), value));
                }
                var owned = consumer.assignment().stream().map(TopicPartition::partition).toList();
                if (!owned.equals(reported)) {
                    say("owns", owned);
                    reported = owned;
                }
            }
        }
    }

    private String match(String pattern) {
        try (var consumer = consumer("match", Map.of())) {
            consumer.subscribe(new SubscriptionPattern(pattern));
            while (consumer.assignment().isEmpty()) {
                consumer.poll(POLL);
            }
            return consumer.assignment().size() + " partitions";
        } catch (InvalidRegularExpression refusal) {
            return refusal.getMessage();
        }
    }

    private static Collection<?> administer(Admin admin, List<String> words) throws Exception {
        String name = words.size() > 1 ? words.get(1) : "";
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
        switch (words.get(0)) {
        case "topics":
            return admin.listTopics().names().get();
        case "groups":
            return admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
        case "partitions":
            var described = admin.describeTopics(List.of(name)).allTopicNames().get();
            return List.of(described.get(name).partitions().size());
        case "setting":
            var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
            return List.of(config.get(words.get(2)).value());
        default:
            change(admin, resource, words).get();
            return List.of();
        }
    }

    private static Future<?> change(Admin admin, ConfigResource resource, List<String> words) {
        String name = resource.name();
        switch (words.get(0)) {
        case "create":
            var topic = new NewTopic(name, Integer.parseInt(words.get(2)), (short)1);
            topic.configs(Map.of(words.get(3), words.get(4)));
            return admin.createTopics(List.of(topic)).all();
        case "alter":
            var entry = new ConfigEntry(words.get(2), words.get(3));
            var setting = new AlterConfigOp(entry, AlterConfigOp.OpType.SET);
            return admin.incrementalAlterConfigs(Map.of(resource, List.of(setting))).all();
        case "grow":
            var count = NewPartitions.increaseTo(Integer.parseInt(words.get(2)));
            return admin.createPartitions(Map.of(name, count)).all();
        case "trim":
            var partition = new TopicPartition(name, Integer.parseInt(words.get(2)));
            var before = RecordsToDelete.beforeOffset(Long.parseLong(words.get(3)));
            return admin.deleteRecords(Map.of(partition, before)).all();
        case "forget":
            return admin.deleteConsumerGroups(List.of(name)).all();
        case "delete":
            return admin.deleteTopics(List.of(name)).all();
        default:
            throw new IllegalArgumentException("there is no command " + words.get(0));
        }
    }
}
