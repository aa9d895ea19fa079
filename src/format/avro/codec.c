#include "format/avro/codec.h"

#include "format/avro/defaults.h"
#include "format/avro/language.h"

/* A longer default is left out of the outline, which may repeat it for every leaf. */
#define OUTLINE_DEFAULT_BYTES_MAX (4 * KIB)

static void free_buffers(struct avro_codec *codec)
{
    input_free(&codec->input);
    buf_free(&codec->layout);
    VEC_FREE(&codec->encoding_notes);
    buf_free(&codec->text);
    buf_free(&codec->stored_text);
    buf_free(&codec->encoded);
}

/* What a column holds once it has decoded the value; null if it cannot. */
static struct slice column_value(struct step step, struct slice payload, struct arena *arena)
{
    struct field field = {.type = step.node->type, .length = step.node->length};
    struct column column;
    column_init(&column, &field);
    step.column = &column;
    struct avro_codec codec = {0};
    input_start(&codec.input, payload);
    struct slice value = SLICE_NULL;
    if (avro_decode_step(&codec, &step, 0) && column.length > 0 && column_is_valid(&column, 0))
        value = arena_copy(arena, buf_slice(&column.values));
    free_buffers(&codec);
    column_free(&column);
    return value;
}

static void set_defaults(const struct step *step, size_t *budget, struct arena *arena)
{
    for (size_t i = 0; i < step->child_count; i++) {
        const struct step *child = &step->children[i];
        set_defaults(child, budget, arena);
        if (step->operation != STEP_RECORD || step->type == NULL || child->node == NULL ||
            child->operation >= STEP_DURATION)
            continue;
        struct buf payload = {0};
        buf_reserve(&payload, 0);
        if (avro_default_put(&step->type->members[i], budget, &payload) &&
            payload.size <= OUTLINE_DEFAULT_BYTES_MAX)
            child->node->default_value = column_value(*child, buf_slice(&payload), arena);
        buf_free(&payload);
    }
}

bool avro_outline(const struct writer_schema *schema, const struct message_path *message,
                  struct arena *arena, struct outline **out, struct error *err)
{
    const struct step *root = avro_plan(avro_schema_of(schema), arena);
    size_t budget = AVRO_DEFAULT_VALUES_MAX;
    set_defaults(root, &budget, arena);
    *out = root->node;
    return true;
}

static void bind(struct step *step, struct column *const *targets)
{
    if (step->node)
        step->column = targets[step->node->number];
    for (size_t i = 0; i < step->child_count; i++)
        bind(&step->children[i], targets);
}

struct codec *avro_codec_open(const struct writer_schema *schema,
                              const struct message_path *message, struct column *const *targets)
{
    struct avro_codec *codec = mem_zeroed(1, sizeof *codec);
    codec->base.language = &AVRO_LANGUAGE;
    struct step *root = avro_plan(avro_schema_of(schema), &codec->arena);
    bind(root, targets);
    codec->root = root;
    return &codec->base;
}

void avro_codec_close(struct codec *codec)
{
    struct avro_codec *avro = avro_codec_of(codec);
    free_buffers(avro);
    arena_free(&avro->arena);
    free(avro);
}
