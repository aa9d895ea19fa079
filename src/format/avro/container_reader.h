/* Reads an Avro object container file as a stream, holding one block at a time. Blocks may be
 * plain, or compressed with deflate, Snappy or Zstandard. One thread at a time. */
#pragma once

#include "format/typed/language.h"

#define AVRO_MAGIC "Obj\1"

/* Of the header; and of a block, both as it is stored and once it is decompressed. */
#define AVRO_HEADER_BYTES_MAX (16 * MIB)
#define AVRO_STORED_BLOCK_BYTES_MAX (256 * MIB)

struct avro_reader;

/* Gives the file's next bytes, from its first on: at most `size`, and none only at its end. */
typedef bool avro_read_function(void *context, uint8_t *to, size_t size, size_t *got,
                                struct error *err);

/* Reads the header. Another compression is ERROR_UNSUPPORTED, and is named. */
MUST_USE bool avro_reader_open(avro_read_function *read, void *context, struct avro_reader **out,
                               struct error *err);

/* The writer's schema, as text and parsed. Both last until the reader is closed. */
struct slice avro_reader_schema_text(const struct avro_reader *reader);
const struct writer_schema *avro_reader_schema(const struct avro_reader *reader);

/* The next record's payload, or a null slice at the end. It lasts until the next call, and
 * BUF_PADDING bytes past it are readable. A failure names the block or the record, and is final. */
MUST_USE bool avro_reader_next(struct avro_reader *reader, struct slice *payload,
                               struct error *err);

/* Takes NULL too. */
void avro_reader_close(struct avro_reader *reader);
