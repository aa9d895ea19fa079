#include "cli/kafka_client.h"

#include "protocol/kafka/api_metadata.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/codes.h"
#include "topic/topic.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define METADATA_VERSION 9
#define PAUSE_MS_MIN 50
#define PAUSE_MS_MAX 1000

static bool connect_if_needed(struct kafka_client *client, struct error *err)
{
    return client->fd >= 0 ||
           endpoint_connect(&client->broker, KAFKA_CLIENT_TIMEOUT_MS, &client->fd, err);
}

static void disconnect(struct kafka_client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
}

bool kafka_client_open(struct kafka_client *client, const char *address, struct error *err)
{
    *client = (struct kafka_client){.fd = -1};
    return endpoint_parse(address, &client->broker, err) && connect_if_needed(client, err);
}

void kafka_client_close(struct kafka_client *client)
{
    disconnect(client);
    buf_free(&client->received);
    arena_free(&client->arena);
}

/* `result` is that of a send() or recv() that moved nothing. */
static bool fail_transfer(ssize_t result, struct error *err)
{
    if (result < 0 && errno == EAGAIN)
        return FAIL(err, ERROR_IO, "the broker did not answer within %d seconds",
                    KAFKA_CLIENT_TIMEOUT_MS / 1000);
    error_set_system(err, result == 0 ? ECONNRESET : errno, "lost the connection to the broker");
    err->code = ERROR_UNAVAILABLE;
    return false;
}

static bool send_frame(struct kafka_client *client, const struct kafka_frame *frame,
                       struct error *err)
{
    size_t count;
    struct slice *parts = kafka_frame_parts(frame, &client->arena, &count);
    while (count > 0 && parts[count - 1].size == 0)
        count--;
    for (size_t i = 0; i < count; i++) {
        int flags = MSG_NOSIGNAL | (i + 1 < count ? MSG_MORE : 0);
        while (parts[i].size > 0) {
            ssize_t sent = send(client->fd, parts[i].data, parts[i].size, flags);
            if (sent < 0 && errno != EINTR)
                return fail_transfer(sent, err);
            parts[i] = slice_from(parts[i], (size_t)MAX(sent, 0));
        }
    }
    return true;
}

/* Replaces what was received before. */
static bool receive(struct kafka_client *client, size_t size, struct error *err)
{
    client->received.size = 0;
    while (client->received.size < size) {
        size_t missing = size - client->received.size;
        ssize_t got = recv(client->fd, buf_reserve(&client->received, missing), missing, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail_transfer(got, err);
        client->received.size += (size_t)MAX(got, 0);
    }
    return true;
}

static bool receive_frame(struct kafka_client *client, struct error *err)
{
    if (!receive(client, sizeof(uint32_t), err))
        return false;
    size_t size = load_be32(client->received.data);
    if (size > KAFKA_CLIENT_ANSWER_BYTES_MAX)
        return FAIL(err, ERROR_INVALID, "the answer from %s port %u is not Kafka's",
                    client->broker.host, client->broker.port);
    return receive(client, size, err);
}

static bool pause_before_retry(struct kafka_retry *retry)
{
    if (retry->waited_ms >= KAFKA_CLIENT_RETRY_MS)
        return false;
    int pause_ms = (int)MIN(PAUSE_MS_MIN + retry->waited_ms / 2, PAUSE_MS_MAX);
    poll(NULL, 0, pause_ms);
    retry->waited_ms += pause_ms;
    return true;
}

static bool exchange(struct kafka_client *client, const struct kafka_frame *frame,
                     struct error *err)
{
    struct kafka_retry retry = {0};
    while (!(connect_if_needed(client, err) && send_frame(client, frame, err) &&
             receive_frame(client, err))) {
        disconnect(client);
        if (err->code != ERROR_UNAVAILABLE || !pause_before_retry(&retry))
            return false;
    }
    return true;
}

bool kafka_client_call(struct kafka_client *client, const struct kafka_api *api, int16_t version,
                       const void *question, void **answer, struct error *err)
{
    arena_free(&client->arena);
    client->correlation_id = client->correlation_id % INT32_MAX + 1;
    struct kafka_header header = {api->key, version, client->correlation_id, SLICE_LITERAL("tarn")};
    struct kafka_frame frame = {0};
    bool ok =
        kafka_encode_request(api, header, question, &frame, err) && exchange(client, &frame, err);
    kafka_frame_free(&frame);
    if (!ok)
        return false;

    struct reader r = reader_of(buf_slice(&client->received));
    if ((int32_t)reader_be32(&r) != header.correlation_id)
        return FAIL(err, ERROR_INVALID, "the broker answered another request");
    struct kafka_decoding how = {api, version, &client->arena, KAFKA_CLIENT_ANSWER_BYTES_MAX};
    if (kafka_decode_response(&how, &r, answer, err))
        return true;
    error_wrap(err, "bad %s answer", api->name);
    return false;
}

bool kafka_retry(struct kafka_retry *retry, int16_t code, struct slice message, struct error *err)
{
    if (kafka_code_retriable(code) && pause_before_retry(retry))
        return true;
    if (message.size > 0)
        return FAIL(err, ERROR_INVALID, "%.*s", SLICE_PRINT(message));
    return FAIL(err, ERROR_INVALID, "%s (Kafka error %d)", kafka_code_text(code), code);
}

static bool describe_topic(struct kafka_client *client, const char *topic, bool create,
                           int32_t *count, struct error *err)
{
    struct metadata_wanted wanted = {.name = slice_of_text(topic)};
    struct metadata_request question = {.topics = {&wanted, 1},
                                        .allow_auto_topic_creation = create};
    struct kafka_retry retry = {0};
    const struct metadata_topic *found;
    do {
        void *decoded;
        if (!kafka_client_call(client, &API_METADATA, METADATA_VERSION, &question, &decoded, err))
            return false;
        const struct metadata_response *answer = decoded;
        if (answer->topics.count != 1)
            return FAIL(err, ERROR_INVALID, "the broker did not describe topic %s", topic);
        found = answer->topics.items;
        *count = (int32_t)found->partitions.count;
        if (found->error_code == KAFKA_NONE)
            return *count > 0 || FAIL(err, ERROR_INVALID, "topic %s has no partitions", topic);
    } while (kafka_retry(&retry, found->error_code, SLICE_NULL, err));

    if (found->error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION) {
        error_wrap(err, "topic %s", topic);
        return false;
    }
    error_set(err, ERROR_NOT_FOUND, "there is no topic \"%s\"", topic);
    error_hint(err, "`tarn topic list` shows the topics, and `tarn topic create` makes one");
    return false;
}

bool kafka_client_find_topic(struct kafka_client *client, const char *topic, bool create,
                             int32_t partition, int32_t *count, struct error *err)
{
    if (!topic_check_name(slice_of_text(topic), err) ||
        !describe_topic(client, topic, create, count, err))
        return false;
    return partition < *count ||
           FAIL(err, ERROR_NOT_FOUND, "topic %s has no partition %d; its last is %d", topic,
                partition, *count - 1);
}
