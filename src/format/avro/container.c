/* file   = "Obj" 1, header map, sync marker, blocks
 * map    = count, that many (string key, bytes value), 0
 * block  = record count, size in bytes, records, sync marker
 * Counts and sizes are zigzag varints. */
#include "format/avro/container.h"

#include "base/hash.h"

static void put_property(struct buf *out, const char *key, const char *value)
{
    buf_put_sized(out, slice_of_text(key));
    buf_put_sized(out, slice_of_text(value));
}

void avro_container_start(struct avro_container *container, const char *schema,
                          const struct avro_property *properties, size_t property_count,
                          struct buf *out)
{
    *container = (struct avro_container){.out = out};
    size_t start = out->size;
    buf_put_text(out, "Obj\1");
    buf_put_zigzag(out, (int64_t)property_count + 2);
    put_property(out, "avro.schema", schema);
    put_property(out, "avro.codec", "null");
    for (size_t i = 0; i < property_count; i++)
        put_property(out, properties[i].key, properties[i].value);
    buf_put_zigzag(out, 0);

    struct slice header = slice_from(buf_slice(out), start);
    store_le64(container->sync, hash_bytes(1, header));
    store_le64(container->sync + 8, hash_bytes(2, header));
    buf_put(out, container->sync, AVRO_SYNC_BYTES);
}

static void end_block(struct avro_container *container)
{
    buf_put_zigzag(container->out, container->block_records);
    buf_put_sized(container->out, buf_slice(&container->block));
    buf_put(container->out, container->sync, AVRO_SYNC_BYTES);
    container->block.size = 0;
    container->block_records = 0;
}

struct buf *avro_container_record(struct avro_container *container)
{
    if (container->block.size >= AVRO_BLOCK_BYTES)
        end_block(container);
    container->block_records++;
    return &container->block;
}

void avro_container_finish(struct avro_container *container)
{
    if (container->block_records > 0)
        end_block(container);
    buf_free(&container->block);
}
