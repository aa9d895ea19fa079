/* Lines for the operator, on stderr. Any thread. Control characters are escaped, so a client's text
 * cannot forge a line. */
#pragma once

#include "base/error.h"

void logging_info(const char *format, ...) PRINTF_LIKE(1, 2);
void logging_warn(const char *format, ...) PRINTF_LIKE(1, 2);

/* Logs "context: message (hint)". */
void logging_error(const struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
