/* One try at a change to a subject. Private to the registry.
 *
 * An attempt reads what it needs, thinks for as long as it takes, and writes in one transaction. If
 * another change to something that it read came first, the attempt is thrown away and made again.
 */
#pragma once

#include "schema/limits.h"
#include "schema/registry.h"

enum registry_mode {
    MODE_READWRITE,
    MODE_READONLY,
    MODE_READONLY_OVERRIDE,
    MODE_IMPORT,
    MODE_COUNT,
};

extern const char *const MODE_NAMES[MODE_COUNT];

struct attempt {
    struct registry_call *call;
    struct meta_subject global;
    struct meta_subject subject;
    enum registry_mode mode; /* in force for the subject */
    json_t *config;          /* likewise */

    VEC(struct meta_premise) premises;
    struct meta_change change;
};

typedef bool attempt_step(struct attempt *attempt, void *context);

MUST_USE bool attempt_run(struct registry_call *call, const char *subject, attempt_step *step,
                          void *context);

/* Makes a subject that was read a premise of the change. */
void attempt_rely_on(struct attempt *attempt, const struct meta_subject *subject);

/* For the one call that writes, whose result then goes to attempt_settle(). */
struct meta_change *attempt_change(struct attempt *attempt);
MUST_USE bool attempt_settle(struct attempt *attempt, bool stored);

MUST_USE bool attempt_check_writable(struct attempt *attempt);

/* The schema of one of the subject's versions. */
MUST_USE bool attempt_load(struct attempt *attempt, const struct meta_version *version,
                           struct registry_entry *out);

/* NULL if there is none. SCHEMA_LATEST_VERSION is the last live one. */
const struct meta_version *subject_find(const struct meta_subject *subject, int32_t number,
                                        bool deleted);

/* Each refuses if there is none. */
MUST_USE bool subject_require(struct registry_call *call, const struct meta_subject *subject,
                              bool deleted);
MUST_USE bool subject_require_version(struct registry_call *call,
                                      const struct meta_subject *subject, int32_t number,
                                      bool deleted, const struct meta_version **out);

/* What is in force, for json_decref(). */
json_t *config_in_force(const struct meta_subject *global, const struct meta_subject *subject);
enum registry_mode mode_in_force(const struct meta_subject *global,
                                 const struct meta_subject *subject);
