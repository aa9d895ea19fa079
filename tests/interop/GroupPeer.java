import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InvalidRegularExpression;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Apache Kafka's own consumer and admin client, in the group "g" and on the topic "t" of four
 * partitions. Arguments: ADDRESS PROTOCOL, then "read" COUNT, "share", "pattern" PATTERN or
 * "delete".
 */
public final class GroupPeer {
    private static final Duration POLL = Duration.ofMillis(50);

    private GroupPeer() {
    }

    public static void main(String[] arguments) throws ExecutionException, InterruptedException {
        Map<String, Object> settings =
            Map.of("bootstrap.servers", arguments[0], "group.id", "g", "group.protocol",
                   arguments[1], "auto.offset.reset", "earliest");
        var text = new StringDeserializer();
        try (var first = new KafkaConsumer<>(settings, text, text);
             var second = new KafkaConsumer<>(settings, text, text);
             var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            switch (arguments[2]) {
                case "read" -> read(first, Integer.parseInt(arguments[3]));
                case "share" -> share(first, second, admin);
                case "pattern" -> match(first, arguments[3]);
                default -> delete(admin);
            }
        }
    }

    private static void read(KafkaConsumer<String, String> consumer, int count) {
        consumer.subscribe(List.of("t"));
        for (int left = count; left > 0;) {
            for (var record : consumer.poll(POLL)) {
                        System.out.println(record.value());
                        left--;
                    }
                }
                consumer.commitSync();
        }

        private static void share(KafkaConsumer<String, String> first,
                                  KafkaConsumer<String, String> second, Admin admin)
            throws ExecutionException, InterruptedException {
            first.subscribe(List.of("t"));
            while (first.assignment().size() != 4) {
                first.poll(POLL);
            }
            second.subscribe(List.of("t"));
            while (first.assignment().size() != 2 || second.assignment().size() != 2) {
                first.poll(POLL);
                second.poll(POLL);
            }
            var group = admin.describeConsumerGroups(List.of("g")).all().get().get("g");
            var shares = group.members().stream().map(one -> one.assignment().topicPartitions());
            boolean agreed =
                Set.copyOf(shares.toList()).equals(Set.of(first.assignment(), second.assignment()));
            System.out.println(group.type() + " " + group.groupState() + " " + agreed);
        }

        private static void match(KafkaConsumer<String, String> consumer, String pattern) {
            consumer.subscribe(new SubscriptionPattern(pattern));
            try {
                while (consumer.assignment().isEmpty()) {
                    consumer.poll(POLL);
                }
                System.out.println(consumer.assignment().size() + " partitions");
            } catch (InvalidRegularExpression refusal) {
                System.out.println(refusal.getMessage());
            }
        }

        private static void delete(Admin admin)throws ExecutionException, InterruptedException {
            admin.deleteConsumerGroupOffsets("g", Set.of(new TopicPartition("t", 0))).all().get();
            var offsets = admin.listConsumerGroupOffsets("g").partitionsToOffsetAndMetadata().get();
            System.out.println(offsets.size() + " " + admin.listGroups().all().get().size());
            admin.deleteConsumerGroups(List.of("g")).all().get();
            System.out.println(admin.listGroups().all().get().size());
        }
    }
