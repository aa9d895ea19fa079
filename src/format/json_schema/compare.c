/* The walk over pairs of forms, and the combinators. */
#include "format/json_schema/compare.h"

#include "format/json_schema/comparing.h"

#define UNMATCHED SIZE_MAX

/* A pair that is met again inside itself is taken to hold. Should it fail after all, whatever was
 * found to hold since then is forgotten. */
struct verdict {
    enum {
        VERDICT_UNKNOWN,
        VERDICT_HOLDS,
        VERDICT_FAILS,
        VERDICT_REPORTED,
    } state;
};

bool comparison_refuse(struct comparison *c, const struct rule *reader, const char *change,
                       const char *format, ...)
{
    if (c->out == NULL || c->out->count >= INCOMPATIBILITIES_MAX || c->steps < 0)
        return false;
    struct buf text = {0};
    buf_printf(&text, "%s at ", change);
    rule_put_place(&text, reader->resource, reader->source);
    buf_put_text(&text, ": ");
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    VEC_PUSH(c->out, mem_copy_text(buf_text(&text)));
    buf_free(&text);
    return false;
}

/* Pairs the branches of two combinators, by augmenting paths. */
struct pairing {
    struct comparison *comparison;
    const struct form *writer;
    const struct form *reader;
    size_t *partners; /* of the reader's branches */
    size_t *visits;   /* the last round that came by each of those */
    size_t round;
};

static bool find_partner(struct pairing *p, size_t written)
{
    struct comparison *c = p->comparison;
    const struct form *branch = form_branch(&c->forms, p->writer, written);
    size_t count = p->reader->branch_count;
    bool found = false;
    if (++c->depth > JSON_COMPARE_DEPTH_MAX)
        c->steps = -1;
    /* Free branches go first, from the same position on: most have not moved. */
    for (size_t i = 0; count > 0 && i < 2 * count && !found && comparison_charge(c, 1); i++) {
        size_t read = (written + i) % count;
        if ((p->partners[read] == UNMATCHED) != (i < count) || p->visits[read] == p->round ||
            !comparison_try(c, branch, form_branch(&c->forms, p->reader, read)))
            continue;
        p->visits[read] = p->round;
        found = p->partners[read] == UNMATCHED || find_partner(p, p->partners[read]);
        if (found)
            p->partners[read] = written;
    }
    c->depth--;
    return found;
}

static bool compare_forms(struct comparison *c, const struct form *writer,
                          const struct form *reader);

static bool pair_branches(struct comparison *c, const struct form *writer,
                          const struct form *reader)
{
    size_t count = reader->branch_count;
    if (!comparison_charge(c, count / 8))
        return false;
    size_t *memory = mem_zeroed(2 * count + 1, sizeof *memory);
    struct pairing p = {c, writer, reader, memory, memory + count, 0};
    memset(p.partners, 0xff, count * sizeof *memory);
    size_t pairs = 0;
    size_t lone = 0;
    for (size_t i = 0; i < writer->branch_count && c->steps >= 0; i++) {
        p.round++;
        if (find_partner(&p, i))
            pairs++;
        else
            lone = i;
    }
    bool ok = pairs >= MIN(writer->branch_count, count) ||
              comparison_refuse(c, reader->rule, "COMBINED_TYPE_SUBSCHEMAS_CHANGED",
                                "the reader's %s has no match for a branch of the writer's",
                                keyword_name(reader->combinator));
    /* Where one is left on each side, the difference between those two is the cause. */
    for (size_t i = 0; i < count && count == writer->branch_count && pairs + 1 == count; i++) {
        if (p.partners[i] == UNMATCHED && c->out)
            compare_forms(c, form_branch(&c->forms, writer, lone),
                          form_branch(&c->forms, reader, i));
    }
    free(memory);
    return ok;
}

static bool compare_combined(struct comparison *c, const struct form *writer,
                             const struct form *reader)
{
    enum keyword from = writer->combinator;
    enum keyword to = reader->combinator;
    bool from_one = writer->branch_count == 1;
    bool to_one = reader->branch_count == 1;
    if (from != to && to != KEYWORD_ANY_OF && !(from_one && (to_one || to == KEYWORD_ONE_OF)) &&
        !(to_one && from == KEYWORD_ALL_OF))
        return comparison_refuse(c, reader->rule, "COMBINED_TYPE_CHANGED",
                                 "the reader has %s where the writer has %s", keyword_name(to),
                                 keyword_name(from));
    bool ok = true;
    if (reader->branch_count > writer->branch_count && to == KEYWORD_ALL_OF)
        ok = comparison_refuse(c, reader->rule, "PRODUCT_TYPE_EXTENDED",
                               "the reader has more conditions that must all hold");
    if (reader->branch_count < writer->branch_count && from != KEYWORD_ALL_OF)
        ok = comparison_refuse(c, reader->rule, "SUM_TYPE_NARROWED",
                               "the reader has fewer alternatives than the writer");
    return pair_branches(c, writer, reader) && ok;
}

/* Where only one side is combined, one of its branches may do. */
static bool one_branch_suffices(struct comparison *c, const struct form *writer,
                                const struct form *reader)
{
    bool is_reader = reader->sort == FORM_COMBINED;
    const struct form *combined = is_reader ? reader : writer;
    if (combined->branch_count != 1 && (combined->combinator == KEYWORD_ALL_OF) == is_reader)
        return false;
    for (size_t i = 0; i < combined->branch_count && c->steps >= 0; i++) {
        const struct form *branch = form_branch(&c->forms, combined, i);
        if (comparison_try(c, is_reader ? writer : branch, is_reader ? branch : reader))
            return true;
    }
    return false;
}

/* Kafka Connect has written decimals both as strings and as numbers. */
static bool is_connect_bytes(const struct form *form)
{
    return instance_is_text(form->rule->settings[KEYWORD_CONNECT_TYPE].instance, "bytes");
}

static const char *describe(const struct form *form)
{
    static const char *const WORDS[] = {"anything", "nothing",  "null",      "a boolean",
                                        "a number", "a string", "an array",  "an object",
                                        "a const",  "an enum",  "a \"not\"", "an \"if\""};
    if (form->sort == FORM_COMBINED)
        return form->combinator == KEYWORD_ALL_OF ? "several conditions" : "several alternatives";
    return form->sort == FORM_NUMBER && form->is_integer ? "an integer" : WORDS[form->sort];
}

static bool compare_unlike(struct comparison *c, const struct form *writer,
                           const struct form *reader)
{
    return writer->sort == FORM_NOTHING || reader->sort == FORM_ANYTHING ||
           (is_connect_bytes(writer) && is_connect_bytes(reader)) ||
           ((writer->sort == FORM_COMBINED || reader->sort == FORM_COMBINED) &&
            one_branch_suffices(c, writer, reader)) ||
           comparison_refuse(c, reader->rule, "TYPE_CHANGED",
                             "the reader has %s where the writer has %s", describe(reader),
                             describe(writer));
}

static bool compare_alike(struct comparison *c, const struct form *writer,
                          const struct form *reader)
{
    struct sides sides = {writer->rule, reader->rule};
    switch (writer->sort) {
    case FORM_NUMBER:
        return comparison_of_numbers(c, sides);
    case FORM_STRING:
        return comparison_of_strings(c, sides);
    case FORM_ARRAY:
        return comparison_of_arrays(c, sides);
    case FORM_OBJECT:
        return comparison_of_objects(c, sides);
    case FORM_CONST:
        return comparison_of_choices(c, sides, KEYWORD_CONST);
    case FORM_ENUM:
        return comparison_of_choices(c, sides, KEYWORD_ENUM);
    case FORM_COMBINED:
        return compare_combined(c, writer, reader);
    case FORM_NOT:
        return comparison_try(c, form_of(&c->forms, reader->rule->settings[KEYWORD_NOT].rule),
                              form_of(&c->forms, writer->rule->settings[KEYWORD_NOT].rule)) ||
               comparison_refuse(c, reader->rule, "NOT_TYPE_EXTENDED",
                                 "the reader's \"not\" forbids more than the writer's");
    default:
        return true;
    }
}

static bool compare_forms(struct comparison *c, const struct form *writer,
                          const struct form *reader)
{
    if (c->depth >= JSON_COMPARE_DEPTH_MAX)
        c->steps = -1;
    if (!comparison_charge(c, 1))
        return false;
    const struct form *pair[] = {writer, reader};
    struct verdict *verdict = map_get(&c->verdicts, MAP_KEY(pair));
    if (verdict == NULL) {
        verdict = arena_alloc(&c->forms.arena, 1, sizeof *verdict);
        map_put(&c->verdicts, MAP_KEY(pair), verdict);
    }
    if (verdict->state != VERDICT_UNKNOWN && !(verdict->state == VERDICT_FAILS && c->out))
        return verdict->state == VERDICT_HOLDS;
    size_t hopes = c->hopeful.count;
    verdict->state = VERDICT_HOLDS;
    VEC_PUSH(&c->hopeful, verdict);
    c->depth++;
    bool ok = (writer->sort == reader->sort ? compare_alike : compare_unlike)(c, writer, reader);
    c->depth--;
    if (ok)
        return true;
    while (c->hopeful.count > hopes)
        c->hopeful.items[--c->hopeful.count]->state = VERDICT_UNKNOWN;
    verdict->state = c->out ? VERDICT_REPORTED : VERDICT_FAILS;
    return false;
}

bool comparison_try(struct comparison *c, const struct form *writer, const struct form *reader)
{
    incompatibilities *out = c->out;
    c->out = NULL;
    bool ok = compare_forms(c, writer, reader);
    c->out = out;
    return ok;
}

bool comparison_of_rules(struct comparison *c, const struct rule *writer, const struct rule *reader)
{
    return compare_forms(c, form_of(&c->forms, writer), form_of(&c->forms, reader));
}

void json_schema_compare(const struct writer_schema *reader, const struct writer_schema *writer,
                         incompatibilities *out)
{
    struct comparison c = {.steps = JSON_COMPARE_STEPS_MAX, .out = out};
    comparison_of_rules(&c, json_schema_of(writer)->root, json_schema_of(reader)->root);
    if (c.steps < 0 && out->count < INCOMPATIBILITIES_MAX)
        VEC_PUSH(out,
                 mem_format("TOO_COMPLEX at #: comparing the schemas takes more than %d steps, "
                            "or goes more than %d deep",
                            JSON_COMPARE_STEPS_MAX, JSON_COMPARE_DEPTH_MAX));
    forms_free(&c.forms);
    map_free(&c.verdicts);
    VEC_FREE(&c.hopeful);
    regex_scratch_free(c.regexes);
}
