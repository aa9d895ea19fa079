#include "cli/consume_decoder.h"

#include "base/clock.h"
#include "base/map.h"
#include "cli/api.h"
#include "cli/print.h"
#include "cli/registry_client.h"
#include "format/json/scan.h"
#include "schema/languages.h"

#include <inttypes.h>

/* What the registry said of a framing, or of the topic's setting. */
struct known {
    struct writer_schema *schema; /* or NULL */
    struct error problem;
    int64_t retry_ms; /* if there is no schema */
};

/* The keys or the values. */
struct side {
    const char *name;
    const char *header;
    bool has_subject;
    int64_t ask_ms;
};

struct decoder {
    struct invocation *call;
    const char *topic;
    struct registry_client registry;
    struct side keys;
    struct side values;
    struct map schemas; /* struct known, by framing; the setting's has an empty one */
    bool has_warned;

    bool has_settings;
    json_t *description; /* of the topic, or NULL */
    bool is_bytes;
    bool is_unframed;
    struct message_path message; /* of unframed values */
    struct buf padded;
};

struct decoder *decoder_open(struct invocation *call, const char *topic)
{
    struct decoder *decoder = mem_alloc(sizeof *decoder);
    *decoder = (struct decoder){
        .call = call,
        .topic = topic,
        .registry.call = call,
        .keys = {.name = "key", .header = FRAMING_KEY_HEADER},
        .values = {.name = "value", .header = FRAMING_VALUE_HEADER},
    };
    return decoder;
}

static void forget_schemas(struct decoder *decoder)
{
    size_t cursor = 0;
    for (struct known *known; (known = map_next(&decoder->schemas, &cursor)) != NULL;) {
        writer_schema_free(known->schema);
        free(known);
    }
    map_free(&decoder->schemas);
    decoder->schemas = (struct map){0};
}

void decoder_close(struct decoder *decoder)
{
    forget_schemas(decoder);
    registry_client_close(&decoder->registry);
    json_decref(decoder->description);
    buf_free(&decoder->padded);
    free(decoder);
}

static int64_t now_ms(void)
{
    return clock_steady_ms(clock_system());
}

static void warn(struct decoder *decoder, const struct side *side, int32_t partition,
                 const struct record *record, const struct error *err)
{
    if (decoder->has_warned)
        return;
    decoder->has_warned = true;
    print_line(stderr,
               "warning: the %s at offset %" PRId64 " of partition %d is shown raw, as is all else "
               "that cannot be decoded: %s",
               side->name, record->offset, partition, err->message);
    if (err->hint[0])
        print_line(stderr, "hint: %s", err->hint);
}

static bool read_settings(struct decoder *decoder, struct error *err)
{
    decoder->has_settings = true;
    struct api_request request = {.method = "GET", .topic = decoder->topic};
    if (!api_call(decoder->call, request, &decoder->description, err))
        return false;
    const char *format = api_setting(decoder->description, "tarn.value.format");
    decoder->is_bytes = strcmp(format, "bytes") == 0;
    decoder->is_unframed = api_setting(decoder->description, "tarn.value.schema")[0] != 0;
    return true;
}

static bool has_subject(struct decoder *decoder, struct side *side, struct error *err)
{
    if (side->has_subject || now_ms() < side->ask_ms)
        return side->has_subject;
    char *subject = mem_format("%s-%s", decoder->topic, side->name);
    if (!registry_client_has_subject(&decoder->registry, subject, &side->has_subject, err))
        side->has_subject = false;
    side->ask_ms = now_ms() + DECODER_PAUSE_MS;
    free(subject);
    return side->has_subject;
}

static bool fetch_by_setting(struct decoder *decoder, struct known *known)
{
    const char *name = api_setting(decoder->description, "tarn.value.schema");
    const char *message = api_setting(decoder->description, "tarn.value.message");
    int32_t id;
    struct writer_schema *schema;
    if (!registry_client_by_name(&decoder->registry, name, &id, &schema, &known->problem))
        return false;
    if (schema->language->find_message &&
        !registry_find_message(schema, message, &decoder->message, &known->problem)) {
        writer_schema_free(schema);
        return false;
    }
    known->schema = schema;
    return true;
}

static bool fetch_by_key(struct decoder *decoder, const struct schema_key *key, struct known *known)
{
    if (registry_client_by_key(&decoder->registry, key, &known->schema, &known->problem))
        return true;
    known->schema = NULL;
    if (known->problem.code == ERROR_NOT_FOUND && !key->by_guid)
        error_set(&known->problem, ERROR_NOT_FOUND, "the registry has no schema %d", key->id);
    return false;
}

/* By the key that `framing` spells, or by the topic's setting if `key` is NULL. */
static const struct writer_schema *find_schema(struct decoder *decoder, struct slice framing,
                                               const struct schema_key *key, struct error *err)
{
    struct known *known = map_get(&decoder->schemas, framing);
    if (known == NULL) {
        if (decoder->schemas.count == DECODER_SCHEMAS_MAX)
            forget_schemas(decoder);
        known = mem_zeroed(1, sizeof *known);
        map_put(&decoder->schemas, framing, known);
    }
    if (known->schema == NULL && now_ms() >= known->retry_ms &&
        !(key ? fetch_by_key(decoder, key, known) : fetch_by_setting(decoder, known)))
        known->retry_ms = now_ms() + DECODER_PAUSE_MS;
    if (known->schema == NULL)
        *err = known->problem;
    return known->schema;
}

static bool put_payload(struct decoder *decoder, const struct writer_schema *schema,
                        const struct message_path *message, struct slice payload, struct buf *out,
                        struct error *err)
{
    decoder->padded.size = 0;
    buf_reserve(&decoder->padded, payload.size);
    buf_put_slice(&decoder->padded, payload);
    return schema->language->to_json(schema, message, buf_slice(&decoder->padded), out, err);
}

/* The framing is the header if there is one, and else stands before the payload. Leaves `err` alone
 * if there is neither. */
static bool put_framed(struct decoder *decoder, struct slice header, struct slice bytes,
                       struct buf *out, struct error *err)
{
    struct slice whole = header.data ? header : bytes;
    struct slice rest = whole;
    struct schema_key key;
    if (!framing_take_key(&rest, &key))
        return false;
    const struct writer_schema *schema =
        find_schema(decoder, slice_part(whole, 0, whole.size - rest.size), &key, err);
    if (schema == NULL)
        return false;
    struct message_path message = {0};
    if (schema->language->find_message && !framing_take_path(&rest, &message))
        return FAIL(err, ERROR_INVALID, "its framing names no Protobuf message");
    return put_payload(decoder, schema, &message, header.data ? bytes : rest, out, err);
}

static bool looks_framed(struct slice bytes)
{
    struct schema_key key;
    return framing_take_key(&bytes, &key);
}

/* A null slice unless the header is there, and is a framing. */
static struct slice header_framing(const struct record *record, const struct side *side)
{
    struct slice header = framing_in_header(record, side->header);
    return looks_framed(header) ? header : SLICE_NULL;
}

static bool is_json_object(struct slice bytes)
{
    if (!slice_starts_with(bytes, SLICE_LITERAL("{")))
        return false;
    struct json_scan scan = json_scan_value(bytes);
    return scan.problem == NULL && scan.end == bytes.size;
}

/* These two leave `err` alone if the bytes have no schema. */
static bool put_value(struct decoder *decoder, const struct record *record, struct buf *out,
                      struct error *err)
{
    if (record->value.data == NULL)
        return false;
    struct slice header = header_framing(record, &decoder->values);
    /* A description is work for the server, which a topic of plain JSON can spare it. */
    if (!decoder->has_settings &&
        ((header.data == NULL && is_json_object(record->value)) || !read_settings(decoder, err)))
        return false;
    if (decoder->is_bytes)
        return false;
    if (header.data == NULL && decoder->is_unframed) {
        const struct writer_schema *schema = find_schema(decoder, SLICE_LITERAL(""), NULL, err);
        return schema && put_payload(decoder, schema, &decoder->message, record->value, out, err);
    }
    return put_framed(decoder, header, record->value, out, err);
}

/* Many plain keys look framed, so only a header or the key's own subject makes it so. */
static bool put_key(struct decoder *decoder, const struct record *record, struct buf *out,
                    struct error *err)
{
    struct slice header = header_framing(record, &decoder->keys);
    return record->key.data &&
           (header.data ||
            (looks_framed(record->key) && has_subject(decoder, &decoder->keys, err))) &&
           put_framed(decoder, header, record->key, out, err);
}

bool decoder_put_value(struct decoder *decoder, int32_t partition, const struct record *record,
                       struct buf *out)
{
    struct error err;
    err.code = ERROR_NONE;
    bool is_decoded = put_value(decoder, record, out, &err);
    if (!is_decoded && err.code != ERROR_NONE)
        warn(decoder, &decoder->values, partition, record, &err);
    return is_decoded;
}

bool decoder_put_key(struct decoder *decoder, int32_t partition, const struct record *record,
                     struct buf *out)
{
    struct error err;
    err.code = ERROR_NONE;
    bool is_decoded = put_key(decoder, record, out, &err);
    if (!is_decoded && err.code != ERROR_NONE)
        warn(decoder, &decoder->keys, partition, record, &err);
    return is_decoded;
}
