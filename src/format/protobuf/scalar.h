/* Values that are no messages, between text and the wire. "Bits" are what a varint or a fixed value
 * holds. */
#pragma once

#include "format/protobuf/model.h"

#define NANOS_PER_SECOND 1000000000

/* The bits that Google's serializers write for what these are read as. */
static inline uint64_t proto_scalar_normal(enum proto_type type, uint64_t bits)
{
    if (type == PROTO_INT32 || type == PROTO_ENUM)
        return (uint64_t)(int64_t)(int32_t)bits;
    if (type == PROTO_UINT32 || type == PROTO_SINT32)
        return (uint32_t)bits;
    return type == PROTO_BOOL ? bits != 0 : bits;
}

/* Of a float or a double. */
static inline double proto_scalar_real(enum proto_type type, uint64_t bits)
{
    float single;
    double real;
    memcpy(&single, &bits, sizeof single);
    memcpy(&real, &bits, sizeof real);
    return type == PROTO_FLOAT ? single : real;
}

/* Decimal digits and, if `any_base`, octal and hexadecimal as in C. */
MUST_USE bool proto_parse_digits(struct slice text, bool any_base, uint64_t *out);

/* Sets `*bits`, or appends the bytes of a string. JSON is taken more freely than an option. */
MUST_USE bool proto_scalar_parse(const struct proto_field *field, const struct proto_value *value,
                                 bool json, uint64_t *bits, struct buf *bytes, struct error *err);

/* Appends a number, a bool or a constant as .proto text has it. */
void proto_scalar_put_text(const struct proto_field *field, uint64_t bits, struct buf *out);

/* A Timestamp or a Duration. */
struct proto_time {
    int64_t seconds;
    int32_t nanos;
};

/* NULL, or why Protobuf does not allow it. */
static inline const char *proto_time_problem(enum proto_special kind, struct proto_time time)
{
    if (kind == SPECIAL_TIMESTAMP) {
        if (time.seconds < -62135596800 || time.seconds > 253402300799)
            return "the timestamp is outside the years 1 to 9999";
        return time.nanos < 0 || time.nanos >= NANOS_PER_SECOND
                   ? "the timestamp's nanos are outside 0 to 999999999"
                   : NULL;
    }
    if (time.seconds < -315576000000 || time.seconds > 315576000000)
        return "the duration is longer than 10000 years";
    bool opposed = (time.seconds < 0 && time.nanos > 0) || (time.seconds > 0 && time.nanos < 0);
    return opposed || time.nanos <= -NANOS_PER_SECOND || time.nanos >= NANOS_PER_SECOND
               ? "the duration's nanos make a second, or have another sign than its seconds"
               : NULL;
}

/* As "2024-05-01T12:00:00.250Z" or "1.5s". */
MUST_USE bool proto_time_parse(enum proto_special kind, struct slice text, struct proto_time *out);
void proto_time_put_text(enum proto_special kind, struct proto_time time, struct buf *out);

/* Appends the records of its message. */
void proto_time_put_records(struct proto_time time, struct buf *out);
