/* A message's records are gathered on a stack and sorted, so that those of one field, or of one
 * oneof, form a run. The runs are then put in order, and each is written. */
#include "format/protobuf/tidy.h"

#include "base/utf8.h"
#include "format/protobuf/scalar.h"

#define UNKNOWN_RANK UINT32_MAX

struct piece {
    const struct proto_field *field; /* NULL if unknown: then the bytes are the whole record */
    const uint8_t *data;             /* NULL for a number */
    uint64_t bits;                   /* or the size of the bytes */
    uint32_t rank;
    uint32_t position;
};

/* Pieces on the stack, or bytes in the output. */
struct span {
    size_t start;
    size_t end;
    size_t key;
};

struct tidying {
    enum tidy_order order;
    VEC(struct piece) pieces;
    VEC(struct span) spans;
    struct buf *out;
    struct proto_trail trail;
    struct error *err;
};

static bool put_message(struct tidying *t, const struct proto_message *message, size_t start,
                        size_t end, size_t depth);

static struct slice bytes_of(struct piece piece)
{
    return slice_of(piece.data, piece.data ? piece.bits : 0);
}

static bool gather(struct tidying *t, const struct proto_message *message, struct slice rest)
{
    while (rest.size > 0) {
        struct slice before = rest;
        struct wire_record record;
        const char *problem = wire_take(&rest, &record);
        const struct proto_field *field = proto_field_of(message, &record);
        if (!problem && field && field->type == PROTO_STRING && !utf8_valid(record.bytes))
            problem = "the string is not UTF-8";
        if (problem) {
            if (field)
                proto_trail_add(&t->trail, field->key);
            return FAIL(t->err, ERROR_INVALID, "%s", problem);
        }
        if (t->pieces.count > PAYLOAD_CELLS_MAX)
            return FAIL(t->err, ERROR_TOO_LARGE, "a record may have %d values", PAYLOAD_CELLS_MAX);
        struct slice bytes = field ? record.bytes : slice_of(before.data, before.size - rest.size);
        const struct proto_field *head = field && field->oneof ? field->oneof->lowest : field;
        VEC_PUSH(&t->pieces,
                 (struct piece){field, bytes.data, bytes.data ? bytes.size : record.bits,
                                head ? (uint32_t)head->index : UNKNOWN_RANK,
                                (uint32_t)t->pieces.count});
    }
    return true;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->position, b->position);
}

static int compare_spans(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->key, ((const struct span *)b)->key);
}

static void sort_spans(struct tidying *t, size_t base)
{
    if (t->spans.count > base + 1)
        qsort(t->spans.items + base, t->spans.count - base, sizeof(struct span), compare_spans);
}

/* One value, out of the pieces from `start` to `end`, of which there may be none. */
static bool put_value(struct tidying *t, const struct proto_field *field, size_t start, size_t end,
                      size_t depth)
{
    uint32_t number = (uint32_t)field->number;
    if (field->message) {
        struct wire_open open = wire_begin(t->out, number, field->wire);
        if (!put_message(t, field->message, start, end, depth + 1))
            return false;
        wire_end(t->out, open);
        return true;
    }
    struct piece last = start < end ? t->pieces.items[end - 1] : (struct piece){0};
    uint64_t bits = proto_scalar_normal(field->type, last.bits);
    if (bits == 0 && field->implicit)
        return true;
    if (field->wire == WIRE_BYTES)
        wire_put_bytes(t->out, number, bytes_of(last));
    else
        wire_put_number(t->out, number, field->wire, bits);
    return true;
}

static bool put_numbers(struct tidying *t, const struct proto_field *field, size_t start,
                        size_t end)
{
    uint32_t number = (uint32_t)field->number;
    size_t before = t->out->size;
    struct wire_open open = {0};
    if (field->packed)
        open = wire_begin(t->out, number, WIRE_BYTES);
    for (size_t i = start; i < end; i++) {
        struct piece piece = t->pieces.items[i];
        struct slice rest = bytes_of(piece);
        for (bool single = piece.data == NULL; single || rest.size > 0; single = false) {
            uint64_t bits = piece.bits;
            const char *problem = single ? NULL : wire_take_bits(&rest, field->wire, &bits);
            if (problem)
                return FAIL(t->err, ERROR_INVALID, "%s", problem);
            if (!field->packed)
                buf_put_varint(t->out, wire_tag(number, field->wire));
            wire_put_bits(t->out, field->wire, proto_scalar_normal(field->type, bits));
        }
        if (t->out->size - before > PROTO_ROW_BYTES_MAX)
            return FAIL(t->err, ERROR_TOO_LARGE, "a record may grow to %zu bytes",
                        PROTO_ROW_BYTES_MAX);
    }
    if (field->packed && t->out->size == open.start)
        t->out->size = before;
    else if (field->packed)
        wire_end(t->out, open);
    return true;
}

/* The record of the key of an entry that was written. */
static struct slice key_of(const struct buf *out, const struct span *entry)
{
    struct slice rest = slice_of(out->data + entry->start, entry->end - entry->start);
    struct wire_record record;
    wire_take(&rest, &record);
    struct slice inside = rest = record.bytes;
    wire_take(&rest, &record);
    return slice_of(inside.data, inside.size - rest.size);
}

static int compare_entries(const void *left, const void *right, void *out)
{
    int order = slice_compare(key_of(out, left), key_of(out, right));
    return order != 0 ? order : compare_spans(left, right);
}

/* The spans from `base` on are entries at the end of the output. Keeps the last for each key. */
static void drop_replaced_entries(struct tidying *t, size_t base)
{
    struct span *entries = t->spans.items + base;
    size_t count = t->spans.count - base;
    size_t start = entries[0].start;
    size_t size = t->out->size - start;
    size_t kept = 0;
    qsort_r(entries, count, sizeof *entries, compare_entries, t->out);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count ||
            !slice_equal(key_of(t->out, &entries[i]), key_of(t->out, &entries[i + 1])))
            entries[kept++] = entries[i];
    }
    if (kept == count && t->order != TIDY_SORTED)
        return;
    t->spans.count = base + kept;
    if (t->order != TIDY_SORTED)
        sort_spans(t, base);
    uint8_t *copy = mem_copy(t->out->data + start, size);
    t->out->size = start;
    for (size_t i = 0; i < kept; i++)
        buf_put(t->out, copy + (entries[i].start - start), entries[i].end - entries[i].start);
    free(copy);
}

static bool put_field(struct tidying *t, const struct proto_field *field, size_t start, size_t end,
                      size_t depth)
{
    if (!field->repeated)
        return put_value(t, field, start, end, depth);
    if (proto_is_packable(field))
        return put_numbers(t, field, start, end);
    size_t base = t->spans.count;
    for (size_t i = start; i < end; i++) {
        size_t before = t->out->size;
        if (!put_value(t, field, i, i + 1, depth)) {
            proto_trail_add_index(&t->trail, i - start);
            return false;
        }
        if (proto_is_map(field))
            VEC_PUSH(&t->spans, (struct span){before, t->out->size, i});
    }
    if (t->spans.count > base + 1)
        drop_replaced_entries(t, base);
    t->spans.count = base;
    return true;
}

/* A member of a oneof replaces the one before, which must be valid all the same. */
static bool put_run(struct tidying *t, struct span run, size_t depth)
{
    size_t before = t->out->size;
    for (size_t start = run.start, end = start; start < run.end; start = end) {
        const struct proto_field *field = t->pieces.items[start].field;
        for (; end < run.end && t->pieces.items[end].field == field; end++) {
            if (field == NULL)
                buf_put_slice(t->out, bytes_of(t->pieces.items[end]));
        }
        if (field == NULL)
            continue;
        t->out->size = before;
        if (!put_field(t, field, start, end, depth)) {
            proto_trail_add(&t->trail, field->key);
            return false;
        }
    }
    return true;
}

static bool put_entry(struct tidying *t, const struct proto_message *entry, size_t start,
                      size_t depth)
{
    for (uint32_t rank = 0; rank < 2; rank++) {
        size_t end = start;
        while (end < t->pieces.count && t->pieces.items[end].rank == rank)
            end++;
        if (!put_value(t, entry->numbered.items[rank], start, end, depth))
            return false;
        start = end;
    }
    return true;
}

static bool put_runs(struct tidying *t, size_t first, size_t depth)
{
    size_t base = t->spans.count;
    const struct piece *pieces = t->pieces.items;
    for (size_t start = first, end = start; start < t->pieces.count; start = end) {
        while (end < t->pieces.count && pieces[end].rank == pieces[start].rank)
            end++;
        const struct proto_field *field = pieces[end - 1].field;
        size_t key = field == NULL                 ? SIZE_MAX
                     : t->order == TIDY_AS_WRITTEN ? pieces[start].position
                                                   : field->index;
        VEC_PUSH(&t->spans, (struct span){start, end, key});
    }
    sort_spans(t, base);
    for (size_t i = base; i < t->spans.count; i++) {
        if (!put_run(t, t->spans.items[i], depth))
            return false;
    }
    t->spans.count = base;
    return true;
}

/* The message that the pieces from `start` to `end` make together. */
static bool put_message(struct tidying *t, const struct proto_message *message, size_t start,
                        size_t end, size_t depth)
{
    if (depth > PAYLOAD_DEPTH_MAX)
        return FAIL(t->err, ERROR_TOO_LARGE, "messages may be nested %d deep", PAYLOAD_DEPTH_MAX);
    size_t base = t->pieces.count;
    for (size_t i = start; i < end; i++) {
        if (!gather(t, message, bytes_of(t->pieces.items[i])))
            return false;
    }
    for (size_t i = base + 1; i < t->pieces.count; i++) {
        if (t->pieces.items[i].rank < t->pieces.items[i - 1].rank) {
            qsort(t->pieces.items + base, t->pieces.count - base, sizeof(struct piece),
                  compare_pieces);
            break;
        }
    }
    bool ok = message->map_entry ? put_entry(t, message, base, depth) : put_runs(t, base, depth);
    t->pieces.count = base;
    return ok;
}

bool proto_tidy(const struct proto_message *message, struct slice payload, enum tidy_order order,
                size_t depth, struct buf *out, struct error *err)
{
    struct tidying t = {.order = order, .out = out, .err = err};
    size_t before = out->size;
    VEC_PUSH(&t.pieces, (struct piece){.data = payload.data, .bits = payload.size});
    bool ok = put_message(&t, message, 0, 1, depth);
    VEC_FREE(&t.pieces);
    VEC_FREE(&t.spans);
    if (!ok) {
        out->size = before;
        proto_trail_wrap(&t.trail, err);
    }
    return ok;
}

bool tidy_next_field(struct tidy_reader *reader)
{
    struct wire_record record;
    while (reader->field && tidy_next_value(reader, &record))
        reader->packed.size = 0;
    struct slice ahead = reader->rest;
    reader->field = wire_next(&ahead, &record) ? proto_field_of(reader->message, &record) : NULL;
    return reader->field != NULL;
}

bool tidy_next_value(struct tidy_reader *reader, struct wire_record *out)
{
    const struct proto_field *field = reader->field;
    if (reader->packed.size == 0) {
        struct slice ahead = reader->rest;
        if (!wire_next(&ahead, out) || out->number != field->number ||
            out->type != (field->packed ? WIRE_BYTES : field->wire))
            return false;
        reader->rest = ahead;
        if (!field->packed)
            return true;
        reader->packed = out->bytes;
    }
    *out = (struct wire_record){.number = (uint32_t)field->number, .type = field->wire};
    return wire_take_bits(&reader->packed, field->wire, &out->bits) == NULL;
}
