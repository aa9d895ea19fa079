import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.types.TypeUtil;

/**
 * Reads an Iceberg schema from each line of stdin, looks up each field by its path without regard
 * to case, and prints how many led back to that field. Iceberg throws if two paths clash.
 */
public final class SchemaPeer {
    private SchemaPeer() {
    }

    private static int countFound(Schema schema) {
        int found = 0;
        for (int id : TypeUtil.indexById(schema.asStruct()).keySet()) {
            if (schema.caseInsensitiveFindField(schema.findColumnName(id)).fieldId() == id) {
                found++;
            }
        }
        return found;
    }

    public static void main(String[] arguments) throws IOException {
        var text = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
        text.lines().forEach(line -> System.out.println(countFound(SchemaParser.fromJson(line))));
    }
}
