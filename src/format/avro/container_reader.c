/* container.c has the format. A Snappy block ends with the big-endian CRC-32 of its content, and a
 * deflate block has no header. */
#include "format/avro/container_reader.h"

#include "format/avro/container.h"
#include "format/avro/input.h"
#include "format/batch/codec.h"

#include <snappy-c.h>
#include <zlib.h>

#define READ_BYTES (64 * KIB)
#define SHOWN_BYTES_MAX 40

struct compression {
    const char *name;
    bool (*undo)(struct avro_reader *reader, struct slice stored, struct error *err);
};

struct avro_reader {
    avro_read_function *read;
    void *context;
    struct buf unread;
    size_t position; /* in `unread` */

    struct buf schema_text;
    struct writer_schema *schema;
    const struct compression *compression;
    struct batch_decompressor *decompressor;
    uint8_t sync[AVRO_SYNC_BYTES];

    struct buf block;
    size_t block_position;
    int64_t records_left; /* in the block */
    size_t block_number;
    size_t record_number;
    struct input input;
};

static bool too_large(struct error *err)
{
    return FAIL(err, ERROR_TOO_LARGE, "a block may have %zu MiB",
                AVRO_STORED_BLOCK_BYTES_MAX / MIB);
}

static bool undo_nothing(struct avro_reader *reader, struct slice stored, struct error *err)
{
    buf_put_slice(&reader->block, stored);
    return true;
}

/* Some writers leave a part of zlib's trailer after the data, so what follows is ignored. */
static bool undo_deflate(struct avro_reader *reader, struct slice stored, struct error *err)
{
    z_stream stream = {.next_in = (Bytef *)stored.data, .avail_in = (uInt)stored.size};
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK && reader->block.size <= AVRO_STORED_BLOCK_BYTES_MAX) {
        stream.next_out = buf_reserve(&reader->block, READ_BYTES);
        stream.avail_out = READ_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        reader->block.size += READ_BYTES - stream.avail_out;
    }
    inflateEnd(&stream);
    if (reader->block.size > AVRO_STORED_BLOCK_BYTES_MAX)
        return too_large(err);
    return status == Z_STREAM_END || FAIL(err, ERROR_CORRUPT, "its deflate data is damaged");
}

static bool undo_snappy(struct avro_reader *reader, struct slice stored, struct error *err)
{
    const char *packed = (const char *)stored.data;
    size_t size = 0;
    if (stored.size < 4 ||
        snappy_validate_compressed_buffer(packed, stored.size - 4) != SNAPPY_OK ||
        snappy_uncompressed_length(packed, stored.size - 4, &size) != SNAPPY_OK)
        return FAIL(err, ERROR_CORRUPT, "its Snappy data is damaged");
    if (size > AVRO_STORED_BLOCK_BYTES_MAX)
        return too_large(err);
    uint8_t *to = buf_extend(&reader->block, size);
    return (snappy_uncompress(packed, stored.size - 4, (char *)to, &size) == SNAPPY_OK &&
            crc32(0, to, (uInt)size) == load_be32(packed + stored.size - 4)) ||
           FAIL(err, ERROR_CORRUPT, "it fails its checksum");
}

static bool undo_zstandard(struct avro_reader *reader, struct slice stored, struct error *err)
{
    if (reader->decompressor == NULL)
        reader->decompressor = batch_decompressor_open();
    return batch_decompress(reader->decompressor, BATCH_CODEC_ZSTD, stored,
                            AVRO_STORED_BLOCK_BYTES_MAX, &reader->block, err);
}

static const struct compression COMPRESSIONS[] = {
    {"null", undo_nothing},
    {"deflate", undo_deflate},
    {"snappy", undo_snappy},
    {"zstandard", undo_zstandard},
};

/* Reads until `size` bytes wait, or the file ends. Memory grows with what really comes. */
static bool fill(struct avro_reader *reader, size_t size, struct error *err)
{
    if (reader->unread.size - reader->position >= size)
        return true;
    buf_consume(&reader->unread, reader->position);
    reader->position = 0;
    for (size_t got = 1; got > 0 && reader->unread.size < size; reader->unread.size += got) {
        if (!reader->read(reader->context, buf_reserve(&reader->unread, READ_BYTES), READ_BYTES,
                          &got, err))
            return false;
    }
    return true;
}

/* The bytes last until the next are taken. */
static bool take(struct avro_reader *reader, size_t size, struct slice *out, struct error *err)
{
    if (!fill(reader, size, err))
        return false;
    if (reader->unread.size - reader->position < size)
        return FAIL(err, ERROR_CORRUPT, "the file ends early");
    *out = slice_part(buf_slice(&reader->unread), reader->position, size);
    reader->position += size;
    return true;
}

static bool take_long(struct avro_reader *reader, int64_t *out, struct error *err)
{
    uint64_t value = 0;
    struct slice byte;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (!take(reader, 1, &byte, err))
            return false;
        value |= (uint64_t)(byte.data[0] & 0x7f) << shift;
        *out = zigzag_decode(value);
        if (byte.data[0] < 0x80)
            return true;
    }
    return FAIL(err, ERROR_CORRUPT, "a number has more than 64 bits");
}

static bool take_header_bytes(struct avro_reader *reader, size_t *left, struct slice *out,
                              struct error *err)
{
    int64_t size;
    if (!take_long(reader, &size, err))
        return false;
    if (size < 0)
        return FAIL(err, ERROR_CORRUPT, "a length is negative");
    if ((size_t)size >= *left)
        return FAIL(err, ERROR_TOO_LARGE, "it may have %zu MiB", AVRO_HEADER_BYTES_MAX / MIB);
    *left -= (size_t)size + 1;
    return take(reader, (size_t)size, out, err);
}

static bool set_compression(struct avro_reader *reader, struct slice name, struct error *err)
{
    for (size_t i = 0; i < ARRAY_COUNT(COMPRESSIONS); i++) {
        reader->compression = &COMPRESSIONS[i];
        if (slice_equal(name, slice_of_text(COMPRESSIONS[i].name)))
            return true;
    }
    error_set(err, ERROR_UNSUPPORTED, "Tarn cannot read blocks that are compressed with \"%.*s\"",
              SLICE_PRINT(slice_part(name, 0, MIN(name.size, SHOWN_BYTES_MAX))));
    error_hint(err, "write the file with deflate, snappy, zstandard or no compression");
    return false;
}

static bool read_property(struct avro_reader *reader, size_t *left, struct error *err)
{
    struct slice bytes;
    if (!take_header_bytes(reader, left, &bytes, err))
        return false;
    bool is_schema = slice_equal(bytes, SLICE_LITERAL("avro.schema"));
    bool is_codec = slice_equal(bytes, SLICE_LITERAL("avro.codec"));
    if (!take_header_bytes(reader, left, &bytes, err))
        return false;
    if (is_schema) {
        reader->schema_text.size = 0;
        buf_put_slice(&reader->schema_text, bytes);
    }
    return !is_codec || set_compression(reader, bytes, err);
}

static bool read_properties(struct avro_reader *reader, struct error *err)
{
    size_t left = AVRO_HEADER_BYTES_MAX;
    for (;;) {
        int64_t count;
        int64_t size;
        if (!take_long(reader, &count, err) || (count < 0 && !take_long(reader, &size, err)))
            return false;
        if (count == 0)
            return true;
        for (; count != 0; count -= count > 0 ? 1 : -1) {
            if (!read_property(reader, &left, err))
                return false;
        }
    }
}

static bool read_header(struct avro_reader *reader, struct error *err)
{
    struct slice bytes;
    if (!take(reader, strlen(AVRO_MAGIC), &bytes, err))
        return false;
    if (!slice_equal(bytes, SLICE_LITERAL(AVRO_MAGIC)))
        return FAIL(err, ERROR_CORRUPT, "it does not start as an Avro container file does");
    if (!read_properties(reader, err) || !take(reader, AVRO_SYNC_BYTES, &bytes, err))
        return false;
    memcpy(reader->sync, bytes.data, AVRO_SYNC_BYTES);
    if (reader->schema_text.size == 0)
        return FAIL(err, ERROR_CORRUPT, "it has no schema");
    if (reader->schema_text.size > SCHEMA_TEXT_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "a schema may have %zu bytes", SCHEMA_TEXT_BYTES_MAX);
    struct schema_source source = {.text = buf_slice(&reader->schema_text), .accepted = true};
    return avro_parse(&source, &reader->schema, err);
}

bool avro_reader_open(avro_read_function *read, void *context, struct avro_reader **out,
                      struct error *err)
{
    *out = mem_alloc(sizeof **out);
    **out = (struct avro_reader){.read = read, .context = context, .compression = COMPRESSIONS};
    buf_reserve(&(*out)->block, 0);
    buf_reserve(&(*out)->unread, 0);
    if (read_header(*out, err))
        return true;
    error_wrap(err, "the Avro header");
    avro_reader_close(*out);
    *out = NULL;
    return false;
}

struct slice avro_reader_schema_text(const struct avro_reader *reader)
{
    return buf_slice(&reader->schema_text);
}

const struct writer_schema *avro_reader_schema(const struct avro_reader *reader)
{
    return reader->schema;
}

static bool read_block(struct avro_reader *reader, struct error *err)
{
    int64_t size;
    struct slice bytes;
    if (!take_long(reader, &reader->records_left, err) || !take_long(reader, &size, err))
        return false;
    if (reader->records_left < 0 || size < 0)
        return FAIL(err, ERROR_CORRUPT, "its count or its size is negative");
    if ((size_t)size > AVRO_STORED_BLOCK_BYTES_MAX)
        return too_large(err);
    if (!take(reader, (size_t)size + AVRO_SYNC_BYTES, &bytes, err))
        return false;
    if (memcmp(bytes.data + size, reader->sync, AVRO_SYNC_BYTES) != 0)
        return FAIL(err, ERROR_CORRUPT, "it does not end with the file's sync marker");
    reader->block.size = reader->block_position = 0;
    if (!reader->compression->undo(reader, slice_part(bytes, 0, (size_t)size), err))
        return false;
    /* Only records of no bytes can outnumber the bytes, and nothing else would bound them. */
    return (size_t)reader->records_left <= MAX(reader->block.size, PAYLOAD_CELLS_MAX) ||
           FAIL(err, ERROR_CORRUPT, "it counts %lld records in %zu bytes",
                (long long)reader->records_left, reader->block.size);
}

/* Leaves no records only at the end of the file. */
static bool find_record(struct avro_reader *reader, struct error *err)
{
    while (reader->records_left == 0) {
        if (reader->block_position < reader->block.size)
            return FAIL(err, ERROR_CORRUPT, "it has %zu bytes after its last record",
                        reader->block.size - reader->block_position);
        reader->block_number++;
        if (!fill(reader, 1, err))
            return false;
        if (reader->position == reader->unread.size)
            return true;
        if (!read_block(reader, err))
            return false;
    }
    return true;
}

bool avro_reader_next(struct avro_reader *reader, struct slice *payload, struct error *err)
{
    *payload = SLICE_NULL;
    if (!find_record(reader, err)) {
        error_wrap(err, "Avro block %zu", reader->block_number);
        return false;
    }
    if (reader->records_left == 0)
        return true;
    reader->records_left--;
    reader->record_number++;
    struct input *in = &reader->input;
    input_start(in, slice_from(buf_slice(&reader->block), reader->block_position));
    if (!input_skip(in, avro_schema_of(reader->schema)->root, 0)) {
        fault_report(&in->fault, err);
        error_wrap(err, "Avro record %zu", reader->record_number);
        return false;
    }
    *payload = slice_of(in->start, (size_t)(in->at - in->start));
    reader->block_position += payload->size;
    return true;
}

void avro_reader_close(struct avro_reader *reader)
{
    if (reader == NULL)
        return;
    if (reader->schema)
        avro_free(reader->schema);
    if (reader->decompressor)
        batch_decompressor_close(reader->decompressor);
    input_free(&reader->input);
    buf_free(&reader->block);
    buf_free(&reader->schema_text);
    buf_free(&reader->unread);
    free(reader);
}
