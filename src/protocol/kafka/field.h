/* What the decoder and the encoder both ask of a field. */
#pragma once

#include "protocol/kafka/codec.h"

/* Any KAFKA_ARRAY(). It is copied in and out, since the real member has another type. */
struct any_array {
    uint8_t *items;
    size_t count;
};

static inline bool field_present(const struct kafka_field *field, int16_t version)
{
    return version >= field->since && (field->before == 0 || version < field->before);
}

static inline bool field_nullable(const struct kafka_field *field, int16_t version)
{
    return field->nullable && version >= field->nullable_since;
}

static inline bool field_is_number(const struct kafka_field *field)
{
    return !field->array && field->type <= KAFKA_INT64;
}
