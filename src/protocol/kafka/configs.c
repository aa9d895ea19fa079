#include "protocol/kafka/configs.h"

bool configs_read(struct arena *arena, struct slice name, struct slice value, struct setting *out,
                  struct error *err)
{
    *out = (struct setting){.key = arena_text(arena, name), .value = arena_text(arena, value)};
    if (value.data == NULL)
        return FAIL(err, ERROR_INVALID_SETTING, "the value of config %.100s is null", out->key);
    return (strlen(out->key) == name.size && strlen(out->value) == value.size) ||
           FAIL(err, ERROR_INVALID_SETTING, "config %.100s holds a NUL byte", out->key);
}
