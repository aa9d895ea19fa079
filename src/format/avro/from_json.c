/* JSON to a payload. A union takes the first branch that has the value's own kind; failing that,
 * the branch that an object's only key names, as in Avro's JSON encoding; and failing that, the
 * first that the value can be converted to. */
#include "format/avro/from_json.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/avro/defaults.h"
#include "format/avro/json.h"
#include "format/json/walk.h"

#define BUDGET_PER_BYTE 32
#define BUDGET_MIN 100000
#define SUGGESTED_MAX 200
#define SHOWN_KEY_BYTES_MAX 100

#define INVALID(importer, ...) fault_set(&(importer)->fault, ERROR_INVALID, __VA_ARGS__)

static bool put_value(struct importer *importer, const struct avro_type *type, const uint8_t *at);

/* Sets `importer->text` to the key at `at`, and returns its value. */
static const uint8_t *read_key(struct importer *importer, const uint8_t *at)
{
    importer->text.size = 0;
    return walk_key(at, &importer->text);
}

static const uint8_t *skip_value(struct importer *importer, const uint8_t *at)
{
    const uint8_t *end = walk_value(at);
    importer->budget -= MIN(importer->budget, 1 + (size_t)(end - at) / 64);
    return end;
}

static const struct avro_member *find_alias(struct importer *importer,
                                            const struct avro_type *record, struct slice key)
{
    for (size_t i = 0; i < record->member_count; i++) {
        const json_t *aliases = json_object_get(record->members[i].json, "aliases");
        importer->budget -= MIN(importer->budget, 1 + json_array_size(aliases));
        for (size_t k = 0; k < json_array_size(aliases); k++) {
            if (slice_equal(avro_text_of(json_array_get(aliases, k)), key))
                return &record->members[i];
        }
    }
    return NULL;
}

static bool refuse_key(struct importer *importer, const struct avro_type *record)
{
    struct slice key = utf8_truncate(buf_slice(&importer->text), SHOWN_KEY_BYTES_MAX);
    INVALID(importer, "%s has no field \"%.*s\"", record->full_name, SLICE_PRINT(key));
    if (importer->strict || key.size < importer->text.size)
        return false;
    struct suggestion suggestion = suggestion_for(buf_text(&importer->text));
    for (size_t i = 0; i < MIN(record->member_count, SUGGESTED_MAX); i++) {
        if (record->members[i].name.size <= SHOWN_KEY_BYTES_MAX)
            suggestion_consider(&suggestion, (const char *)record->members[i].name.data);
    }
    importer->budget -= MIN(importer->budget, record->member_count * key.size);
    suggestion_hint(&suggestion, "", &importer->fault.error);
    return false;
}

/* Adds to `values` where each field's value is, or NULL. */
static bool find_values(struct importer *importer, const struct avro_type *record,
                        const uint8_t *at)
{
    size_t first = importer->values.count;
    for (size_t i = 0; i < record->member_count; i++)
        VEC_PUSH(&importer->values, NULL);
    importer->budget -= MIN(importer->budget, record->member_count / 16);
    size_t next = 0;
    for (at++; walk_next(&at); at = skip_value(importer, at)) {
        at = read_key(importer, at);
        struct slice key = buf_slice(&importer->text);
        const struct avro_member *field =
            next < record->member_count && slice_equal(record->members[next].name, key)
                ? &record->members[next]
                : avro_member_find(record, key);
        field = field ? field : find_alias(importer, record, key);
        if (field == NULL)
            return refuse_key(importer, record);
        next = (size_t)(field - record->members);
        if (importer->values.items[first + next])
            return INVALID(importer, "the field \"%s\" is given twice", field->name.data);
        importer->values.items[first + next++] = at;
    }
    return true;
}

static bool put_absent(struct importer *importer, const struct avro_member *field)
{
    if (field->default_value &&
        avro_default_put(field, &importer->default_budget, importer->out->buf))
        return true;
    if (field->default_value && importer->default_budget == 0)
        return fault_set(&importer->fault, ERROR_TOO_LARGE,
                         "defaults may add %d values to a payload", AVRO_DEFAULT_VALUES_MAX);
    if (field->type->kind == AVRO_NULL || avro_null_branch(field->type))
        return put_value(importer, field->type, (const uint8_t *)"null");
    return INVALID(importer, "the field is missing, and %s",
                   field->default_value ? "its default is not of its type" : "has no default");
}

static bool put_record(struct importer *importer, const struct avro_type *record, const uint8_t *at)
{
    if (*at != '{')
        return importer_refuse(importer, at, "an object");
    size_t first = importer->values.count;
    bool ok = find_values(importer, record, at);
    for (size_t i = 0; ok && i < record->member_count; i++) {
        const struct avro_member *field = &record->members[i];
        const uint8_t *value = importer->values.items[first + i];
        importer->progress += value != NULL;
        ok = (value ? put_value(importer, field->type, value) : put_absent(importer, field)) ||
             fault_in_field(&importer->fault, field->name);
    }
    importer->values.count = first;
    return ok;
}

static bool put_duration(struct importer *importer, const uint8_t *at)
{
    static const char *const NAMES[] = {"months", "days", "milliseconds"};
    const char *wanted = "a duration of months, days and milliseconds";
    if (*at != '{')
        return importer_refuse(importer, at, wanted);
    uint32_t parts[ARRAY_COUNT(NAMES)] = {0};
    for (at++; walk_next(&at); at = skip_value(importer, at)) {
        at = read_key(importer, at);
        size_t i = 0;
        while (i < ARRAY_COUNT(NAMES) &&
               !slice_equal(buf_slice(&importer->text), slice_of_text(NAMES[i])))
            i++;
        int64_t part;
        if (i == ARRAY_COUNT(NAMES) || !text_parse_integer(importer_text(importer, at), &part) ||
            part != (uint32_t)part)
            return INVALID(importer, "expected %s, each from 0 to %u", wanted, UINT32_MAX);
        parts[i] = (uint32_t)part;
    }
    buf_put(importer->out->buf, parts, sizeof parts);
    return true;
}

static bool count_items(struct importer *importer, bool is_map, const uint8_t *at, size_t *count)
{
    struct map keys = {0};
    bool ok = true;
    *count = 0;
    for (at++; ok && walk_next(&at); at = skip_value(importer, at), (*count)++) {
        if (!is_map)
            continue;
        at = read_key(importer, at);
        struct slice key = buf_slice(&importer->text);
        if (importer->replaying)
            continue;
        ok = map_get(&keys, key) == NULL ||
             INVALID(importer, "the key \"%.*s\" is given twice",
                     SLICE_PRINT(utf8_truncate(key, SHOWN_KEY_BYTES_MAX)));
        map_put(&keys, key, importer);
    }
    map_free(&keys);
    return ok;
}

static bool put_items(struct importer *importer, const struct avro_type *type, const uint8_t *at)
{
    bool is_map = type->kind == AVRO_MAP;
    size_t total;
    if (*at != (is_map ? '{' : '['))
        return importer_refuse(importer, at, is_map ? "an object" : "an array");
    if (!count_items(importer, is_map, at++, &total))
        return false;
    size_t done = 0;
    size_t count;
    do {
        if (!output_block(importer->out, total - done, &count))
            return INVALID(importer, "a block does not suit its layout");
        for (size_t stop = done + count; done < stop && walk_next(&at); done++) {
            if (is_map) {
                at = read_key(importer, at);
                buf_put_sized(importer->out->buf, buf_slice(&importer->text));
            }
            importer->progress++;
            if (!put_value(importer, type->item, at))
                return fault_in_item(&importer->fault, done);
            at = walk_value(at);
        }
    } while (count > 0);
    return true;
}

static bool put_branch(struct importer *importer, const struct avro_type *type, size_t index,
                       const uint8_t *at)
{
    size_t start = importer->out->buf->size;
    buf_put_zigzag(importer->out->buf, (int64_t)index);
    if (put_value(importer, type->members[index].type, at))
        return true;
    importer->out->buf->size = start;
    return false;
}

/* The branch that an object's only key names, and that key's value. */
static const struct avro_member *find_wrapped(struct importer *importer,
                                              const struct avro_type *type, const uint8_t **at)
{
    const uint8_t *next = *at + 1;
    if (**at != '{' || !walk_next(&next))
        return NULL;
    const uint8_t *value = read_key(importer, next);
    const struct avro_member *branch = avro_member_find(type, buf_slice(&importer->text));
    for (size_t i = 0; branch == NULL && i < type->member_count; i++) {
        if (slice_equal(buf_slice(&importer->text), slice_of_text(type->members[i].type->name)))
            branch = &type->members[i];
    }
    next = branch ? skip_value(importer, value) : NULL;
    if (next == NULL || walk_next(&next))
        return NULL;
    *at = value;
    return branch;
}

/* A failure has the fault of the branch that came furthest, if any got past the value's start. */
static bool try_branches(struct importer *importer, const struct avro_type *type, const uint8_t *at,
                         bool strict)
{
    bool was_strict = importer->strict;
    size_t start = importer->progress;
    size_t furthest = start;
    struct fault best;
    bool ok = false;
    importer->strict = strict;
    for (size_t i = 0; !ok && i < type->member_count && importer->budget > 0; i++) {
        importer->progress = start;
        ok = type->members[i].type->kind != AVRO_NULL && put_branch(importer, type, i, at);
        if (!ok && importer->progress > furthest) {
            furthest = importer->progress;
            best = importer->fault;
        }
    }
    importer->strict = was_strict;
    if (ok)
        return true;
    importer->progress = furthest;
    if (furthest > start)
        importer->fault = best;
    else if (avro_value_branch_count(type) != 1)
        importer_refuse(importer, at, "a value of one of the union's types");
    return false;
}

static bool put_union(struct importer *importer, const struct avro_type *type, const uint8_t *at)
{
    const struct avro_member *null = avro_null_branch(type);
    if (*at == 'n')
        return null ? put_branch(importer, type, (size_t)(null - type->members), at)
                    : importer_refuse(importer, at, "a value of one of the union's types");
    bool has_choice = avro_value_branch_count(type) > 1;
    if (importer->replaying) {
        uint64_t index = null && null == type->members;
        return (!has_choice || output_take_note(importer->out, &index)) &&
               index < type->member_count && put_branch(importer, type, index, at);
    }
    if (try_branches(importer, type, at, importer->strict || has_choice))
        return true;
    const uint8_t *inner = at;
    const struct avro_member *wrapped = find_wrapped(importer, type, &inner);
    if (wrapped && put_branch(importer, type, (size_t)(wrapped - type->members), inner))
        return true;
    if (!has_choice || importer->strict)
        return false;
    struct fault named = importer->fault;
    if (try_branches(importer, type, at, false))
        return true;
    if (wrapped)
        importer->fault = named;
    return false;
}

static bool put_value(struct importer *importer, const struct avro_type *type, const uint8_t *at)
{
    if (importer->depth > PAYLOAD_DEPTH_MAX)
        return fault_set(&importer->fault, ERROR_TOO_LARGE, "values may be nested %d deep",
                         PAYLOAD_DEPTH_MAX);
    if (importer->budget == 0)
        return false;
    importer->budget--;
    if (type->kind == AVRO_UNION)
        return put_union(importer, type, at);
    importer->depth++;
    bool ok = type->kind == AVRO_RECORD           ? put_record(importer, type, at)
              : type->item                        ? put_items(importer, type, at)
              : type->logical == LOGICAL_DURATION ? put_duration(importer, at)
                                                  : importer_put_scalar(importer, type, at);
    importer->depth--;
    return ok;
}

static bool import(struct importer *importer, const struct avro_type *type, struct slice text,
                   struct error *err)
{
    struct json_scan scan = json_scan_value(text);
    if (scan.problem)
        return FAIL(err, ERROR_INVALID, "this is not JSON: %s, at byte %zu", scan.problem,
                    scan.end);
    if (text_trim(slice_from(text, scan.end)).size > 0)
        return FAIL(err, ERROR_INVALID, "text follows the JSON value, at byte %zu", scan.end);
    struct buf padded = {0};
    buf_put_slice(&padded, text);
    bool ok = put_value(importer, type, (const uint8_t *)buf_text(&padded) + scan.start);
    if (!ok && importer->budget == 0)
        error_set(err, ERROR_TOO_LARGE,
                  "there are too many ways to read this by the schema's unions");
    else if (!ok)
        fault_report(&importer->fault, err);
    buf_free(&padded);
    buf_free(&importer->text);
    buf_free(&importer->bytes);
    VEC_FREE(&importer->values);
    return ok;
}

bool avro_json_replay(struct output *out, const struct avro_type *type, struct slice text)
{
    struct importer importer = {.out = out, .replaying = true, .budget = SIZE_MAX};
    struct error ignored;
    return import(&importer, type, text, &ignored);
}

bool avro_from_json(const struct writer_schema *schema, const struct message_path *message,
                    struct slice json, struct buf *out, struct error *err)
{
    struct buf payload = {0};
    struct importer importer = {.out = &(struct output){.buf = &payload},
                                .budget = BUDGET_MIN + BUDGET_PER_BYTE * json.size,
                                .default_budget = AVRO_DEFAULT_VALUES_MAX};
    bool ok = import(&importer, avro_schema_of(schema)->root, json, err);
    if (ok)
        buf_put_slice(out, buf_slice(&payload));
    buf_free(&payload);
    return ok;
}
