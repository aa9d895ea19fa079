#include "format/json_schema/instance.h"

#include "base/utf8.h"
#include "format/json/escape.h"
#include "format/json/walk.h"
#include "format/json_schema/numeral.h"
#include "format/typed/language.h"

#define EXCERPT_BYTES 60
#define PLACE_BYTES 160

const char *const INSTANCE_KIND_NAMES[INSTANCE_KINDS] = {"null",   "boolean", "integer", "number",
                                                         "string", "array",   "object"};

bool instances_check(struct slice text, struct error *err)
{
    struct json_scan scan = json_scan_value(text);
    while (!scan.problem && scan.end < text.size && walk_is_space(text.data[scan.end]))
        scan.end++;
    if (!scan.problem && scan.end == text.size)
        return true;
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < scan.end; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + ((text.data[i] & 0xc0) != 0x80);
    }
    return FAIL(err, ERROR_INVALID, "invalid JSON at line %zu, column %zu: %s", line, column,
                scan.problem ? scan.problem : "more follows the value");
}

struct reading {
    struct instances *instances;
    struct buf unescaped;
};

static const uint8_t *read_string(struct reading *r, const uint8_t *at, struct instance *out)
{
    const uint8_t *end = at + 1;
    uint64_t marks;
    while ((marks = vector_word_marks(load_le64(end))) == 0)
        end += 8;
    end += __builtin_ctzll(marks) / 8;
    if (LIKELY(*end == '"')) {
        *out = (struct instance){at, at + 1, (uint32_t)(end - at - 1), INSTANCE_STRING, 1};
        return end + 1;
    }
    r->unescaped.size = 0;
    end = escape_read_string(at, &r->unescaped);
    struct slice text = arena_copy(&r->instances->strings, buf_slice(&r->unescaped));
    *out = (struct instance){at, text.data, (uint32_t)text.size, INSTANCE_STRING, 1};
    return end;
}

static const uint8_t *read_scalar(const uint8_t *at, struct instance *out)
{
    if (*at > '9') {
        uint32_t size = *at == 'f' ? 5 : 4;
        *out = *at == 'n' ? (struct instance){at, at, size, INSTANCE_NULL, 1}
                          : (struct instance){at, at, size, INSTANCE_BOOLEAN, 1};
        return at + size;
    }
    const uint8_t *end = at + 1;
    while (*end >= '0' && *end <= '9')
        end++;
    *out = (struct instance){at, at, 0, INSTANCE_INTEGER, 1};
    if (*end == '.' || (*end | 0x20) == 'e') {
        out->kind = INSTANCE_NUMBER;
        end = walk_value(end);
    }
    out->size = (uint32_t)(end - at);
    return end;
}

/* Returns the value's end, or NULL past a limit. */
static const uint8_t *read_value(struct reading *r, const uint8_t *at, size_t depth_left)
{
    __typeof__(r->instances->all) *all = &r->instances->all;
    size_t index = all->count;
    if (UNLIKELY(index >= PAYLOAD_CELLS_MAX))
        return NULL;
    all->items = vec_room(all->items, all->count++, &all->capacity, sizeof *all->items);
    if (*at == '"')
        return read_string(r, at, &all->items[index]);
    if (*at != '{' && *at != '[')
        return read_scalar(at, &all->items[index]);
    if (depth_left == 0)
        return NULL;
    struct instance container = {at, at, 0, INSTANCE_ARRAY, 0};
    if (*at == '{')
        container.kind = INSTANCE_OBJECT;
    for (at++; at && walk_next(&at); container.size++) {
        if (container.kind == INSTANCE_OBJECT) {
            at = read_value(r, at, 0);
            at = at ? walk_space(walk_space(at) + 1) : NULL;
        }
        at = at ? read_value(r, at, depth_left - 1) : NULL;
    }
    container.span = (all->count - index) & 0xfffffff;
    all->items[index] = container;
    return at;
}

bool instances_read(struct instances *instances, const uint8_t *text, size_t depth_max,
                    struct error *err)
{
    struct reading r = {.instances = instances};
    instances->all.count = 0;
    arena_free(&instances->strings);
    bool ok = read_value(&r, walk_space(text), depth_max) != NULL;
    buf_free(&r.unescaped);
    if (ok)
        return true;
    if (instances->all.count >= PAYLOAD_CELLS_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "it has more than %d values and keys", PAYLOAD_CELLS_MAX);
    return FAIL(err, ERROR_TOO_LARGE, "objects and arrays nest more than %zu deep", depth_max);
}

void instances_free(struct instances *instances)
{
    VEC_FREE(&instances->all);
    arena_free(&instances->strings);
}

const struct instance *instance_member(const struct instance *object, const char *key)
{
    if (!instance_is(object, KIND(OBJECT)))
        return NULL;
    EACH_KEY (candidate, object) {
        if (instance_is_text(candidate, key))
            return candidate + 1;
    }
    return NULL;
}

unsigned instance_kind_by_value(const struct instance *instance)
{
    if (instance->kind != INSTANCE_NUMBER)
        return 1U << instance->kind;
    struct numeral numeral = numeral_of(instance_text(instance));
    return numeral_is_whole(&numeral) ? KIND(INTEGER) : KIND(NUMBER);
}

static int compare_keys(const void *a, const void *b)
{
    const struct instance *left = *(const struct instance *const *)a;
    const struct instance *right = *(const struct instance *const *)b;
    int order = slice_compare(instance_text(left), instance_text(right));
    return order != 0 ? order : COMPARE(left, right);
}

static void put_object(struct buf *out, const struct instance *object, enum instance_style style)
{
    VEC(const struct instance *) keys = {0};
    EACH_KEY (key, object)
        VEC_PUSH(&keys, key);
    if (style >= STYLE_SORTED)
        VEC_SORT(&keys, compare_keys);
    buf_put_byte(out, '{');
    for (size_t i = 0; i < keys.count; i++) {
        buf_put(out, ",", i > 0);
        instance_put(out, keys.items[i], style);
        buf_put_byte(out, ':');
        instance_put(out, keys.items[i] + 1, style);
    }
    buf_put_byte(out, '}');
    VEC_FREE(&keys);
}

static void put_string(struct buf *out, const struct instance *string, enum instance_style style)
{
    if (style == STYLE_VERBATIM) {
        buf_put(out, string->token, (size_t)(walk_value(string->token) - string->token));
    } else if (style == STYLE_IDENTITY) {
        buf_put_byte(out, '"');
        buf_put_sized(out, instance_text(string));
    } else {
        json_put_string(out, instance_text(string));
    }
}

static void put_number_identity(struct buf *out, struct numeral numeral)
{
    buf_put_byte(out, numeral.sign < 0 ? '-' : '+');
    for (size_t i = 0; i < numeral.digits.size; i++)
        buf_put(out, &numeral.digits.data[i], numeral.digits.data[i] != '.');
    buf_put_byte(out, 'e');
    buf_put_zigzag(out, numeral.power);
}

void instance_put(struct buf *out, const struct instance *instance, enum instance_style style)
{
    if (instance->kind == INSTANCE_OBJECT) {
        put_object(out, instance, style);
    } else if (instance->kind == INSTANCE_ARRAY) {
        buf_put_byte(out, '[');
        EACH_ELEMENT (element, instance) {
            buf_put(out, ",", element > instance + 1);
            instance_put(out, element, style);
        }
        buf_put_byte(out, ']');
    } else if (instance->kind == INSTANCE_STRING) {
        put_string(out, instance, style);
    } else if (style == STYLE_IDENTITY && instance_is(instance, KINDS_NUMERIC)) {
        put_number_identity(out, numeral_of(instance_text(instance)));
    } else {
        buf_put_slice(out, instance_text(instance));
    }
}

static void shorten(struct buf *out, size_t start, size_t size_max)
{
    if (out->size - start <= size_max)
        return;
    out->size = start + utf8_truncate(slice_from(buf_slice(out), start), size_max).size;
    buf_put_text(out, "...");
}

void instance_put_excerpt(struct buf *out, const struct instance *instance)
{
    size_t start = out->size;
    instance_put(out, instance, STYLE_COMPACT);
    shorten(out, start, EXCERPT_BYTES);
}

static void put_step(struct buf *out, struct slice key, bool as_pointer)
{
    key = utf8_truncate(key, PLACE_BYTES);
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = key.data[i];
        if (as_pointer && (byte == '~' || byte == '/'))
            buf_put_text(out, byte == '~' ? "~0" : "~1");
        else if (byte < ' ')
            buf_printf(out, "\\u%04x", byte);
        else
            buf_put_byte(out, byte);
    }
}

void instance_put_place(struct buf *out, const struct instance *root, const struct instance *target,
                        bool as_pointer)
{
    size_t start = out->size;
    while (root < target) {
        size_t has_key = root->kind == INSTANCE_OBJECT;
        const struct instance *child = root + 1;
        size_t index = 0;
        for (; instance_after(child + has_key) <= target; index++)
            child = instance_after(child + has_key);
        if (has_key) {
            buf_put_text(out, as_pointer ? "/" : out->size > start ? "." : "");
            put_step(out, instance_text(child), as_pointer);
        } else {
            buf_printf(out, as_pointer ? "/%zu" : "[%zu]", index);
        }
        root = child + has_key;
    }
    shorten(out, start, PLACE_BYTES);
}
