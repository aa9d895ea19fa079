#include "protocol/kafka/apis.h"

const struct kafka_api *const APIS[] = {
    &API_PRODUCE,                      /* 0 */
    &API_FETCH,                        /* 1 */
    &API_LIST_OFFSETS,                 /* 2 */
    &API_METADATA,                     /* 3 */
    &API_OFFSET_COMMIT,                /* 8 */
    &API_OFFSET_FETCH,                 /* 9 */
    &API_FIND_COORDINATOR,             /* 10 */
    &API_JOIN_GROUP,                   /* 11 */
    &API_HEARTBEAT,                    /* 12 */
    &API_LEAVE_GROUP,                  /* 13 */
    &API_SYNC_GROUP,                   /* 14 */
    &API_DESCRIBE_GROUPS,              /* 15 */
    &API_LIST_GROUPS,                  /* 16 */
    &API_VERSIONS,                     /* 18 */
    &API_CREATE_TOPICS,                /* 19 */
    &API_DELETE_TOPICS,                /* 20 */
    &API_DELETE_RECORDS,               /* 21 */
    &API_INIT_PRODUCER_ID,             /* 22 */
    &API_OFFSET_FOR_LEADER_EPOCH,      /* 23 */
    &API_ADD_PARTITIONS_TO_TXN,        /* 24 */
    &API_ADD_OFFSETS_TO_TXN,           /* 25 */
    &API_END_TXN,                      /* 26 */
    &API_WRITE_TXN_MARKERS,            /* 27 */
    &API_TXN_OFFSET_COMMIT,            /* 28 */
    &API_DESCRIBE_CONFIGS,             /* 32 */
    &API_ALTER_CONFIGS,                /* 33 */
    &API_DESCRIBE_LOG_DIRS,            /* 35 */
    &API_CREATE_PARTITIONS,            /* 37 */
    &API_DELETE_GROUPS,                /* 42 */
    &API_ELECT_LEADERS,                /* 43 */
    &API_INCREMENTAL_ALTER_CONFIGS,    /* 44 */
    &API_LIST_PARTITION_REASSIGNMENTS, /* 46 */
    &API_OFFSET_DELETE,                /* 47 */
    &API_DESCRIBE_CLUSTER,             /* 60 */
    &API_DESCRIBE_PRODUCERS,           /* 61 */
    &API_DESCRIBE_TRANSACTIONS,        /* 65 */
    &API_LIST_TRANSACTIONS,            /* 66 */
    &API_CONSUMER_GROUP_HEARTBEAT,     /* 68 */
    &API_CONSUMER_GROUP_DESCRIBE,      /* 69 */
    &API_LIST_CONFIG_RESOURCES,        /* 74 */
    &API_DESCRIBE_TOPIC_PARTITIONS,    /* 75 */
};

const size_t API_COUNT = ARRAY_COUNT(APIS);

const struct kafka_api *apis_find(int16_t key)
{
    for (size_t i = 0; i < API_COUNT; i++) {
        if (APIS[i]->key == key)
            return APIS[i];
    }
    return NULL;
}
