#include "format/typed/framing.h"

enum magic {
    MAGIC_ID,
    MAGIC_GUID,
};

bool framing_take_key(struct slice *bytes, struct schema_key *out)
{
    if (bytes->size == 0 || bytes->data[0] > MAGIC_GUID)
        return false;
    *out = (struct schema_key){.by_guid = bytes->data[0] == MAGIC_GUID};
    size_t size = 1 + (out->by_guid ? sizeof out->guid.bytes : sizeof out->id);
    if (bytes->size < size)
        return false;
    if (out->by_guid)
        memcpy(out->guid.bytes, bytes->data + 1, sizeof out->guid.bytes);
    else
        out->id = (int32_t)load_be32(bytes->data + 1);
    *bytes = slice_from(*bytes, size);
    return true;
}

bool framing_take_path(struct slice *bytes, struct message_path *out)
{
    struct reader r = reader_of(*bytes);
    int64_t count = reader_zigzag(&r);
    if (count < 0 || count > MESSAGE_PATH_MAX)
        return false;
    *out = (struct message_path){.count = (size_t)count};
    for (size_t i = 0; i < out->count; i++) {
        int64_t index = reader_zigzag(&r);
        r.failed |= index < 0 || index > INT32_MAX;
        out->indexes[i] = (int32_t)index;
    }
    if (r.failed)
        return false;
    *bytes = slice_from(*bytes, bytes->size - r.left);
    return true;
}

void framing_put_id(struct buf *out, int32_t id, const struct message_path *message)
{
    buf_put_byte(out, MAGIC_ID);
    store_be32(buf_extend(out, sizeof id), (uint32_t)id);
    if (message == NULL)
        return;
    size_t count = message->count == 1 && message->indexes[0] == 0 ? 0 : message->count;
    buf_put_zigzag(out, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        buf_put_zigzag(out, message->indexes[i]);
}

struct slice framing_in_header(const struct record *record, const char *name)
{
    struct slice found = SLICE_NULL;
    struct record_header header;
    for (struct slice rest = record->headers;
         rest.size > 0 && record_header_next(&rest, &header);) {
        if (slice_equal(header.name, slice_of_text(name)))
            found = header.value;
    }
    return found;
}
