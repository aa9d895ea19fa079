/* avro_records < FILE
 *
 * Prints a container file's schema and then each record's payload, in base64, a line each. */
#include "base/text.h"
#include "format/avro/container_reader.h"

#include <stdio.h>

static bool read_input(void *context, uint8_t *to, size_t size, size_t *got, struct error *err)
{
    *got = fread(to, 1, size, stdin);
    return !ferror(stdin) || FAIL(err, ERROR_IO, "cannot read the input");
}

int main(void)
{
    struct avro_reader *reader = NULL;
    struct error err;
    struct buf line = {0};
    bool ok = avro_reader_open(read_input, NULL, &reader, &err);
    struct slice bytes = ok ? avro_reader_schema_text(reader) : SLICE_NULL;
    while (ok && bytes.data) {
        line.size = 0;
        text_put_base64(&line, bytes);
        puts(buf_text(&line));
        ok = avro_reader_next(reader, &bytes, &err);
    }
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    avro_reader_close(reader);
    buf_free(&line);
    return ok ? 0 : 1;
}
