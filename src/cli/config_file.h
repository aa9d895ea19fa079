/* The server's config: one YAML mapping from keys to single values. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#define CONFIG_FILE_BYTES_MAX (64 * KIB)

struct config_entry {
    const char *key;
    const char *value;
    size_t line;
};

typedef VEC(struct config_entry) config_entries;

/* The text lives in `arena`. A mistake in the file, such as a repeated key, is ERROR_INVALID with
 * "PATH:LINE: " before it. Free `out` whatever the result. */
MUST_USE bool config_file_parse(const char *path, struct slice text, struct arena *arena,
                                config_entries *out, struct error *err);

/* The same from a file, which may be a pipe. */
MUST_USE bool config_file_read(const char *path, struct arena *arena, config_entries *out,
                               struct error *err);
