/* The keywords that look inside arrays and objects. A key that an object has twice is checked
 * twice. */
#include "format/json_schema/validating.h"

/* Keeping something in memory costs more steps than looking at it, which bounds the memory too. */
#define STEPS_PER_NOTE 16
#define NAME_BYTES_PER_STEP 32

static void note_evaluated(const struct trial *t, size_t index)
{
    if (t->tracks && trial_charge(t, STEPS_PER_NOTE))
        VEC_PUSH(&t->validator->evaluated, (uint32_t)index);
}

static bool apply_to_item(const struct trial *t, const struct rule *rule,
                          const struct instance *item, size_t index)
{
    if (!validator_apply(t->validator, rule, item, false))
        return false;
    note_evaluated(t, index);
    return true;
}

bool trial_prefix_items(const struct trial *t)
{
    const struct entries *prefix = t->setting.entries;
    const struct instance *item = t->value + 1;
    for (size_t i = 0; i < MIN(prefix->count, t->value->size); i++, item = instance_after(item)) {
        if (!apply_to_item(t, prefix->items[i].rule, item, i))
            return false;
    }
    return true;
}

bool trial_items(const struct trial *t)
{
    size_t first = rule_entries(t->rule, KEYWORD_PREFIX_ITEMS)->count;
    const struct instance *item = t->value + 1;
    for (size_t i = 0; i < t->value->size; i++, item = instance_after(item)) {
        if (i >= first && !apply_to_item(t, t->setting.rule, item, i))
            return false;
    }
    return true;
}

bool trial_contains(const struct trial *t)
{
    const struct rule *rule = t->rule;
    struct trial each = *t;
    each.tracks &= rule->resource->draft == DRAFT_2020;
    size_t matches = 0;
    const struct instance *item = t->value + 1;
    for (size_t i = 0; i < t->value->size; i++, item = instance_after(item))
        matches += apply_to_item(&each, t->setting.rule, item, i);
    bool has_least = rule_has(rule, KEYWORD_MIN_CONTAINS);
    if (matches < (has_least ? rule->settings[KEYWORD_MIN_CONTAINS].count : 1))
        each.keyword = has_least ? KEYWORD_MIN_CONTAINS : KEYWORD_CONTAINS;
    else if (rule_has(rule, KEYWORD_MAX_CONTAINS) &&
             matches > rule->settings[KEYWORD_MAX_CONTAINS].count)
        each.keyword = KEYWORD_MAX_CONTAINS;
    else
        return true;
    return trial_fail(&each, NULL, matches);
}

bool trial_unique_items(const struct trial *t)
{
    if (t->value->size < 2)
        return true;
    struct map seen = {0};
    size_t index = 0;
    EACH_ELEMENT (item, t->value) {
        struct slice identity = trial_identity(t, item);
        if (!trial_charge(t, STEPS_PER_NOTE) || map_get(&seen, identity))
            break;
        map_put(&seen, identity, (void *)item);
        index++;
    }
    map_free(&seen);
    return index == t->value->size || trial_fail(t, NULL, index);
}

/* Searches from `*key` on and around, and leaves that past the find: names tend to come in order.
 */
static bool has_member(const struct trial *t, struct slice name, const struct instance **key)
{
    size_t looks = 0;
    bool found = false;
    for (; looks < t->value->size && !found; looks++) {
        if (*key == instance_after(t->value))
            *key = t->value + 1;
        found = slice_equal(instance_text(*key), name);
        *key = instance_after(*key + 1);
    }
    return trial_charge(t, 1 + looks * (1 + name.size / NAME_BYTES_PER_STEP) / 4) && found;
}

bool trial_required(const struct trial *t)
{
    const struct instance *key = t->value + 1;
    for (size_t i = 0; i < t->setting.entries->count; i++) {
        const struct entry *name = &t->setting.entries->items[i];
        if (!has_member(t, name->name, &key))
            return trial_fail(t, name->source, 0);
    }
    return true;
}

/* A property that `false` shuts out is the object's fault, and is reported by its name. */
static bool apply_to_member(const struct trial *t, const struct rule *rule,
                            const struct instance *key, size_t index)
{
    return rule->kinds == 0 ? trial_fail(t, key, 0) : apply_to_item(t, rule, key + 1, index);
}

static bool check_member(const struct trial *t, const struct instance *key, size_t index,
                         const struct entry *listed)
{
    struct validator *v = t->validator;
    if (listed && !apply_to_member(t, listed->rule, key, index))
        return false;
    bool covered = listed != NULL;
    const struct entries *patterns = rule_entries(t->rule, KEYWORD_PATTERN_PROPERTIES);
    for (size_t i = 0; i < patterns->count && v->steps >= 0; i++) {
        if (!regex_search(patterns->items[i].regex, instance_text(key), &v->regexes, &v->steps))
            continue;
        if (!apply_to_member(t, patterns->items[i].rule, key, index))
            return false;
        covered = true;
    }
    const struct rule *others = t->rule->settings[KEYWORD_ADDITIONAL_PROPERTIES].rule;
    return covered || others == NULL || apply_to_member(t, others, key, index);
}

/* The first of the three keywords does the work of all. */
bool trial_members(const struct trial *t)
{
    if (t->rule->keywords & (KEYWORD_BIT(t->keyword) - KEYWORD_BIT(KEYWORD_PROPERTIES)))
        return true;
    const struct entries *properties = rule_entries(t->rule, KEYWORD_PROPERTIES);
    size_t next = 0;
    const struct instance *key = t->value + 1;
    for (size_t i = 0; i < t->value->size; i++, key = instance_after(key + 1)) {
        struct slice name = instance_text(key);
        const struct entry *listed =
            next < properties->count && slice_equal(properties->items[next].name, name)
                ? &properties->items[next]
                : entries_find(properties, name);
        next = listed ? (size_t)(listed - properties->items) + 1 : next;
        if (!trial_charge(t, 1 + name.size / NAME_BYTES_PER_STEP) ||
            !check_member(t, key, i, listed))
            return false;
    }
    return true;
}

bool trial_property_names(const struct trial *t)
{
    EACH_KEY (key, t->value) {
        if (!validator_apply(t->validator, t->setting.rule, key, false))
            return trial_fail(t, key, 0);
    }
    return true;
}

static bool check_dependency(const struct trial *t, const struct entry *dependency)
{
    if (dependency->rule)
        return validator_apply(t->validator, dependency->rule, t->value, t->tracks);
    const struct instance *key = t->value + 1;
    EACH_ELEMENT (name, dependency->source) {
        if (!has_member(t, instance_text(name), &key))
            return trial_fail(t, name, 0);
    }
    return true;
}

bool trial_dependencies(const struct trial *t)
{
    EACH_KEY (key, t->value) {
        const struct entry *dependency = entries_find(t->setting.entries, instance_text(key));
        if (!trial_charge(t, 1 + key->size / NAME_BYTES_PER_STEP) ||
            (dependency && !check_dependency(t, dependency)))
            return false;
    }
    return true;
}

bool trial_unevaluated(const struct trial *t)
{
    struct validator *v = t->validator;
    size_t count = t->value->size;
    if (!trial_charge(t, count + v->evaluated.count - t->first))
        return false;
    bool *evaluated = mem_zeroed(count + 1, sizeof *evaluated);
    for (size_t i = t->first; i < v->evaluated.count; i++)
        evaluated[v->evaluated.items[i]] = true;
    size_t has_key = t->value->kind == INSTANCE_OBJECT;
    const struct instance *child = t->value + 1;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++, child = instance_after(child + has_key))
        ok = evaluated[i] ||
             (has_key ? apply_to_member : apply_to_item)(t, t->setting.rule, child, i);
    free(evaluated);
    return ok;
}
