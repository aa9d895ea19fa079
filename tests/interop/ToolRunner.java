import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's command-line tools one after another in one JVM. A line of stdin is a JSON array:
 * the class, its input, and its arguments. A line of stdout is its "status" and "output".
 */
public final class ToolRunner {
    private ToolRunner() {
    }

    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream answers = System.out;
        for (String line; (line = requests.readLine()) != null;) {
            var words = List.of(json.readValue(line, String[].class));
            var output = new ByteArrayOutputStream();
            System.setIn(new ByteArrayInputStream(words.get(1).getBytes(StandardCharsets.UTF_8)));
            System.setOut(new PrintStream(output, true, StandardCharsets.UTF_8));
            System.setErr(System.out);
            int status = run(words.get(0), words.subList(2, words.size()).toArray(String[] ::new));
            String text = output.toString(StandardCharsets.UTF_8);
            answers.println(json.writeValueAsString(Map.of("status", status, "output", text)));
        }
    }

    private static int run(String name, String[] arguments) throws Exception {
        List<Runnable> hooks = new ArrayList<>();
        var status = new CompletableFuture<Integer>();
        Exit.setShutdownHookAdder((label, hook) -> hooks.add(hook));
        // A real exit does not return, and a tool would catch whatever was thrown in its place.
        Exit.setExitProcedure((code, message) -> {
            status.complete(code);
            new CompletableFuture<>().join();
        });
        var main = Class.forName(name).getMethod("main", String[].class);
        var tool = new Thread(() -> {
            try {
                main.invoke(null, (Object)arguments);
                status.complete(0);
            } catch (ReflectiveOperationException thrown) {
                thrown.printStackTrace();
                status.complete(1);
            }
        });
        tool.setDaemon(true);
        tool.start();
        status.join();
        hooks.forEach(Runnable::run);
        return status.get();
    }
}
