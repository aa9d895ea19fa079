#include "schema/annotations.h"

#include "base/jansson.h"
#include "schema/limits.h"

static const char *const RULE_LISTS[] = {"migrationRules", "domainRules", "encodingRules"};

static bool is_texts(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool is_text(json_t *value)
{
    return json_is_string(value);
}

static bool is_object_of(json_t *object, bool (*suits)(json_t *))
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!suits(json_object_iter_value(at)))
            return false;
    return json_is_object(object);
}

static bool check_object(struct registry_call *call, int code, const char *name, json_t *value)
{
    if (!json_is_object(value))
        return REFUSE(call, code, "\"%s\" must be an object", name);
    return json_dumpb(value, NULL, 0, JSON_COMPACT) <= REGISTRY_ANNOTATION_BYTES_MAX ||
           REFUSE(call, REGISTRY_TOO_LARGE, "\"%s\" is past the limit of %zu bytes", name,
                  REGISTRY_ANNOTATION_BYTES_MAX);
}

bool metadata_check(struct registry_call *call, const char *name, json_t *metadata)
{
    if (metadata && !check_object(call, REGISTRY_BAD_SCHEMA, name, metadata))
        return false;
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        if (!json_is_null(value) && !(strcmp(key, "tags") == 0 && is_object_of(value, is_texts)) &&
            !(strcmp(key, "properties") == 0 && is_object_of(value, is_text)) &&
            !(strcmp(key, "sensitive") == 0 && is_texts(value)))
            return REFUSE(call, REGISTRY_BAD_SCHEMA,
                          "\"%s\" cannot hold this \"%s\": it takes \"properties\" (an object of "
                          "strings), \"tags\" (one of lists of strings) and \"sensitive\" (a list)",
                          name, key);
    }
    return true;
}

static bool check_rule_list(struct registry_call *call, const char *key, json_t *list,
                            json_t *names)
{
    if (!json_is_array(list))
        return REFUSE(call, REGISTRY_BAD_RULES, "\"%s\" must be a list of rules", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *rule = json_array_get(list, i);
        const char *name = json_string_value(json_object_get(rule, "name"));
        if (name == NULL || name[0] == 0 || !json_is_string(json_object_get(rule, "type")))
            return REFUSE(call, REGISTRY_BAD_RULES, "%s[%zu] needs a \"name\" and a \"type\"", key,
                          i);
        if (json_object_get(names, name))
            return REFUSE(call, REGISTRY_BAD_RULES, "two rules are named \"%s\"", name);
        jansson_set(names, name, json_true());
    }
    return true;
}

static bool is_rule_list(const char *key)
{
    for (size_t i = 0; i < ARRAY_COUNT(RULE_LISTS); i++)
        if (strcmp(key, RULE_LISTS[i]) == 0)
            return true;
    return false;
}

bool rules_check(struct registry_call *call, const char *name, json_t *rules)
{
    bool ok = rules == NULL || check_object(call, REGISTRY_BAD_RULES, name, rules);
    json_t *names = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(rules, key, value)
    {
        if (!ok || json_is_null(value) || (strcmp(key, "enableAt") == 0 && json_is_string(value)))
            continue;
        ok = is_rule_list(key)
                 ? check_rule_list(call, key, value, names)
                 : REFUSE(call, REGISTRY_BAD_RULES, "\"%s\" cannot hold this \"%s\"", name, key);
    }
    json_decref(names);
    return ok;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *sorted_union(json_t *first, json_t *second)
{
    VEC(const char *) all = {0};
    for (size_t i = 0; i < json_array_size(first); i++)
        VEC_PUSH(&all, json_string_value(json_array_get(first, i)));
    for (size_t i = 0; i < json_array_size(second); i++)
        VEC_PUSH(&all, json_string_value(json_array_get(second, i)));
    VEC_SORT(&all, compare_texts);
    json_t *result = json_array();
    for (size_t i = 0; i < all.count; i++)
        if (i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0)
            jansson_append(result, json_string(all.items[i]));
    VEC_FREE(&all);
    return result;
}

static void put_members(json_t *to, json_t *from)
{
    const char *key;
    json_t *value;
    json_object_foreach(from, key, value)
    {
        if (!json_is_null(value))
            jansson_set(to, key, json_incref(value));
    }
}

static json_t *overlay(json_t *under, json_t *over)
{
    json_t *result = json_object();
    put_members(result, under);
    put_members(result, over);
    return result;
}

static json_t *unless_empty(json_t *value)
{
    if (json_object_size(value) + json_array_size(value) > 0)
        return value;
    json_decref(value);
    return NULL;
}

json_t *metadata_merge(json_t *under, json_t *over)
{
    json_t *tags = overlay(json_object_get(under, "tags"), json_object_get(over, "tags"));
    for (void *at = json_object_iter(tags); at; at = json_object_iter_next(tags, at))
        json_object_iter_set_new(tags, at, sorted_union(json_object_iter_value(at), NULL));
    json_t *properties =
        overlay(json_object_get(under, "properties"), json_object_get(over, "properties"));
    json_t *sensitive =
        sorted_union(json_object_get(under, "sensitive"), json_object_get(over, "sensitive"));
    return unless_empty(json_pack("{so* so* so*}", "tags", unless_empty(tags), "properties",
                                  unless_empty(properties), "sensitive", unless_empty(sensitive)));
}

static json_t *merge_rule_list(json_t *under, json_t *over)
{
    json_t *replaced = json_object();
    for (size_t i = 0; i < json_array_size(over); i++)
        jansson_set(replaced, json_string_value(json_object_get(json_array_get(over, i), "name")),
                    json_true());
    json_t *result = json_array();
    for (size_t i = 0; i < json_array_size(under); i++) {
        json_t *rule = json_array_get(under, i);
        if (!json_object_get(replaced, json_string_value(json_object_get(rule, "name"))))
            jansson_append(result, overlay(rule, NULL));
    }
    for (size_t i = 0; i < json_array_size(over); i++)
        jansson_append(result, overlay(json_array_get(over, i), NULL));
    json_decref(replaced);
    return unless_empty(result);
}

json_t *rules_merge(json_t *under, json_t *over)
{
    json_t *result = overlay(under, over);
    for (size_t i = 0; i < ARRAY_COUNT(RULE_LISTS); i++) {
        const char *key = RULE_LISTS[i];
        json_t *list = merge_rule_list(json_object_get(under, key), json_object_get(over, key));
        if (list)
            jansson_set(result, key, list);
        else
            json_object_del(result, key);
    }
    return unless_empty(result);
}

const char *annotation_text(json_t *value, struct arena *arena)
{
    if (json_object_size(value) == 0)
        return "";
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_SORT_KEYS);
    char *text = arena_alloc(arena, size + 1, 1);
    json_dumpb(value, text, size, JSON_COMPACT | JSON_SORT_KEYS);
    return text;
}

json_t *annotation_parse(const char *text)
{
    return text[0] ? json_loads(text, 0, NULL) : NULL;
}

const char *metadata_property(const char *metadata, const char *key, struct arena *arena)
{
    json_t *parsed = annotation_parse(metadata);
    const char *value =
        json_string_value(json_object_get(json_object_get(parsed, "properties"), key));
    value = value ? arena_text(arena, slice_of_text(value)) : NULL;
    json_decref(parsed);
    return value;
}

bool metadata_has(const char *metadata, json_t *properties)
{
    json_t *parsed = annotation_parse(metadata);
    json_t *own = json_object_get(parsed, "properties");
    bool has = own != NULL;
    const char *key;
    json_t *value;
    json_object_foreach(properties, key, value) has =
        has && json_equal(json_object_get(own, key), value);
    json_decref(parsed);
    return has;
}

const char *metadata_with(const char *metadata, const char *key, const char *value,
                          struct arena *arena)
{
    json_t *parsed = annotation_parse(metadata);
    json_object_del(json_object_get(parsed, "properties"), key);
    json_t *added = json_pack("{s{ss*}}", "properties", key, value);
    json_t *merged = metadata_merge(parsed, added);
    const char *text = annotation_text(merged, arena);
    json_decref(merged);
    json_decref(added);
    json_decref(parsed);
    return text;
}
