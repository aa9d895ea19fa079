import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Apache Kafka's own client, with default settings. Arguments: produce|consume ADDRESS TOPIC.
 *
 * <p>It produces the lines of stdin. It prints each consumed record as a line: partition, offset
 * and timestamp, then key, value, and each header's key and value, in hexadecimal or "-" for null.
 */
public final class KafkaPeer {
    private KafkaPeer() {
    }

    public static void main(String[] arguments)
        throws IOException, ExecutionException, InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[1]);
        if (arguments[0].equals("produce")) {
            produce(settings, arguments[2]);
        } else {
            consume(settings, arguments[2]);
        }
    }

    private static void produce(Map<String, Object> settings, String topic)
        throws IOException, ExecutionException, InterruptedException {
        String input = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            List<Future<RecordMetadata>> answers = new ArrayList<>();
            for (String line : input.split("\n")) {
                answers.add(producer.send(new ProducerRecord<>(topic, line)));
            }
            for (Future<RecordMetadata> answer : answers) {
                answer.get();
            }
        }
    }

    private static void consume(Map<String, Object> settings, String topic) {
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            List<TopicPartition> partitions = new ArrayList<>();
            for (var info : consumer.partitionsFor(topic)) {
                partitions.add(new TopicPartition(topic, info.partition()));
            }
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(one -> consumer.position(one) < ends.get(one))) {
                consumer.poll(Duration.ofSeconds(1)).forEach(KafkaPeer::print);
            }
        }
    }

    private static void print(ConsumerRecord<byte[], byte[]> record) {
        var line = new StringBuilder();
        line.append(record.partition() + " " + record.offset() + " " + record.timestamp());
        line.append(word(record.key())).append(word(record.value()));
        for (Header header : record.headers()) {
            line.append(word(header.key().getBytes(StandardCharsets.UTF_8)));
            line.append(word(header.value()));
        }
        System.out.println(line);
    }

    private static String word(byte[] bytes) {
        return " " + (bytes == null ? "-" : HexFormat.of().formatHex(bytes));
    }
}
