import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.avro.Conversion;
import org.apache.avro.Conversions;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/** Apache Avro's library. Each line of JSON on stdin is a request, and gets a line in answer. */
public final class AvroPeer {
    private AvroPeer() {
    }

    /** As Confluent's registry parses a new schema. */
    private static Schema parse(JsonNode text) {
        return new Schema.Parser(NameValidator.STRICT_VALIDATOR).parse(text.asText());
    }

    private static BinaryEncoder encoder(String way, ByteArrayOutputStream out) {
        var factory = new EncoderFactory().configureBlockSize(64);
        return switch (way) {
            case "direct" -> factory.directBinaryEncoder(out, null);
            case "buffered" -> factory.binaryEncoder(out, null);
            case "blocking" -> factory.blockingBinaryEncoder(out, null);
            default -> throw new IllegalArgumentException(way);
        };
    }

    private static byte[] write(Schema schema, GenericData data, Object value, String way)
        throws IOException {
        var out = new ByteArrayOutputStream();
        BinaryEncoder encoder = encoder(way, out);
        new GenericDatumWriter<>(schema, data).write(value, encoder);
        encoder.flush();
        return out.toByteArray();
    }

    private static List<byte[]> rewrite(Schema schema, JsonNode request) throws IOException {
        var data = new GenericData().setFastReaderEnabled(false);
        var reader = new GenericDatumReader<>(schema, schema, data);
        var written = new ArrayList<byte[]>();
        for (JsonNode payload : request.get("payloads")) {
                    var decoder = DecoderFactory.get().binaryDecoder(payload.binaryValue(), null);
                    written.add(write(schema, data, reader.read(null, decoder),
                                      request.get("way").asText()));
                }
                return written;
            }

            private static List<byte[]> decimals(Schema schema, JsonNode request)
                throws IOException {
                Conversion<BigDecimal> conversion =
                    schema.getLogicalType().getName().equals("decimal")
                        ? new Conversions.DecimalConversion()
                        : new Conversions.BigDecimalConversion();
                var data = new GenericData();
                data.addLogicalTypeConversion(conversion);
                var written = new ArrayList<byte[]>();
                for (JsonNode number : request.get("numbers")) {
                    written.add(write(schema, data, new BigDecimal(number.asText()), "direct"));
                }
                return written;
            }

            private static List<String> compare(Schema reader, Schema writer) {
                return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer)
                    .getResult()
                    .getIncompatibilities()
                    .stream()
                    .map(found -> found.getType().name())
                    .toList();
            }

            private static Object answer(JsonNode request) throws IOException {
                Schema schema = parse(request.get("schema"));
                return switch (request.get("action").asText()) {
            case "print" -> schema.toString();
            case "compare" -> compare(schema, parse(request.get("writer")));
            case "rewrite" -> rewrite(schema, request);
            case "decimals" -> decimals(schema, request);
            default -> throw new IOException("there is no such action");
        };
    }

    public static void main(String[] arguments) throws IOException {
        var mapper = new ObjectMapper();
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            Map<String, Object> reply;
            try {
                reply = Map.of("answer", answer(mapper.readTree(line)));
            } catch (RuntimeException refusal) {
                reply = Map.of("error", refusal.toString());
            }
            System.out.println(mapper.writeValueAsString(reply));
        }
    }
}
