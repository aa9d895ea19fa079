#include "cli/api.h"
#include "cli/commands.h"
#include "cli/print.h"

static void add_tier(struct grid *grid, const char *label, int64_t records, int64_t bytes)
{
    grid_cell(grid, "%s", label);
    grid_cell(grid, "%s, %s", print_count(&grid->arena, records, "record"),
              print_size(&grid->arena, bytes));
}

static void print_status(const json_t *status)
{
    const json_t *server = json_object_get(status, "server");
    struct grid grid = {.columns = 2};
    struct arena *arena = &grid.arena;
    grid_cell(&grid, "Status");
    grid_cell(&grid, "%s", api_text(status, "status"));
    grid_cell(&grid, "Version");
    grid_cell(&grid, "%s", api_text(server, "version"));
    grid_cell(&grid, "Kafka");
    grid_cell(&grid, "%s", api_text(server, "kafka"));
    grid_cell(&grid, "Catalog");
    grid_cell(&grid, "%s", api_text(server, "url"));
    grid_cell(&grid, "Topics");
    grid_cell(&grid, "%s", print_number(arena, api_number(status, "topic_count")));
    add_tier(&grid, "Hot", api_number(status, "hot_records"), api_number(status, "hot_bytes"));
    add_tier(&grid, "Cold", api_number(status, "cold_records"), api_number(status, "cold_bytes"));
    grid_cell(&grid, "WAL");
    grid_cell(&grid, "%s on disk", print_size(arena, api_number(status, "wal_bytes")));
    grid_cell(&grid, "Memory");
    grid_cell(&grid, "%s of %s", print_size(arena, api_number(status, "memory_used_bytes")),
              print_size(arena, api_number(status, "memory_limit_bytes")));
    grid_print(&grid);

    const json_t *problems = json_object_get(status, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        putchar('\n');
        print_line(stdout, "problem: %s", api_text(json_array_get(problems, i), "message"));
        print_line(stdout, "hint: %s", api_text(json_array_get(problems, i), "hint"));
    }
}

static bool run_status(struct invocation *call, struct error *err)
{
    bool json = invocation_has(call, "json");
    json_t *status;
    if (!api_call(call, (struct api_request){.method = "GET", .path = "/status"}, &status, err)) {
        /* A monitor that parses the output gets its answer in this case too. */
        if (json && !call->misused) {
            status = json_pack("{ss s[{ss ss}]}", "status", "unreachable", "problems", "message",
                               err->message, "hint", err->hint);
            print_json(status);
            json_decref(status);
        }
        return false;
    }
    (json ? print_json : print_status)(status);
    bool ok = strcmp(api_text(status, "status"), "ok") == 0;
    json_decref(status);
    return ok || FAIL(err, ERROR_UNAVAILABLE, "the server is degraded");
}

const struct command COMMAND_STATUS = {
    .name = "status",
    .summary = "Show how the server is, and what to do if something is wrong",
    .details = "The exit status is 1 if anything is degraded, or if the server does not answer.",
    .example = "tarn status --server http://127.0.0.1:8181",
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run_status,
};
