/* What each query engine needs to be told, in its own language. */
#pragma once

#include "base/buf.h"

/* Text is put between two `quote`s, with `escape` before each of `escaped`. */
struct quoting {
    const char *quote;
    const char *escaped;
    char escape;
};

/* In a template, $url is the server's URL and $catalog and $bucket are URLs under it. $region, $key
 * and $secret are for S3. All are quoted as `text`. $namespace and $table are quoted as
 * `identifier`, and so is $path, which is the two with a dot between. */
struct engine {
    const char *name;
    const char *help;
    struct quoting text;
    struct quoting identifier;
    const char *setup;
    const char *query; /* follows the setup if a topic is named */
};

extern const struct engine ENGINES[];
extern const size_t ENGINE_COUNT;

struct engine_target {
    const char *url;
    const char *table_namespace; /* or NULL for the setup alone */
    const char *table_name;
};

void engine_render(const struct engine *engine, const struct engine_target *target,
                   struct buf *out);
