/* The limits of groups. docs/groups.md says what happens past each. */
#pragma once

#include "base/core.h"

#define GROUPS_MAX 50000
#define GROUP_MEMBERS_MAX 2000    /* with those that were given an id and have yet to join */
#define GROUP_NAME_BYTES_MAX 1024 /* of the id of a group, a member or an instance */
#define GROUP_PROTOCOLS_MAX 32    /* that one member offers */

/* Of one member's subscriptions, and again of its assignment; and of all members of all groups. */
#define GROUP_MEMBER_BYTES_MAX (1 * MIB)
#define GROUPS_MEMBER_BYTES_MAX (128 * MIB)

#define GROUP_OFFSET_METADATA_UNITS_MAX 4096 /* of UTF-16, as Kafka counts */

/* Of all groups. An offset counts as GROUP_OFFSET_BYTES, its group's id and its metadata. */
#define GROUPS_OFFSET_BYTES_MAX (256 * MIB)
#define GROUP_OFFSET_BYTES 256

/* How old the list of topics may be from which the broker assigns. */
#define GROUPS_CATALOG_MS 1000

#define GROUP_SESSION_MS_MAX 1800000
#define GROUP_NEW_MEMBER_MS_MAX 300000 /* that a new member may wait for its first generation */

/* How long an answer to a member waits for the change that it tells of to be durable. */
#define GROUP_SAVE_WAIT_MS_MAX 2000

/* How often offsets that have expired, and groups that hold nothing, are removed. */
#define GROUPS_SWEEP_MS 600000
