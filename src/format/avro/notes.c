#include "format/avro/notes.h"

#include "base/reader.h"

static int compare_notes(const void *a, const void *b)
{
    return COMPARE(((const struct note *)a)->offset, ((const struct note *)b)->offset);
}

void notes_sort(notes *list, size_t first)
{
    for (size_t i = first + 1; i < list->count; i++) {
        if (list->items[i].offset < list->items[i - 1].offset) {
            qsort(list->items + first, list->count - first, sizeof *list->items, compare_notes);
            return;
        }
    }
}

void notes_put(const notes *list, struct buf *out)
{
    for (size_t i = 0; i < list->count; i++) {
        buf_put_varint(out, list->items[i].offset - (i > 0 ? list->items[i - 1].offset : 0));
        buf_put_varint(out, list->items[i].value);
    }
}

bool notes_read(struct slice layout, notes *out)
{
    out->count = 0;
    struct reader r = reader_of(layout);
    for (size_t offset = 0; r.left > 0 && !r.failed;) {
        offset += reader_varint(&r);
        VEC_PUSH(out, (struct note){offset, reader_varint(&r)});
    }
    return reader_finished(&r);
}
