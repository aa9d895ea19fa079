import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.cli.ConnectDistributed;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/**
 * A worker of Kafka Connect in distributed mode, with two connectors of lines of text. Arguments
 * are its settings, as KEY=VALUE. It prints "ready URL". Task N has the file named by the
 * connector's "file" and N.
 */
public final class ConnectPeer {
    private ConnectPeer() {
    }

    public static void main(String[] arguments) {
        Map<String, String> settings = new HashMap<>();
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        var worker = new ConnectDistributed().startConnect(settings);
        System.out.println("ready " + worker.rest().advertisedUrl());
        worker.awaitStop();
    }

    private static List<Map<String, String>> forTasks(Map<String, String> settings, int count) {
        List<Map<String, String>> all = new ArrayList<>();
        for (int task = 0; task < count; task++) {
            var own = new HashMap<>(settings);
            own.put("file", settings.get("file") + task);
            all.add(own);
        }
        return all;
    }

    public static final class Source extends SourceConnector {
        private Map<String, String> settings;

        public String version() {
            return "1";
        }

        public ConfigDef config() {
            return new ConfigDef();
        }

        public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> given) {
            return ExactlyOnceSupport.SUPPORTED;
        }

        public void start(Map<String, String> given) {
            settings = given;
        }

        public Class<? extends Task> taskClass() {
            return Reader.class;
        }

        public List<Map<String, String>> taskConfigs(int count) {
            return forTasks(settings, count);
        }

        public void stop() {
        }
    }

    /** Its offset is the number of lines that it has read. */
    public static final class Reader extends SourceTask {
        private static final int LINES_PER_POLL = 10;

        private Map<String, String> file;
        private String topic;
        private int next;

        public String version() {
            return "1";
        }

        public void start(Map<String, String> settings) {
            file = Map.of("file", settings.get("file"));
            topic = settings.get("topic");
            var offset = context.offsetStorageReader().offset(file);
            next = offset == null ? 0 : ((Number)offset.get("lines")).intValue();
        }

        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(50);
            List<SourceRecord> records = new ArrayList<>();
            try {
                var lines = Files.readAllLines(Path.of(file.get("file")));
                while (next < lines.size() && records.size() < LINES_PER_POLL) {
                    String line = lines.get(next++);
                    records.add(new SourceRecord(file, Map.of("lines", next), topic,
                                                 Schema.STRING_SCHEMA, line, Schema.STRING_SCHEMA,
                                                 line));
                }
            } catch (IOException cause) {
                throw new UncheckedIOException(cause);
            }
            return records;
        }

        public void stop() {
        }
    }

    public static final class Sink extends SinkConnector {
        private Map<String, String> settings;

        public String version() {
            return "1";
        }

        public ConfigDef config() {
            return new ConfigDef();
        }

        public void start(Map<String, String> given) {
            settings = given;
        }

        public Class<? extends Task> taskClass() {
            return Writer.class;
        }

        public List<Map<String, String>> taskConfigs(int count) {
            return forTasks(settings, count);
        }

        public void stop() {
        }
    }

    public static final class Writer extends SinkTask {
        private Path file;

        public String version() {
            return "1";
        }

        public void start(Map<String, String> settings) {
            file = Path.of(settings.get("file"));
        }

        public void put(Collection<SinkRecord> records) {
            var lines = records.stream().map(each -> (String)each.value()).toList();
            try {
                Files.write(file, lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException cause) {
                throw new UncheckedIOException(cause);
            }
        }

        public void stop() {
        }
    }
}
