#pragma once

#include "base/core.h"

#define UUID_TEXT_BYTES 37 /* with the NUL */

struct uuid {
    uint8_t bytes[16];
};

/* Version 4. */
struct uuid uuid_random(void);

/* Lower case, with hyphens. */
void uuid_format(struct uuid uuid, char out[UUID_TEXT_BYTES]);
