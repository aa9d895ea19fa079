/* The APIs that the broker serves. Each is defined, tables and handler, in its api_*.c. */
#pragma once

#include "protocol/kafka/codec.h"

extern const struct kafka_api API_PRODUCE;
extern const struct kafka_api API_FETCH;
extern const struct kafka_api API_LIST_OFFSETS;
extern const struct kafka_api API_METADATA;
extern const struct kafka_api API_OFFSET_COMMIT;
extern const struct kafka_api API_OFFSET_FETCH;
extern const struct kafka_api API_FIND_COORDINATOR;
extern const struct kafka_api API_JOIN_GROUP;
extern const struct kafka_api API_HEARTBEAT;
extern const struct kafka_api API_LEAVE_GROUP;
extern const struct kafka_api API_SYNC_GROUP;
extern const struct kafka_api API_DESCRIBE_GROUPS;
extern const struct kafka_api API_LIST_GROUPS;
extern const struct kafka_api API_VERSIONS;
extern const struct kafka_api API_CREATE_TOPICS;
extern const struct kafka_api API_DELETE_TOPICS;
extern const struct kafka_api API_DELETE_RECORDS;
extern const struct kafka_api API_DESCRIBE_LOG_DIRS;
extern const struct kafka_api API_INIT_PRODUCER_ID;
extern const struct kafka_api API_OFFSET_FOR_LEADER_EPOCH;
extern const struct kafka_api API_ADD_PARTITIONS_TO_TXN;
extern const struct kafka_api API_ADD_OFFSETS_TO_TXN;
extern const struct kafka_api API_END_TXN;
extern const struct kafka_api API_WRITE_TXN_MARKERS;
extern const struct kafka_api API_TXN_OFFSET_COMMIT;
extern const struct kafka_api API_DESCRIBE_CONFIGS;
extern const struct kafka_api API_ALTER_CONFIGS;
extern const struct kafka_api API_CREATE_PARTITIONS;
extern const struct kafka_api API_DELETE_GROUPS;
extern const struct kafka_api API_ELECT_LEADERS;
extern const struct kafka_api API_INCREMENTAL_ALTER_CONFIGS;
extern const struct kafka_api API_LIST_PARTITION_REASSIGNMENTS;
extern const struct kafka_api API_OFFSET_DELETE;
extern const struct kafka_api API_DESCRIBE_CLUSTER;
extern const struct kafka_api API_DESCRIBE_PRODUCERS;
extern const struct kafka_api API_DESCRIBE_TRANSACTIONS;
extern const struct kafka_api API_LIST_TRANSACTIONS;
extern const struct kafka_api API_CONSUMER_GROUP_HEARTBEAT;
extern const struct kafka_api API_CONSUMER_GROUP_DESCRIBE;
extern const struct kafka_api API_LIST_CONFIG_RESOURCES;
extern const struct kafka_api API_DESCRIBE_TOPIC_PARTITIONS;

/* In order of key. */
extern const struct kafka_api *const APIS[];
extern const size_t API_COUNT;

/* NULL if there is none. */
const struct kafka_api *apis_find(int16_t key);

/* Answers an ApiVersions request of an unknown version, which is not decoded. */
void api_versions_refuse(struct request *request);
