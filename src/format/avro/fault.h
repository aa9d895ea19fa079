/* A fault in a value. The cause is set where it is found, and each value around it adds its part of
 * the path on the way out, so a value that is good pays nothing. All of these return false. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define FAULT_PATH_BYTES 200

struct fault {
    struct error error;
    size_t path_size; /* the path ends where the array does */
    bool cut;
    char path[FAULT_PATH_BYTES];
};

bool fault_set(struct fault *fault, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool fault_in_field(struct fault *fault, struct slice name);
bool fault_in_item(struct fault *fault, size_t index);

/* As "lines[2].price: the cause". */
bool fault_report(const struct fault *fault, struct error *err);
