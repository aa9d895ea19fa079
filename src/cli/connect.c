#include "base/suggestion.h"
#include "cli/api.h"
#include "cli/commands.h"
#include "cli/engines.h"
#include "cli/print.h"

#include <strings.h>

static const struct engine *find_engine(struct invocation *call, struct error *err)
{
    const char *name = call->operands.items[0];
    struct suggestion nearest = suggestion_for(name);
    for (size_t i = 0; i < ENGINE_COUNT; i++) {
        if (strcasecmp(ENGINES[i].name, name) == 0)
            return &ENGINES[i];
        suggestion_consider(&nearest, ENGINES[i].name);
    }
    call->misused = true;
    error_set(err, ERROR_INVALID, "there is no engine \"%s\"", name);
    suggestion_hint(&nearest, "", err);
    return NULL;
}

/* The output is meant to be run, and no quoting keeps a line break inside a comment. */
static bool check_quotable(const char *text, struct error *err)
{
    bool plain = text[0] != 0;
    for (const char *at = text; *at; at++)
        plain = plain && (unsigned char)*at >= ' ' && *at != 0x7f;
    return plain ||
           FAIL(err, ERROR_CORRUPT, "the server gave \"%s\" as a name or an address", text);
}

static bool find_table(const json_t *description, struct engine_target *target, struct error *err)
{
    const json_t *table = json_object_get(json_object_get(description, "topic"), "table");
    target->table_namespace = api_text(table, "namespace");
    target->table_name = api_text(table, "name");
    return check_quotable(target->table_namespace, err) && check_quotable(target->table_name, err);
}

static bool run_connect(struct invocation *call, struct error *err)
{
    const struct engine *engine = find_engine(call, err);
    json_t *server;
    if (engine == NULL ||
        !api_call(call, (struct api_request){.method = "GET", .path = "/server"}, &server, err))
        return false;
    struct engine_target target = {.url = api_text(server, "url")};
    bool ok = check_quotable(target.url, err);
    json_t *description = NULL;
    if (ok && call->operands.count == 2) {
        struct api_request request = {.method = "GET", .topic = call->operands.items[1]};
        ok = api_call(call, request, &description, err) && find_table(description, &target, err);
    }
    if (ok) {
        struct buf text = {0};
        engine_render(engine, &target, &text);
        fputs(buf_text(&text), stdout);
        buf_free(&text);
    }
    json_decref(description);
    json_decref(server);
    return ok;
}

static void print_engines(void)
{
    printf("\nEngines:\n");
    struct grid grid = {.columns = 2, .indent = "  "};
    for (size_t i = 0; i < ENGINE_COUNT; i++) {
        grid_cell(&grid, "%s", ENGINES[i].name);
        grid_cell(&grid, "%s", ENGINES[i].help);
    }
    grid_print(&grid);
}

const struct command COMMAND_CONNECT = {
    .name = "connect",
    .operands = "ENGINE [TOPIC]",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Print a query engine's configuration for this server",
    .details = "The output can be run or saved as it is. With a topic, it ends in a first query\n"
               "of that topic's table.",
    .example = "tarn connect duckdb shop.orders | duckdb\n"
               "tarn connect spark > tarn.conf",
    .shared_flags = TAKES_SERVER,
    .print_more_help = print_engines,
    .run = run_connect,
};
