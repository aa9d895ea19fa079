/* What the APIs that carry configs share. */
#pragma once

#include "base/arena.h"
#include "policy/settings.h"

enum config_resource {
    RESOURCE_TOPIC = 2,
    RESOURCE_BROKER = 4,
};

enum config_source {
    SOURCE_TOPIC = 1,
    SOURCE_BROKER_FILE = 4,
    SOURCE_DEFAULT = 5,
};

/* Copies a config that a client wants to set. ERROR_INVALID_SETTING for a null or a NUL. */
MUST_USE bool configs_read(struct arena *arena, struct slice name, struct slice value,
                           struct setting *out, struct error *err);
