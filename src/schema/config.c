/* Configs and modes. A subject's config is stored as JSON, with only the keys that were set. */
#include "base/jansson.h"
#include "schema/annotations.h"
#include "schema/compatibility.h"

#include <strings.h>

const char *const MODE_NAMES[MODE_COUNT] = {"READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"};

enum key_kind {
    KEY_LEVEL,
    KEY_SWITCH,
    KEY_TEXT,
    KEY_METADATA,
    KEY_RULES,
    KEY_FIXED, /* takes only the value that says what this registry does anyway */
};

static const struct key {
    const char *name;
    enum key_kind kind;
    const char *fixed; /* as JSON */
} KEYS[] = {
    {"compatibility", KEY_LEVEL, NULL},       {"normalize", KEY_SWITCH, NULL},
    {"compatibilityGroup", KEY_TEXT, NULL},   {"defaultMetadata", KEY_METADATA, NULL},
    {"overrideMetadata", KEY_METADATA, NULL}, {"defaultRuleSet", KEY_RULES, NULL},
    {"overrideRuleSet", KEY_RULES, NULL},     {"compatibilityPolicy", KEY_FIXED, "\"STRICT\""},
    {"validateFields", KEY_FIXED, "false"},   {"validateNewSchemas", KEY_FIXED, "true"},
    {"validateRules", KEY_FIXED, "false"},
};

static enum registry_mode mode_find(const char *name)
{
    enum registry_mode mode = 0;
    while (mode < MODE_COUNT && strcasecmp(name, MODE_NAMES[mode]) != 0)
        mode++;
    return mode;
}

enum registry_mode mode_in_force(const struct meta_subject *global,
                                 const struct meta_subject *subject)
{
    enum registry_mode everywhere = mode_find(global->mode);
    enum registry_mode own = mode_find(subject->mode);
    if (own != MODE_COUNT && everywhere != MODE_READONLY_OVERRIDE)
        return own;
    return everywhere != MODE_COUNT ? everywhere : MODE_READWRITE;
}

static void lay_over(json_t *config, const char *stored)
{
    json_t *parsed = annotation_parse(stored);
    if (parsed)
        json_object_update_new(config, parsed);
}

json_t *config_in_force(const struct meta_subject *global, const struct meta_subject *subject)
{
    json_t *config = json_pack("{ss}", "compatibility", LEVEL_DEFAULT);
    lay_over(config, global->config);
    lay_over(config, subject->config);
    return config;
}

static bool check_fixed(struct registry_call *call, const struct key *key, json_t *value)
{
    json_t *fixed = json_loads(key->fixed, JSON_DECODE_ANY, NULL);
    bool same = json_equal(fixed, value);
    json_decref(fixed);
    return same || REFUSE(call, REGISTRY_NOT_PERMITTED, "in this registry \"%s\" is always %s",
                          key->name, key->fixed);
}

static bool check_key(struct registry_call *call, const char *name, json_t *value)
{
    const struct key *key = KEYS;
    while (key < KEYS + ARRAY_COUNT(KEYS) && strcmp(key->name, name) != 0)
        key++;
    if (key == KEYS + ARRAY_COUNT(KEYS))
        return REFUSE(call, REGISTRY_NOT_PERMITTED, "this registry's configs have no \"%s\"", name);
    switch (key->kind) {
    case KEY_LEVEL:
        return level_find(json_string_value(value)) ||
               REFUSE(call, REGISTRY_BAD_LEVEL,
                      "the compatibility level must be NONE, BACKWARD, FORWARD or FULL, or one of "
                      "the last three with _TRANSITIVE");
    case KEY_SWITCH:
        return json_is_boolean(value) ||
               REFUSE(call, REGISTRY_NOT_PERMITTED, "\"%s\" must be true or false", name);
    case KEY_TEXT:
        return (json_is_string(value) && json_string_length(value) <= SUBJECT_BYTES_MAX) ||
               REFUSE(call, REGISTRY_NOT_PERMITTED, "\"%s\" must be a string of up to %d bytes",
                      name, SUBJECT_BYTES_MAX);
    case KEY_METADATA:
        return metadata_check(call, name, value);
    case KEY_RULES:
        return rules_check(call, name, value);
    default:
        return check_fixed(call, key, value);
    }
}

static bool store(struct attempt *attempt, const char *config, const char *mode, bool only_if_empty)
{
    struct registry_call *call = attempt->call;
    return attempt_settle(attempt, meta_configure_subject(call->meta, attempt_change(attempt),
                                                          config, mode, only_if_empty, &call->err));
}

struct config_request {
    bool inherit;
    json_t *changes;
    json_t *result;
};

/* The global config has defaults under it. NULL if a subject has none. */
static json_t *own_config(const struct attempt *attempt)
{
    return attempt->subject.name[0] ? annotation_parse(attempt->subject.config)
                                    : json_incref(attempt->config);
}

static bool read_config(struct attempt *attempt, void *context)
{
    struct config_request *request = context;
    request->result = request->inherit ? json_incref(attempt->config) : own_config(attempt);
    return request->result ||
           REFUSE(attempt->call, REGISTRY_NO_CONFIG, "subject \"%s\" has no config of its own",
                  attempt->subject.name);
}

static bool write_config(struct attempt *attempt, void *context)
{
    struct config_request *request = context;
    json_t *config = json_object();
    lay_over(config, attempt->subject.config);
    const char *key;
    json_t *value;
    json_object_foreach(request->changes, key, value)
    {
        if (json_is_null(value))
            json_object_del(config, key);
        else if (strcmp(key, "compatibility") == 0)
            jansson_set(config, key, json_string(level_find(json_string_value(value))->name));
        else
            jansson_set(config, key, json_incref(value));
    }
    bool ok =
        attempt_check_writable(attempt) &&
        store(attempt, annotation_text(config, attempt->call->arena), attempt->subject.mode, false);
    request->result = ok ? json_incref(config) : NULL;
    json_decref(config);
    return ok;
}

static bool delete_config(struct attempt *attempt, void *context)
{
    struct config_request *request = context;
    const struct meta_subject *subject = &attempt->subject;
    if (subject->name[0] && subject->config[0] == 0)
        return REFUSE(attempt->call, REGISTRY_NO_SUBJECT, "subject \"%s\" has no config of its own",
                      subject->name);
    if (!attempt_check_writable(attempt) || !store(attempt, "", subject->mode, false))
        return false;
    request->result = own_config(attempt);
    return true;
}

static bool run_config(struct registry_call *call, const char *subject, attempt_step *step,
                       struct config_request request, json_t **out)
{
    bool ok = attempt_run(call, subject, step, &request);
    *out = request.result;
    return ok;
}

bool registry_config(struct registry_call *call, const char *subject, bool inherit, json_t **out)
{
    return run_config(call, subject, read_config, (struct config_request){.inherit = inherit}, out);
}

bool registry_set_config(struct registry_call *call, const char *subject, json_t *changes,
                         json_t **out)
{
    const char *key;
    json_t *value;
    json_object_foreach(changes, key, value)
    {
        if (!json_is_null(value) && !check_key(call, key, value))
            return false;
    }
    return run_config(call, subject, write_config, (struct config_request){.changes = changes},
                      out);
}

bool registry_delete_config(struct registry_call *call, const char *subject, json_t **out)
{
    return run_config(call, subject, delete_config, (struct config_request){0}, out);
}

struct mode_request {
    bool inherit;
    bool force;
    enum registry_mode mode; /* MODE_COUNT for none */
};

static bool read_mode(struct attempt *attempt, void *context)
{
    struct mode_request *request = context;
    const struct meta_subject *subject = &attempt->subject;
    request->mode =
        request->inherit || subject->name[0] == 0 ? attempt->mode : mode_find(subject->mode);
    return request->mode != MODE_COUNT ||
           REFUSE(attempt->call, REGISTRY_NO_MODE, "subject \"%s\" has no mode of its own",
                  subject->name);
}

bool registry_mode(struct registry_call *call, const char *subject, bool inherit, const char **out)
{
    struct mode_request request = {.inherit = inherit};
    if (!attempt_run(call, subject, read_mode, &request))
        return false;
    *out = MODE_NAMES[request.mode];
    return true;
}

static bool write_mode(struct attempt *attempt, void *context)
{
    const struct mode_request *request = context;
    const struct meta_subject *subject = &attempt->subject;
    bool careful = request->mode == MODE_IMPORT && attempt->mode != MODE_IMPORT && !request->force;
    if (careful && subject_find(subject, SCHEMA_LATEST_VERSION, false))
        return REFUSE(attempt->call, REGISTRY_NOT_PERMITTED,
                      "cannot import, since subject \"%s\" has versions; force=true overrides this",
                      subject->name);
    return store(attempt, subject->config,
                 request->mode == MODE_COUNT ? "" : MODE_NAMES[request->mode],
                 careful && subject->name[0] == 0);
}

bool registry_set_mode(struct registry_call *call, const char *subject, const char *mode,
                       bool force)
{
    struct mode_request request = {.force = force, .mode = mode ? mode_find(mode) : MODE_COUNT};
    if (mode && request.mode == MODE_COUNT)
        return REFUSE(call, REGISTRY_BAD_MODE,
                      "the mode must be READWRITE, READONLY, READONLY_OVERRIDE or IMPORT");
    return attempt_run(call, subject, write_mode, &request);
}
