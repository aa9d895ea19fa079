#include "format/json_schema/translate.h"

#include "format/json/scan.h"
#include "format/json_schema/parts.h"
#include "format/json_schema/validator.h"

bool json_schema_to_json(const struct writer_schema *schema, const struct message_path *message,
                         struct slice payload, struct buf *out, struct error *err)
{
    struct validator validator = {0};
    bool ok = instances_check(payload, err) && validator_read(&validator, payload, err) &&
              validator_check(&validator, json_schema_of(schema), err);
    if (ok)
        instance_put(out, validator.instances.all.items, STYLE_VERBATIM);
    validator_free(&validator);
    return ok;
}

/* Writes a value as its schema would have it, as far as the outline reaches. */
struct adapter {
    const struct part *parts;
    struct buf *out;
    bool fills;
    size_t filled_bytes;
    size_t objects;
    size_t *last_seen; /* for each node, the last object that had it */
};

static void adapt(struct adapter *a, const struct outline *node, const struct instance *value);

static bool spells_one_of(struct slice text, unsigned kinds)
{
    struct json_scan scan = json_scan_value(text);
    if (scan.problem || scan.start > 0 || scan.end < text.size)
        return false;
    uint8_t first = text.data[0];
    return first == 't' || first == 'f'
               ? kinds & KIND(BOOLEAN)
               : (first == '-' || (first >= '0' && first <= '9')) && (kinds & KINDS_NUMERIC);
}

static void adapt_scalar(struct adapter *a, unsigned kinds, const struct instance *value)
{
    bool suits = kinds & instance_kind_by_value(value);
    if (!suits && instance_is(value, KIND(BOOLEAN) | KINDS_NUMERIC) && (kinds & KIND(STRING)))
        json_put_string(a->out, instance_text(value));
    else if (!suits && value->kind == INSTANCE_STRING && spells_one_of(instance_text(value), kinds))
        buf_put_slice(a->out, instance_text(value));
    else
        instance_put(a->out, value, STYLE_VERBATIM);
}

static void put_comma(struct adapter *a, size_t start)
{
    buf_put(a->out, ",", a->out->size > start);
}

static void fill_defaults(struct adapter *a, const struct outline *node, size_t object,
                          size_t start)
{
    for (const struct outline *child = node->first_child; child && a->fills; child = child->next) {
        const struct instance *fallback = a->parts[child->number].fallback;
        if (fallback == NULL || a->last_seen[child->number] == object)
            continue;
        size_t before = a->out->size;
        put_comma(a, start);
        json_put_string(a->out, slice_of_text(child->name));
        buf_put_byte(a->out, ':');
        instance_put(a->out, fallback, STYLE_VERBATIM);
        a->filled_bytes += a->out->size - before;
        a->fills = a->filled_bytes <= TRANSLATE_DEFAULT_BYTES_MAX;
    }
}

/* A null, such as a file's empty cell, counts as absent where a property may be absent but not
 * null. */
static bool is_blank(const struct part *part, const struct instance *value)
{
    return value->kind == INSTANCE_NULL && !(part->kinds & KIND(NULL)) &&
           (!part->is_demanded || part->fallback);
}

static void adapt_object(struct adapter *a, const struct outline *node,
                         const struct instance *value)
{
    const struct map *by_name = a->parts[node->number].by_name;
    size_t object = ++a->objects;
    buf_put_byte(a->out, '{');
    size_t start = a->out->size;
    EACH_KEY (key, value) {
        const struct outline *child =
            by_name ? map_get(by_name, instance_text(key)) : node->last_child;
        if (by_name && child && is_blank(&a->parts[child->number], key + 1))
            continue;
        if (child)
            a->last_seen[child->number] = object;
        put_comma(a, start);
        instance_put(a->out, key, STYLE_VERBATIM);
        buf_put_byte(a->out, ':');
        adapt(a, child, key + 1);
    }
    fill_defaults(a, node, object, start);
    buf_put_byte(a->out, '}');
}

static void adapt(struct adapter *a, const struct outline *node, const struct instance *value)
{
    if (node == NULL) {
        instance_put(a->out, value, STYLE_VERBATIM);
    } else if (value->kind == INSTANCE_OBJECT &&
               (node->type == TYPE_STRUCT || node->type == TYPE_MAP)) {
        adapt_object(a, node, value);
    } else if (value->kind == INSTANCE_ARRAY && node->type == TYPE_LIST) {
        buf_put_byte(a->out, '[');
        size_t start = a->out->size;
        EACH_ELEMENT (element, value) {
            put_comma(a, start);
            adapt(a, node->first_child, element);
        }
        buf_put_byte(a->out, ']');
    } else {
        adapt_scalar(a, a->parts[node->number].kinds, value);
    }
}

static bool put_adapted(struct adapter *a, const struct json_schema *schema,
                        const struct instance *value, struct error *err)
{
    size_t start = a->out->size;
    struct validator validator = {0};
    adapt(a, schema->parts->payload, value);
    bool ok = (a->filled_bytes <= TRANSLATE_DEFAULT_BYTES_MAX ||
               FAIL(err, ERROR_TOO_LARGE, "its defaults come to more than %zu MiB",
                    TRANSLATE_DEFAULT_BYTES_MAX / MIB)) &&
              validator_read(&validator, slice_from(buf_slice(a->out), start), err) &&
              validator_check(&validator, schema, err);
    if (!ok)
        a->out->size = start;
    validator_free(&validator);
    return ok;
}

bool json_schema_from_json(const struct writer_schema *schema, const struct message_path *message,
                           struct slice json, struct buf *out, struct error *err)
{
    const struct json_schema *own = json_schema_of(schema);
    struct validator given = {0};
    struct adapter a = {own->parts->by_number.items, out, .fills = true};
    a.last_seen = mem_zeroed(own->parts->by_number.count, sizeof *a.last_seen);
    const struct instance *value =
        instances_check(json, err) ? validator_read(&given, json, err) : NULL;
    bool ok = value && put_adapted(&a, own, value, err);
    /* A default need not be valid, and then must not spoil a value that is. */
    if (value && !ok && a.filled_bytes > 0 && a.fills) {
        struct error ignored;
        a.fills = false;
        ok = put_adapted(&a, own, value, &ignored);
    }
    free(a.last_seen);
    validator_free(&given);
    return ok;
}
