/* Asks an external registry's finder, one line of stdin at a time, and answers each in JSON.
 *
 *   finder URL TIMEOUT_MS [CA_FILE]
 *
 * A line is "id N", "guid HEX", "version N SUBJECT" or "has SUBJECT". The clock stands still but
 * for "wait", which moves it past the pause that follows a failure. */
#include "base/jansson.h"
#include "protocol/registry/exchange.h"
#include "schema/finder_kinds.h"
#include "schema/languages.h"
#include "schema/limits.h"

#include <stdio.h>

struct stepped_clock {
    struct clock clock;
    int64_t now_ms;
};

static int64_t read_clock(const struct clock *clock)
{
    return ((const struct stepped_clock *)clock)->now_ms;
}

static json_t *found_json(const struct found_schema *found)
{
    const struct schema_source *source = &found->source;
    json_t *references = json_array();
    for (size_t i = 0; i < source->reference_count; i++)
        jansson_append(references, json_string(source->references[i].name));
    struct writer_schema *parsed = NULL;
    struct error err = {0};
    if (writer_schema_parse(source, &parsed, &err))
        writer_schema_free(parsed);
    return json_pack("{si ss ss% so ss}", "id", found->id, "language",
                     language_name(source->language), "text", source->text.data, source->text.size,
                     "references", references, "fault", err.message);
}

/* NULL after a failure. */
static json_t *answer(struct schema_finder *finder, const char *verb, char *rest,
                      struct arena *arena, struct error *err)
{
    struct found_schema found;
    bool has;
    if (strcmp(verb, "has") == 0)
        return finder_has_subject(finder, rest, &has, err) ? json_pack("{sb}", "has", has) : NULL;
    if (strcmp(verb, "version") == 0) {
        int32_t version = (int32_t)strtol(rest, &rest, 10);
        return finder_by_version(finder, rest + 1, version, arena, &found, err) ? found_json(&found)
                                                                                : NULL;
    }
    struct schema_key key = {.id = (int32_t)strtol(rest, NULL, 10)};
    key.by_guid = strcmp(verb, "guid") == 0 && parse_guid(rest, &key.guid);
    return finder_by_key(finder, &key, arena, &found, err) ? found_json(&found) : NULL;
}

static void serve_line(struct schema_finder *finder, char *line)
{
    struct arena arena = {0};
    struct error err = {0};
    const char *verb = strsep(&line, " ");
    ASSERT(line != NULL);
    json_t *reply = answer(finder, verb, line, &arena, &err);
    if (reply == NULL)
        reply = json_pack("{sb sb ss}", "absent", err.code == ERROR_NOT_FOUND, "unavailable",
                          err.code == ERROR_UNAVAILABLE, "message", err.message);
    struct buf text = {0};
    jansson_put(&text, reply);
    puts(buf_text(&text));
    fflush(stdout);
    buf_free(&text);
    arena_free(&arena);
}

int main(int count, char **arguments)
{
    ASSERT(count >= 3);
    struct stepped_clock clock = {{read_clock, read_clock}, 0};
    struct external_options options = {
        .url = arguments[1],
        .timeout_ms = (int32_t)strtol(arguments[2], NULL, 10),
        .ca_path = arguments[3],
    };
    struct budget budget;
    budget_init(&budget, NULL, GIB);
    struct schema_finder *finder;
    struct error err;
    if (!finder_open_external(&options, &budget, &clock.clock, &finder, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (char line[2000]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        if (strcmp(line, "wait") == 0)
            clock.now_ms += EXTERNAL_PAUSE_MS;
        else
            serve_line(finder, line);
    }
    finder_close(finder);
    return 0;
}
