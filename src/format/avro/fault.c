#include "format/avro/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool fault_set(struct fault *fault, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->error.message, sizeof fault->error.message, format, arguments);
    va_end(arguments);
    fault->error.code = code;
    fault->error.hint[0] = 0;
    fault->path_size = 0;
    fault->cut = false;
    return false;
}

static bool prepend(struct fault *fault, char mark, struct slice part)
{
    fault->cut |= part.size >= FAULT_PATH_BYTES - fault->path_size;
    if (!fault->cut) {
        fault->path_size += part.size + 1;
        char *start = fault->path + FAULT_PATH_BYTES - fault->path_size;
        *start = mark;
        memcpy(start + 1, part.data, part.size);
    }
    return false;
}

bool fault_in_field(struct fault *fault, struct slice name)
{
    return prepend(fault, '.', name);
}

bool fault_in_item(struct fault *fault, size_t index)
{
    char text[32];
    snprintf(text, sizeof text, "%zu]", index);
    return prepend(fault, '[', slice_of_text(text));
}

bool fault_report(const struct fault *fault, struct error *err)
{
    struct slice path =
        slice_of(fault->path + FAULT_PATH_BYTES - fault->path_size, fault->path_size);
    if (path.size > 0 && path.data[0] == '.')
        path = slice_from(path, 1);
    error_set(err, fault->error.code, "%s%.*s%s%s", fault->cut ? "..." : "", SLICE_PRINT(path),
              path.size > 0 ? ": " : "", fault->error.message);
    error_hint(err, "%s", fault->error.hint);
    return false;
}
