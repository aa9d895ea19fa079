/* The registry's limits. Those of a schema's size are in format/typed/language.h. */
#pragma once

#include "base/core.h"

#define SUBJECT_BYTES_MAX 1000 /* and a reference's name */
#define SUBJECT_VERSIONS_MAX 10000
#define REGISTRY_ANNOTATION_BYTES_MAX (64 * KIB) /* metadata, a rule set or a config, as JSON */

/* Of the newest versions, with what they refer to, that a table is asked about. */
#define REGISTRY_HISTORY_BYTES_MAX (64 * MIB)

/* Of one change that others keep getting in ahead of. */
#define REGISTRY_ATTEMPTS_MAX 200

/* Of one request to an external registry. */
#define EXTERNAL_TIMEOUT_MS_MAX 300000
#define EXTERNAL_REPLY_BYTES_MAX (16 * MIB)

#define EXTERNAL_PAUSE_MS 1000 /* after a failure, during which calls fail without asking */
#define EXTERNAL_CACHE_BYTES_MAX (16 * MIB)

/* Of the items of one list, and of the whole schemas, and their bytes, in one. */
#define REGISTRY_PAGE_ITEMS_MAX 100000
#define REGISTRY_PAGE_SCHEMAS_MAX 1000
#define REGISTRY_PAGE_BYTES_MAX (32 * MIB)
