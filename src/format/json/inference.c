/* The decoder itself says whether a record outgrows the schema. That keeps the two in agreement,
 * and makes the many records that change nothing as quick as decoding. */
#include "format/json/inference.h"

#include "base/map.h"
#include "column/naming.h"
#include "column/successor.h"
#include "format/json/decoder.h"
#include "format/json/duplicates.h"
#include "format/json/number.h"
#include "format/json/plan.h"
#include "format/json/walk.h"

#define SCRATCH_BYTES_MAX (256 * KIB)

struct json_inference {
    struct schema *schema;
    int32_t first_new_id;
    struct naming *naming;
    size_t leaves;
    struct map children; /* by a struct's id and a key */
    bool changed;

    struct json_decoder *decoder; /* NULL while the schema changes */
    struct column rows;           /* thrown away */
    size_t row_bytes;

    struct buf text;
    struct buf key;
    struct buf scratch;
};

static void begin_key(struct json_inference *inference, const struct field *parent)
{
    inference->key.size = 0;
    buf_put_le32(&inference->key, (uint32_t)parent->id);
}

static void index_children(struct json_inference *inference, const struct field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        begin_key(inference, parent);
        buf_put_slice(&inference->key, field_source(parent->children[i]));
        if (map_get(&inference->children, buf_slice(&inference->key)) == NULL)
            map_put(&inference->children, buf_slice(&inference->key), parent->children[i]);
        index_children(inference, parent->children[i]);
    }
}

struct json_inference *json_inference_open(struct schema *schema, int32_t first_new_id)
{
    struct json_inference *inference = mem_zeroed(1, sizeof *inference);
    inference->schema = schema;
    inference->first_new_id = first_new_id;
    inference->naming = naming_open(schema);
    inference->leaves = field_leaf_count(schema->root);
    index_children(inference, schema->root);
    return inference;
}

static void close_decoder(struct json_inference *inference)
{
    json_decoder_close(inference->decoder);
    inference->decoder = NULL;
    column_free(&inference->rows);
}

void json_inference_close(struct json_inference *inference)
{
    if (inference == NULL)
        return;
    close_decoder(inference);
    naming_close(inference->naming);
    map_free(&inference->children);
    buf_free(&inference->text);
    buf_free(&inference->key);
    buf_free(&inference->scratch);
    free(inference);
}

static bool is_outgrown(struct json_inference *inference, struct slice text)
{
    if (inference->decoder == NULL) {
        inference->decoder = json_decoder_open(inference->schema);
        column_init(&inference->rows, inference->schema->root);
    }
    struct json_row row;
    json_decode(inference->decoder, text, &inference->rows, &row);
    inference->row_bytes += row.bytes;
    if (inference->row_bytes > SCRATCH_BYTES_MAX) {
        column_truncate(&inference->rows, 0);
        inference->row_bytes = 0;
    }
    return row.outgrown;
}

static bool is_fraction(const uint8_t *at)
{
    struct number number;
    return number_read(at, &number) && !number_is_integer(&number);
}

static enum type type_of(const uint8_t *at)
{
    switch (*at) {
    case '{':
        return TYPE_STRUCT;
    case '[':
        return TYPE_LIST;
    case '"':
        return TYPE_STRING;
    case 't':
    case 'f':
        return TYPE_BOOLEAN;
    default:
        return is_fraction(at) ? TYPE_DOUBLE : TYPE_LONG;
    }
}

/* Returns NULL if the value gives no column. A nested field gets its leaf when it is visited. */
static struct field *add_field(struct json_inference *inference, struct field *parent,
                               struct slice key, const uint8_t *at, size_t depth)
{
    if (inference->leaves >= JSON_COLUMNS_MAX || key.size > JSON_KEY_BYTES_MAX ||
        !walk_has_leaf(at, depth, &inference->scratch))
        return NULL;
    enum type type = type_of(at);
    inference->leaves += !type_is_nested(type);
    inference->changed = true;
    return naming_add_field(inference->naming, parent, key, type);
}

static void widen(struct json_inference *inference, struct field *field, struct field *named)
{
    if (field->id < inference->first_new_id) {
        field = successor_set(inference->schema, named, named);
        while (field->child_count > 0)
            field = field->children[field->child_count - 1];
    }
    field->type = TYPE_DOUBLE;
    inference->changed = true;
}

static const uint8_t *visit(struct json_inference *inference, struct field *field,
                            struct field *named, const uint8_t *at, size_t depth);

static const uint8_t *visit_members(struct json_inference *inference, struct field *field,
                                    const uint8_t *at, size_t depth)
{
    while (walk_next(&at)) {
        begin_key(inference, field);
        at = walk_key(at, &inference->key);
        struct slice key = buf_slice(&inference->key);
        struct field *child = map_get(&inference->children, key);
        if (child == NULL) {
            child = add_field(inference, field, slice_from(key, sizeof field->id), at, depth);
            if (child)
                map_put(&inference->children, key, child);
        }
        at = child ? visit(inference, child, child, at, depth) : walk_value(at);
    }
    return at;
}

/* The elements of a list, or the values of a map. */
static const uint8_t *visit_items(struct json_inference *inference, struct field *field,
                                  struct field *named, const uint8_t *at, size_t depth)
{
    while (walk_next(&at)) {
        inference->key.size = 0;
        if (field->type == TYPE_MAP)
            at = walk_key(at, &inference->key);
        struct field *child = field->child_count > 0
                                  ? field->children[field->child_count - 1]
                                  : add_field(inference, field, SLICE_NULL, at, depth);
        at = child ? visit(inference, child, named, at, depth) : walk_value(at);
    }
    return at;
}

/* `named` is the nearest field at or above this one that is a struct's child. */
static const uint8_t *visit(struct json_inference *inference, struct field *field,
                            struct field *named, const uint8_t *at, size_t depth)
{
    if (field->type == TYPE_STRUCT && *at == '{')
        return visit_members(inference, field, at + 1, depth + 1);
    if ((field->type == TYPE_LIST && *at == '[') || (plan_is_object_map(field) && *at == '{'))
        return visit_items(inference, field, named, at + 1, depth + 1);
    if (field->type == TYPE_LONG && !field->declared && !named->successor && is_fraction(at))
        widen(inference, field, named);
    return walk_value(at);
}

static bool visit_record(struct json_inference *inference, struct slice text, bool erase_duplicates)
{
    inference->text.size = 0;
    buf_put_slice(&inference->text, text);
    buf_put_zeros(&inference->text, 8);
    if (erase_duplicates)
        duplicates_erase(inference->text.data);
    inference->changed = false;
    struct field *root = inference->schema->root;
    visit(inference, root, root, walk_space(inference->text.data), 0);
    return inference->changed;
}

bool json_infer(struct json_inference *inference, struct slice text)
{
    bool changed = false;
    while (is_outgrown(inference, text)) {
        close_decoder(inference);
        /* The last of equal keys chooses the type. But the decoder does not look for them inside a
         * value that has no column, so an overridden member may be what it has seen. */
        changed = visit_record(inference, text, true) || visit_record(inference, text, false);
        ASSERT(changed);
    }
    return changed;
}
