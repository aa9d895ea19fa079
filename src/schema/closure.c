#include "schema/closure.h"

#include "base/map.h"

struct gathering {
    closure_follow *follow;
    void *context;
    struct map names;
    size_t bytes;
    VEC(struct schema_reference) references;
};

static bool past_limits(const struct gathering *gathering)
{
    return gathering->names.count > SCHEMA_REFERENCES_MAX ||
           gathering->bytes > SCHEMA_SOURCE_BYTES_MAX;
}

static bool gather(struct gathering *gathering, const struct meta_schema *schema, struct error *err)
{
    gathering->bytes += schema->text.size;
    for (size_t i = 0; i < schema->link_count && !past_limits(gathering); i++) {
        const struct meta_link *link = &schema->links[i];
        if (map_get(&gathering->names, slice_of_text(link->name)))
            continue;
        map_put(&gathering->names, slice_of_text(link->name), gathering);
        struct meta_schema target;
        if (!gathering->follow(gathering->context, link, &target, err) ||
            !gather(gathering, &target, err))
            return false;
        VEC_PUSH(&gathering->references, (struct schema_reference){link->name, target.text});
    }
    return true;
}

bool closure_gather(const struct meta_schema *schema, closure_follow *follow, void *context,
                    struct arena *arena, struct schema_source *out, struct error *err)
{
    struct gathering gathering = {.follow = follow, .context = context};
    bool ok = gather(&gathering, schema, err);
    size_t count = gathering.references.count;
    struct schema_reference *references = arena_alloc(arena, count, sizeof *references);
    for (size_t i = 0; i < count; i++)
        references[i] = gathering.references.items[i];
    *out = (struct schema_source){
        .language = schema->language,
        .text = schema->text,
        .references = references,
        .reference_count = count,
        .accepted = schema->id != 0,
    };
    VEC_FREE(&gathering.references);
    map_free(&gathering.names);
    return ok;
}

size_t closure_bytes(const struct schema_source *source)
{
    size_t bytes = source->text.size;
    for (size_t i = 0; i < source->reference_count; i++)
        bytes += source->references[i].text.size + strlen(source->references[i].name);
    return bytes;
}
