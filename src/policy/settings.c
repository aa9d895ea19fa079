#include "policy/settings.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "base/utf8.h"
#include "column/hints.h"

#include <jansson.h>

#define NO_EFFECT "Accepted for Kafka's tools; it has no effect"
#define TEN_YEARS_MS (3653LL * 24 * 3600 * 1000)

/* A setting is one of some words, or text with a check of its own, or else a number. */
static const struct definition {
    const char *key;
    const char *initial;
    const char *help;
    const char *words; /* separated by ", " */
    bool (*check)(const char *text, struct error *err);
    int64_t min;
    int64_t max;
} DEFINITIONS[] = {
    [SETTING_TABLE_MODE] = {"tarn.table.mode", "append", "How records become rows",
                            .words = "append"},
    [SETTING_VALUE_FORMAT] = {"tarn.value.format", "auto", "How values are decoded into columns",
                              .words = "auto, json, bytes"},
    [SETTING_TABLE_COLUMNS] = {"tarn.table.columns", "", "Type hints for JSON fields",
                               .check = hints_check},
    [SETTING_ICEBERG_VERSION] = {"tarn.table.iceberg.version", "2", "The table's format version",
                                 .words = "2"},
    [SETTING_COMMIT_MS] = {"tarn.table.commit.ms", "60000", "The age at which records are tiered",
                           .min = 1, .max = TEN_YEARS_MS},
    [SETTING_SNAPSHOT_MS] = {"tarn.table.snapshot.ms", "21600000",
                             "How long a served snapshot stays readable", .min = 1000,
                             .max = TEN_YEARS_MS},
    [SETTING_WAL_CLASS] = {"tarn.wal.class", "local", "Where appends are made durable",
                           .words = "local"},
    [SETTING_MAX_MESSAGE_BYTES] = {"max.message.bytes", "1048588",
                                   "The largest record batch, as it is sent", .min = 0,
                                   .max = INT32_MAX},
    [SETTING_RETENTION_MS] = {"retention.ms", "-1", "How long records are kept; -1 is for ever",
                              .words = "-1"},
    [SETTING_CLEANUP_POLICY] = {"cleanup.policy", "delete", "What ends a record's life",
                                .words = "delete"},

    [SETTING_COUNT] = {"retention.bytes", "-1", "No size ends a record's life", .words = "-1"},
    {"message.timestamp.type", "CreateTime", "Records keep their producer's time",
     .words = "CreateTime"},
    {"compression.type", "producer", NO_EFFECT,
     .words = "producer, uncompressed, gzip, snappy, lz4, zstd"},
    {"file.delete.delay.ms", "60000", NO_EFFECT, .min = 0, .max = INT64_MAX},
    {"flush.messages", "9223372036854775807", NO_EFFECT, .min = 1, .max = INT64_MAX},
    {"flush.ms", "9223372036854775807", NO_EFFECT, .min = 0, .max = INT64_MAX},
    {"index.interval.bytes", "4096", NO_EFFECT, .min = 0, .max = INT32_MAX},
    {"min.insync.replicas", "1", NO_EFFECT, .min = 1, .max = INT32_MAX},
    {"preallocate", "false", NO_EFFECT, .words = "false, true"},
    {"segment.bytes", "1073741824", NO_EFFECT, .min = 1 << 20, .max = INT32_MAX},
    {"segment.index.bytes", "10485760", NO_EFFECT, .min = 4, .max = INT32_MAX},
    {"segment.jitter.ms", "0", NO_EFFECT, .min = 0, .max = INT64_MAX},
    {"segment.ms", "604800000", NO_EFFECT, .min = 1, .max = INT64_MAX},
    {"unclean.leader.election.enable", "false", NO_EFFECT, .words = "false, true"},
};

_Static_assert(ARRAY_COUNT(DEFINITIONS) == SETTING_KNOWN_COUNT, "every setting has one row");

bool setting_is_number(enum setting_id id)
{
    return DEFINITIONS[id].words == NULL && DEFINITIONS[id].check == NULL;
}

const char *setting_key(enum setting_id id)
{
    return DEFINITIONS[id].key;
}

const char *setting_help(enum setting_id id)
{
    return DEFINITIONS[id].help;
}

const char *settings_text(const struct settings *settings, enum setting_id id)
{
    return settings->values[id] ? settings->values[id] : DEFINITIONS[id].initial;
}

int64_t settings_number(const struct settings *settings, enum setting_id id)
{
    int64_t number = 0;
    ASSERT(text_parse_integer(slice_of_text(settings_text(settings, id)), &number));
    return number;
}

static bool find_key(const char *key, enum setting_id *out, struct error *err)
{
    for (*out = 0; *out < SETTING_KNOWN_COUNT; (*out)++) {
        if (strcmp(key, DEFINITIONS[*out].key) == 0)
            return true;
    }
    struct suggestion suggestion = suggestion_for(key);
    for (size_t id = 0; id < SETTING_KNOWN_COUNT; id++)
        suggestion_consider(&suggestion, DEFINITIONS[id].key);
    error_set(err, ERROR_INVALID_SETTING, "this Tarn has no topic setting \"%.100s\"", key);
    suggestion_hint(&suggestion, "", err);
    return false;
}

static bool check_value(const struct definition *definition, const char *text, struct error *err)
{
    struct slice value = slice_of_text(text);
    if (value.size > SETTING_VALUE_BYTES_MAX || !utf8_valid(value))
        return FAIL(err, ERROR_INVALID_SETTING, "a value must be UTF-8, and at most %zu bytes",
                    SETTING_VALUE_BYTES_MAX);
    if (definition->check)
        return definition->check(text, err);
    if (definition->words) {
        for (struct slice rest = slice_of_text(definition->words); rest.data;) {
            if (slice_equal(text_trim(text_split(&rest, ',')), value))
                return true;
        }
        return FAIL(err, ERROR_INVALID_SETTING, "\"%.100s\" is not supported; this Tarn takes: %s",
                    text, definition->words);
    }
    int64_t number;
    if (text_parse_integer(value, &number) && number >= definition->min &&
        number <= definition->max)
        return true;
    return FAIL(err, ERROR_INVALID_SETTING, "\"%.100s\" is not a whole number from %lld to %lld",
                text, (long long)definition->min, (long long)definition->max);
}

bool settings_set(struct settings *settings, struct setting change, struct error *err)
{
    enum setting_id id = 0;
    if (!find_key(change.key, &id, err))
        return false;
    if (change.value && !check_value(&DEFINITIONS[id], change.value, err)) {
        error_wrap(err, "setting %s", change.key);
        return false;
    }
    free(settings->values[id]);
    settings->values[id] = change.value ? mem_copy_text(change.value) : NULL;
    return true;
}

bool settings_set_all(struct settings *settings, const struct setting *changes, size_t count,
                      struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = settings_set(settings, changes[i], err);
    return ok;
}

void settings_copy(struct settings *to, const struct settings *from)
{
    for (size_t id = 0; id < SETTING_KNOWN_COUNT; id++)
        to->values[id] = from->values[id] ? mem_copy_text(from->values[id]) : NULL;
}

void settings_free(struct settings *settings)
{
    for (size_t id = 0; id < SETTING_KNOWN_COUNT; id++)
        free(settings->values[id]);
    *settings = (struct settings){0};
}

char *settings_encode(const struct settings *settings)
{
    json_t *object = json_object();
    for (size_t id = 0; id < SETTING_KNOWN_COUNT; id++) {
        if (settings->values[id])
            json_object_set_new(object, DEFINITIONS[id].key, json_string(settings->values[id]));
    }
    char *text = json_dumps(object, JSON_COMPACT);
    ASSERT(text != NULL);
    json_decref(object);
    return text;
}

bool settings_decode(const char *text, struct settings *out, struct error *err)
{
    *out = (struct settings){0};
    json_t *object = json_loads(text, 0, NULL);
    bool ok = json_is_object(object) || FAIL(err, ERROR_CORRUPT, "the settings are not JSON");
    for (void *at = json_object_iter(object); ok && at; at = json_object_iter_next(object, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        ok = settings_set(out, (struct setting){json_object_iter_key(at), value}, err);
    }
    json_decref(object);
    if (!ok)
        settings_free(out);
    return ok;
}
