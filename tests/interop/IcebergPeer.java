import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.ExpressionParser;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.util.ByteBuffers;

/**
 * Reads tables with Iceberg's Java library. Each line of stdin is a JSON request, and is answered
 * by a line of JSON.
 *
 * <p>A request has a "folder", or a catalog's "properties" and a "table". It may have a "filter" in
 * the REST catalog's form. The answer has the "rows" and the number of "files" that statistics did
 * not rule out, or an "error".
 */
public final class IcebergPeer {
    private IcebergPeer() {
    }

    public static void main(String[] arguments) throws IOException {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Map<String, Object> answer;
            try {
                answer = answer(json.readTree(line));
            } catch (IOException | RuntimeException failure) {
                var trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer = Map.of("error", trace.toString());
            }
            System.out.println(json.writeValueAsString(answer));
        }
    }

    private static Map<String, Object> answer(JsonNode request) throws IOException {
        if (request.has("folder")) {
            var tables = new HadoopTables(new Configuration());
            return scan(tables.load(request.get("folder").asText()), request);
        }
        var file = new Properties();
        file.load(new StringReader(request.get("properties").asText()));
        Map<String, String> properties = new HashMap<>();
        file.stringPropertyNames().forEach(key -> properties.put(key, file.getProperty(key)));
        Catalog catalog = CatalogUtil.buildIcebergCatalog("tarn", properties, null);
        try {
            return scan(catalog.loadTable(TableIdentifier.parse(request.get("table").asText())),
                        request);
        } finally {
            ((Closeable)catalog).close();
        }
    }

    private static Map<String, Object> scan(Table table, JsonNode request) throws IOException {
        Expression filter = Expressions.alwaysTrue();
        if (request.hasNonNull("filter")) {
            filter = ExpressionParser.fromJson(request.get("filter").toString(), table.schema());
        }
        List<String> files = new ArrayList<>();
        try (CloseableIterable<FileScanTask> tasks = table.newScan().filter(filter).planFiles()) {
            tasks.forEach(task -> files.add(task.file().location()));
        }
        List<Object> rows = new ArrayList<>();
        try (CloseableIterable<Record> found = IcebergGenerics.read(table).where(filter).build()) {
            found.forEach(row -> rows.add(plain(row)));
        }
        return Map.of("rows", rows, "files", files.size());
    }

    /** Bytes become hexadecimal, and what else JSON has no type for becomes its text. */
    private static Object plain(Object value) {
        Map<String, Object> object = new LinkedHashMap<>();
        if (value instanceof Record record) {
            for (var field : record.struct().fields()) {
                object.put(field.name(), plain(record.getField(field.name())));
            }
            return object;
        }
        if (value instanceof Map<?, ?> map) {
            map.forEach((key, item) -> object.put(key.toString(), plain(item)));
            return object;
        }
        if (value instanceof List<?> list) {
            return list.stream().map(IcebergPeer::plain).toList();
        }
        if (value instanceof ByteBuffer bytes) {
            return HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes));
        }
        boolean isNumber = value instanceof Number && !(value instanceof BigDecimal);
        return value == null || isNumber || value instanceof Boolean ? value : value.toString();
    }
}
