/* Writes an Avro object container file. Blocks are not compressed, and the sync marker is derived
 * from the header, so the same input gives the same bytes with any version of any library. */
#pragma once

#include "base/buf.h"

#define AVRO_SYNC_BYTES 16
#define AVRO_BLOCK_BYTES (64 * KIB) /* a block ends with the record that passes this */

struct avro_property {
    const char *key;
    const char *value;
};

struct avro_container {
    struct buf *out;
    uint8_t sync[AVRO_SYNC_BYTES];
    struct buf block;
    int64_t block_records;
};

/* Appends the header to `out`, which is borrowed until the finish. `schema` is JSON. */
void avro_container_start(struct avro_container *container, const char *schema,
                          const struct avro_property *properties, size_t property_count,
                          struct buf *out);

/* Starts a record, and returns the buffer that the caller appends its fields to. */
struct buf *avro_container_record(struct avro_container *container);

/* Writes the last block, and frees what the container holds. */
void avro_container_finish(struct avro_container *container);
