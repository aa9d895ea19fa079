#include "format/protobuf/build.h"

#include "base/utf8.h"
#include "format/protobuf/scalar.h"

/* The fields of google.protobuf.Value, by index. */
enum {
    KIND_NULL,
    KIND_NUMBER,
    KIND_STRING,
    KIND_BOOL,
    KIND_STRUCT,
    KIND_LIST
};

struct building {
    bool json;
    size_t depth;
    VEC(const struct proto_field *) members; /* of oneofs, in the messages that are open */
    struct buf *out;
    struct proto_trail trail;
    struct error *err;
};

static bool put_message(struct building *b, const struct proto_message *message,
                        const struct proto_value *value);

static bool put_value(struct building *b, const struct proto_field *field,
                      const struct proto_value *value)
{
    uint32_t number = (uint32_t)field->number;
    size_t before = b->out->size;
    uint64_t bits;
    if (field->wire != WIRE_BYTES && field->wire != WIRE_GROUP) {
        if (!proto_scalar_parse(field, value, b->json, &bits, b->out, b->err))
            return false;
        if (field->packed)
            wire_put_bits(b->out, field->wire, bits);
        else if (bits != 0 || !field->implicit)
            wire_put_number(b->out, number, field->wire, bits);
        return true;
    }
    struct wire_open open = wire_begin(b->out, number, field->wire);
    if (field->message ? !put_message(b, field->message, value)
                       : !proto_scalar_parse(field, value, b->json, &bits, b->out, b->err))
        return false;
    if (field->implicit && b->out->size == open.start)
        b->out->size = before;
    else
        wire_end(b->out, open);
    return true;
}

static bool put_map(struct building *b, const struct proto_field *field,
                    const struct proto_value *object)
{
    struct proto_field *const *parts = field->message->numbered.items;
    if (object->kind != VALUE_OBJECT)
        return FAIL(b->err, ERROR_INVALID, "expected an object for the map");
    for (const struct proto_value *member = object->first; member; member = member->next) {
        struct proto_value key = {.kind = VALUE_STRING, .text = member->name};
        struct wire_open open = wire_begin(b->out, (uint32_t)field->number, WIRE_BYTES);
        if (!put_value(b, parts[0], &key) || !put_value(b, parts[1], member)) {
            if (member->name.size <= 100)
                proto_trail_add(&b->trail, (const char *)member->name.data);
            return false;
        }
        wire_end(b->out, open);
    }
    return true;
}

static bool put_field(struct building *b, const struct proto_field *field,
                      const struct proto_value *value)
{
    if (!field->repeated)
        return put_value(b, field, value);
    if (b->json && proto_is_map(field))
        return put_map(b, field, value);
    bool is_list = value->kind == VALUE_LIST;
    if (b->json && !is_list)
        return FAIL(b->err, ERROR_INVALID, "expected a list");
    const struct proto_value *element = is_list ? value->first : value;
    bool packed = field->packed && element;
    struct wire_open open = {0};
    if (packed)
        open = wire_begin(b->out, (uint32_t)field->number, WIRE_BYTES);
    for (size_t i = 0; element; element = is_list ? element->next : NULL, i++) {
        if (!put_value(b, field, element)) {
            proto_trail_add_index(&b->trail, i);
            return false;
        }
    }
    if (packed)
        wire_end(b->out, open);
    return true;
}

static bool claim_oneof(struct building *b, const struct proto_field *field, size_t base)
{
    for (size_t i = base; i < b->members.count; i++) {
        if (b->members.items[i]->oneof == field->oneof)
            return FAIL(b->err, ERROR_INVALID, "oneof %s already has %s", field->oneof->node.name,
                        b->members.items[i]->key);
    }
    VEC_PUSH(&b->members, field);
    return true;
}

static bool put_members(struct building *b, const struct proto_message *message,
                        const struct proto_value *object)
{
    if (object->kind != VALUE_OBJECT)
        return FAIL(b->err, ERROR_INVALID, "expected an object for %s", message->node.full_name);
    size_t base = b->members.count;
    for (const struct proto_value *member = object->first; member; member = member->next) {
        const struct proto_field *field =
            member->field ? member->field : proto_find_name(&message->names, member->name);
        struct slice shown = utf8_truncate(member->name, 100);
        if (field == NULL)
            return FAIL(b->err, ERROR_INVALID, "%s has no field \"%.*s\"", message->node.full_name,
                        SLICE_PRINT(shown));
        bool holds_null =
            field->message && field->message->special == SPECIAL_VALUE && !field->repeated;
        if (member->kind == VALUE_NULL && !holds_null)
            continue;
        if ((field->oneof && !claim_oneof(b, field, base)) || !put_field(b, field, member)) {
            proto_trail_add(&b->trail, field->key);
            return false;
        }
    }
    b->members.count = base;
    return true;
}

static bool put_time(struct building *b, enum proto_special kind, const struct proto_value *value)
{
    struct proto_time time;
    if (value->kind != VALUE_STRING || !proto_time_parse(kind, value->text, &time))
        return FAIL(b->err, ERROR_INVALID, "expected a %s",
                    kind == SPECIAL_DURATION ? "duration such as \"1.5s\""
                                             : "timestamp such as \"2024-05-01T12:00:00Z\"");
    const char *problem = proto_time_problem(kind, time);
    if (problem)
        return FAIL(b->err, ERROR_INVALID, "%s", problem);
    proto_time_put_records(time, b->out);
    return true;
}

static bool put_any_json(struct building *b, const struct proto_message *message,
                         const struct proto_value *value)
{
    static const size_t KINDS[] = {
        [VALUE_NULL] = KIND_NULL,     [VALUE_WORD] = KIND_NUMBER, [VALUE_STRING] = KIND_STRING,
        [VALUE_OBJECT] = KIND_STRUCT, [VALUE_LIST] = KIND_LIST,
    };
    static const struct proto_value ZERO = {.kind = VALUE_WORD, .text = {(const uint8_t *)"0", 1}};
    size_t kind = KINDS[value->kind];
    if (kind == KIND_NUMBER && value->text.data[0] >= 'a')
        kind = KIND_BOOL;
    return put_value(b, message->numbered.items[kind], kind == KIND_NULL ? &ZERO : value);
}

static bool put_content(struct building *b, const struct proto_message *message,
                        const struct proto_value *value)
{
    switch (b->json ? message->special : SPECIAL_NONE) {
    case SPECIAL_TIMESTAMP:
    case SPECIAL_DURATION:
        return put_time(b, message->special, value);
    case SPECIAL_WRAPPER:
    case SPECIAL_STRUCT:
    case SPECIAL_LIST:
        return put_field(b, message->numbered.items[0], value);
    case SPECIAL_VALUE:
        return put_any_json(b, message, value);
    default:
        return put_members(b, message, value);
    }
}

static bool put_message(struct building *b, const struct proto_message *message,
                        const struct proto_value *value)
{
    if (b->depth++ > PAYLOAD_DEPTH_MAX)
        return FAIL(b->err, ERROR_TOO_LARGE, "messages may be nested %d deep", PAYLOAD_DEPTH_MAX);
    bool ok = put_content(b, message, value);
    b->depth--;
    return ok;
}

static bool finish(struct building *b, bool ok)
{
    VEC_FREE(&b->members);
    if (!ok)
        proto_trail_wrap(&b->trail, b->err);
    return ok;
}

bool proto_build_message(const struct proto_message *message, const struct proto_value *json,
                         struct buf *out, struct error *err)
{
    struct building b = {.json = true, .out = out, .err = err};
    return finish(&b, put_message(&b, message, json));
}

bool proto_build_field(const struct proto_field *field, const struct proto_value *value, bool json,
                       struct buf *out, struct error *err)
{
    struct building b = {.json = json, .out = out, .err = err};
    return finish(&b, put_field(&b, field, value));
}
