/* A file that is made in memory and served by the gateway. It lives in the tables' cache. */
#pragma once

#include "base/buf.h"
#include "base/cache.h"

struct table;

struct blob {
    struct cache_entry entry;
    struct buf bytes;
    int64_t hash; /* of the bytes; not negative */
};

int64_t blob_hash(struct slice bytes);

/* Both return a held blob, the first NULL if there is none. A file whose bytes do not depend on the
 * table's location has "" for it. blob_put() takes `bytes`. */
struct blob *blob_get(struct table *table, const char *location, const char *path);
struct blob *blob_put(struct table *table, const char *location, const char *path,
                      struct buf *bytes);

/* Takes NULL too. */
void blob_release(struct table *table, struct blob *blob);
