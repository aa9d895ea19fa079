/* Kafka's messages, read into plain structs and written from them, as a table of fields describes.
 *
 * A frame is a 32-bit size, a header and a body. Integers are big-endian. Strings, bytes and arrays
 * follow their length, -1 for null: 16 bits for a string and 32 for the others. From an API's first
 * "flexible" version on, a length is instead an unsigned varint one too large, and every struct
 * ends with a count of tagged fields, each a tag, a size and a value. No I/O; any thread. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/reader.h"
#include "base/uuid.h"
#include "base/vec.h"

#define KAFKA_STRING_BYTES_MAX INT16_MAX

/* With the member that holds each. */
enum kafka_type {
    KAFKA_BOOL,   /* bool */
    KAFKA_INT8,   /* int8_t */
    KAFKA_INT16,  /* int16_t */
    KAFKA_INT32,  /* int32_t */
    KAFKA_INT64,  /* int64_t */
    KAFKA_UUID,   /* struct uuid */
    KAFKA_STRING, /* struct slice */
    KAFKA_BYTES,  /* struct slice */
    KAFKA_STRUCT, /* KAFKA_ARRAY() of them, or a pointer to one */
};

/* `items` is NULL for a null array. Where a field cannot be null, null is written as empty. */
#define KAFKA_ARRAY(type) \
    struct { \
        type *items; \
        size_t count; \
    }

/* Gives an array `wanted` zeroed items. */
#define KAFKA_ARRAY_INIT(array, arena, wanted) \
    ((array)->count = (wanted), \
     (array)->items = arena_alloc(arena, (array)->count, sizeof *(array)->items))

/* A table of these ends with a zeroed one. describe.h has the macros that write them. */
struct kafka_field {
    const char *name; /* Kafka's own, in snake case */
    enum kafka_type type;
    bool array;
    size_t offset;                    /* of the member */
    size_t size;                      /* of the member, or of what it points to */
    const struct kafka_field *fields; /* of a struct */

    int16_t since;  /* the first version that has it */
    int16_t before; /* the first that has it no longer, or 0 */
    bool nullable;
    int16_t nullable_since;
    bool tagged; /* listed in order of tag; those that a table leaves out are skipped */
    uint32_t tag;
    int64_t preset; /* what a number is where the message does not have it */
};

struct kafka_message {
    const struct kafka_field *fields;
    size_t size;
};

struct request;

struct kafka_api {
    const char *name;
    int16_t key;
    int16_t version_min;
    int16_t version_max;
    int16_t flexible_since;
    struct kafka_message request;
    struct kafka_message response;

    void (*serve)(struct request *request); /* see request.h */
    bool pipelined;                         /* several may be in progress on one connection */
};

/* Knowing no version yet, a client could not tell which header to expect: this API's has no tags.
 */
#define KAFKA_KEY_API_VERSIONS 18

struct kafka_header {
    int16_t key;
    int16_t version;
    int32_t correlation_id;
    struct slice client_id;
};

/* What has the same form in every request. Check `r->failed`. */
struct kafka_header kafka_read_header(struct reader *r);

struct kafka_decoding {
    const struct kafka_api *api;
    int16_t version;
    struct arena *arena;
    size_t bytes_max; /* to take from the arena; ERROR_TOO_LARGE past it */
};

/* `r` stands after kafka_read_header(), or after a response's correlation id. `*out` lies in the
 * arena and borrows the bytes. Bytes after the body are ignored, as Kafka ignores them: librdkafka
 * sends some. */
MUST_USE bool kafka_decode_request(const struct kafka_decoding *how, struct reader *r, void **out,
                                   struct error *err);
MUST_USE bool kafka_decode_response(const struct kafka_decoding *how, struct reader *r, void **out,
                                    struct error *err);

struct kafka_splice {
    size_t position;
    struct slice bytes;
};

/* A whole frame, size included. Large byte fields are borrowed, not copied. Starts zeroed. */
struct kafka_frame {
    struct buf bytes;
    VEC(struct kafka_splice) splices;
};

/* ERROR_TOO_LARGE for a string or a frame that the protocol cannot carry. */
MUST_USE bool kafka_encode_request(const struct kafka_api *api, struct kafka_header header,
                                   const void *body, struct kafka_frame *out, struct error *err);
MUST_USE bool kafka_encode_response(const struct kafka_api *api, struct kafka_header header,
                                    const void *body, struct kafka_frame *out, struct error *err);

/* The frame's bytes in order, as `*count` slices. */
struct slice *kafka_frame_parts(const struct kafka_frame *frame, struct arena *arena,
                                size_t *count);
void kafka_frame_free(struct kafka_frame *frame);
