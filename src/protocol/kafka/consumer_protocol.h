/* What consumers put in the bytes that the classic group protocol passes around.
 *
 *   subscription  version (16 bits), topics, and more
 *   assignment    version (16 bits), then for each topic its name and its partitions, and more
 *
 * Strings and arrays are written as in a message that is not flexible. */
#pragma once

#include "base/slice.h"

/* True also where the subscription cannot be read. */
bool consumer_protocol_subscribes(struct slice subscription, struct slice topic);

/* Visits partitions as far as the assignment can be read. */
void consumer_protocol_visit(struct slice assignment,
                             void (*visit)(void *context, struct slice topic, int32_t partition),
                             void *context);
