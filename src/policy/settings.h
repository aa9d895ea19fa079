/* A topic's settings: one table describes each, and drives parsing, validation and reporting. */
#pragma once

#include "base/error.h"

#define SETTING_VALUE_BYTES_MAX (64 * KIB)

enum setting_id {
    SETTING_TABLE_MODE,
    SETTING_VALUE_FORMAT,
    SETTING_TABLE_COLUMNS,
    SETTING_ICEBERG_VERSION,
    SETTING_COMMIT_MS,
    SETTING_SNAPSHOT_MS,
    SETTING_WAL_CLASS,
    SETTING_MAX_MESSAGE_BYTES,
    SETTING_RETENTION_MS,
    SETTING_CLEANUP_POLICY,
    SETTING_COUNT,
};

/* The ids from SETTING_COUNT on are Kafka's configs that its tools set, and that mean nothing here
 * or have only their default. They are checked, stored and described like the others. */
#define SETTING_KNOWN_COUNT (SETTING_COUNT + 14)

/* A change to a setting. A NULL value asks for the default. */
struct setting {
    const char *key;
    const char *value;
};

/* Owns its values, each valid or NULL. A zeroed struct holds every default. */
struct settings {
    char *values[SETTING_KNOWN_COUNT];
};

const char *setting_key(enum setting_id id);
bool setting_is_number(enum setting_id id);
const char *setting_help(enum setting_id id);

/* The value, or the default. */
const char *settings_text(const struct settings *settings, enum setting_id id);
int64_t settings_number(const struct settings *settings, enum setting_id id);

/* Refuses an unknown key or a bad value by name, as ERROR_INVALID_SETTING. */
MUST_USE bool settings_set(struct settings *settings, struct setting change, struct error *err);

/* Stops at the first that is refused. */
MUST_USE bool settings_set_all(struct settings *settings, const struct setting *changes,
                               size_t count, struct error *err);

void settings_copy(struct settings *to, const struct settings *from);
void settings_free(struct settings *settings);

/* The stored form: a JSON object of the values that are set. The caller frees it. */
char *settings_encode(const struct settings *settings);
MUST_USE bool settings_decode(const char *text, struct settings *out, struct error *err);
