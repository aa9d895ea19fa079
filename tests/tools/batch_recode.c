/* Usage: batch_recode CODEC_NUMBER FILE
 * Validates and reads each batch of the file, and builds it anew on stdout with that codec. For
 * each it prints its summary, or why it is refused, on stderr. */
#include "base/fs.h"
#include "format/batch/builder.h"
#include "format/batch/reader.h"

#include <inttypes.h>
#include <stdio.h>

static void rebuild(struct batch_reader *reader, enum batch_codec codec, struct buf *out)
{
    struct batch_builder builder;
    batch_builder_init(&builder, out);
    struct buf headers = {0};
    for (struct record record; batch_reader_next(reader, &record);) {
        headers.size = 0;
        for (struct record_header header; record_header_next(&record.headers, &header);)
            record_header_put(&headers, header);
        record.headers = buf_slice(&headers);
        batch_builder_add(&builder, &record);
    }
    batch_builder_finish(&builder, reader->header.producer, codec);
    buf_free(&headers);
}

int main(int count, char **arguments)
{
    struct buf in = {0};
    struct buf out = {0};
    struct batch_reader reader = {0};
    struct error err;
    if (count != 3 || !fs_read_all(fs_system(), arguments[2], GIB, &in, &err))
        return 2;
    struct slice run = buf_slice(&in);
    for (struct slice batch; batch_split(&run, &batch);) {
        struct batch_summary summary;
        if (!batch_validate(batch, BATCH_PLAIN_BYTES_MAX, &summary, &err) ||
            !batch_reader_open(&reader, batch, &err)) {
            fprintf(stderr, "%s\n", err.message);
            continue;
        }
        fprintf(stderr, "%" PRIu32 " %" PRIu32 " %" PRId64 "\n", summary.record_count,
                summary.plain_size, summary.max_timestamp_ms);
        rebuild(&reader, (enum batch_codec)(arguments[1][0] - '0'), &out);
    }
    fwrite(buf_slice(&out).data, 1, out.size, stdout);
    batch_reader_free(&reader);
    buf_free(&out);
    buf_free(&in);
    return run.size == 0 ? 0 : 1;
}
