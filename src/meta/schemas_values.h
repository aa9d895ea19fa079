/* How the registry's values are stored. Private to schemas*.c. */
#pragma once

#include "base/bytes.h"
#include "meta/db.h"
#include "meta/schemas.h"

/* Names are bytes, so that every database orders them alike. */
static inline struct db_value db_name(const char *name)
{
    return db_bytes(slice_of_text(name));
}

static inline struct db_value db_guid(const struct uuid *guid)
{
    return db_bytes(slice_of(guid->bytes, sizeof guid->bytes));
}

static inline struct uuid digest_stored(struct wide_hash digest)
{
    struct uuid stored;
    store_le64(stored.bytes, digest.low);
    store_le64(stored.bytes + 8, digest.high);
    return stored;
}

static inline struct wide_hash db_get_digest(struct db *db, int column)
{
    struct uuid stored = db_get_uuid(db, column);
    return (struct wide_hash){load_le64(stored.bytes), load_le64(stored.bytes + 8)};
}

static inline int32_t db_get_int32(struct db *db, int column)
{
    return (int32_t)db_get_integer(db, column);
}
