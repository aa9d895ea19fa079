#include "format/json_schema/json_schema.h"

#include "format/json/encoder.h"
#include "format/json_schema/codec.h"
#include "format/json_schema/compare.h"
#include "format/json_schema/parts.h"
#include "format/json_schema/translate.h"

static void free_schema(struct writer_schema *schema)
{
    struct json_schema *own = (struct json_schema *)schema;
    if (own->parts)
        VEC_FREE(&own->parts->by_number);
    json_schema_free(own);
}

static bool parse(const struct schema_source *source, struct writer_schema **out, struct error *err)
{
    struct json_schema *schema = mem_zeroed(1, sizeof *schema);
    schema->base.language = &JSON_SCHEMA_LANGUAGE;
    if (!json_schema_compile(schema, source, err)) {
        free_schema(&schema->base);
        return false;
    }
    parts_choose(schema);
    *out = &schema->base;
    return true;
}

static void print(const struct writer_schema *schema, enum schema_form form, struct buf *out)
{
    instance_put(out, json_schema_of(schema)->root->source,
                 form == SCHEMA_NORMALIZED ? STYLE_SORTED : STYLE_COMPACT);
}

static bool outline(const struct writer_schema *schema, const struct message_path *message,
                    struct arena *arena, struct outline **out, struct error *err)
{
    *out = parts_copy_outline(json_schema_of(schema)->parts, arena);
    return true;
}

const struct language JSON_SCHEMA_LANGUAGE = {
    .name = "JSON",
    .encoder_version = JSON_ENCODER_VERSION,
    .parse = parse,
    .free = free_schema,
    .print = print,
    .compare = json_schema_compare,
    .outline = outline,
    .codec_open = json_codec_open,
    .codec_close = json_codec_close,
    .decode = json_codec_decode,
    .encode = json_codec_encode,
    .to_json = json_schema_to_json,
    .from_json = json_schema_from_json,
};
