import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * A Kafka Streams application, with exactly-once processing. Arguments: ADDRESS STATE_FOLDER.
 *
 * <p>A value of "payments" is "USER AMOUNT". For each, it writes the user's total to "totals", and
 * the user's count in that minute to "minutes". It prints "restored STORE RECORDS" as it restores.
 */
public final class StreamsPeer implements StateRestoreListener {
    private StreamsPeer() {
    }

    public static void main(String[] arguments) {
        var settings = new Properties();
        settings.put("application.id", "app");
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[1]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("enable.metrics.push", false);
        // Without a cache each payment has its own results, so one too few or too many shows.
        settings.put("statestore.cache.max.bytes", 0);
        // These two only shorten waits.
        settings.put("repartition.purge.interval.ms", 1000);
        settings.put("session.timeout.ms", 15000);

        var streams = new KafkaStreams(topology(), settings);
        streams.setGlobalStateRestoreListener(new StreamsPeer());
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }

    private static Topology topology() {
        var builder = new StreamsBuilder();
        KStream<String, String> payments = builder.stream("payments");
        var byUser = payments.map((key, value) -> payment(value.split(" ")))
                         .groupByKey(Grouped.with("users", Serdes.String(), Serdes.Long()));
        byUser.reduce(Long::sum, Materialized.as("totals"))
            .toStream()
            .mapValues((user, total) -> "{\"user\":\"%s\",\"total\":%d}".formatted(user, total))
            .to("totals");
        byUser.windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofDays(1)))
            .count(Materialized.as("minutes"))
            .toStream()
            .map(StreamsPeer::minute)
            .to("minutes");
        return builder.build();
    }

    private static KeyValue<String, Long> payment(String[] words) {
        return KeyValue.pair(words[0], Long.valueOf(words[1]));
    }

    private static KeyValue<String, String> minute(Windowed<String> user, long count) {
        String form = "{\"user\":\"%s\",\"start\":%d,\"count\":%d}";
        return KeyValue.pair(user.key(), form.formatted(user.key(), user.window().start(), count));
    }

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long start, long end) {
    }

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long records) {
    }

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long records) {
        System.out.println("restored " + store + " " + records);
    }
}
