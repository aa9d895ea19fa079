#pragma once

#include "meta/db.h"

/* Brings the database to this version's format, and reads the cluster's id. Writes nothing if the
 * format is current, so that a server starts on a full disk. */
void migrations_apply(struct db *db, struct uuid *cluster_id, struct error *err);
