/* What consumers put in the bytes that the classic group protocol passes around.
 *
 *   subscription  version (16 bits), topics, user data; from version 1 the partitions that it owns,
 *                 from 2 its generation, and from 3 its rack
 *   assignment    version (16 bits), partitions, user data
 *
 * Partitions are given as an array of topics, each with its name and its indexes. Strings, bytes
 * and arrays are written as in a message that is not flexible. Later versions may add to the end.
 */
#pragma once

#include "group/consumer_format.h"

extern const struct consumer_format CONSUMER_PROTOCOL;

/* Visits partitions as far as the assignment can be read. */
void consumer_protocol_visit(struct slice assignment,
                             void (*visit)(void *context, struct slice topic, int32_t partition),
                             void *context);
