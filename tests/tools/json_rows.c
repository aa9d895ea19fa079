/* json_rows [HINTS] < RECORDS
 *
 * Takes records, each a 32-bit length and its bytes, as a table would: infers a schema, decodes,
 * and encodes again. Prints the schema, then a line of JSON for each row, with its values in a form
 * that owes nothing to the encoder. */
#include "base/reader.h"
#include "column/hints.h"
#include "format/json/decoder.h"
#include "format/json/encoder.h"
#include "format/json/inference.h"

#include <stdio.h>

static void put_hex(struct buf *out, struct slice bytes)
{
    static const char hex[] = "0123456789abcdef";
    if (bytes.data == NULL) {
        buf_put_text(out, "null");
        return;
    }
    buf_put_byte(out, '"');
    for (size_t i = 0; i < bytes.size; i++)
        buf_put(out, (char[]){hex[bytes.data[i] >> 4], hex[bytes.data[i] & 15]}, 2);
    buf_put_byte(out, '"');
}

static void put_field(struct buf *out, const struct field *field)
{
    buf_printf(out, "{\"type\":\"%s\",\"scale\":%d,\"name\":", type_name(field->type),
               field->scale);
    put_hex(out, slice_of_text(field->name));
    buf_put_text(out, ",\"source\":");
    put_hex(out, field_source(field));
    buf_put_text(out, ",\"children\":[");
    for (size_t i = 0; i < field->child_count; i++) {
        buf_put_text(out, i > 0 ? "," : "");
        put_field(out, field->children[i]);
    }
    buf_put_text(out, "]}");
}

/* A struct is an array of its children, a list or map one of its items' children, and any other
 * value but a boolean is its bytes. */
static void put_value(struct buf *out, const struct column *column, size_t slot)
{
    enum type type = column->field->type;
    if (!column_is_valid(column, slot)) {
        buf_put_text(out, "null");
    } else if (type == TYPE_BOOLEAN) {
        buf_put_text(out, column_boolean(column, slot) ? "true" : "false");
    } else if (!type_is_nested(type)) {
        put_hex(out, column->width ? slice_of(column_fixed(column, slot), column->width)
                                   : column_slice(column, slot));
    } else {
        size_t first = type == TYPE_STRUCT ? slot : column_offset(column, slot);
        size_t end = type == TYPE_STRUCT ? slot + 1 : column_offset(column, slot + 1);
        buf_put_byte(out, '[');
        for (size_t item = first; item < end; item++) {
            for (size_t i = 0; i < column->field->child_count; i++) {
                buf_put_text(out, item > first || i > 0 ? "," : "");
                put_value(out, &column->children[i], item);
            }
        }
        buf_put_byte(out, ']');
    }
}

static bool print_rows(const struct schema *schema, struct slice input, struct error *err)
{
    struct json_decoder *decoder = json_decoder_open(schema);
    struct json_encoder *encoder = json_encoder_open(schema);
    struct column root;
    column_init(&root, schema->root);
    struct buf line = {0};
    struct buf replayed = {0};
    put_field(&line, schema->root);
    puts(buf_text(&line));
    bool ok = true;
    for (struct reader r = reader_of(input); ok && r.left > 0 && !r.failed;) {
        struct json_row row;
        json_decode(decoder, reader_slice(&r, reader_le32(&r)), &root, &row);
        column_finish(&root);
        line.size = replayed.size = 0;
        ok = !row.exact ||
             json_encode(encoder, &root, root.length - 1, row.layout, row.rescued, &replayed, err);
        buf_printf(&line, "[%d,%d,", row.decoded, row.outgrown);
        struct slice parts[] = {row.layout, row.rescued,
                                row.exact ? buf_slice(&replayed) : SLICE_NULL};
        for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
            put_hex(&line, parts[i]);
            buf_put_byte(&line, ',');
        }
        put_value(&line, &root, root.length - 1);
        printf("%s]\n", buf_text(&line));
    }
    buf_free(&replayed);
    buf_free(&line);
    column_free(&root);
    json_encoder_close(encoder);
    json_decoder_close(decoder);
    return ok;
}

static bool run(struct slice input, const char *hints, struct error *err)
{
    struct schema *schema = schema_new(0, 100);
    bool changed;
    bool ok = hints_apply(hints, schema, 0, &changed, err);
    struct json_inference *inference = json_inference_open(schema, 0);
    for (struct reader r = reader_of(input); r.left > 0 && !r.failed;)
        json_infer(inference, reader_slice(&r, reader_le32(&r)));
    json_inference_close(inference);
    ok = ok && print_rows(schema, input, err);
    schema_free(schema);
    return ok;
}

int main(int argc, char **argv)
{
    struct buf input = {0};
    size_t size;
    while ((size = fread(buf_reserve(&input, MIB), 1, MIB, stdin)) > 0)
        input.size += size;
    struct error err;
    bool ok = run(buf_slice(&input), argc > 1 ? argv[1] : "", &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    buf_free(&input);
    return ok ? 0 : 1;
}
