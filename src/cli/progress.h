/* A line on stderr, if that is a terminal, which shows how far a command is. Starts zeroed, and is
 * then silent. */
#pragma once

#include "base/core.h"

#define PROGRESS_INTERVAL_MS 100

struct progress {
    bool is_on;
    bool is_drawn;
    uint64_t total_bytes;   /* or 0 if that is not known */
    uint64_t earlier_bytes; /* of the files that are done */
    uint64_t records;
    const char *verb;
    int64_t started_ms; /* with this verb */
    uint64_t started_bytes;
    int64_t next_ms;
};

void progress_start(struct progress *progress, uint64_t total_bytes);

/* `bytes` is the position in the present file. The verb is a literal. */
void progress_show(struct progress *progress, const char *verb, uint64_t bytes);

/* Call before anything else is printed. */
void progress_clear(struct progress *progress);
