/* Avro's rules of schema resolution, as Confluent's registry applies them: logical types play no
 * part, and names match without their namespaces. Each sentence starts with that registry's word
 * for the fault, and has a JSON pointer into the reader's schema. */
#include "format/avro/schema.h"

#include "base/utf8.h"

#define SENTENCE_BYTES_MAX 2000

struct verdict {
    bool incompatible;
    bool explained;
};

struct comparison {
    incompatibilities *out;
    bool quiet; /* a branch of the reader's union is only being tried */
    struct buf place;
    const char *field;   /* the name of the innermost one there, or NULL */
    struct map verdicts; /* by pair of named types; one that is under way counts as compatible */
    struct arena arena;
    size_t depth;
    size_t steps;
    bool gave_up;
};

static bool can_read(struct comparison *c, const struct avro_type *reader,
                     const struct avro_type *writer);

PRINTF_LIKE(3, 4)
static bool refuse(struct comparison *c, const char *word, const char *format, ...)
{
    if (c->quiet || c->gave_up || c->out->count >= INCOMPATIBILITIES_MAX)
        return false;
    struct buf sentence = {0};
    buf_printf(&sentence, "%s at %s", word, c->place.size > 0 ? buf_text(&c->place) : "/");
    if (c->field)
        buf_printf(&sentence, ", field \"%s\"", c->field);
    buf_put_text(&sentence, ": ");
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&sentence, format, arguments);
    va_end(arguments);
    struct slice kept = utf8_truncate(buf_slice(&sentence), SENTENCE_BYTES_MAX);
    VEC_PUSH(c->out, mem_format("%.*s", SLICE_PRINT(kept)));
    buf_free(&sentence);
    return false;
}

static bool take_step(struct comparison *c)
{
    c->gave_up |= ++c->steps > AVRO_COMPARED_MAX || c->depth > AVRO_TYPE_DEPTH_MAX;
    return !c->gave_up;
}

static bool can_read_part(struct comparison *c, const char *key, const struct avro_type *reader,
                          const struct avro_type *writer)
{
    size_t place = c->place.size;
    buf_put_text(&c->place, key);
    bool ok = can_read(c, reader, writer);
    c->place.size = place;
    return ok;
}

static bool names_match(struct comparison *c, const struct avro_type *reader,
                        const struct avro_type *writer)
{
    bool match = strcmp(reader->name, writer->name) == 0;
    const json_t *aliases = json_object_get(reader->json, "aliases");
    struct buf alias = {0};
    for (size_t i = 0; !match && i < json_array_size(aliases) && take_step(c); i++) {
        alias.size = 0;
        avro_put_alias(&alias, reader, json_array_get(aliases, i));
        match = strcmp(buf_text(&alias), writer->full_name) == 0;
    }
    buf_free(&alias);
    return match;
}

static bool can_read_field(struct comparison *c, const struct avro_member *field,
                           const struct avro_type *writer)
{
    const struct avro_member *written = avro_member_find(writer, field->name);
    const json_t *aliases = json_object_get(field->json, "aliases");
    for (size_t i = 0; i < json_array_size(aliases) && take_step(c); i++) {
        const struct avro_member *other =
            avro_member_find(writer, avro_text_of(json_array_get(aliases, i)));
        if (written && other && other != written)
            return refuse(c, "NAME_MISMATCH", "it matches both \"%s\" and \"%s\" of the writer",
                          written->name.data, other->name.data);
        written = other ? other : written;
    }
    if (written)
        return can_read_part(c, "/type", field->type, written->type);
    return field->default_value ||
           refuse(c, "READER_FIELD_MISSING_DEFAULT_VALUE",
                  "the reader has no default for it, and the writer lacks it");
}

static bool can_read_record(struct comparison *c, const struct avro_type *reader,
                            const struct avro_type *writer)
{
    bool ok = true;
    for (size_t i = 0; i < reader->member_count && (ok || !c->quiet) && take_step(c); i++) {
        size_t place = c->place.size;
        const char *outer = c->field;
        buf_printf(&c->place, "/fields/%zu", i);
        c->field = (const char *)reader->members[i].name.data;
        ok &= can_read_field(c, &reader->members[i], writer);
        c->field = outer;
        c->place.size = place;
    }
    return ok;
}

static bool can_read_enum(struct comparison *c, const struct avro_type *reader,
                          const struct avro_type *writer)
{
    if (json_is_string(json_object_get(reader->json, "default")))
        return true;
    struct buf missing = {0};
    for (size_t i = 0; i < writer->member_count && take_step(c); i++) {
        if (avro_member_find(reader, writer->members[i].name) == NULL)
            buf_printf(&missing, "%s%s", missing.size > 0 ? ", " : "",
                       writer->members[i].name.data);
    }
    bool ok = missing.size == 0 ||
              refuse(c, "MISSING_ENUM_SYMBOLS", "the reader's %s has no default, and lacks %s",
                     reader->full_name, buf_text(&missing));
    buf_free(&missing);
    return ok;
}

static bool can_read_named(struct comparison *c, const struct avro_type *reader,
                           const struct avro_type *writer)
{
    bool named_alike =
        names_match(c, reader, writer) ||
        refuse(c, "NAME_MISMATCH", "the reader's %s is not the writer's %s, nor has it that alias",
               reader->full_name, writer->full_name);
    if (!named_alike && c->quiet)
        return false;
    const struct avro_type *pair[] = {reader, writer};
    struct verdict *verdict = map_get(&c->verdicts, MAP_KEY(pair));
    if (verdict && (!verdict->incompatible || verdict->explained || c->quiet))
        return named_alike && !verdict->incompatible;
    if (verdict == NULL) {
        verdict = arena_alloc(&c->arena, 1, sizeof *verdict);
        map_put(&c->verdicts, MAP_KEY(pair), verdict);
    }
    verdict->explained = !c->quiet;
    bool ok = reader->kind == AVRO_RECORD ? can_read_record(c, reader, writer)
              : reader->kind == AVRO_ENUM
                  ? can_read_enum(c, reader, writer)
                  : reader->size == writer->size ||
                        refuse(c, "FIXED_SIZE_MISMATCH",
                               "the reader's %s has %u bytes, and the writer's %u",
                               reader->full_name, reader->size, writer->size);
    verdict->incompatible = !ok;
    return named_alike && ok;
}

/* Where the writer's type is a branch too, that branch's own faults say what to mend. */
static bool can_read_as_branch(struct comparison *c, const struct avro_type *reader,
                               const struct avro_type *writer)
{
    const struct avro_member *same = avro_member_find(reader, slice_of_text(writer->full_name));
    bool quiet = c->quiet;
    c->quiet = true;
    bool ok = same && can_read(c, same->type, writer);
    for (size_t i = 0; !ok && i < reader->member_count && !c->gave_up; i++)
        ok = &reader->members[i] != same && can_read(c, reader->members[i].type, writer);
    c->quiet = quiet;
    if (ok || quiet)
        return ok;
    refuse(c, "MISSING_UNION_BRANCH", "no branch of the reader's union reads the writer's %s",
           writer->full_name);
    if (same)
        can_read_part(c, arena_format(&c->arena, "/%td", same - reader->members), same->type,
                      writer);
    return false;
}

static bool promotes(enum avro_kind from, enum avro_kind to)
{
    return (from >= AVRO_INT && from < to && to <= AVRO_DOUBLE) ||
           (from == AVRO_BYTES && to == AVRO_STRING) || (from == AVRO_STRING && to == AVRO_BYTES);
}

static bool can_read_kind(struct comparison *c, const struct avro_type *reader,
                          const struct avro_type *writer)
{
    if (writer->kind == AVRO_UNION) {
        bool ok = true;
        for (size_t i = 0; i < writer->member_count && (ok || !c->quiet) && !c->gave_up; i++)
            ok &= can_read(c, reader, writer->members[i].type);
        return ok;
    }
    if (reader->kind == AVRO_UNION)
        return can_read_as_branch(c, reader, writer);
    if (reader->kind != writer->kind)
        return promotes(writer->kind, reader->kind) ||
               refuse(c, "TYPE_MISMATCH", "the reader's %s cannot read the writer's %s",
                      reader->full_name, writer->full_name);
    if (reader->item)
        return can_read_part(c, reader->kind == AVRO_ARRAY ? "/items" : "/values", reader->item,
                             writer->item);
    return !avro_is_named(reader) || can_read_named(c, reader, writer);
}

static bool can_read(struct comparison *c, const struct avro_type *reader,
                     const struct avro_type *writer)
{
    c->depth++;
    bool ok = take_step(c) && can_read_kind(c, reader, writer);
    c->depth--;
    return ok;
}

void avro_compare(const struct writer_schema *reader, const struct writer_schema *writer,
                  incompatibilities *out)
{
    struct comparison c = {.out = out};
    can_read(&c, avro_schema_of(reader)->root, avro_schema_of(writer)->root);
    if (c.gave_up && out->count < INCOMPATIBILITIES_MAX)
        VEC_PUSH(out, mem_format("the schemas are too large to compare: the limits are %d pairs of "
                                 "types and fields, and %d types inside each other",
                                 AVRO_COMPARED_MAX, AVRO_TYPE_DEPTH_MAX));
    buf_free(&c.place);
    map_free(&c.verdicts);
    arena_free(&c.arena);
}
