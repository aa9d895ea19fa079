#include "table/convert.h"

#include "table/evolve.h"
#include "table/scan.h"
#include "table/state.h"

/* When records outgrow the version early in a file, a look at the next few usually finds all that
 * is new, and starting again costs little. Otherwise all the rest is looked at. */
#define GLANCE_RECORDS 4096
#define GLANCES_MAX 3

struct conversion {
    enum purpose purpose;
    struct file_writer rows;
    struct file_writer side; /* zeroed until it is needed */
    bool must_fit;
    bool outgrown;
};

static void set_aside(struct conversion *conversion, const struct placed_record *placed)
{
    if (conversion->side.parquet == NULL) {
        struct version *version = version_undecoded();
        file_writer_init(&conversion->side, version, FOR_STORE, conversion->rows.budget);
        version_release(version);
    }
    file_writer_add(&conversion->side, placed);
}

static bool convert_record(void *context, const struct placed_record *placed)
{
    struct conversion *conversion = context;
    if (record_is_row(placed))
        conversion->outgrown = !file_writer_add(&conversion->rows, placed) && conversion->must_fit;
    else if (conversion->purpose == FOR_STORE)
        set_aside(conversion, placed);
    return !conversion->outgrown;
}

/* Where `misfit` is given, a record that has outgrown the version ends the attempt with no file,
 * and `*misfit` is its place among the rows. It is -1 if all records fit. */
static bool attempt(struct table *table, struct version *version, struct log_span sequences,
                    enum purpose purpose, int64_t *misfit, struct converted *out, struct error *err)
{
    *out = (struct converted){.version_id = version_id(version)};
    struct conversion conversion = {.purpose = purpose, .must_fit = misfit != NULL};
    file_writer_init(&conversion.rows, version, purpose, table->tables->budget);
    bool ok = scan_records(table, sequences, convert_record, &conversion, err);
    if (misfit)
        *misfit = conversion.outgrown ? conversion.rows.written.file.row_count - 1 : -1;
    if (ok && !conversion.outgrown) {
        out->rows = file_writer_finish(&conversion.rows);
        if (conversion.side.parquet)
            out->side = file_writer_finish(&conversion.side);
        out->rows.file.sequences = out->side.file.sequences = sequences;
        out->rows.file.listed = true;
    }
    file_writer_free(&conversion.rows);
    file_writer_free(&conversion.side);
    return ok;
}

bool convert_as(struct table *table, struct version *version, struct log_span sequences,
                enum purpose purpose, struct converted *out, struct error *err)
{
    return attempt(table, version, sequences, purpose, NULL, out, err);
}

/* The draft is committed only when the whole file fits, so that a field that is whole at first and
 * a fraction later in the same file is a double from its start. */
static bool convert_with_draft(struct draft *draft, struct log_span sequences, enum purpose purpose,
                               int64_t misfit, struct converted *out, struct error *err)
{
    bool ok = true;
    for (int round = 0; ok && misfit >= 0; round++) {
        bool glance = round < GLANCES_MAX && misfit < (sequences.end - sequences.begin) / 4;
        bool grew;
        if (!draft_infer(draft, sequences, misfit, glance ? GLANCE_RECORDS : INT64_MAX, &grew, err))
            return false;
        /* In the first round another thread may have added the columns. Later, a misfit that
         * inference cannot help is rescued: no record may stop a table. */
        bool stuck = !grew && round > 0;
        misfit = -1;
        struct version *version = draft_version(draft);
        ok = attempt(draft->table, version, sequences, purpose, stuck ? NULL : &misfit, out, err);
        version_release(version);
    }
    return ok && draft_commit(draft, err);
}

bool convert_evolving(struct table *table, struct log_span sequences, enum purpose purpose,
                      struct converted *out, struct error *err)
{
    *out = (struct converted){0};
    struct version *version;
    int64_t misfit = -1;
    bool ok = evolve_current(table, &version, err) &&
              attempt(table, version, sequences, purpose, &misfit, out, err);
    version_release(version);
    if (!ok || misfit < 0)
        return ok;
    struct draft draft;
    if (!draft_begin(table, &draft, err))
        return false;
    ok = convert_with_draft(&draft, sequences, purpose, misfit, out, err);
    draft_end(&draft);
    if (!ok)
        converted_free(out);
    return ok;
}

void converted_free(struct converted *converted)
{
    written_free(&converted->rows);
    written_free(&converted->side);
}
