/* The input of `tarn produce`: a file's bytes as they arrive, and the formats that cut them into
 * records. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define INPUT_RECORD_BYTES_MAX (64 * MIB)

enum input_result {
    INPUT_RECORD,
    INPUT_NEEDS_BYTES, /* never once the input has ended */
    INPUT_END,
    INPUT_FAILED,
};

struct input {
    const char *name;
    int fd;
    bool ended; /* the file has no more bytes than are here */
    struct buf bytes;
    size_t used;   /* of them */
    uint64_t line; /* of the first byte that is not used; after a failure, of the fault */
    uint64_t record_count;
    uint8_t magic[4]; /* the file's first bytes, then zeros */
    size_t magic_size;
    int state; /* the format's own; 0 at first */
};

struct input_record {
    struct slice value; /* lasts until the next input_read() */
    uint64_t line;
};

struct input_format {
    const char *name;
    enum input_result (*next)(struct input *input, struct input_record *out, struct error *err);
};

/* One JSON array, whose elements are the records, or else values one after another. */
extern const struct input_format INPUT_JSON;

/* Values one after another, even if the first is an array. */
extern const struct input_format INPUT_JSON_LINES;

/* "-" is stdin. Close it whatever the result. */
MUST_USE bool input_open(struct input *input, const char *path, struct error *err);
void input_close(struct input *input);

/* Whether input_read() would find something within the time. */
bool input_ready(const struct input *input, int timeout_ms);

/* Waits for more bytes, or for the end. */
MUST_USE bool input_read(struct input *input, struct error *err);

struct slice input_rest(const struct input *input);

/* Moves past bytes, counting their lines. */
void input_use(struct input *input, size_t size);

/* What the file is by its first bytes, as the cause of a failure. Leaves `err` alone if they say
 * nothing. */
void input_explain_magic(const struct input *input, struct error *err);

/* Replaces `*key` with a field of a valid JSON record: the text of a string, or the spelling of any
 * other value. `field` is a key of the record, or a path with dots. */
MUST_USE bool input_json_key(struct slice record, const char *field, struct buf *key,
                             struct error *err);
