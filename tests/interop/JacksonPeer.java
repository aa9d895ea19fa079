import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/**
 * Writes each line of JSON on stdin again with a default ObjectMapper, and a NUL after it. The
 * argument picks the writer: bytes, string or pretty.
 */
public final class JacksonPeer {
    private JacksonPeer() {
    }

    private static byte[] write(ObjectMapper mapper, Object value, String way) throws IOException {
        return switch (way) {
            case "bytes" -> mapper.writeValueAsBytes(value);
            case "string" -> mapper.writeValueAsString(value).getBytes(StandardCharsets.UTF_8);
            case "pretty" -> mapper.writerWithDefaultPrettyPrinter().writeValueAsBytes(value);
            default -> throw new IllegalArgumentException(way);
        };
    }

    public static void main(String[] arguments) throws IOException {
        var mapper = new ObjectMapper();
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            System.out.write(write(mapper, mapper.readValue(line, Object.class), arguments[0]));
            System.out.write(0);
        }
        System.out.flush();
    }
}
