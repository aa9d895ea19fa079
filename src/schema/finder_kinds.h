/* The finders that there are, for whoever wires the server. */
#pragma once

#include "base/budget.h"
#include "base/clock.h"
#include "meta/meta.h"
#include "schema/finder.h"

/* Each kind puts this first in a struct of its own. */
struct schema_finder {
    bool (*by_key)(struct schema_finder *finder, const struct schema_key *key, struct arena *arena,
                   struct found_schema *out, struct error *err);
    bool (*by_version)(struct schema_finder *finder, const char *subject, int32_t version,
                       struct arena *arena, struct found_schema *out, struct error *err);
    bool (*has_subject)(struct schema_finder *finder, const char *subject, bool *out,
                        struct error *err);
    void (*stop)(struct schema_finder *finder); /* or NULL */
    void (*close)(struct schema_finder *finder);

    const char *url; /* of an external registry, without credentials; NULL for the built-in one */
};

struct schema_finder *finder_open_built_in(struct meta *meta);

/* Borrowed for as long as the finder is open. */
struct external_options {
    const char *url;
    const char *user;     /* these two beat what the URL has; or NULL */
    const char *password; /* likewise */
    const char *ca_path;  /* the certificates to trust, or NULL for the system's */
    int32_t timeout_ms;   /* of one request */
    bool quiet;           /* logs nothing: a command reports its failures itself */
};

/* Asks the registry nothing yet. No message ever holds the credentials. */
MUST_USE bool finder_open_external(const struct external_options *options, struct budget *budget,
                                   const struct clock *clock, struct schema_finder **out,
                                   struct error *err);

/* Makes calls that wait for the network fail within a second, and later ones at once. Does not
 * block. This and the next take NULL too. */
void finder_stop(struct schema_finder *finder);
void finder_close(struct schema_finder *finder);
