/* Each change first updates the one row of `registry`, which makes changes take turns whatever the
 * database's isolation level, and gives a revision that was never used. It then checks all that can
 * refuse it, and only then writes. */
#include "meta/schemas_values.h"

struct turn {
    struct db *db;
    struct meta_change *change;
    int64_t revision;
    int64_t last_id;
};

static bool refuse(struct turn *turn, enum meta_outcome outcome, int32_t culprit)
{
    turn->change->outcome = outcome;
    turn->change->culprit = culprit;
    return false;
}

static bool begin_turn(struct meta *meta, struct meta_change *change, struct turn *turn,
                       struct error *err)
{
    struct db *db = db_begin(meta, err);
    *turn = (struct turn){.db = db, .change = change};
    change->outcome = META_DONE;
    db_run(db, "UPDATE registry SET revision = revision + 1 RETURNING revision, last_id",
           DB_NO_VALUES);
    if (db_next(db)) {
        turn->revision = db_get_integer(db, 0);
        turn->last_id = db_get_integer(db, 1);
    }
    for (size_t i = 0; i < change->premise_count; i++) {
        db_run(db, "SELECT revision FROM registry_subjects WHERE name = $1",
               DB_VALUES(db_name(change->premises[i].subject)));
        if ((db_next(db) ? db_get_integer(db, 0) : 0) != change->premises[i].revision)
            return refuse(turn, META_STALE, 0);
    }
    return true;
}

static void revise_subject(struct turn *turn)
{
    db_run(turn->db,
           "INSERT INTO registry_subjects (name, revision) VALUES ($1, $2) "
           "ON CONFLICT (name) DO UPDATE SET revision = $2",
           DB_VALUES(db_name(turn->change->subject), db_integer(turn->revision)));
}

/* A deleted version still needs what it refers to, so only a soft deletion may overlook it. */
static bool check_unreferenced(struct turn *turn, int32_t first, int32_t last, bool permanent)
{
    db_run(turn->db,
           "SELECT l.schema_id FROM registry_links l "
           "JOIN registry_versions v ON v.schema_id = l.schema_id "
           "WHERE l.subject = $1 AND l.version BETWEEN $2 AND $3 AND v.deleted <= $4 "
           "AND NOT (v.subject = $1 AND v.version BETWEEN $2 AND $3) LIMIT 1",
           DB_VALUES(db_name(turn->change->subject), db_integer(first), db_integer(last),
                     db_integer(permanent)));
    return !db_next(turn->db) || refuse(turn, META_REFERENCED, db_get_int32(turn->db, 0));
}

#define IDS_IN_RANGE \
    "(SELECT schema_id FROM registry_versions WHERE subject = $1 AND version BETWEEN $2 AND $3)"

/* A schema that loses its last version leaves only its id, GUID and digest. */
static void purge_versions(struct turn *turn, int32_t first, int32_t last)
{
    static const char *const statements[] = {
        "UPDATE registry_schemas SET gone = 1, definition = NULL, metadata = '', rules = '' "
        "WHERE id IN " IDS_IN_RANGE " AND NOT EXISTS (SELECT 1 FROM registry_versions v "
        "WHERE v.schema_id = id AND NOT (v.subject = $1 AND v.version BETWEEN $2 AND $3))",

        "DELETE FROM registry_links WHERE schema_id IN "
        "(SELECT id FROM registry_schemas WHERE gone = 1 AND id IN " IDS_IN_RANGE ")",

        "DELETE FROM registry_versions WHERE subject = $1 AND version BETWEEN $2 AND $3",
    };
    for (size_t i = 0; i < ARRAY_COUNT(statements); i++)
        db_run(turn->db, statements[i],
               DB_VALUES(db_name(turn->change->subject), db_integer(first), db_integer(last)));
}

static bool choose_id(struct turn *turn, struct meta_schema *schema)
{
    struct db *db = turn->db;
    struct uuid digest = digest_stored(schema->digest);
    db_run(db,
           "SELECT id, guid FROM registry_schemas WHERE digest = $1 AND gone = 0 "
           "AND definition = $2 AND metadata = $3 AND ($4 = 0 OR id = $4) ORDER BY id LIMIT 1",
           DB_VALUES(db_guid(&digest), db_bytes(schema->text), db_text(schema->metadata),
                     db_integer(schema->id)));
    if (db_next(db)) {
        schema->id = db_get_int32(db, 0);
        schema->guid = db_get_uuid(db, 1);
        return true;
    }
    if (schema->id == 0) {
        if (turn->last_id >= INT32_MAX)
            return refuse(turn, META_NO_MORE_IDS, 0);
        schema->id = (int32_t)turn->last_id + 1;
        return true;
    }
    db_run(db, "SELECT 1 FROM registry_schemas WHERE id = $1 AND (gone = 0 OR digest <> $2)",
           DB_VALUES(db_integer(schema->id), db_guid(&digest)));
    return !db_next(db) || refuse(turn, META_ID_TAKEN, schema->id);
}

static bool choose_guid(struct turn *turn, struct meta_schema *schema, bool given)
{
    struct uuid digest = digest_stored(schema->digest);
    db_run(turn->db, "SELECT id FROM registry_schemas WHERE guid = $1 AND digest <> $2 LIMIT 1",
           DB_VALUES(db_guid(&schema->guid), db_guid(&digest)));
    if (!db_next(turn->db))
        return true;
    if (given)
        return refuse(turn, META_ID_TAKEN, db_get_int32(turn->db, 0));
    schema->guid = uuid_random();
    return true;
}

static void store_schema(struct db *db, const struct meta_schema *schema)
{
    struct uuid digest = digest_stored(schema->digest);
    db_run(db, "DELETE FROM registry_schemas WHERE id = $1 AND gone = 1",
           DB_VALUES(db_integer(schema->id)));
    db_run(db,
           "INSERT INTO registry_schemas (id, guid, digest, language, definition, metadata, rules) "
           "VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING",
           DB_VALUES(db_integer(schema->id), db_guid(&schema->guid), db_guid(&digest),
                     db_integer(schema->language), db_bytes(schema->text),
                     db_text(schema->metadata), db_text(schema->rules)));
    if (db_changes(db) == 0)
        return;
    db_run(db, "UPDATE registry SET last_id = $1 WHERE last_id < $1",
           DB_VALUES(db_integer(schema->id)));
    for (size_t i = 0; i < schema->link_count; i++) {
        const struct meta_link *link = &schema->links[i];
        db_run(db,
               "INSERT INTO registry_links (schema_id, place, name, subject, version, target_id) "
               "VALUES ($1, $2, $3, $4, $5, $6)",
               DB_VALUES(db_integer(schema->id), db_integer((int64_t)i), db_name(link->name),
                         db_name(link->subject), db_integer(link->version), db_integer(link->id)));
    }
}

/* Frees the number, unless it is the same schema that comes back to it. */
static bool clear_version(struct turn *turn, int32_t number, int32_t id)
{
    db_run(turn->db,
           "SELECT 1 FROM registry_versions WHERE subject = $1 AND version = $2 "
           "AND schema_id <> $3",
           DB_VALUES(db_name(turn->change->subject), db_integer(number), db_integer(id)));
    if (!db_next(turn->db))
        return true;
    if (!check_unreferenced(turn, number, number, true))
        return false;
    purge_versions(turn, number, number);
    return true;
}

bool meta_add_version(struct meta *meta, struct meta_change *change, int32_t number,
                      int64_t time_ms, struct meta_schema *schema, bool guid_given,
                      struct error *err)
{
    struct turn turn;
    if (begin_turn(meta, change, &turn, err) && choose_id(&turn, schema) &&
        choose_guid(&turn, schema, guid_given) && clear_version(&turn, number, schema->id)) {
        struct db_value subject = db_name(change->subject);
        store_schema(turn.db, schema);
        db_run(turn.db,
               "INSERT INTO registry_versions (subject, version, schema_id, time_ms) "
               "VALUES ($1, $2, $3, $4) "
               "ON CONFLICT (subject, version) DO UPDATE SET deleted = 0, time_ms = $4",
               DB_VALUES(subject, db_integer(number), db_integer(schema->id), db_integer(time_ms)));
        db_run(turn.db,
               "DELETE FROM registry_versions WHERE subject = $1 AND version < $2 "
               "AND schema_id = $3 AND deleted = 1 "
               "AND version NOT IN (SELECT l.version FROM registry_links l WHERE l.subject = $1)",
               DB_VALUES(subject, db_integer(number), db_integer(schema->id)));
        revise_subject(&turn);
    }
    return db_end(turn.db);
}

#define HAS_NO_VERSIONS "NOT EXISTS (SELECT 1 FROM registry_versions WHERE subject = $1)"

bool meta_delete_versions(struct meta *meta, struct meta_change *change, int32_t first,
                          int32_t last, bool permanent, struct error *err)
{
    struct turn turn;
    if (begin_turn(meta, change, &turn, err) && check_unreferenced(&turn, first, last, permanent)) {
        struct db_value subject = db_name(change->subject);
        if (permanent)
            purge_versions(&turn, first, last);
        else
            db_run(turn.db,
                   "UPDATE registry_versions SET deleted = 1 "
                   "WHERE subject = $1 AND version BETWEEN $2 AND $3",
                   DB_VALUES(subject, db_integer(first), db_integer(last)));
        revise_subject(&turn);
        db_run(turn.db, "DELETE FROM registry_subjects WHERE name = $1 AND " HAS_NO_VERSIONS,
               DB_VALUES(subject));
    }
    return db_end(turn.db);
}

static bool check_empty(struct turn *turn)
{
    db_run(turn->db, "SELECT 1 FROM registry_versions WHERE deleted = 0 LIMIT 1", DB_NO_VALUES);
    return !db_next(turn->db) || refuse(turn, META_NOT_EMPTY, 0);
}

bool meta_configure_subject(struct meta *meta, struct meta_change *change, const char *config,
                            const char *mode, bool only_if_empty, struct error *err)
{
    struct turn turn;
    if (begin_turn(meta, change, &turn, err) && (!only_if_empty || check_empty(&turn))) {
        struct db_value subject = db_name(change->subject);
        revise_subject(&turn);
        db_run(turn.db, "UPDATE registry_subjects SET config = $2, mode = $3 WHERE name = $1",
               DB_VALUES(subject, db_text(config), db_text(mode)));
        db_run(turn.db,
               "DELETE FROM registry_subjects "
               "WHERE name = $1 AND config = '' AND mode = '' AND " HAS_NO_VERSIONS,
               DB_VALUES(subject));
    }
    return db_end(turn.db);
}
