/* Fetch. Versions before 4 expect record formats that are not served. */
#include "protocol/kafka/api_fetch.h"

#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"

static const struct kafka_field replica_state[] = {
    FIELD(replica_state, replica_id, .since = 15, .preset = -1),
    FIELD(replica_state, replica_epoch, .since = 15, .preset = -1),
    {0},
};

static const struct kafka_field fetch_partition[] = {
    FIELD(fetch_partition, partition),
    FIELD(fetch_partition, current_leader_epoch, .since = 9, .preset = -1),
    FIELD(fetch_partition, fetch_offset),
    FIELD(fetch_partition, last_fetched_epoch, .since = 12, .preset = -1),
    FIELD(fetch_partition, log_start_offset, .since = 5, .preset = -1),
    FIELD(fetch_partition, partition_max_bytes),
    {0},
};

static const struct kafka_field fetch_topic[] = {
    FIELD(fetch_topic, topic, .before = 13),
    FIELD(fetch_topic, topic_id, .since = 13),
    STRUCTS(fetch_topic, partitions, fetch_partition),
    {0},
};

static const struct kafka_field forgotten_topic[] = {
    FIELD(forgotten_topic, topic, .since = 7, .before = 13),
    FIELD(forgotten_topic, topic_id, .since = 13),
    ARRAY(forgotten_topic, partitions, .since = 7),
    {0},
};

static const struct kafka_field fetch_request[] = {
    FIELD(fetch_request, cluster_id, .since = 12, NULLABLE(12), TAG(0)),
    FIELD(fetch_request, replica_id, .before = 15, .preset = -1),
    STRUCT(fetch_request, replica_state, replica_state, .since = 15, TAG(1)),
    FIELD(fetch_request, max_wait_ms),
    FIELD(fetch_request, min_bytes),
    FIELD(fetch_request, max_bytes, .since = 3, .preset = INT32_MAX),
    FIELD(fetch_request, isolation_level, .since = 4),
    FIELD(fetch_request, session_id, .since = 7),
    FIELD(fetch_request, session_epoch, .since = 7, .preset = -1),
    STRUCTS(fetch_request, topics, fetch_topic),
    STRUCTS(fetch_request, forgotten_topics_data, forgotten_topic, .since = 7),
    FIELD(fetch_request, rack_id, .since = 11),
    {0},
};

static const struct kafka_field fetched_abort[] = {
    FIELD(fetched_abort, producer_id, .since = 4),
    FIELD(fetched_abort, first_offset, .since = 4),
    {0},
};

static const struct kafka_field fetched_divergence[] = {
    FIELD(fetched_divergence, epoch, .since = 12, .preset = -1),
    FIELD(fetched_divergence, end_offset, .since = 12, .preset = -1),
    {0},
};

static const struct kafka_field fetched_partition[] = {
    FIELD(fetched_partition, partition_index),
    FIELD(fetched_partition, error_code),
    FIELD(fetched_partition, high_watermark),
    FIELD(fetched_partition, last_stable_offset, .since = 4, .preset = -1),
    FIELD(fetched_partition, log_start_offset, .since = 5, .preset = -1),
    STRUCT(fetched_partition, diverging_epoch, fetched_divergence, .since = 12, TAG(0)),
    STRUCTS(fetched_partition, aborted_transactions, fetched_abort, .since = 4, NULLABLE(4)),
    FIELD(fetched_partition, preferred_read_replica, .since = 11, .preset = -1),
    BYTES(fetched_partition, records, NULLABLE(0)),
    {0},
};

static const struct kafka_field fetched_topic[] = {
    FIELD(fetched_topic, topic, .before = 13),
    FIELD(fetched_topic, topic_id, .since = 13),
    STRUCTS(fetched_topic, partitions, fetched_partition),
    {0},
};

static const struct kafka_field fetch_response[] = {
    FIELD(fetch_response, throttle_time_ms, .since = 1),
    FIELD(fetch_response, error_code, .since = 7),
    FIELD(fetch_response, session_id, .since = 7),
    STRUCTS(fetch_response, responses, fetched_topic),
    {0},
};

const struct kafka_api API_FETCH = {
    .name = "Fetch",
    .key = 1,
    .version_min = 4,
    .version_max = 18,
    .flexible_since = 12,
    .request = MESSAGE(fetch_request),
    .response = MESSAGE(fetch_response),
    .serve = fetch_serve,
};
