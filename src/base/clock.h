/* Time, passed in so that tests can replace it. */
#pragma once

#include "base/core.h"

struct clock {
    int64_t (*wall_ms)(const struct clock *clock);   /* since 1970; can jump */
    int64_t (*steady_ms)(const struct clock *clock); /* since some start; never goes back */
};

const struct clock *clock_system(void);

static inline int64_t clock_wall_ms(const struct clock *clock)
{
    return clock->wall_ms(clock);
}

static inline int64_t clock_steady_ms(const struct clock *clock)
{
    return clock->steady_ms(clock);
}
